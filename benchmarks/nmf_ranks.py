"""Show why NMF falls below raw features when its rank is a little under the number of supports.

Each row changes one thing: the solver and its start, the queries' projection, or the distance between codes. The
episodes are 10-shot, from the validation split.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.timing import print_table
from fsl import Spec
from fsl.data.loading import load_catalog
from fsl.episodes.protocol import Protocol
from fsl.heads import NMF
from fsl.heads.base import membership
from fsl.heads.neighbours import vote
from fsl.subspaces import fast
from fsl.training.datamodule import EpisodeDataModule
from fsl.training.frozen import FewShotModel

FOLDERS = {"brain_tumor": "brain_tumor", "bloodmnist": "medmnist", "dermamnist": "medmnist"}
RANK = 30
NEIGHBOURS = 5


def measure(name: str, root: Path, count: int) -> dict[str, float]:
    """Return each variant's accuracy on one data set, and how unevenly the supports share the votes, in percent."""
    catalog = load_catalog(name, root=root)
    model = FewShotModel("knn", Spec("resnet18", {"weights": "resnet18.tv_in1k"}), 50).eval()
    batches = EpisodeDataModule(catalog, Protocol(stage="val", shot=10, query=10, episodes=count)).test_batches
    features = model.embedder(torch.device("cpu")).cached(catalog, batches.rows)
    episodes = batches.episodes
    support = features[episodes.support]
    query = features[episodes.query]
    labels = torch.from_numpy(episodes.support_labels)
    n_classes = int(labels.max()) + 1
    members = membership(labels, n_classes, support.dtype)

    def accuracy(of_supports: Tensor, of_queries: Tensor) -> float:
        predictions = vote(of_supports, members, of_queries, NEIGHBOURS).argmax(dim=2)
        return 100 * float((predictions.numpy() == episodes.query_labels).mean())

    def codes_of(head: NMF) -> tuple[Tensor, Tensor, Tensor]:
        state = head.fit(support, labels, n_classes)
        return state["basis"], state["codes"], head.project(state["basis"], query).mT

    basis, codes, query_codes = codes_of(NMF(RANK))
    _, papers_codes, papers_query_codes = codes_of(NMF(RANK, solver="paper"))
    lengths = basis.norm(dim=2).unsqueeze(1)
    return {
        "Raw features": accuracy(support, query),
        "Raw features, scaled to length 1": accuracy(normalize(support, dim=2), normalize(query, dim=2)),
        "NMF": accuracy(codes, query_codes),
        "The paper's updates, from a random start": accuracy(papers_codes, papers_query_codes),
        "Queries projected with 1000 steps": accuracy(codes, fast.project(basis, query, 1000).mT),
        "Components scaled to length 1": accuracy(codes * lengths, query_codes * lengths),
        "Codes scaled to length 1": accuracy(normalize(codes, dim=2), normalize(query_codes, dim=2)),
        "Votes cast by five supports, raw": busiest_share(support, query),
        "Votes cast by five supports, NMF": busiest_share(codes, query_codes),
    }


def busiest_share(support: Tensor, query: Tensor) -> float:
    """Return the percentage of an episode's votes that its five most frequent neighbours cast."""
    voters = torch.cdist(query, support).topk(NEIGHBOURS, dim=2, largest=False).indices.flatten(1)
    counts = torch.zeros(support.shape[:2]).scatter_add(1, voters, torch.ones(voters.shape))
    return 100 * float((counts.topk(5, dim=1).values.sum(dim=1) / counts.sum(dim=1)).mean())


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("root", type=Path, help="the folder that holds brain_tumor/ and medmnist/")
    arguments.add_argument("--episodes", type=int, default=50)
    options = arguments.parse_args()
    columns = [measure(name, options.root / folder, options.episodes) for name, folder in FOLDERS.items()]
    rows = [[variant, *(f"{column[variant]:.1f}" for column in columns)] for variant in columns[0]]
    print_table([["", *FOLDERS], *rows])


if __name__ == "__main__":
    main()
