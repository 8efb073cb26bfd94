import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsl.data.tables.reading import read_table, read_text
from fsl.errors import UserError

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
        CLEAN.encode("utf-32"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        codecs.BOM_UTF8 + CLEAN.encode("cp1252"),
        SEMICOLONS.replace(";", "|"),
        "Clinic, spring, 2024\nby A, B, C\nwards 1, 2, 3\n" + SEMICOLONS,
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


@pytest.mark.parametrize("label", ["≥5", "€5", "\u200b1\u00a0", "меланома", "黑色素瘤", "Ã©"])
def test_a_short_utf8_table_is_not_taken_for_windows_1252(tmp_path, label):
    (tmp_path / "labels.csv").write_bytes(f"image,label\n1,{label}\n".encode())
    assert read_text(tmp_path / "labels.csv") == f"image,label\n1,{label}\n"


@pytest.mark.parametrize("label", ["Müller", "nævus", "mélanome", "niño", "“mole”", "5 µm", "37°", "ÄÖÜ", "€5"])
def test_a_short_windows_1252_table_is_not_taken_for_another_code_page(tmp_path, label):
    (row,) = read(tmp_path, f"image,label\n1,{label}\n".encode("cp1252"))
    assert row.cells["label"] == label


def test_an_accent_far_down_a_table_counts_for_its_encoding(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_bytes(("1,mole\n" * 50_000 + "2,nævus").encode("cp1252"))
    assert read_text(path).endswith("2,nævus")


def test_the_mark_that_dos_puts_at_the_end_of_a_file_does_not_make_it_binary(tmp_path):
    assert read(tmp_path, "image,label\n1,a\n\x1a")[0].cells == {"image": "1", "label": "a"}


@pytest.mark.parametrize(
    ("line", "image", "label"),
    [
        ("'a.png','mole'", "'a.png'", "'mole'"),
        ("O'Brien.png,Bowen's", "O'Brien.png", "Bowen's"),
        ("C:\\photos\\,mole", "C:\\photos\\", "mole"),
        ('"C:\\photos\\",mole', "C:\\photos\\", "mole"),
        ('1,5" mole', "1", '5" mole'),
        ("1,a;b;c", "1", "a;b;c"),
        ('123456789012345678901,"1,5"', "123456789012345678901", "1,5"),
    ],
)
def test_only_a_double_quotation_mark_quotes_and_nothing_escapes(tmp_path, line, image, label):
    (row,) = read(tmp_path, f"image,label\n{line}\n")
    assert row.cells == {"image": image, "label": label}


@pytest.mark.parametrize("names", [["a;b.png", "c;d.png"], ["a|b", "c|d"], ["a b.png", "c d.png"]])
def test_a_table_of_one_column_is_not_split(tmp_path, names):
    path = tmp_path / "images.csv"
    path.write_text("\n".join(["image", *names]))
    assert [row.cells["image"] for row in read_table(path, ["image"])] == names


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
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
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
