from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.loading import add_digests_and_groups, load_catalog
from fsl.data.patients.grouping import groups_with_lesions, patient_ids, patient_numbers, verdict_names
from fsl.images.sources import ArraySource
from tests.generated import save_patterns, write_csv


def loaded(rows):
    """Each row is a picture's one grey level, its group and perhaps its split."""
    pixels = np.array([row[0] for row in rows], dtype=np.uint8).reshape(-1, 1, 1)
    cases = [Case.of(f"all/{index:02}", "a", *row[1:]) for index, row in enumerate(rows)]
    return add_digests_and_groups(Catalog.of(ArraySource({"all": pixels}), cases))


def test_identical_images_are_one_group_and_a_test_copy_is_dropped():
    catalog = loaded([(0, "p", "train"), (0, "q", "train"), (1, "q", "train"), (2, "r", "train"), (2, "s", "test")])
    assert catalog.column("group") == ["p", "p", "p", "r"]
    assert patient_ids(catalog) == ["p", "q", "q", "r"]
    assert "all/04" in catalog.warnings[0]


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from("abcdefghijkl")), min_size=1, max_size=25))
def test_joined_groups_are_those_that_a_chain_of_copies_links(rows):
    are_linked = np.array([[one[0] == other[0] or one[1] == other[1] for other in rows] for one in rows])
    reaches = np.linalg.matrix_power(are_linked, len(rows))
    assert loaded(rows).column("group") == [rows[first][1] for first in reaches.argmax(axis=1)]


def test_a_case_with_no_group_is_its_own_and_names_no_patient():
    catalog = loaded([(0, ""), (1, "p")])
    assert catalog.column("group") == ["all/00", "p"]
    assert patient_ids(catalog) == ["", "p"]
    assert verdict_names(catalog) == ["all/00", "p"]


def test_a_row_with_no_patient_stays_with_its_lesion():
    groups = groups_with_lesions(["Ann", "", "Bo", "Cy", "", ""], ["L1", "l1", "L2", "L2", "L2", ""])
    assert groups == ["Ann", "Ann", "Bo", "Cy", "lesion l2", ""]


@pytest.fixture
def by_lesion():
    rows = [["1.png", "Ann", "1"], ["2.png", "Bo", "1"], ["3.png", "bo", "back of arm"], ["4.png", "", "9"]]
    root = save_patterns(Path("photos"), [row[0] for row in rows])
    write_csv(root / "labels.csv", [["image", "patient", "lesion_id", "label"], *([*row, "mole"] for row in rows)])
    return load_catalog("table", root=root, group_column="lesion_id")


def test_a_lesions_name_says_whose_it_is_only_where_patients_share_its_id(by_lesion):
    assert verdict_names(by_lesion) == ["1 of Ann", "1 of Bo", "back of arm", "9"]


def test_lesions_are_counted_by_their_patients(by_lesion):
    assert patient_ids(by_lesion) == ["Ann", "Bo", "bo", "9"]
    assert patient_numbers(by_lesion).tolist() == [0, 1, 1, 2]
