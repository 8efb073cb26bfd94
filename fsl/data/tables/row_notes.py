"""Notes on the rows of a user's table that name no label or no patient."""

from collections.abc import Sequence

from fsl.data.tables import one_hot as marks
from fsl.data.tables.columns import Columns
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import Row, Table
from fsl.data.tables.row_groups import means_as_above
from fsl.errors import counted, in_a_line
from fsl.notes import Note


def leave_out(rows: Sequence[Row], table: Table, columns: Columns, listing: Listing) -> None:
    """Note in `listing` why the rows are left out, and keep it from counting their images as having no row."""
    if not rows:
        return
    other_marks = _marks_in_other_columns(table, columns)
    other_classes = set()
    of_other_classes = []
    not_yet_labelled = []
    with_no_image = []
    for row in rows:
        image = row.cells[columns.image]
        has_image = bool(listing.mention(image))
        if other_marks.get(row.place):
            other_classes.update(other_marks[row.place])
            of_other_classes.append(image or row.place)
        elif has_image:
            not_yet_labelled.append(image)
        else:  # A row with the wrong separator looks like this too: its label is in its first cell.
            with_no_image.append(row.place)

    unlisted = f"marked only in columns that data.label_column does not list ({in_a_line(sorted(other_classes))})."
    for kind, names, reason in (
        ("unlisted_classes", of_other_classes, unlisted),
        ("unlabelled_rows", not_yet_labelled, "with no label yet."),
        ("empty_rows", with_no_image, "with no label and no image. Check for broken rows."),
    ):
        if names:
            listing.warnings.append(Note(kind, f"Left out {counted(len(names), 'row')} {reason}", names))


def _marks_in_other_columns(table: Table, columns: Columns) -> dict[str, list[str]]:
    """If each class has a column, map each row's place to the unused columns of marks in which it is marked."""
    if not columns.has_marks:
        return {}
    unused = [name for name in table.names if name not in columns.names and not table.repeats(name)]
    rows = table.rows(unused)
    with_marks = marks.columns_of_marks(rows, unused)
    return {row.place: marks.marked_classes(row, with_marks) for row in rows}


def notes_on_gaps(rows: Sequence[Row], column: str) -> list[Note]:
    if not means_as_above([row.cells[column] for row in rows]):
        return []
    message = (
        f"An empty {column} may mean the one above it, so such a row is held out with that one. It gets a verdict of "
        "its own until you fill it in."
    )
    return [Note("empty_group_cells", message)]
