from datetime import date, datetime, time
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest

from fsl.data.tables import workbooks
from fsl.data.tables.reading import read_table
from fsl.errors import UserError

PATH = Path("labels.xlsx")


def sheet_of(*labels):
    sheet = openpyxl.Workbook().active
    sheet.append(["image", "label"])
    for number, label in enumerate(labels):
        sheet.append([number, label])
    return sheet


def labels_in(sheet, old="", new=""):
    """Save a sheet and read its labels. `new` replaces `old` in its XML, to give what only other programs write."""
    sheet.parent.save("saved.xlsx")
    with ZipFile("saved.xlsx") as saved, ZipFile(PATH, "w") as changed:
        assert old.encode() in saved.read("xl/worksheets/sheet1.xml")
        for name in saved.namelist():
            changed.writestr(name, saved.read(name).replace(old.encode(), new.encode()))
    return [row.cells["label"] for row in read_table(PATH, ["image", "label"])]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (7.0, "7"),
        (1.5, "1.5"),
        (123456789012345, "123456789012345"),
        (True, "True"),
        (date(2024, 1, 2), "2024-01-02 00:00:00"),
        (datetime(2024, 1, 2, 3, 4, 5), "2024-01-02 03:04:05"),
        (time(3, 4), "03:04:00"),
        ("#N/A", "#N/A"),
        ("=1+1", ""),
    ],
)
def test_a_cell_becomes_text(value, text):
    assert labels_in(sheet_of(value)) == [text]


@pytest.mark.parametrize(("number_format", "text"), [("000", "007"), ("0", "7"), ("0.00", "7")])
def test_a_number_keeps_the_zeros_that_its_format_puts_before_it(number_format, text):
    sheet = sheet_of(7)
    sheet["B2"].number_format = number_format
    assert labels_in(sheet) == [text]


def test_a_formula_gives_its_stored_value():
    assert labels_in(sheet_of("=1+1"), "<f>1+1</f>", "<f>1+1</f><v>2</v>") == ["2"]


def test_a_link_gives_its_text():
    sheet = sheet_of("mole")
    sheet["B2"].hyperlink = "other.xlsx"
    assert labels_in(sheet) == ["mole"]


def test_a_cell_that_is_merged_down_a_sheet_is_in_each_of_its_rows():
    sheet = sheet_of("a", None, None, "b")
    sheet.parent.create_sheet("Read me", 0).merge_cells("B3:B4")
    sheet.merge_cells("B2:B3")
    assert labels_in(sheet) == ["a", "a", "", "b"]


@pytest.mark.parametrize("size", ["A1", "A1:XFD1048576"])
def test_the_size_that_a_sheet_states_is_not_trusted(size):
    assert labels_in(sheet_of("a", "b"), 'ref="A1:B3"', f'ref="{size}"') == ["a", "b"]


def test_a_stray_cell_far_from_the_table_is_one_more_row():
    sheet = sheet_of("a")
    sheet["XFD10000"] = "x"
    assert labels_in(sheet) == ["a", ""]


def test_a_hidden_sheet_is_read_if_it_has_the_columns():
    sheet = sheet_of("a")
    sheet.parent.active = sheet.parent.create_sheet("Read me")
    sheet.sheet_state = "hidden"
    assert labels_in(sheet) == ["a"]


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(UserError, match="unpacks past the limit"):
        labels_in(sheet_of("a"))
