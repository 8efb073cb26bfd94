"""ISIC 2018 task 3 (HAM10000), as the challenge ships it or as Kaggle does."""

from dataclasses import replace
from pathlib import Path

from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, find
from fsl.data.tables.listing import Listing
from fsl.data.tables.one_hot import fault_in_marks, marked_classes
from fsl.data.tables.reading import read_table
from fsl.errors import counted
from fsl.notes import Note

TRAIN_CLASSES = ("NV", "MEL", "BKL", "BCC")
TEST_CLASSES = ("AKIEC", "VASC", "DF")
CLASSES = TRAIN_CLASSES + TEST_CLASSES

IMAGES = "ISIC2018_Task3_Training_Input"
GROUND_TRUTH = "ISIC2018_Task3_Training_GroundTruth.csv"
GROUPINGS = "ISIC2018_Task3_Training_LesionGroupings.csv"
METADATA = "HAM10000_metadata.csv"
KAGGLE_PARTS = ("HAM10000_images_part_1", "HAM10000_images_part_2")

LAYOUT = Layout(
    (
        f"{IMAGES}/ISIC_0024306.jpg ...",
        f"ISIC2018_Task3_Training_GroundTruth/{GROUND_TRUTH}",
        f"{GROUPINGS} (the lesion ids)",
        f"or Kaggle's form: {KAGGLE_PARTS[0]}/, {KAGGLE_PARTS[1]}/ and {METADATA}",
    ),
    "ISIC 2018 task 3 from https://challenge.isic-archive.com/data/#2018",
)


@READERS.register_built_in("isic2018")
def read_isic2018(root: str | Path) -> Catalog:
    """Read the images, grouped by lesion where a table gives the lesion ids."""
    root = LAYOUT.root(root)
    images = LAYOUT.require(root, IMAGES, KAGGLE_PARTS[0])
    top = images.parent
    folders = [images]
    if images.name.lower() != IMAGES.lower():
        folders.append(LAYOUT.require(top, KAGGLE_PARTS[1], depth=1))
    listing = Listing(root, *folders)
    label_table = find(top, GROUND_TRUTH, depth=3) or LAYOUT.require(top, GROUND_TRUTH, METADATA)
    lesions = _read_lesions(top, listing)

    for place, image, label in _read_labels(label_table):
        if label not in CLASSES:
            listing.problems.append(f"{place}: {image} needs exactly one of the classes {', '.join(CLASSES)}")
            continue
        lesion = lesions.get(_stem(image), "")
        listing.add(place, image, label, group=lesion, lesion=lesion)

    catalog = replace(listing.catalog(TRAIN_CLASSES, TEST_CLASSES), is_centred=True)
    if without_lesion := catalog.column("lesion").count(""):
        message = (
            f"No lesion id for {counted(without_lesion, 'image')}, so one lesion may be on both sides of an episode "
            "and the score too high. Put the whole table of lesion ids beside the images' folder."
        )
        return catalog.with_notes(Note("no_lesion_ids", message, [f"{GROUPINGS} or {METADATA} in {top}"]))
    return catalog


def _is_metadata(table: Path) -> bool:
    return table.name.lower() == METADATA.lower()


def _stem(image: str) -> str:
    return image.lower().removesuffix(".jpg")


def _read_labels(table: Path) -> list[tuple[str, str, str]]:
    """Return each row's place, image and label. Kaggle names the class, and the challenge has a column for each."""
    if _is_metadata(table):
        rows = read_table(table, ["image_id", "dx"])
        return [(place, cells["image_id"], cells["dx"].upper()) for place, cells in rows]
    rows = read_table(table, ["image", *CLASSES])
    labels = ["" if fault_in_marks(row, CLASSES) else "".join(marked_classes(row, CLASSES)) for row in rows]
    return [(row.place, row.cells["image"], label) for row, label in zip(rows, labels, strict=True)]


def _read_lesions(top: Path, listing: Listing) -> dict[str, str]:
    """Return the lesion ids by each image's stem. A row that contradicts an earlier one is a problem of `listing`."""
    table = find(top, GROUPINGS, METADATA)
    if table is None:
        return {}
    image_column = "image_id" if _is_metadata(table) else "image"
    lesions: dict[str, str] = {}
    for place, cells in read_table(table, [image_column, "lesion_id"]):
        image = cells[image_column]
        lesion = cells["lesion_id"].upper()
        first_lesion = lesions.setdefault(_stem(image), lesion)
        if lesion != first_lesion:
            listing.problems.append(f"{place}: {image} has another lesion id in an earlier row")
    return lesions
