"""Derm7pt, the seven-point checklist data set: a clinical and a dermoscopic image of each case."""

from pathlib import Path

from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, find
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import read_table
from fsl.errors import UserError, require_choice, require_count

TRAIN_CLASSES = (
    "clark nevus",
    "melanoma (less than 0.76 mm)",
    "reed or spitz nevus",
    "melanoma (in situ)",
    "melanoma (0.76 to 1.5 mm)",
    "seborrheic keratosis",
    "basal cell carcinoma",
    "dermal nevus",
    "vascular lesion",
    "blue nevus",
    "melanoma (more than 1.5 mm)",
    "lentigo",
    "dermatofibroma",
)
TEST_CLASSES = (
    "congenital nevus",
    "melanosis",
    "combined nevus",
    "miscellaneous",
    "recurrent nevus",
    "melanoma metastasis",
)
# The paper has 13 + 6 classes of the 20 diagnoses. We take the one left over to be this, which has a single case.
UNUSED_CLASS = "melanoma"
MODALITIES = {"derm": ["derm"], "clinic": ["clinic"], "both": ["derm", "clinic"]}
INDEX_FILES = {"train": "train_indexes.csv", "val": "valid_indexes.csv", "test": "test_indexes.csv"}

LAYOUT = Layout(
    ("release_v0/meta/meta.csv", "release_v0/images/NEL/NEL025.JPG ..."),
    "Derm7pt from https://derm.cs.sfu.ca (it asks you to register)",
)


@READERS.register_built_in("derm7pt")
def read_derm7pt(root: str | Path, modality: str = "derm", border: int = 25) -> Catalog:
    """Read the images, grouped by case.

    Args:
        root: The data set's folder.
        modality: Which image of each case to use: `derm`, `clinic` or `both`.
        border: How many pixels to cut from every side. The publishers cut 25.
    """
    require_choice("data.modality", modality, MODALITIES)
    require_count("data.border", border, least=0)
    root = LAYOUT.root(root)
    meta = LAYOUT.require(root, "meta", depth=3)
    images = LAYOUT.require(meta.parent, "images", depth=1)
    listing = Listing(root, images)
    table = LAYOUT.require(meta, "meta.csv", depth=1)
    cases = read_table(table, ["case_num", "diagnosis", *MODALITIES["both"]])
    splits = _official_splits(meta, len(cases))

    for (place, cells), split in zip(cases, splits, strict=True):
        # An image of the other modality, or of the unused class, is left out on purpose and needs no note.
        for column in MODALITIES["both"]:
            listing.mention(cells[column])
        diagnosis = " ".join(cells["diagnosis"].lower().split())
        if diagnosis not in (*TRAIN_CLASSES, *TEST_CLASSES, UNUSED_CLASS):
            listing.problems.append(f"{place}: '{cells['diagnosis']}' is not one of Derm7pt's diagnoses")
        elif not cells["case_num"]:
            listing.problems.append(f"{place}: no case_num")
        elif diagnosis != UNUSED_CLASS:
            for column in MODALITIES[modality]:
                listing.add(place, cells[column], diagnosis, cells["case_num"], split)
    return listing.catalog(TRAIN_CLASSES, TEST_CLASSES, border)


def _official_splits(meta: Path, case_count: int) -> list[str]:
    """Return the split of each row of meta.csv. All are empty when the index files are absent."""
    files = {split: path for split, name in INDEX_FILES.items() if (path := find(meta, name, depth=1))}
    if not files:
        return [""] * case_count

    listed = []
    for split, path in files.items():
        listed += [(row.cells["indexes"].removesuffix(".0"), split) for row in read_table(path, ["indexes"])]
    expected = [str(index) for index in range(case_count)]
    if sorted(index for index, _ in listed) != sorted(expected):
        raise UserError(
            f"{', '.join(INDEX_FILES.values())} in {meta} must between them list each of meta.csv's {case_count} rows "
            "once, counting from 0. Restore the original files, or remove all three to use a seeded split."
        )
    split_by_index = dict(listed)
    return [split_by_index[index] for index in expected]
