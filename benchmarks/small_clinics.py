"""Measure `medfsl fit` with only ten images of each of ISIC's three rare classes, over many random draws."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from fsl.classifier.calibrated import Calibrated
from fsl.data.catalog import Catalog, Rows
from fsl.data.loading import load_catalog
from fsl.training.frozen import FewShotModel

RARE_CLASSES = ("AKIEC", "DF", "VASC")
EXAMPLES_PER_CLASS = 10
COVERAGE = 0.9
# Images of other kinds, which the classifier should flag as unfamiliar.
UNFAMILIAR_SETS = {"ultrasound": "busi", "MRI": "brain_tumor"}
IMAGES_PER_UNFAMILIAR_SET = 100


def one_draw(
    model: FewShotModel, table: pd.DataFrame, features: Tensor, unfamiliar: dict[str, Tensor], seed: int
) -> dict[str, float]:
    """Fits a classifier on one image from each of a few lesions, and measures it on all the other lesions.

    `table` has a label and a group for each row of `features` [N, D]. `unfamiliar` has the features of other images.
    """
    one_per_lesion = table.sample(frac=1, random_state=seed).drop_duplicates("group")
    examples = one_per_lesion.groupby("label").head(EXAMPLES_PER_CLASS)
    labels = torch.tensor(examples["label"].tolist())
    groups = torch.tensor(examples["group"].tolist())
    fitted = Calibrated.fit(model.head, features[examples.index.tolist()], labels, groups)

    others = table[~table["group"].isin(examples["group"])]
    answers = fitted.answer(model.head, features[others.index.tolist()], COVERAGE)
    truth = others["label"].to_numpy()
    correct = answers.probabilities.argmax(axis=1) == truth
    figures = {
        "accuracy": correct.mean(),
        "balanced accuracy": pd.Series(correct).groupby(truth).mean().mean(),
        "fit's own estimate": float((fitted.held_out_scores.argmax(dim=1) == labels).double().mean()),
        "probability of the label given": answers.probabilities.max(axis=1).mean(),
        "covered by the set": answers.plausible[np.arange(len(truth)), truth].mean(),
        "size of the set": answers.plausible.sum(axis=1).mean(),
        "flagged: lesions": answers.unfamiliar.mean(),
    }
    for kind, other_features in unfamiliar.items():
        figures[f"flagged: {kind}"] = fitted.answer(model.head, other_features, COVERAGE).unfamiliar.mean()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds isic2018, busi and brain_tumor")
    parser.add_argument("--draws", type=int, default=20, help="how many times to draw the labelled images")
    arguments = parser.parse_args()
    model = FewShotModel("auto", "dinov2_salient").eval()

    def embed(catalog: Catalog, rows: Rows) -> Tensor:
        return model.embedder(torch.device("cpu")).cached(catalog, rows)

    isic = load_catalog("isic2018", root=arguments.data / "isic2018")
    rows = np.flatnonzero(isic.table["label"].isin(RARE_CLASSES))
    table = pd.DataFrame({column: isic.table[column].iloc[rows].factorize()[0] for column in ("label", "group")})
    features = embed(isic, rows)
    unfamiliar = {}
    for kind, name in UNFAMILIAR_SETS.items():
        catalog = load_catalog(name, root=arguments.data / name)
        shuffled_rows = np.random.default_rng(0).permutation(len(catalog))
        unfamiliar[kind] = embed(catalog, shuffled_rows[:IMAGES_PER_UNFAMILIAR_SET])
    draws = pd.DataFrame(one_draw(model, table, features, unfamiliar, seed) for seed in range(arguments.draws))
    print(draws.agg(["mean", "min", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
