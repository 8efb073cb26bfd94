import pytest

from fsl.data.tables import read_table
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


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(tmp_path):
    assert [row.place for row in read(tmp_path, "Title\n\n" + CLEAN)] == ["labels.csv row 4", "labels.csv row 5"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("Title\nimage;diagnosis\na;b\n", "the column label. Its columns are: image, diagnosis"),
        ("image,label,Label\na,b,c\n", "more than one column named label"),
        ("image,label\na,b\nc,nevus, blue\n", r"(?s)more cells than its header.*row 3"),
        ('image,label\na,"b\nc,d\n', "stray quotation mark"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
