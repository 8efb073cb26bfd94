import pytest

from fsl.errors import UserError
from tests.data.patients.test_grouping import folder_of, table_of


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("fold", ["train", "test"]),
        ("Usage", ["Training set", "Test set"]),
        ("split", ["train", "hold-out"]),
        ("is_test", [0, 1]),
        ("is_train", [True, False]),
    ],
)
def test_test_rows_are_found_however_they_are_marked(column, cells):
    assert table_of({column: cells}).column("split") == ["train", "test"]


@pytest.mark.parametrize(("column", "cells"), [("test", [0, 1]), ("arm", ["test", "control"]), ("set", ["a", "b"])])
def test_other_columns_mark_no_split(column, cells):
    assert table_of({column: cells}).column("split") == ["", ""]


def test_a_stray_cell_does_not_hide_the_test_rows():
    with pytest.raises(UserError, match="'external'"):
        table_of({"subset": ["train", "test", "external"]})


@pytest.mark.parametrize("folders", [("a. Training Set", "b. Testing Set"), ("train_images", "test_images")])
def test_split_folders_are_no_classes(folders):
    catalog = folder_of([f"{folder}/{label}/x.png" for folder in folders for label in "ab"])
    assert catalog.class_names == ["a", "b"]
    assert sorted(catalog.column("split")) == ["test", "test", "train", "train"]
