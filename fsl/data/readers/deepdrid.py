"""DeepDRiD's regular fundus images, graded for diabetic retinopathy. Its validation set is our test split."""

import re
from pathlib import Path

from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout
from fsl.data.tables.finder import ImageFinder
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import read_table

PARTS = {"train": "regular-fundus-training", "test": "regular-fundus-validation"}
EYES = ("left_eye_DR_Level", "right_eye_DR_Level")
# A spreadsheet may save the grade 2 as 2.0 or 2,0.
GRADE = re.compile(r"([0-4])([.,]0)?")
LAYOUT = Layout(
    tuple(f"regular_fundus_images/{name}/{name}.csv and Images/<patient>/<image>.jpg" for name in PARTS.values()),
    "DeepDRiD from https://github.com/deepdrdoc/DeepDRiD",
)


@READERS.register_built_in("deepdrid")
def read_deepdrid(root: str | Path) -> Catalog:
    """Read the training and validation sets, grouped by patient. A class is a grade from 0 to 4."""
    root = LAYOUT.root(root)
    folders = {split: LAYOUT.require(root, name, depth=3) for split, name in PARTS.items()}
    listing = Listing(ImageFinder(root, *folders.values()))
    for split, folder in folders.items():
        table = LAYOUT.require(folder, f"{PARTS[split]}.csv", depth=1)
        for place, cells in read_table(table, ["patient_id", "image_id", *EYES]):
            grade = _grade(cells)
            if grade is None:
                listing.problems.append(f"{place}: needs one grade from 0 to 4, in one eye's column")
                continue
            patient = cells["patient_id"].removesuffix(".0")
            listing.add(place, f"Images/{patient}/{cells['image_id']}", f"grade {grade}", patient, split)
    return listing.catalog()


def _grade(cells: dict[str, str]) -> str | None:
    """Return a row's grade, or None unless it gives exactly one.

    The grade is in whichever eye's column is filled, which is not always the eye that the image's id names.
    """
    grades = set()
    for eye in EYES:
        if not cells[eye]:
            continue
        match = GRADE.fullmatch(cells[eye])
        if match is None:
            return None
        grades.add(match.group(1))
    if len(grades) != 1:
        return None
    return grades.pop()
