"""COVID-CT: slices taken from papers. Two tables beside them name their patients."""

from contextlib import suppress
from pathlib import Path

from fsl.data.catalog import READERS, SPLITS, Catalog
from fsl.data.folders.search import Layout, find
from fsl.data.names import folded
from fsl.data.tables import workbooks
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import MissingColumns, Row, read_table, read_text
from fsl.errors import counted, require_flag
from fsl.notes import Note

CLASSES = ("COVID", "NonCOVID")
PATIENT_TABLES = {"COVID": "COVID-CT-MetaInfo.xlsx", "NonCOVID": "NonCOVID-CT-MetaInfo.csv"}
IMAGE_COLUMNS = {"COVID": "File name", "NonCOVID": "image name"}
PATIENT_COLUMN = "Patient ID"
LAYOUT = Layout(
    (
        "Images-processed/CT_COVID/ and CT_NonCOVID/, unpacked",
        "Data-split/COVID/trainCT_COVID.txt, valCT_COVID.txt and testCT_COVID.txt, and the same for NonCOVID",
        f"{' and '.join(PATIENT_TABLES.values())} (the patients)",
    ),
    "COVID-CT from https://github.com/UCSD-AI4H/COVID-CT",
)


@READERS.register_built_in("covid_ct")
def read_covid_ct(root: str | Path, groups: bool = True) -> Catalog:
    """Read the slices that the official split lists, in one text file for each class and split.

    Args:
        root: The data set's top folder, or the one above it.
        groups: Whether to read the patients.
    """
    require_flag("data.groups", groups)
    root = LAYOUT.root(root)
    lists = LAYOUT.require(root, "Data-split")
    images = LAYOUT.require(lists.parent, "Images-processed", depth=1)
    listing = Listing(root, images)
    for label in CLASSES:
        LAYOUT.require(images, f"CT_{label}", depth=1)
        patients = _read_patients(lists.parent, label, listing) if groups else {}
        for split in SPLITS:
            file = LAYOUT.require(lists, f"{split}CT_{label}.txt")
            for number, line in enumerate(read_text(file).splitlines(), start=1):
                if not line.strip():
                    continue
                image = f"CT_{label}/{line.strip()}"
                matches = listing.finder.matches(image)
                patient = patients.get(matches[0], "") if matches else ""
                listing.add(f"{file.name} line {number}", image, label, patient, split)

    catalog = listing.catalog()
    without_patient = catalog.column("group").count("")
    if groups and without_patient:
        message = (
            f"No patient for {counted(without_patient, 'image')}, so only the official split keeps their patients "
            f"apart. The patients are read from {' and '.join(PATIENT_TABLES.values())}, beside Data-split."
        )
        return catalog.with_notes(Note("ungrouped_images", message))
    return catalog


def _read_patients(top: Path, label: str, listing: Listing) -> dict[str, str]:
    """Return one class's patients by image id. A row that contradicts an earlier one is a problem of `listing`."""
    table = find(top, PATIENT_TABLES[label])
    if table is None:
        return {}
    image_column = IMAGE_COLUMNS[label]
    patients: dict[str, str] = {}
    for place, cells in _rows_of_every_sheet(table, [image_column, PATIENT_COLUMN]):
        if not cells[PATIENT_COLUMN]:
            continue
        # Each table numbers its own patients.
        patient = f"{label} {folded(cells[PATIENT_COLUMN])}"
        for image_id in listing.finder.matches(f"CT_{label}/{cells[image_column]}"):
            if patients.setdefault(image_id, patient) != patient:
                listing.problems.append(f"{place}: {cells[image_column]} has another patient in an earlier row")
    return patients


def _rows_of_every_sheet(table: Path, columns: list[str]) -> list[Row]:
    """Read a CSV file, or every sheet of a workbook that has the columns."""
    rows = []
    if table.suffix.lower() in workbooks.SUFFIXES:
        with workbooks.open_sheets(table) as sheets:
            names = list(sheets)
        for name in names:
            with suppress(MissingColumns):
                rows += read_table(table, columns, sheet=name)
    return rows or read_table(table, columns)
