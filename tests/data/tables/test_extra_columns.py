"""A table's other columns, and its splits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fsl
from fsl.classifier.fact_columns import FactColumn
from fsl.data.subsets import only_split
from fsl.data.tables.extra_columns import as_category, as_numbers, holds_numbers, named_columns, select_columns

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
    assert holds_numbers(columns["Age"])
    assert not holds_numbers(columns["Body site"])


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
        (None, ["a.png", "b.png", "c.png"], "every image (2 train, 1 test)"),
    ],
)
def test_use_picks_a_split_and_says_which(catalog, use, ids, said):
    part = only_split(catalog, use)
    assert named_columns(part, ["age"], "subgroups").index.tolist() == ids
    (note,) = (note for note in part.warnings if "split" in note or note.kind == "splits_used")
    assert said in note


@pytest.mark.parametrize(("use", "message"), [("tset", "Did you mean test"), ("val", "It has 2 train, 1 test")])
def test_a_split_that_the_data_lacks_is_refused(catalog, use, message):
    with pytest.raises(fsl.UserError, match=message):
        only_split(catalog, use)


def weights(*cells):
    return select_columns(pd.DataFrame({"weight": cells}), ["weight"], "subgroups")["weight"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([".5", "+3", "1.5E-05", "\N{MINUS SIGN}2"], [0.5, 3, 1.5e-5, -2]),
        (["1 200", "1,200.5", "1.200,5", "1,200,000"], [1200, 1200.5, 1200.5, 1_200_000]),
        (["1,250", "0,875"], [1.25, 0.875]),
        (["1.250", "2"], [1.25, 2]),
        (["060Y", "018M", "7 years", "6 months"], [60, 1.5, 7, 0.5]),
        (["-1", "0", "1"], [-1, 0, 1]),
        (["-1", "-2", "30"], [-1, -2, 30]),
        (["\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}"], [12]),
    ],
)
def test_a_measurement_is_read_in_its_usual_forms(cells, numbers):
    assert as_numbers(weights(*cells)).tolist() == numbers


@pytest.mark.parametrize("cells", [["950", "1,200"], ["950.5", "1,200"], ["950,5", "1.200"], ["950", "1.200"]])
def test_what_may_be_thousands_is_not_read_as_decimals(cells):
    with pytest.raises(fsl.UserError, match=r"weight holds 1.200, which could be thousands"):
        weights(*cells)


@pytest.mark.parametrize("text", ["inf", "1E100", "1_000", "0x10", "1,2,3"])
def test_a_word_or_a_code_is_no_number(text):
    assert not holds_numbers([text])


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [
        (["40", "50", "85", ""], []),
        (["40", "50", "999"], ["numbers_out_of_range"]),
        (["4", "5", "6"], ["numbers_out_of_range"]),
        (["", "NA"], ["blank_column"]),
    ],
)
def test_a_code_another_unit_and_an_empty_column_get_a_note(cells, kinds):
    ages = FactColumn.fit("age", [str(age) for age in range(30, 80)], np.arange(50))
    assert [note.kind for note in ages.notes_on(cells)] == kinds


def test_a_rare_finding_is_not_clipped_away():
    column = FactColumn.fit("transplant", ["1"] * 5 + ["0"] * 995, np.arange(1000))
    without, with_finding = column.encode(["0", "1"]).ravel()
    assert without < with_finding


def test_a_point_is_in_doubt_in_a_table_with_decimal_commas():
    cells = pd.DataFrame({"weight": ["1.200", "3.450"], "age": ["0,5", "2"]})
    with pytest.raises(fsl.UserError, match="could be thousands"):
        select_columns(cells, ["weight"], "subgroups")


def test_minus_one_among_ages_is_unknown():
    assert as_numbers(["-1", "30", "0"]) == pytest.approx([float("nan"), 30, 0], nan_ok=True)


def test_by_default_a_fit_leaves_out_the_test_split_and_a_validation_takes_it_alone(catalog):
    assert only_split(catalog, "auto", usual=["train", "val"]).column("id") == ["a.png", "b.png"]
    assert only_split(catalog, "auto", usual=["test"]).column("id") == ["c.png"]
    assert len(only_split(catalog, "all", usual=["test"])) == 3
    with pytest.raises(fsl.UserError, match="use=all"):
        only_split(only_split(catalog, "test"), "auto", usual=["train", "val"])
