"""PAD-UFES-20: smartphone photographs of skin lesions. Some patients are in several classes."""

from pathlib import Path

from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import open_table

TRAIN_CLASSES = ("BCC", "MEL", "NEV", "SEK")
TEST_CLASSES = ("ACK", "SCC")
COLUMNS = ("img_id", "diagnostic", "patient_id")
LAYOUT = Layout(
    ("metadata.csv", "the images, unpacked into folders beside it"),
    "PAD-UFES-20 from https://data.mendeley.com/datasets/zr7vgbcyr2/1",
)


@READERS.register_built_in("pad_ufes_20")
def read_pad_ufes_20(root: str | Path) -> Catalog:
    """Read the photographs that metadata.csv lists, grouped by patient."""
    root = LAYOUT.root(root)
    path = LAYOUT.require(root, "metadata.csv")
    table = open_table(path, COLUMNS)
    listing = Listing(root, path.parent, table=table)
    optional = ["lesion_id"] if table.has("lesion_id") else []
    for place, cells in table.rows([*COLUMNS, *optional]):
        label = cells["diagnostic"].upper()
        patient = cells["patient_id"].upper()
        if label not in TRAIN_CLASSES + TEST_CLASSES:
            listing.problems.append(f"{place}: '{cells['diagnostic']}' is not one of PAD-UFES-20's six classes")
        elif not patient:
            listing.problems.append(f"{place}: no patient_id")
        else:
            listing.add(place, cells["img_id"], label, patient, lesion=cells.get("lesion_id", ""), patient=patient)
    return listing.catalog(TRAIN_CLASSES, TEST_CLASSES)
