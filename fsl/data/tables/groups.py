"""The group and the lesion of each row of a user's table, where some rows may name no patient."""

from collections import defaultdict
from collections.abc import Sequence

from fsl.data.names import folded
from fsl.data.tables.columns import Columns
from fsl.data.tables.reading import Row
from fsl.data.tables.row_notes import notes_on_gaps  # noqa: F401  SHIM


def groups_of(rows: Sequence[Row], columns: Columns) -> list[str]:
    """Return each row's group, or "" if it has none. A row with a lesion id but no patient stays with its lesion."""
    if columns.group is None:
        return [""] * len(rows)
    groups = [row.cells[columns.group] for row in rows]
    if columns.lesion is None:
        return groups

    lesions = [folded(row.cells[columns.lesion]) for row in rows]
    owners = defaultdict(set)
    for group, lesion in zip(groups, lesions, strict=True):
        if group:
            owners[lesion].add(group)
    for position, lesion in enumerate(lesions):
        if lesion and not groups[position]:
            has_one_owner = len(owners[lesion]) == 1
            groups[position] = min(owners[lesion]) if has_one_owner else f"lesion {lesion}"
    return groups


def lesion_of(row: Row, columns: Columns) -> str:
    """Return a name for the row's lesion that no other patient's lesion has, or "" if the row names none."""
    if columns.lesion is None or not row.cells[columns.lesion]:
        return ""
    if columns.patient is None or not row.cells[columns.patient]:
        return row.cells[columns.lesion]
    return f"{row.cells[columns.lesion]} of {row.cells[columns.patient]}"
