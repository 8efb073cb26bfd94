"""Tables as people really save them: any common separator or encoding, a title above the header, empty rows."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from bs4.dammit import UnicodeDammit

from fsl.data.tables import label_studio, workbooks
from fsl.errors import UserError, bullets, in_a_line
from fsl.storage.spreadsheets import unescape_formula

SEPARATORS = ",;\t|"
# A byte order mark decides, or else the first of these that fits. Any bytes fit cp037, which keeps the library from
# guessing a code page and misreading the labels: such a file shows no header, and is refused.
ENCODINGS = ["utf-8", "windows-1252", "cp037"]
# Text pasted from a web page or a word processor brings no-break and zero-width spaces with it.
INVISIBLE = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None})
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
HEADER_WITHIN_ROWS = 50
MAX_BYTES = 200 * 10**6
MAX_ROWS = 2_000_000

# The library would warn of undecodable characters in an empty file.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class MissingColumns(UserError):
    """A table lacks columns that were asked for.

    Attributes:
        absent: Their names.
    """

    def __init__(self, message: str, absent: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.absent = list(absent)


class Row(NamedTuple):
    """One row below a table's header.

    Attributes:
        place: The file and the row's number, for messages.
        cells: The text of its cells, by the column names that were asked for.
    """

    place: str
    cells: dict[str, str]


class _RawRow(NamedTuple):
    """Any row that is not empty, with the number that a spreadsheet shows for it."""

    number: int
    cells: list[str]


class _HeaderScore(NamedTuple):
    """How well a row serves as the header. Of two scores, the greater is the better.

    Attributes:
        columns_found: How many of the wanted names the row holds.
        width: How many cells it fills, if it lacks a name. An error then quotes the real header and not a title.
    """

    columns_found: int
    width: int


@dataclass(frozen=True)
class Table:
    """A table's header and the rows below it. A column is found whatever its case, spacing or underscores.

    Attributes:
        file: The file and its sheet, for messages.
        header: The cells of the header.
        body: The rows that are not empty.
    """

    file: str
    header: list[str]
    body: list[_RawRow]

    @property
    def names(self) -> list[str]:
        """The names of the columns that have one."""
        return [cell for cell in self.header if fold_name(cell)]

    def has(self, column: str) -> bool:
        return any(fold_name(name) == fold_name(column) for name in self.names)

    def repeats(self, column: str) -> bool:
        """Tell whether more than one column has this name."""
        return sum(fold_name(name) == fold_name(column) for name in self.names) > 1

    def spelling(self, column: str) -> str:
        """Return a column's name as the header spells it."""
        return next(name for name in self.names if fold_name(name) == fold_name(column))

    def rows(self, columns: Sequence[str]) -> list[Row]:
        """Return every row's cells in the given columns, which the header must have."""
        positions = {column: self._position(column) for column in columns}
        rows = []
        for number, cells in self.body:
            padded = cells + [""] * (len(self.header) - len(cells))
            values = {column: padded[position] for column, position in positions.items()}
            rows.append(Row(self._place(number), values))
        return rows

    def cells(self) -> pd.DataFrame:
        """Return the text of every column that has a name, indexed by the rows' places."""
        positions = [position for position, cell in enumerate(self.header) if fold_name(cell)]
        places = [self._place(row.number) for row in self.body]
        padded = (row.cells + [""] * (len(self.header) - len(row.cells)) for row in self.body)
        values = [[cells[position] for position in positions] for cells in padded]
        return pd.DataFrame(values, index=places, columns=self.names, dtype=object)

    def rows_past_the_header(self) -> list[_RawRow]:
        """Return the rows that have something to the right of the last named column."""
        width = self._position_of_last_name() + 1
        return [row for row in self.body if any(row.cells[width:])]

    def _place(self, number: int) -> str:
        return f"{self.file} row {number}"

    def _position_of_last_name(self) -> int:
        return max(position for position, cell in enumerate(self.header) if fold_name(cell))

    def _position(self, column: str) -> int:
        if self.repeats(column):
            raise UserError(f"{self.file} has more than one column named {column}. Rename or remove the wrong one.")
        return [fold_name(cell) for cell in self.header].index(fold_name(column))


