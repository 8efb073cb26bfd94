"""A table of the labels given so far, which `data=table` reads too."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from fsl.data.names import folded, is_rounded_number
from fsl.data.readers.table import SPREADSHEET_ERRORS, find_fault
from fsl.data.tables.columns import open_with_columns
from fsl.data.tables.reading import as_read, fold_name, open_table
from fsl.errors import UserError, bullets
from fsl.storage.spreadsheets import to_csv

MAX_NAME_LENGTH = 100
PATIENT_COLUMN = "patient"


@dataclass(frozen=True)
class LabelTable:
    """What a table says of some images, by their ids. An image that is not in the folder goes by the table's name.

    Attributes:
        labels: The class of each image that has one.
        patients: The patient of each image that has one.
        other_cells: Each image's cells in any further columns, by their names.
        patient_column: The name of the column that holds `patients`.
    """

    labels: dict[str, str] = field(default_factory=dict)
    patients: dict[str, str] = field(default_factory=dict)
    other_cells: dict[str, dict[str, str]] = field(default_factory=dict)
    patient_column: str = PATIENT_COLUMN

    @classmethod
    def read(
        cls,
        path: Path,
        find: Callable[[str], list[str]],
        image_column: str = "image",
        label_column: str = "label",
        group_column: str = "auto",
        sheet: str | None = None,
        hint: str = "",
    ) -> Self:
        """Read a table as `data=table` does, except that it may have no rows, or name images that have gone.

        `find` gives the ids of the images that a name may mean, and `hint` ends the message about a missing
        column of images.
        """
        if not open_table(path, [image_column], sheet, hint).body:
            return cls()
        table, columns = open_with_columns(path, sheet, image_column, label_column, group_column, "none")
        if columns.has_marks:
            raise UserError(f"{path} has a column for each class. Give it one column, named label, instead.")
        patient_column = columns.group or PATIENT_COLUMN
        own_names = {fold_name(name) for name in (columns.image, *columns.labels, patient_column)}
        other_names = [name for name in table.names if fold_name(name) not in own_names]

        read = cls(patient_column=patient_column)
        spellings: dict[str, str] = {}
        faults = []
        for row in table.rows([*columns.names, *other_names]):
            name = row.cells[columns.image]
            matches = find(name)
            image_id = matches[0] if matches else name
            label = unicodedata.normalize("NFC", row.cells[columns.labels[0]])
            label = spellings.setdefault(folded(label), label)
            if fault := find_fault(row, columns) or read._fault(name, matches, image_id, label):
                faults.append(f"{row.place}: {fault}")
                continue
            if label:
                read.labels[image_id] = label
            if columns.group and row.cells[columns.group]:
                read.patients[image_id] = row.cells[columns.group]
            if others := {column: row.cells[column] for column in other_names if row.cells[column]}:
                read.other_cells[image_id] = others
        if faults:
            raise UserError(f"Correct these rows of {path}:{bullets(faults)}")
        return read

    def to_csv(self) -> bytes:
        """Give a row for each image that anything is known of. Patients get a column only if some image has one."""
        other_names = list(dict.fromkeys(name for cells in self.other_cells.values() for name in cells))
        patient_names = [self.patient_column] if self.patients else []
        rows = [["image", "label", *patient_names, *other_names]]
        for image_id in self.labels | self.patients | self.other_cells:
            patient = [self.patients.get(image_id, "") for _ in patient_names]
            others = [self.other_cells.get(image_id, {}).get(name, "") for name in other_names]
            rows.append([image_id, self.labels.get(image_id, ""), *patient, *others])
        return to_csv(rows, keep_numbers=True)

    def _fault(self, name: str, matches: list[str], image_id: str, label: str) -> str | None:
        if not name:
            return "it names no image"
        if len(matches) > 1:
            return f"{name} could be {matches[0]} or {matches[1]}"
        earlier = self.labels.get(image_id, label)
        if label and earlier != label:
            return f"{name} is labelled {label}, but {earlier} in an earlier row"
        return None


def class_name(typed: str) -> str:
    """Return a class's name as a table would give it back, or say why no table could."""
    name = unicodedata.normalize("NFC", " ".join(as_read(typed).split()))
    if not name:
        raise UserError("Type a name for the class.")
    if len(name) > MAX_NAME_LENGTH:
        raise UserError(f"A class's name can have up to {MAX_NAME_LENGTH} characters. Shorten it.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise UserError("That name holds a character that can't be shown. Type it again.")
    if name in SPREADSHEET_ERRORS or is_rounded_number(name):
        raise UserError(f"In a table, {name} would look like a spreadsheet's mistake. Choose another name.")
    return name
