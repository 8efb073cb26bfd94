"""Tables as people really save them: any common separator or encoding, a title above the header, empty rows."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from fsl.errors import UserError, bullets, in_a_line

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
HEADER_WITHIN_ROWS = 50

NumberedRow = tuple[int, list[str]]


class Row(NamedTuple):
    """`place` names the file and row for messages. `cells` are text, by the column names that were asked for."""

    place: str
    cells: dict[str, str]


def read_text(path: Path) -> str:
    match = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    if match is None:
        raise UserError(f"{path} is not text that medfsl can read. Save it as UTF-8.")
    return str(match)


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header that names all of `columns`, whatever their case or surrounding spaces."""
    text = read_text(path)
    try:
        separator = max(SEPARATORS, key=lambda each: _match(_best_header(_csv_rows(text, each), columns), columns))
        return _records(path.name, list(_csv_rows(text, separator, strict=True)), columns, optional)
    except csv.Error as error:
        raise UserError(f"{path} is not a well-formed table ({error}). Look for a stray quotation mark.") from None


def _csv_rows(text: str, separator: str, strict: bool = False) -> Iterator[NumberedRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    for number, cells in enumerate(reader, start=1):
        if any(stripped := [cell.strip() for cell in cells]):
            yield number, stripped


def _name(cell: str) -> str:
    return " ".join(cell.replace("_", " ").split()).casefold()


def _match(row: NumberedRow, columns: Sequence[str]) -> tuple[int, int]:
    """How well a row serves as the header: the wanted names in it, then its width if it lacks some."""
    found = len({_name(column) for column in columns} & set(map(_name, row[1])))
    return found, 0 if found == len(columns) else sum(map(bool, row[1]))


def _best_header(rows: Iterable[NumberedRow], columns: Sequence[str]) -> NumberedRow:
    return max(islice(rows, HEADER_WITHIN_ROWS), key=lambda row: _match(row, columns), default=(0, []))


def _records(file: str, rows: list[NumberedRow], columns: Sequence[str], optional: Sequence[str]) -> list[Row]:
    header_number, header = _best_header(rows, columns)
    names = [_name(cell) for cell in header]
    if absent := [column for column in columns if _name(column) not in names]:
        found = f"Its columns are: {in_a_line(filter(None, header))}." if header else "It is empty."
        raise UserError(f"{file} needs a header row with the column {' and '.join(absent)}. {found}")
    wanted = [column for column in (*columns, *optional) if _name(column) in names]
    if repeated := [column for column in wanted if names.count(_name(column)) > 1]:
        raise UserError(f"{file} has more than one column named {repeated[0]}. Rename or remove the wrong one.")
    positions = {column: names.index(_name(column)) for column in wanted}
    body = [row for row in rows if row[0] > header_number and row[1] != header]
    if ragged := [f"row {number}" for number, cells in body if any(cells[len(header) :])]:
        raise UserError(
            f"{file} has rows with more cells than its header, so their columns are ambiguous. "
            f"Put quotation marks around values that hold the separator:{bullets(ragged)}"
        )
    return [
        Row(f"{file} row {number}", {column: cells[at] if at < len(cells) else "" for column, at in positions.items()})
        for number, cells in body
    ]
