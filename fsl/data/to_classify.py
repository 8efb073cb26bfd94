"""The images that are still to be classified: all those in a folder, or those that a table lists."""

from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.folders.search import walk
from fsl.data.own_data import SPLIT_WORDS
from fsl.data.readers.table import find_fault, finish_catalog, locate_table
from fsl.data.tables.columns import open_without_labels
from fsl.data.tables.finder import ImageFinder
from fsl.data.tables.groups import groups_of, lesion_of, notes_on_gaps
from fsl.data.tables.listing import Listing
from fsl.errors import UserError, counted
from fsl.images.decoding import is_image
from fsl.images.sources import FileSource
from fsl.notes import Note

# A catalog's images all have a label, so these get one that means nothing.
NO_LABEL = "to classify"


def list_folder(path: Path) -> Catalog:
    """List the images below a folder, or one image. A note names any other files there."""
    if path.is_file():
        return Catalog.of(FileSource(path.parent), [Case.of(path.name, NO_LABEL)])
    if not path.is_dir():
        raise UserError(f"images={path} does not exist. Give a folder of images, or one image.")
    names = sorted(walk(path))
    ids = [name for name in names if is_image(path / name)]
    if not ids:
        raise UserError(f"images={path} holds no image that medfsl reads. Give a folder of JPEG, PNG or DICOM files.")
    notes = []
    if others := sorted(set(names) - set(ids)):
        notes.append(Note("not_images", f"Passed over {counted(len(others), 'file')}, not being images.", others))
    return Catalog.of(FileSource(path), [Case.of(image_id, NO_LABEL) for image_id in ids], warnings=notes)


def list_table(
    root: str | Path | None = None,
    file: str | Path | None = None,
    sheet: str | None = None,
    image_column: str = "image",
    group_column: str = "auto",
    split_column: str = "auto",
) -> Catalog:
    """List the images that a table names, whether or not it labels them. The arguments are the keys of `data=table`."""
    root, path = locate_table(root, file)
    table, columns = open_without_labels(path, sheet, image_column, group_column, split_column)
    rows = table.rows(columns.names)
    listing = Listing(ImageFinder(root, root), table)
    listing.warnings += columns.notes
    if columns.group:
        listing.warnings += notes_on_gaps(rows, columns.group)

    for row, group in zip(rows, groups_of(rows, columns), strict=True):
        if fault := find_fault(row, columns):
            listing.problems.append(f"{row.place}: {fault}")
            continue
        split = SPLIT_WORDS[row.cells[columns.split].lower()] if columns.split else ""
        listing.add(row.place, row.cells[columns.image], NO_LABEL, group, split, lesion_of(row, columns))

    catalog = finish_catalog(listing, columns, dicom_groups=group_column == "auto")
    repeats = len(rows) - len(catalog) - len(catalog.missing) - len(catalog.problems)
    if repeats > 0:
        message = f"Left out {counted(repeats, 'row')} whose image an earlier row names too."
        catalog = catalog.with_notes(Note("repeated_rows", message))
    return catalog
