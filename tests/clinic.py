"""A small clinic with two photographs of each patient, whose classes overlap, so that a classifier makes mistakes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fsl

CLASSES = ["<b>wart", "=mole", "cancer"]
PATIENTS = 72


class Clinic(NamedTuple):
    photos: Path
    sheet: pd.DataFrame

    def keys(self, sheet=None, path="sheet.csv"):
        """Write a sheet, by default the whole one, and return the command-line keys that read it."""
        (self.sheet if sheet is None else sheet).to_csv(path, index=False)
        return ["data=table", f"data.file={path}", f"data.root={self.photos}"]

    def of_split(self, split):
        return self.sheet[self.sheet["split"] == split].copy()


def read(path):
    """Read a table that medfsl wrote, without the apostrophes that keep its text from being a formula."""
    return pd.read_csv(path, keep_default_na=False).replace("^'=", "=", regex=True)


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    photos = tmp_path_factory.mktemp("clinic")
    random = np.random.default_rng(0)
    rows = []
    for patient in range(PATIENTS):
        label = patient % 3
        colour = 110 + 40 * np.eye(3)[label] + random.normal(0, 16, 3)
        facts = {
            "patient": f"Surname{patient}",
            "label": CLASSES[label],
            "split": "train" if patient < PATIENTS // 2 else "test",
            "age": str(30 + 15 * label + random.integers(0, 20)),
            "skin": ["light", "dark", "<i>olive", ""][patient // 3 % 4],
        }
        for view in "ab":
            pixels = colour + random.normal(0, 8, 3) + random.normal(0, 20, (24, 24, 3))
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(photos / f"Surname{patient}{view}.png")
            rows.append({"image": f"Surname{patient}{view}.png"} | facts)
    return Clinic(photos, pd.DataFrame(rows))


@pytest.fixture(scope="session")
def fit_clinic(clinic, tiny_backbone, tmp_path_factory):
    def fit(**keys):
        folder = tmp_path_factory.mktemp("fitted")
        clinic.sheet.to_csv(folder / "sheet.csv", index=False)
        data = {"data": "table", "data.file": folder / "sheet.csv", "data.root": clinic.photos}
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MEDFSL_CACHE", str(folder / "cache"))
            fsl.fit(**data, backbone=str(tiny_backbone), image_size=24, use="train", out=folder / "out", **keys)
        return folder / "out"

    return fit


@pytest.fixture(scope="session")
def classifier(fit_clinic):
    return fit_clinic(positive=["cancer"], sensitivity=0.8, subgroups=["skin"])


@pytest.fixture(scope="session")
def with_facts(fit_clinic):
    return fit_clinic(**{"data.extra_columns": ["age", "skin"]})
