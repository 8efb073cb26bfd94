"""Accuracy under each framing, on ISIC's training classes alone. Its pictures are a third wider than they are tall."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fsl
from benchmarks.timing import print_table
from fsl.data.catalog import Catalog
from fsl.episodes.splits import sample_of_each_class
from fsl.images.framings import FRAMINGS

IMAGES_PER_CLASS = 200
FROZEN = {"classes": "all", "split": "random", "way": 4}
# The classes to train on, and those to score.
FOLDS = ((["NV", "MEL"], ["BKL", "BCC"]), (["MEL", "BKL"], ["NV", "BCC"]), (["NV", "BCC"], ["MEL", "BKL"]))
TRAINING = {"episodes": 500, "validate_every": 500, "validation_episodes": 20}


def sample_of_training_classes(catalog: Catalog) -> Catalog:
    rows = np.flatnonzero(np.isin(catalog.column("label"), catalog.train_classes))
    chosen = sample_of_each_class(catalog, rows, IMAGES_PER_CLASS)
    return catalog.only(np.isin(np.arange(len(catalog)), chosen))


def accuracy(command: Any, **keys: Any) -> float:
    with TemporaryDirectory() as folder:
        return 100 * command(**keys, shot=5, out=folder).results["accuracy"]["mean"]


def trained_accuracy(catalog: Catalog, framing: str) -> float:
    """Return the mean over the folds, for a Conv-6 PNet at 42 px."""
    keys = {"model": "pnet", "data": catalog, "classes": "novel", "way": 2, "image_size": 42, "framing": framing}
    accuracies = []
    for train_classes, test_classes in FOLDS:
        split = {"data.train_classes": train_classes, "data.test_classes": test_classes}
        accuracies.append(accuracy(fsl.train, **keys, **split, train=TRAINING))
    return float(np.mean(accuracies))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("root", type=Path, help="ISIC 2018's folder")
    catalog = fsl.load_catalog("isic2018", root=arguments.parse_args().root)
    sample = sample_of_training_classes(catalog)
    rows = [["", "auto", "ridge on ResNet-18", "PNet"]]
    for framing in FRAMINGS:
        auto = accuracy(fsl.evaluate, model="auto", data=sample, framing=framing, **FROZEN)
        ridge = accuracy(fsl.evaluate, model="ridge", backbone="resnet18", data=sample, framing=framing, **FROZEN)
        rows.append([framing, *(f"{each:.1f}" for each in (auto, ridge, trained_accuracy(catalog, framing)))])
    print_table(rows)


if __name__ == "__main__":
    main()
