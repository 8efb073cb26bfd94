"""Ordinary slips, and tables as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fsl
from fsl.classifier.fact_columns import FactColumn
from fsl.data.tables.extra_columns import as_numbers, select_columns
from fsl.errors import UserError


def weights(*cells):
    return select_columns(pd.DataFrame({"weight": cells}), ["weight"], "subgroups")["weight"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([".5", "+3", "1.5E-05", "\N{MINUS SIGN}2"], [0.5, 3, 1.5e-5, -2]),
        (["1 200", "1,200.5", "1.200,5", "1,200,000"], [1200, 1200.5, 1200.5, 1_200_000]),
        (["1,250", "0,875"], [1.25, 0.875]),
        (["1.250", "2"], [1.25, 2]),
    ],
)
def test_a_measurement_is_read_in_its_usual_forms(cells, numbers):
    assert as_numbers(weights(*cells)).tolist() == numbers


@pytest.mark.parametrize("cells", [["950", "1,200"], ["950.5", "1,200"], ["950,5", "1.200"]])
def test_what_may_be_thousands_is_not_read_as_decimals(cells):
    with pytest.raises(UserError, match=r"weight holds 1.200, which could be thousands"):
        weights(*cells)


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


@pytest.mark.parametrize(
    "command",
    ["fit suspects=false", "fit suspects=True", "fit suspects=doubts.csv", "validate classifier=a out=scores.json"],
)
def test_a_switch_or_a_file_is_not_taken_for_a_folder(refused, command):
    assert "a folder" in refused(*command.split(), "data=table")
    assert not list(Path().iterdir())


def test_one_numeric_class_can_be_the_positive_one(clinic, tiny_backbone):
    images = [clinic.photos / name for name in clinic.sheet["image"][:4]]
    classifier = fsl.Classifier(backbone=str(tiny_backbone), image_size=24, positive=1).fit(images, [0, 0, 1, 1])
    assert classifier.operating_point_.positive == [1]


def test_a_fit_by_lesion_warns_and_names_no_patient(medfsl, clinic, tiny_backbone):
    sheet = clinic.sheet.head(12).assign(lesion_id=range(12))
    keys = ("data.group_column=lesion_id", "subgroups=[patient]", "data.extra_columns=[patient]", "out=fitted")
    finished = medfsl("fit", f"backbone={tiny_backbone}", "image_size=24", *clinic.keys(sheet), *keys)
    assert "counted each as a patient" in finished.out
    assert not any(b"surname" in path.read_bytes().lower() for path in Path("fitted").iterdir())


def test_rows_that_give_one_image_two_ages_are_named(clinic):
    sheet = clinic.sheet.iloc[[0, 0, 2, 2]].assign(age=["40", "70", "50", "50"])
    sheet.to_csv("sheet.csv", index=False)
    notes = fsl.load_catalog("table", file="sheet.csv", root=clinic.photos).warnings
    [note] = [note for note in notes if note.kind == "repeats_differ"]
    assert len(note.private) == 1


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("fit data=table positive=[a] sensitivity=0,9", "sensitivity=0.9"),
        ("fit data=table extra_columns=[age]", "data.extra_columns?"),
        ("predict classifier=c data.file=sheet.csv", "data=table"),
    ],
)
def test_a_nearly_right_key_gets_the_right_one(refused, arguments, advice):
    assert advice in refused(*arguments.split())
