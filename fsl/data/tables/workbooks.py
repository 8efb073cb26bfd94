"""The cells of an Excel workbook, as text.

They are read with openpyxl, because python-calamine doesn't give a cell's format, and would read the id 007 as 7.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile, ZipFile

from fsl.errors import UserError

SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
MAX_UNPACKED_BYTES = 2 * 10**9


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Iterator[list[str]]]]:
    """Yield the rows of each sheet, by its name. They are read as they are asked for.

    Formulas give the values that were last saved. No formula or macro is run.
    """
    from openpyxl.reader.excel import ExcelReader

    try:
        reader: Any = ExcelReader(path, read_only=True, data_only=True)
        with reader.archive, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in reader.archive.infolist()) > MAX_UNPACKED_BYTES:
                raise UserError(f"{path} unpacks past the limit of {MAX_UNPACKED_BYTES / 1e9:.0f} GB. Save it as CSV.")
            reader.read()
            members = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            yield {sheet.title: _rows(sheet, reader.archive, members[sheet.title]) for sheet in reader.wb.worksheets}
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        message = f"{path} is damaged, has a password, or is no Excel workbook. Save it again as .xlsx."
        raise UserError(message) from None


def _rows(sheet: Any, archive: ZipFile, member: str) -> Iterator[list[str]]:
    """Yield every row, with its cells as text. A cell that is merged down several rows is in each of them."""
    with archive.open(member) as source:
        merged_cells = _merged_cells(source)
    merged_above: dict[int, tuple[str, int]] = {}  # The text and the last row of a merged cell, by position.
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        texts = [_cell_text(cell) for cell in cells]
        is_empty = not any(texts)
        for position, (text, last_row) in merged_above.items():
            if number <= last_row and not is_empty:
                texts += [""] * (position + 1 - len(texts))
                texts[position] = text
        for position, last_row in merged_cells.get(number, []):
            if position < len(texts):
                merged_above[position] = (texts[position], last_row)
        yield texts


def _merged_cells(source: IO[bytes]) -> dict[int, list[tuple[int, int]]]:
    """Return the position and the last row of each merged cell, by its first row.

    openpyxl lists merged cells only for a workbook that it holds whole in memory, so they come from the sheet's XML.
    """
    from openpyxl.worksheet.cell_range import CellRange

    merged = defaultdict(list)
    for _, element in iterparse(source):
        if element.tag.endswith("}mergeCell"):
            cells = CellRange(element.attrib["ref"])
            merged[cells.min_row].append((cells.min_col - 1, cells.max_row))
        element.clear()
    return merged


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or value != int(value):
        return str(value)
    digits = str(int(value))
    if set(cell.number_format) == {"0"}:  # An id such as 007 is often the number 7 in the format 000.
        return digits.zfill(len(cell.number_format))
    return digits
