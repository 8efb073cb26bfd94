"""The cells of an Excel workbook, as text."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from fsl.errors import UserError

SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
MAX_UNPACKED_BYTES = 2 * 10**9


class Sheet:
    """One sheet of an open workbook."""

    def __init__(self, worksheet: Any) -> None:
        self._worksheet = worksheet

    def rows(self) -> Iterator[list[str]]:
        """Yield every row, with its cells as text. A cell that is merged down several rows is in each of them."""
        self._worksheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
        merged_above: dict[int, tuple[str, int]] = {}  # The text and the last row of a merged cell, by position.
        for number, cells in enumerate(self._worksheet.iter_rows(), start=1):
            texts = [_cell_text(cell) for cell in cells]
            is_empty = not any(texts)
            for position, (text, last_row) in merged_above.items():
                if number <= last_row and not is_empty:
                    texts += [""] * (position + 1 - len(texts))
                    texts[position] = text
            for position, last_row in self._merged_cells.get(number, []):
                if position < len(texts):
                    merged_above[position] = (texts[position], last_row)
            yield texts

    @cached_property
    def _merged_cells(self) -> dict[int, list[tuple[int, int]]]:
        """The position and the last row of each merged cell, by its first row."""
        from openpyxl.worksheet.cell_range import CellRange
        from openpyxl.xml.functions import iterparse

        merged = defaultdict(list)
        # openpyxl lists merged cells only for a workbook that it holds whole in memory.
        with self._worksheet._get_source() as source:
            for _, element in iterparse(source):
                if element.tag.endswith("}mergeCell"):
                    cells = CellRange(element.get("ref"))
                    merged[cells.min_row].append((cells.min_col - 1, cells.max_row))
                element.clear()
        return merged


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Sheet]]:
    """Yield a workbook's sheets by name.

    Formulas give the values that were last saved. No formula or macro is run.
    """
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks past the limit of {MAX_UNPACKED_BYTES / 1e9:.0f} GB. Save it as CSV.")
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            yield {sheet.title: Sheet(sheet) for sheet in workbook.worksheets}
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        message = f"{path} is damaged, has a password, or is no Excel workbook. Save it again as .xlsx."
        raise UserError(message) from None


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