def read_text(path: Path) -> str:
    """Read a text file in UTF-8, UTF-16 or Windows-1252."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a table. Remove columns or rows.")
    return UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup or ""


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = (), sheet: str | None = None) -> list[Row]:
    """Read the cells of a table in `columns`, and in those of `optional` that it has. See `open_table`."""
    table = open_table(path, columns, sheet)
    present = [column for column in optional if table.has(column)]
    return table.rows([*columns, *present])


def open_table(path: Path, columns: Sequence[str], sheet: str | None = None, hint: str = "") -> Table:
    """Read a CSV, TSV or Excel file, or a JSON export of Label Studio.

    Args:
        path: The file.
        columns: The names by which the header is found, whatever their case or surrounding spaces.
        sheet: The sheet of an Excel file. By default it is the one that has the columns.
        hint: What to add to the message about a column that is absent.

    Raises:
        MissingColumns: If no row near the top has all the columns.
    """
    suffix = path.suffix.lower()
    if suffix in workbooks.OTHER_SPREADSHEETS:
        raise UserError(f"medfsl doesn't read {path.suffix} files. Save {path.name} as .xlsx or CSV.")
    if suffix in workbooks.SUFFIXES:
        with workbooks.open_sheets(path) as sheets:
            name = _choose_sheet(path, sheets, columns, sheet)
            return _parse(f"{path.name} sheet {name}", partial(_sheet_rows, sheets[name]), columns, hint)
    if sheet is not None:
        raise UserError(f"data.sheet is for Excel files, and {path.name} is not one. Leave it out.")
    if suffix == ".json":
        rows = label_studio.json_rows(path, read_text(path))
        # The header is not in the file, so the first annotation is row 1.
        return _parse(path.name, partial(_filled_rows, rows, first_number=0), columns, hint)
    return _read_csv(path, columns, hint)


def _read_csv(path: Path, columns: Sequence[str], hint: str) -> Table:
    text = read_text(path)
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        raise UserError(f"{path} is past the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    try:
        separator = _choose_separator(path, text, columns)
        read_rows = partial(_csv_rows, path, text, separator, strict=True)
        table = _parse(path.name, read_rows, columns, hint)
    except UserError:
        if CONTROL_CHARACTER.search(text[:200]):  # Quoting the columns of a binary file would help nobody.
            raise UserError(f"{path} is not text that medfsl can read. Save it as UTF-8.") from None
        raise
    _refuse_shifted_rows(table)
    return table


def _refuse_shifted_rows(table: Table) -> None:
    """In a CSV file, a row with more cells than the header is a sign of a separator inside a value.

    That holds even if its last cell is empty, unless the program that wrote the file ends every row with a separator.
    """
    shortest = min((len(row.cells) for row in table.body), default=0)
    width = max(len(table.header), shortest)
    numbers = {row.number for row in table.body if len(row.cells) > width}
    numbers |= {row.number for row in table.rows_past_the_header() if len(row.cells) > len(table.header)}
    if numbers:
        rows = [f"row {number}" for number in sorted(numbers)]
        raise UserError(
            f"{table.file} has rows with more cells than its header, so their columns are ambiguous. "
            f"Put quotation marks around values that hold the separator, or remove a spare one:{bullets(rows)}"
        )


def _choose_separator(path: Path, text: str, columns: Sequence[str]) -> str:
    """Return the separator that gives the best header."""
    scores = {}
    for separator in SEPARATORS:
        header = _find_header(_csv_rows(path, text, separator), columns)
        scores[separator] = _score_as_header(header, columns)
    return max(scores, key=lambda separator: scores[separator])


def _choose_sheet(path: Path, sheets: dict[str, workbooks.Sheet], columns: Sequence[str], asked_for: str | None) -> str:
    """Return the name of the sheet that was asked for, or else of the one with the best header."""
    if asked_for is not None:
        for name in sheets:
            if fold_name(name) == fold_name(asked_for):
                return name
        raise UserError(f"{path.name} has no sheet named {asked_for}. Set data.sheet to one of: {in_a_line(sheets)}.")

    scores = {}
    for name, sheet in sheets.items():
        header = _find_header(_sheet_rows(sheet), columns)
        scores[name] = _score_as_header(header, columns)
    fitting = [name for name, score in scores.items() if score.columns_found == len(columns)]
    if len(fitting) > 1:
        raise UserError(
            f"Several sheets of {path.name} have these columns. Set data.sheet to one of: {in_a_line(fitting)}."
        )
    return max(scores, key=lambda name: scores[name])


def _sheet_rows(sheet: workbooks.Sheet) -> Iterator[_RawRow]:
    return _filled_rows(sheet.rows())


def _csv_rows(path: Path, text: str, separator: str, strict: bool = False) -> Iterator[_RawRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        yield from _filled_rows(list(map(unescape_formula, cells)) for cells in reader)
    except csv.Error as error:
        raise UserError(
            f"{path} is not a well-formed table by line {reader.line_num} ({error}). Look for a stray quotation mark."
        ) from None


def _filled_rows(rows: Iterable[list[str]], first_number: int = 1) -> Iterator[_RawRow]:
    """Number the rows, strip their cells, and leave out the empty ones."""
    for number, cells in enumerate(rows, start=first_number):
        stripped = [as_read(cell) for cell in cells]
        if any(stripped):
            yield _RawRow(number, stripped)


def as_read(cell: str) -> str:
    """Return a cell's text without the spaces around it, and without invisible ones."""
    return cell.translate(INVISIBLE).strip()


def fold_name(name: str) -> str:
    """Remove differences of letter case, spacing and underscores from the name of a column or sheet."""
    words = name.replace("_", " ").split()
    return " ".join(words).casefold()


def _score_as_header(row: _RawRow, columns: Sequence[str]) -> _HeaderScore:
    names = {fold_name(cell) for cell in row.cells}
    found = [column for column in columns if fold_name(column) in names]
    if len(found) == len(columns):
        return _HeaderScore(len(found), width=0)  # Complete headers tie, so that the first of them wins.
    filled = [cell for cell in row.cells if cell]
    return _HeaderScore(len(found), width=len(filled))


def _find_header(rows: Iterable[_RawRow], columns: Sequence[str]) -> _RawRow:
    """Return the best header among the first rows. That of an empty table has no cells."""
    first_rows = islice(rows, HEADER_WITHIN_ROWS)
    return max(first_rows, key=lambda row: _score_as_header(row, columns), default=_RawRow(0, []))


def _parse(file: str, read_rows: Callable[[], Iterator[_RawRow]], columns: Sequence[str], hint: str) -> Table:
    """Find the header, and collect the rows below it. `read_rows` starts from the top each time."""
    header = _find_header(read_rows(), columns)
    table = Table(file, header.cells, body=[])
    absent = [column for column in columns if not table.has(column)]
    if absent:
        noun = "column" if len(absent) == 1 else "columns"
        found = f"Its columns are: {', '.join(table.names)}.{hint}" if table.names else "It is empty."
        raise MissingColumns(f"{file} needs a header row with the {noun} {', '.join(absent)}. {found}", absent)

    for row in read_rows():
        # Tables that were joined end to end repeat their header.
        if row.number > header.number and row.cells != header.cells:
            table.body.append(row)
    return table
