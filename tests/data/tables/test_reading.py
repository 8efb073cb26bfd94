import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsl.data.tables.reading import read_table, read_text
from fsl.errors import UserError
from tests.generated import write_workbook

CLEAN = 'image,label,note\n007,NA,"a, b"\nMüller,nævus,\n'
EXPECTED = [{"image": "007", "label": "NA"}, {"image": "Müller", "label": "nævus"}]
SEMICOLONS = "image;label;note\n007;NA;a, b\nMüller;nævus;\n"


def read(tmp_path, content):
    path = tmp_path / "labels.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["image", "label"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("image,label", " Image , LABEL "),
        CLEAN.replace("nævus,", "nævus"),
        CLEAN.replace("007,NA", "\u200b007,NA\u00a0"),
        CLEAN.replace("Müller", "image,label,note\nMüller"),
        "Skin clinic, spring export; one image a row\n\n" + CLEAN,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert [row.cells for row in read(tmp_path, content)] == EXPECTED


@pytest.mark.parametrize("label", ["≥5", "\u200b1\u00a0", "меланома", "黑色素瘤", "Ã©"])
def test_a_short_utf8_table_is_not_taken_for_windows_1252(tmp_path, label):
    (tmp_path / "labels.csv").write_bytes(f"image,label\n1,{label}\n".encode())
    assert read_text(tmp_path / "labels.csv") == f"image,label\n1,{label}\n"


@given(text=st.text(), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_unicode_text_comes_back_as_it_was_written(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "any-text.csv"
    path.write_bytes(f"label\n{text}".encode(encoding))
    assert read_text(path) == f"label\n{text}"


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(tmp_path):
    assert [row.place for row in read(tmp_path, "Title\n\n" + CLEAN)] == ["labels.csv row 4", "labels.csv row 5"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("".encode("utf-8-sig"), "It is empty"),
        ("image,label\na,黒色腫、母斑\n".encode("shift_jis"), "Save it as UTF-8"),
        (bytes(range(256)), "Save it as UTF-8"),
        ("Title\nimage;diagnosis\na;b\n", "the column label. Its columns are: image, diagnosis"),
        ("image,label,Label\na,b,c\n", "more than one column named label"),
        ("image,label\na,b\nc,nevus, blue\n", r"(?s)more cells than its header.*row 3"),
        ('image,label\na,"b\nc,d\n', "stray quotation mark"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_comma_in_a_value_is_reported_even_if_it_only_pushes_out_an_empty_cell(tmp_path):
    with pytest.raises(UserError, match=r"(?s)more cells than its header.*:\n  row 2$"):
        read(tmp_path, "image,label,patient,notes\na,nevus, atypical,1,\nb,mel,2,\n")


def test_a_separator_at_the_end_of_every_row_shifts_nothing(tmp_path):
    assert [row.cells for row in read(tmp_path, "image,label\n007,NA,\nMüller,nævus,\n")] == EXPECTED


def test_the_message_for_a_missing_column_lists_every_column(tmp_path):
    names = ["image", *(f"finding {number}" for number in range(40))]
    with pytest.raises(UserError) as refusal:
        read(tmp_path, ",".join(names))
    assert f"Its columns are: {', '.join(names)}." in str(refusal.value)


def test_a_cell_that_is_merged_down_a_sheet_is_in_each_of_its_rows(tmp_path):
    path = write_workbook(tmp_path / "labels.xlsx", {"A": [["image", "label"], ["1", "a"], ["2"], ["3"], ["4", "b"]]})
    workbook = openpyxl.load_workbook(path)
    workbook["A"].merge_cells("B2:B3")
    workbook.save(path)
    assert [row.cells["label"] for row in read_table(path, ["image", "label"])] == ["a", "a", "", "b"]
