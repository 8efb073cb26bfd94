"""Tables with one column for each class, in which a 1 or an X marks a row's class."""

import re
from collections.abc import Sequence

from fsl.data.split_names import SPLIT_WORDS
from fsl.data.tables.reading import Row

ZERO_DECIMALS = r"([.,]0+)?(e\+0+)?"
SYMBOLS = "\N{CHECK MARK}\N{HEAVY CHECK MARK}\N{MULTIPLICATION SIGN}"
MARK = re.compile(rf"1{ZERO_DECIMALS}|true|yes|[xy{SYMBOLS}]", re.IGNORECASE)
NO_MARK = re.compile(rf"|0{ZERO_DECIMALS}|-|false|no|n", re.IGNORECASE)
# Roboflow gives the images that have no class yet a column of their own.
NO_CLASS = ("unlabeled", "unlabelled")
# Columns of separate findings, such as itching and bleeding, leave many rows with no mark.
LEAST_MARKED_SHARE = 0.75


def marked_classes(row: Row, columns: Sequence[str]) -> list[str]:
    return [column for column in _marked_columns(row, columns) if column.lower() not in NO_CLASS]


def fault_in_marks(row: Row, columns: Sequence[str]) -> str | None:
    """Say what keeps a row from having one class or none, if anything does."""
    for column in columns:
        if not _is_mark_or_blank(row.cells[column]):
            return f"its {column} is '{row.cells[column]}', not 1, X, 0 or empty"
    marked = marked_classes(row, columns)
    if len(marked) > 1:
        return f"it is marked as {' and '.join(marked)}, but an image has one class"
    return None


def columns_of_marks(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Return those of the columns that hold mostly marks, so that one stray cell doesn't hide a class."""
    found = []
    for column in columns:
        filled = [row.cells[column] for row in rows if row.cells[column]]
        valid = [cell for cell in filled if _is_mark_or_blank(cell)]
        if len(valid) > len(filled) / 2:
            found.append(column)
    return found


def are_surely_classes(rows: Sequence[Row], columns: Sequence[str]) -> bool:
    """Tell whether columns can only be classes: they hold only marks, one in most rows and two in none."""
    if any(column.lower() in SPLIT_WORDS for column in columns):
        return False
    if any(fault_in_marks(row, columns) for row in rows):
        return False
    marks = [column for row in rows for column in _marked_columns(row, columns)]
    return len(set(marks)) > 1 and len(marks) >= LEAST_MARKED_SHARE * len(rows)


def _marked_columns(row: Row, columns: Sequence[str]) -> list[str]:
    return [column for column in columns if MARK.fullmatch(row.cells[column])]


def _is_mark_or_blank(cell: str) -> bool:
    return bool(MARK.fullmatch(cell) or NO_MARK.fullmatch(cell))
