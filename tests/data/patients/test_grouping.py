from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fsl.data.case import Case
from fsl.data.catalog import Catalog, Grouping
from fsl.data.loading import add_digests_and_groups, load_catalog
from fsl.data.patients.ids import spellings
from fsl.errors import UserError
from fsl.images.sources import ArraySource
from tests.generated import save_dicom, save_patterns


def pattern(seed):
    return np.random.default_rng(seed).integers(0, 256, (12, 12), dtype=np.uint8)


def loaded(rows, pictures=pattern, **attributes):
    """Each row is the number of a picture, its group and perhaps its split."""
    pixels = np.array([pictures(row[0]) for row in rows])
    cases = [Case.of(f"all/{index:02}", "a", *row[1:]) for index, row in enumerate(rows)]
    return add_digests_and_groups(replace(Catalog.of(ArraySource({"all": pixels}), cases), **attributes))


def table_of(columns, **keys):
    """Load a table with these columns, and an image of its own in each row."""
    sheet = pd.DataFrame(columns)
    sheet["image"] = [f"{row:04}.png" for row in range(len(sheet))]
    sheet["label"] = ["ab"[row % 2] for row in range(len(sheet))]
    root = save_patterns(Path("photos"), sheet["image"])
    sheet.to_csv(root / "labels.csv", index=False)
    return load_catalog("table", root=root, **keys)


def folder_of(names, **keys):
    return load_catalog("folder", root=save_patterns(Path("photos"), names), **keys)


def test_identical_images_are_one_group_and_a_test_copy_is_dropped():
    catalog = loaded([(0, "p", "train"), (0, "q", "train"), (1, "q", "train"), (2, "r", "train"), (2, "s", "test")])
    assert catalog.column("group") == ["p", "p", "p", "r"]
    assert catalog.column("named_group") == ["p", "q", "q", "r"]
    assert "all/04" in catalog.warnings[0]


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from("abcdefghijkl")), min_size=1, max_size=25))
def test_joined_groups_are_those_that_a_chain_of_copies_links(rows):
    are_linked = np.array([[one[0] == other[0] or one[1] == other[1] for other in rows] for one in rows])
    reaches = np.linalg.matrix_power(are_linked, len(rows))
    assert loaded(rows).column("group") == [rows[first][1] for first in reaches.argmax(axis=1)]


def test_a_case_with_no_group_is_its_own_and_names_no_patient():
    catalog = loaded([(0, ""), (1, "p")])
    assert catalog.column("group") == ["all/00", "p"]
    assert catalog.column("named_group") == ["", "p"]


def test_blank_pictures_link_nobody():
    assert loaded([(0, "p"), (0, "q")], pictures=lambda _: np.zeros((12, 12), np.uint8)).column("group") == ["p", "q"]


def test_a_published_set_keeps_its_groups():
    def mirrored(number):
        return pattern(0)[:, ::-1] if number else pattern(0)

    rows = [(0, "007"), (1, "7")]
    assert loaded(rows, mirrored).column("group") == ["007", "007"]
    assert loaded(rows, mirrored, grouping=Grouping(is_published=True)).column("group") == ["007", "7"]


def test_resized_recompressed_and_turned_copies_are_one_group_but_no_patient():
    Path("photos/a").mkdir(parents=True)
    original = Image.fromarray(pattern(0)).resize((120, 90), Image.Resampling.BICUBIC)
    original.save("photos/a/first.png")
    for turn in Image.Transpose:
        copy = original.resize((80, 60), Image.Resampling.LANCZOS).transpose(turn)
        copy.save(f"photos/a/{turn.name.replace('_', '')[::-1]}.jpg", quality=70)
    catalog = folder_of(["a/other.png"])
    assert sorted(np.bincount(catalog.group_numbers)) == [1, 8]
    assert not catalog.has_groups
    assert catalog.grouping.summary == "Grouped 9 images into 2 groups, by copies of a picture (8 images)."


