"""Notes on the rows of a user's table that name no label or no patient."""

from collections.abc import Sequence
from itertools import pairwise

from fsl.data.tables import one_hot as marks
from fsl.data.tables.columns import Columns
from fsl.data.tables.listing import Listing
from fsl.data.tables.reading import Row, Table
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
        else:
            with_no_image.append(row.place)

    if of_other_classes:
        message = (
            f"Left out {counted(len(of_other_classes), 'row')} marked only in columns that data.label_column does not "
            f"list ({in_a_line(sorted(other_classes))})."
        )
        listing.warnings.append(Note("unlisted_classes", message, of_other_classes))
    if not_yet_labelled:
        message = f"Left out {counted(len(not_yet_labelled), 'row')} with no label yet."
        listing.warnings.append(Note("unlabelled_rows", message, not_yet_labelled))
    if with_no_image:
        # A row with the wrong separator looks like this too: its label is in its first cell.
        message = f"Left out {counted(len(with_no_image), 'row')} with no label and no image. Check for broken rows."
        listing.warnings.append(Note("empty_rows", message, with_no_image))


def _marks_in_other_columns(table: Table, columns: Columns) -> dict[str, list[str]]:
    """If each class has a column, map each row's place to the unused columns of marks in which it is marked."""
    if not columns.has_marks:
        return {}
    unused = [name for name in table.names if name not in columns.names and not table.repeats(name)]
    rows = table.rows(unused)
    with_marks = marks.columns_of_marks(rows, unused)
    return {row.place: marks.marked_classes(row, with_marks) for row in rows}


def notes_on_gaps(rows: Sequence[Row], column: str) -> list[Note]:
    """Warn of empty cells that may mean "as above", as merged cells do once they are saved as CSV.

    Taken as having no patient, such rows would split one patient's images between the supports and the queries.
    """
    ids = [row.cells[column] for row in rows]
    is_filled_down = any(above and above == below for above, below in pairwise(ids))
    if all(ids) or not ids[0] or is_filled_down:
        return []
    message = (
        f"An empty {column} is not read as the one above it. If that is what it means, as in merged cells that were "
        "saved as CSV, fill it in. Otherwise one patient's images may be both learnt from and tested on."
    )
    return [Note("empty_group_cells", message)]
