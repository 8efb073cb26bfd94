"""Measure `medfsl fit` on classes of unequal size, beside a single fit of the same head to all the labelled images."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl.classifier.calibrated import Calibrated
from fsl.data.catalog import Catalog, Rows
from fsl.data.loading import load_catalog
from fsl.heads import Head
from fsl.metrics.calibration import Floats, Numbers
from fsl.training.frozen import FewShotModel

# Only so many lesions of a class are embedded, with one image of each. Those that a draw leaves over are its test.
RARE_POOL = 50
MOST_RARE_EXAMPLES = 20
COVERAGE = 0.9
SHARE_OF_PAD_PATIENTS = 0.5
SHARE_OF_PATIENTS_TESTED = 0.4


class Pair(NamedTuple):
    """Two classes of a data set, the most examples of the common one, and the size of the pool that they come from."""

    data: str
    common: str
    rare: str
    most_examples: int = 150
    common_pool: int = 200


PAIRS = (
    Pair("isic2018", "NV", "MEL"),
    Pair("isic2018", "NV", "DF"),
    Pair("isic2018", "NV", "VASC"),
    Pair("isic2018", "BKL", "AKIEC"),
    Pair("busi", "benign", "malignant", most_examples=200, common_pool=230),
)


def embed(model: FewShotModel, catalog: Catalog, rows: Rows) -> Tensor:
    return model.embedder(torch.device("cpu")).cached(catalog, rows)


def pool_rows(catalog: Catalog, label: str, size: int) -> Rows:
    """Return the rows of one image from each of so many random lesions of a class."""
    shuffled = catalog.table.reset_index(drop=True).sample(frac=1, random_state=0)
    one_per_lesion = shuffled.drop_duplicates("group")
    return one_per_lesion.index[one_per_lesion["label"] == label][:size].to_numpy()


def class_rates(is_right: NDArray[np.bool_], truth: Numbers) -> Floats:
    """Return each class's share of images that are right, in percent."""
    return pd.Series(100 * is_right).groupby(truth).mean().to_numpy(np.float64)


def single_fit_labels(head: Head, examples: Tensor, labels: Tensor, queries: Tensor) -> Numbers:
    scores = head(examples[None], labels[None], queries[None], int(labels.max()) + 1)[0]
    return scores.argmax(dim=1).numpy()


def draw_pair(head: Head, pair: Pair, pools: list[Tensor], counts: tuple[int, int], seed: int) -> dict[str, float]:
    """Fit on `counts` images from the common and the rare pool, and test on those that no count would use."""
    random = np.random.default_rng(seed)
    common, rare = (pool[random.permutation(len(pool))] for pool in pools)
    examples = torch.cat([common[: counts[0]], rare[: counts[1]]])
    labels = torch.arange(2).repeat_interleave(torch.tensor(counts))
    fitted = Calibrated.fit(head, examples, labels, torch.arange(len(labels)))

    tests = [common[pair.most_examples :], rare[MOST_RARE_EXAMPLES:]]
    truth = np.arange(2).repeat([len(images) for images in tests])
    queries = torch.cat(tests)
    answers = fitted.answer(head, queries, COVERAGE)
    sensitivities = class_rates(answers.probabilities.argmax(axis=1) == truth, truth)
    estimates = class_rates((fitted.held_out_scores.argmax(dim=1) == labels).numpy(), labels.numpy())
    single_fit = class_rates(single_fit_labels(head, examples, labels, queries) == truth, truth)
    return {
        "rare": sensitivities[1],
        "common": sensitivities[0],
        "balanced": sensitivities.mean(),
        "fit's own estimate": estimates.mean(),
        "single fit: rare": single_fit[1],
        "single fit: balanced": single_fit.mean(),
    }


def measure_pair(head: Head, pair: Pair, pools: list[Tensor], draws: int) -> Iterator[dict[str, object]]:
    """Yield a row of mean figures for each size of the two classes."""
    for counts in ((3, 3), (20, 3), (pair.most_examples, 3), (20, MOST_RARE_EXAMPLES), (30, MOST_RARE_EXAMPLES)):
        figures = pd.DataFrame(draw_pair(head, pair, pools, counts, seed) for seed in range(draws))
        yield {"pair": f"{pair.common} against {pair.rare}", "examples": counts, **figures.mean()}


def draw_patients(head: Head, features: Tensor, labels: Numbers, groups: Numbers, seed: int) -> dict[str, float]:
    """Fit on all the images of some patients, and test on all those of the others."""
    patients = np.random.default_rng(seed).permutation(groups.max() + 1)
    is_tested = np.isin(groups, patients[: round(SHARE_OF_PATIENTS_TESTED * len(patients))])
    examples = features[torch.from_numpy(~is_tested)]
    example_labels = torch.from_numpy(labels[~is_tested])
    fitted = Calibrated.fit(head, examples, example_labels, torch.from_numpy(groups[~is_tested]))

    queries = features[torch.from_numpy(is_tested)]
    truth = labels[is_tested]
    probabilities, plausible, _, _ = fitted.answer(head, queries, COVERAGE)
    sensitivities = class_rates(probabilities.argmax(axis=1) == truth, truth)
    single_fit = class_rates(single_fit_labels(head, examples, example_labels, queries) == truth, truth)
    coverages = class_rates(plausible[np.arange(len(truth)), truth], truth)
    return {
        "labelled images": len(examples),
        "tested images": len(truth),
        "balanced accuracy": sensitivities.mean(),
        "lowest sensitivity": sensitivities.min(),
        "single fit: balanced accuracy": single_fit.mean(),
        "single fit: lowest sensitivity": single_fit.min(),
        "covered by the set, averaged over classes": coverages.mean(),
        "size of the set": plausible.sum(axis=1).mean(),
        "fit's own estimate of that size": fitted.plausible(fitted.held_out.probabilities, COVERAGE).sum(axis=1).mean(),
        "classes not ruled out": len(fitted.task.not_ruled_out(fitted.held_out, COVERAGE)),
    }


def measure_six_classes(model: FewShotModel, catalog: Catalog, draws: int) -> pd.DataFrame:
    """Return the figures of each draw from a sample of PAD-UFES-20's patients."""
    patients = catalog.table["group"].drop_duplicates().sample(frac=SHARE_OF_PAD_PATIENTS, random_state=0)
    rows = np.flatnonzero(catalog.table["group"].isin(patients))
    labels, groups = (catalog.table[column].iloc[rows].factorize()[0] for column in ("label", "group"))
    features = embed(model, catalog, rows)
    return pd.DataFrame(draw_patients(model.head, features, labels, groups, seed) for seed in range(draws))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds isic2018, busi and pad_ufes_20")
    parser.add_argument("--draws", type=int, default=20, help="how many times to draw the labelled images")
    arguments = parser.parse_args()
    model = FewShotModel("auto", "dinov2_salient").eval()
    catalogs = {name: load_catalog(name, root=arguments.data / name) for name in ("isic2018", "busi", "pad_ufes_20")}

    for pair in PAIRS:
        catalog = catalogs[pair.data]
        common = embed(model, catalog, pool_rows(catalog, pair.common, pair.common_pool))
        rare = embed(model, catalog, pool_rows(catalog, pair.rare, RARE_POOL))
        table = pd.DataFrame(measure_pair(model.head, pair, [common, rare], arguments.draws))
        print(table.round(1).to_string(index=False), flush=True)

    draws = measure_six_classes(model, catalogs["pad_ufes_20"], arguments.draws)
    print("PAD-UFES-20", draws.agg(["mean", "min", "max"]).T.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