@pytest.mark.parametrize(
    "column",
    [
        *("MRN", "Patient #", "patient-no", "PatientID", "subject_id", "USUBJID", "Participant Number", "pid"),
        *("Medical Record Number", "NHS no.", "anon_patient_id", "id_paciente", "record_id", "Case", "study_id"),
    ],
)
def test_the_usual_columns_of_ids_are_found(column):
    assert table_of({column: [11, 11, 12, 12, 13, 13, 14, 14]}).group_numbers.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("case", [0, 1]),
        ("Case", ["case", "control"]),
        ("patient", ["yes", "no"]),
        ("group", ["placebo", "treated"]),
        ("patient_age", [60, 61, 62, 63]),
        ("patient_id", ["ANONYMOUS"]),
        ("patient_id", [12345]),
        ("patient_id", ["unknown", "N/A", "-1", "-"]),
    ],
)
def test_a_column_that_names_nobody_joins_nobody(column, values):
    catalog = table_of({column: values * (16 // len(values))})
    assert len(set(catalog.column("group"))) == 16
    assert not catalog.names_groups


@pytest.mark.parametrize(
    ("first", "second", "may_be_one"),
    [
        ("007", "7.0", True),
        ("PAT_0007", "pat-7", True),
        ("\N{FULLWIDTH DIGIT SEVEN}", "7", True),
        ("Mass-Training_P_00001_LEFT_CC", "Calc-Test_P_00001_RIGHT_MLO_1", True),
        ("4411_OD", "4411 OS", True),
        ("P012_V1", "P012_V2", True),
        ("P012-1", "P12", True),
        ("PAT-2024-001", "PAT-2024-002", False),
        ("1-12", "11-2", False),
        ("01-001", "01-002", False),
        ("north P1", "south P1", False),
        ("L12", "R13", False),
        ("unknown", "unknown", False),
    ],
)
def test_which_ids_may_be_one_persons(first, second, may_be_one):
    assert bool(spellings(first) & spellings(second)) == may_be_one


def test_two_spellings_share_a_fold_but_no_verdict():
    catalog = table_of({"patient": ["007", "7", "8"]})
    assert catalog.column("group") == ["007", "007", "8"]
    assert catalog.column("named_group") == ["007", "7", "8"]


def test_a_second_column_of_patients_links_too():
    catalog = table_of({"patient": ["a1", "a2", "a3"], "MRN": [40, 41, 40]})
    assert catalog.column("group") == ["a1", "a2", "a1"]


def test_an_empty_cell_that_may_mean_as_above_is_held_out_with_that_row():
    catalog = table_of({"patient": ["Ann", "", "", "Bo", ""]})
    assert catalog.column("group") == ["Ann", "Ann", "Ann", "Bo", "Bo"]
    assert catalog.column("named_group") == ["Ann", "", "", "Bo", ""]


def test_a_row_with_no_patient_stays_with_its_lesion_unless_several_patients_have_that():
    patients = ["Ann", "Ann", "", "Bo", "Cy", "", "", ""]
    catalog = table_of({"patient": patients, "lesion_id": ["L0", "L1", "l1", "L2", "L2", "L2", "L3", "L3"]})
    assert catalog.column("named_group") == ["Ann", "Ann", "Ann", "Bo", "Cy", "", "lesion l3", "lesion l3"]


def test_lesions_get_verdicts_of_their_own_but_are_held_out_with_their_patient():
    columns = {"patient": ["Ann", "Bo", "bo", ""], "lesion_id": ["1", "1", "back of arm", "9"]}
    catalog = table_of(columns, group_column="lesion_id")
    assert catalog.column("named_group") == ["1 of Ann", "1 of Bo", "back of arm", "9"]
    assert catalog.group_numbers.tolist() == [0, 1, 1, 2]


def test_names_that_count_each_patients_pictures_join_no_patients():
    names = [f"a/{patient}/{number}_{view}.png" for patient in ("ann", "bo") for number in range(5) for view in "ab"]
    assert set(folder_of(names).column("group")) == {"ann", "bo"}


def test_a_patients_folder_may_lie_below_others():
    names = ["a/left/ann/1.png", "a/right/ann/1.png", "b/40X/bo/1.png", "b/hospital 2/2021-03-04/patient 3/1.png"]
    catalog = folder_of(names)
    assert catalog.group_numbers.tolist() == [0, 0, 1, 2]
    assert catalog.column("named_group")[-1] == "hospital 2/2021-03-04/patient 3"


@pytest.mark.parametrize("patients", [["20101", "20102"], ["P1", "P2", "P3"], ["A1", "A2", "A3", "A4"]])
def test_classes_may_lie_in_patients_folders(patients):
    catalog = folder_of([f"{patient}/{label}/x.png" for patient in patients for label in ("ill", "well")])
    assert catalog.class_names == ["ill", "well"]
    assert sorted(set(catalog.column("group"))) == patients


def test_folders_that_may_be_either_way_round_are_refused_until_the_layout_is_given():
    names = [f"{outer}/{inner}/x.png" for outer in ("ann", "bo", "cy", "di") for inner in ("ill", "well")]
    with pytest.raises(UserError, match=r"data\.layout=patient/class"):
        folder_of(names)
    assert folder_of(names, layout="patient/class").class_names == ["ill", "well"]
    assert folder_of(names, layout="class/patient").class_names == ["ann", "bo", "cy", "di"]


@pytest.mark.parametrize("patient_id", ["ANONYMOUS", "000000", "31415"])
def test_studies_stand_in_for_an_id_that_an_anonymiser_gave_to_everyone(patient_id):
    for number in range(16):
        path = Path("photos", "ab"[number // 8], f"{number:04}.dcm")
        path.parent.mkdir(parents=True, exist_ok=True)
        save_dicom(path, pattern(number), PatientID=patient_id, StudyInstanceUID=f"1.2.3.{number // 2}")
    catalog = load_catalog("folder", root="photos")
    assert catalog.group_numbers.tolist() == [number // 2 for number in range(16)]
    assert not catalog.names_groups


def test_guessing_can_be_switched_off():
    names = [f"a/patient{patient}_{view}.png" for patient in range(3) for view in range(2)]
    assert len(set(folder_of(names).column("group"))) == 3
    assert len(set(folder_of(names, groups=False).column("group"))) == 6


@pytest.mark.parametrize(
    "column", ["TCIA Patient ID", "BraTS_2020_subject_ID", "(0010,0020) PatientID", "patient_uuid", "empi_anon"]
)
def test_a_longer_name_for_the_patients_column_is_found(column):
    assert table_of({column: [11, 11, 12, 12]}).column("named_group") == ["11", "11", "12", "12"]


@pytest.mark.parametrize("column", ["ID", "RID", "BraTS21ID", "Last name", "video_id", "SeriesInstanceUID"])
def test_any_other_id_that_recurs_shares_a_fold_but_no_verdict(column):
    catalog = table_of({column: [row // 2 for row in range(16)]})
    assert catalog.group_numbers.tolist() == [row // 2 for row in range(16)]
    assert not catalog.names_groups


@pytest.mark.parametrize(("column", "n_values"), [("site_id", 10), ("thyroid", 10), ("ID", 3), ("visit_number", 4)])
def test_ids_of_kinds_join_nobody(column, n_values):
    assert len(set(table_of({column: [row % n_values for row in range(30)]}).column("group"))) == 30


def test_a_cameras_folder_is_no_patient():
    catalog = folder_of([f"a/DCIM/{100 + number % 2}CANON/IMG_{number:04}.png" for number in range(6)])
    assert len(set(catalog.column("group"))) == 6


def test_folders_that_hold_the_same_ids_are_no_patients():
    catalog = folder_of([f"a/{scan}/{14000 + patient}/1.png" for scan in ("T1", "FLAIR") for patient in range(8)])
    assert catalog.group_numbers.tolist() == [*range(8), *range(8)]


@pytest.mark.parametrize("classes", [["ill", "well"], ["grade 1", "grade 2"]])
def test_classes_may_lie_below_a_patients_visits(classes):
    catalog = folder_of([f"patient{patient}/visit1/{label}/x.png" for patient in range(3) for label in classes])
    assert catalog.class_names == classes


@pytest.mark.parametrize(("ids_to_a_word", "n_groups"), [(4, 8), (2, 4)])
def test_a_word_above_many_ids_is_a_clinic_and_above_a_few_is_a_surname(ids_to_a_word, n_groups):
    words = ("leeds", "york", "hull", "bath")
    catalog = folder_of([f"a/{words[number // ids_to_a_word]}/{14000 + number}/1.png" for number in range(8)])
    assert len(set(catalog.column("group"))) == n_groups
