"""Real images with the default model's features, for the benchmarks that imitate a clinic."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor

from fsl.classifier.calibrated import Calibrated
from fsl.data.catalog import Catalog, Rows
from fsl.data.decoded import has_small_images
from fsl.data.loading import load_catalog
from fsl.data.subsets import only_split
from fsl.heads import Head
from fsl.models.model import Model

ISIC_RARE_CLASSES = ("AKIEC", "DF", "VASC")
ISIC_TRAINING_CLASSES = ("BCC", "BKL", "MEL", "NV")
IMAGES_PER_TRAINING_CLASS = 300
IMAGES_PER_CLASS_OF_ALL = 100
# Rules and settings are chosen on the first of these, and reported on the second.
FOR_CHOOSING = ("isic_training", "bloodmnist_val", "pneumoniamnist_val", "busi")
FOR_TESTING = ("isic_rare", "pad_ufes_20", "bloodmnist_test")


@dataclass(frozen=True)
class Sample:
    """N images of a data set, with their features [N, D], labels [N] and patients' or lesions' numbers [N]."""

    catalog: Catalog
    head: Head
    features: Tensor
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]

    @classmethod
    def named(cls, name: str, data_folder: Path) -> Self:
        """Embed `isic_all`, or one of `FOR_CHOOSING` or `FOR_TESTING`, as `medfsl fit` would."""
        catalog = _catalog(name, data_folder)
        model = Model("auto", "dinov2_salient").eval()
        if has_small_images(catalog):
            model.image_size = model.backbone.small_image_size
        embedder = model.embedder(torch.device("cpu"))
        features = embedder.cached(catalog, np.arange(len(catalog)))
        labels, _ = catalog.table["label"].factorize(sort=True)
        groups, _ = catalog.table["group"].factorize()
        return cls(catalog, model.head, features, labels, groups)

    def halves(self, seed: int) -> tuple[Rows, Rows]:
        """Split the rows in two at random, with no group in both, and each class about equally in each."""
        folds = StratifiedGroupKFold(n_splits=2, shuffle=True, random_state=seed)
        return next(folds.split(self.labels, self.labels, self.groups))

    def fit(self, rows: Rows) -> Calibrated:
        """Fit and calibrate the head on some rows, which must hold every class."""
        labels = torch.from_numpy(self.labels[rows])
        return Calibrated.fit(self.head, self.features[rows], labels, torch.from_numpy(self.groups[rows]))


def _catalog(name: str, data_folder: Path) -> Catalog:
    if "mnist" in name:
        data_name, _, split = name.partition("_")
        return only_split(load_catalog(data_name, root=data_folder / "medmnist"), split)
    if not name.startswith("isic"):
        return load_catalog(name, root=data_folder / name)

    isic = load_catalog("isic2018", root=data_folder / "isic2018")
    table = isic.table
    if name == "isic_rare":
        return isic.only(table["label"].isin(ISIC_RARE_CLASSES).to_numpy())
    # Whole lesions are taken, in the order of one of their images' digests, which is as good as random.
    shuffled = table.assign(order=table.groupby("group")["digest"].transform("first")).sort_values("order")
    if name == "isic_all":
        return isic.only(table.index.isin(shuffled.groupby("label").head(IMAGES_PER_CLASS_OF_ALL).index))
    chosen = shuffled[shuffled["label"].isin(ISIC_TRAINING_CLASSES)].groupby("label").head(IMAGES_PER_TRAINING_CLASS)
    return isic.only(table.index.isin(chosen.index))
