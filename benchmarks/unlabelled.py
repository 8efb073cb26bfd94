"""Measure what `fit unlabelled=` gains on other patients, from 5 labels a class and 300 unlabelled images."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import t as student
from torch import Tensor

from fsl.classifier.calibrated import Calibrated
from fsl.classifier.fitting import frozen_model
from fsl.classifier.self_training import UnlabelledFeatures
from fsl.config.request import Request
from fsl.data.catalog import Catalog
from fsl.data.loading import load_catalog
from fsl.heads import Head

LABELS_PER_CLASS = 5
UNLABELLED = 300
COVERAGE = 0.9
RARE_CLASSES = ("AKIEC", "DF", "VASC")
# The classes' sizes as published, in the order of their names, because a copy of a set may have been balanced.
# PneumoniaMNIST's are those of its training split, and BloodMNIST's those of the whole set (Acevedo et al., 2020).
NATURAL_SIZES = {
    "pneumoniamnist": (1214, 3494),
    "bloodmnist": (1218, 3117, 1551, 2895, 1214, 1420, 3329, 2348),
}
# Draws come from this many training images of each class, which saves embedding the rest.
CANDIDATES_PER_CLASS = {"pneumoniamnist": 300, "bloodmnist": 90}


class Draw(NamedTuple):
    """Three parts of a table, which share no group."""

    labelled: pd.DataFrame
    unlabelled: pd.DataFrame
    scored: pd.DataFrame


def draw_lesions(table: pd.DataFrame, seed: int) -> Draw:
    """Label one image each of a few lesions, take other lesions at random as unlabelled, and score the rest."""
    shuffled = table.sample(frac=1, random_state=seed)
    labelled = shuffled.drop_duplicates("group").groupby("label").head(LABELS_PER_CLASS)
    others = table[~table["group"].isin(labelled["group"])]
    lesions = np.random.default_rng(seed).permutation(others["group"].unique())
    unlabelled = others.set_index("group", drop=False).loc[lesions].head(UNLABELLED)
    return Draw(labelled, unlabelled, others[~others["group"].isin(unlabelled["group"])])


def draw_by_split(table: pd.DataFrame, seed: int, sizes: tuple[int, ...]) -> Draw:
    """Draw from the training split, with the unlabelled images in the shares of `sizes`, and score the test split."""
    shuffled = table[table["split"] == "train"].sample(frac=1, random_state=seed).drop_duplicates("group")
    labelled = shuffled.groupby("label").head(LABELS_PER_CLASS)
    others = shuffled.drop(labelled.index)
    counts = np.random.default_rng(seed).multinomial(UNLABELLED, np.divide(sizes, sum(sizes)))
    unlabelled = pd.concat(others[others["label"] == label].head(count) for label, count in enumerate(counts))
    return Draw(labelled, unlabelled, table[table["split"] == "test"])


def figures(head: Head, features: Tensor, draw: Draw, unlabelled: UnlabelledFeatures | None) -> dict[str, float]:
    """Fit a classifier as `fit` does, and measure it on the scored images. Every class counts equally."""
    labels = torch.tensor(draw.labelled["label"].tolist())
    labelled_features = features[draw.labelled["row"].tolist()]
    fitted = Calibrated.fit(head, labelled_features, labels, torch.arange(len(labels)), unlabelled=unlabelled)
    answers = fitted.answer(head, features[draw.scored["row"].tolist()], COVERAGE)
    truth = draw.scored["label"].to_numpy()
    by_image = {
        "balanced accuracy": answers.probabilities.argmax(axis=1) == truth,
        "probability of the label given": answers.probabilities.max(axis=1),
        "covered by the set": answers.plausible[np.arange(len(truth)), truth],
        "size of the set": answers.plausible.sum(axis=1),
    }
    by_class = pd.DataFrame(by_image).groupby(truth).mean()
    return {name: float(by_class[name].mean()) for name in by_image} | {
        "fit's own estimate": float((fitted.held_out_scores.argmax(dim=1) == labels).double().mean()),
        "unlabelled images used": fitted.unlabelled_images,
    }


def gains_on(
    name: str, catalog: Catalog, chosen: pd.DataFrame, make_draw: Callable[[pd.DataFrame, int], Draw], draws: int
) -> pd.Series:
    """Print the figures on the `chosen` rows of a catalog's table, and return each draw's gain in points."""
    model = frozen_model(Request.of({"model": "auto"}), catalog)
    features = model.embedder(torch.device("cpu")).cached(catalog, chosen.index.to_numpy())
    table = chosen.assign(label=chosen["label"].factorize(sort=True)[0], row=np.arange(len(chosen)))

    plain = []
    helped = []
    for seed in range(draws):
        draw = make_draw(table, seed)
        unlabelled = UnlabelledFeatures(
            features[draw.unlabelled["row"].tolist()], links=torch.empty(0, 2, dtype=torch.int64)
        )
        plain.append(figures(model.head, features, draw, None))
        helped.append(figures(model.head, features, draw, unlabelled))

    without, with_them = pd.DataFrame(plain), pd.DataFrame(helped)
    gains = 100 * (with_them - without)["balanced accuracy"]
    print(f"\n{name}: {with_interval(gains)}, and a gain in {(gains > 0).sum()} of {draws} draws")
    print(pd.DataFrame({"without": without.mean(), "with": with_them.mean()}).round(3).to_string(), flush=True)
    return gains


def with_interval(gains: pd.Series) -> str:
    half_width = student.ppf(0.975, len(gains) - 1) * gains.sem()
    return f"{gains.mean():+.2f} ± {half_width:.2f} points"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds isic2018 and medmnist")
    parser.add_argument("--draws", type=int, default=20, help="how many times to draw the images")
    arguments = parser.parse_args()

    isic = load_catalog("isic2018", root=arguments.data / "isic2018")
    rare = isic.table[isic.table["label"].isin(RARE_CLASSES)]
    gains = [gains_on("ISIC's rare classes", isic, rare, draw_lesions, arguments.draws)]
    for name, sizes in NATURAL_SIZES.items():
        catalog = load_catalog(name, root=arguments.data / "medmnist")
        table = catalog.table
        training = table[table["split"] == "train"].sample(frac=1, random_state=0)
        chosen = pd.concat(
            [training.groupby("label").head(CANDIDATES_PER_CLASS[name]), table[table["split"] == "test"]]
        )
        gains.append(gains_on(name, catalog, chosen, partial(draw_by_split, sizes=sizes), arguments.draws))
    print(f"\nMean of the three: {with_interval(pd.concat(gains, axis=1).mean(axis=1))}")


if __name__ == "__main__":
    main()
