"""A table's other columns, and its splits."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fsl
from fsl.data.subsets import only_split
from fsl.data.tables.extra_columns import as_category, as_numbers, holds_numbers, named_columns

SHEET = """Our clinic
image;label;split;Age;Body site;note;note
c.png;wart;Test;7,5;arm;x;y
a.png;mole;train;;leg
unlabelled.png;;train;1;ear
b.png;wart;training;60;NA
"""


@pytest.fixture
def catalog():
    for shade, name in enumerate(["a", "b", "c", "unlabelled"]):
        Image.new("L", (8, 8), shade).save(f"{name}.png")
    Path("sheet.csv").write_text(SHEET)
    return fsl.load_catalog("table", file="sheet.csv")


def test_columns_follow_the_catalog_s_rows_and_keep_the_header_s_spelling(catalog):
    columns = named_columns(catalog, ["body_site", "AGE"], "subgroups")
    assert columns.to_dict("list") == {"Body site": ["leg", "NA", "arm"], "Age": ["", "60", "7,5"]}
    assert columns.index.tolist() == catalog.column("id")
    np.testing.assert_array_equal(as_numbers(columns["Age"]), [np.nan, 60, 7.5])
    assert (holds_numbers(columns["Age"]), holds_numbers(columns["Body site"])) == (True, False)


def test_grades_are_categories_but_ages_stay_numbers_in_spite_of_a_remark():
    assert not holds_numbers(["1", "2", "2a", "3"])
    assert not holds_numbers(["+", "-", ""])
    assert holds_numbers([*map(str, range(20, 40)), "unknown", ">90"])
    assert [as_category(text) for text in ("3.0", "3", "30", " ARM", "N/A", "-")] == ["3", "3", "30", "arm", "", "-"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("aeg", "Did you mean Age"), ("weight", "Its columns are: image, label"), ("note", "more than one column")],
)
def test_a_column_that_can_t_be_found_is_explained(catalog, name, message):
    with pytest.raises(fsl.UserError, match=message):
        named_columns(catalog, [name], "subgroups")


@pytest.mark.parametrize(
    ("use", "ids", "said"),
    [
        ("Training", ["a.png", "b.png"], "the 2 images of the split train"),
        (["test"], ["c.png"], "the 1 image of the split test"),
        (None, ["a.png", "b.png", "c.png"], "every image, whatever its split (2 train, 1 test)"),
    ],
)
def test_use_picks_a_split_and_says_which(catalog, use, ids, said):
    part = only_split(catalog, use)
    assert named_columns(part, ["age"], "subgroups").index.tolist() == ids
    (note,) = (note for note in part.warnings if "split" in note)
    assert said in note


@pytest.mark.parametrize(("use", "message"), [("tset", "Did you mean test"), ("val", "It has 2 train, 1 test")])
def test_a_split_that_the_data_lacks_is_refused(catalog, use, message):
    with pytest.raises(fsl.UserError, match=message):
        only_split(catalog, use)
