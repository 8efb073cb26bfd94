from pathlib import Path
from urllib.parse import quote

import numpy as np
import openpyxl
import pydicom
import pytest

from fsl.data.loading import load_catalog
from fsl.data.tables import reading as tables
from fsl.errors import UserError
from fsl.results.files import read_results
from tests.generated import pattern, save_dicom, save_patterns, write_csv, write_workbook

ROOT = Path("Photos (2)")
HEADER = ["image", "label", "patient"]
ROWS = [["a/007.png", "TRUE", "007"], ["a/Müller.JPG", "TRUE", "7"], ["b/x.1.png", "None", "007"]]


def rows_of(catalog, *columns):
    return catalog.table[list(columns or ("id", "label", "group"))].to_numpy().tolist()


def table_of(rows, header=HEADER, **options):
    write_csv(ROOT / "labels.csv", [header, *rows])
    return load_catalog("table", root=ROOT, **options)


@pytest.fixture
def images():
    save_patterns(ROOT, [row[0] for row in ROWS])


def test_dicom_files_with_no_pixels_are_passed_over_with_a_note():
    image = save_dicom(ROOT / "a/1.dcm", np.asarray(pattern(1).convert("L")))
    report = pydicom.dcmread(image, specific_tags=["SOPClassUID", "SOPInstanceUID"])
    report.SOPClassUID = pydicom.uid.BasicTextSRStorage
    for name in ("a/2.dcm", "a/SR1"):
        report.save_as(ROOT / name)
    from_folder = load_catalog("folder", root=ROOT)
    from_table = table_of([["1.dcm", "a"]], HEADER[:2])
    assert from_folder.column("id") == ["a/1.dcm"]
    assert from_table.column("id") == ["a/1.dcm"]
    assert from_folder.warnings == ["Passed over 2 DICOM files with no pixels, such as reports: a/2.dcm, a/SR1."]
    assert from_table.warnings == ["Passed over 1 DICOM file with no pixels, such as reports: a/2.dcm."]


def test_a_dicom_files_patient_id_is_its_default_group():
    for name, patient in (("a/IM1", "X"), ("a/2.dcm", "Y"), ("b/3.DCM", "X")):
        save_dicom(ROOT / name, np.asarray(pattern(ord(name[-1])).convert("L")), PatientID=patient)
    assert load_catalog("folder", root=ROOT).column("group") == ["Y", "X", "X"]
    assert table_of([["2", "a"], ["IM1", "a"], ["3", "b"]], HEADER[:2]).column("group") == ["Y", "X", "X"]


@pytest.mark.usefixtures("images")
@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.lower,
        lambda name: name.rpartition(".")[0],
        lambda name: name.replace("/", "\\"),
        lambda name: name.partition("/")[2],
        lambda name: f" ./{name} ",
        lambda name: f"C:\\Users\\clinic\\{name}",
        lambda name: f'"C:\\Users\\clinic\\{name}"',
        lambda name: f"{ROOT}/{name}",
        lambda name: f"../{ROOT}/{name}",
        lambda name: f"file:///C:/clinic/{quote(name)}",
        lambda name: name.replace("ü", "u\u0308"),
    ],
)
def test_ids_and_labels_stay_text_and_a_file_may_be_named_loosely(spell):
    assert rows_of(table_of([[spell(image), *rest] for image, *rest in ROWS])) == ROWS


@pytest.mark.usefixtures("images")
def test_an_excel_sheet_reads_like_a_csv_file():
    path = write_workbook(ROOT / "labels.xlsx", {"Notes": [["Read me"]], "2024": [["Title"], [], HEADER, *ROWS]})
    workbook = openpyxl.load_workbook(path)
    sheet = workbook["2024"]
    sheet["C4"], sheet["C5"], sheet["F5"] = 7, 7.0, "a note in the margin"
    sheet["C4"].number_format = "000"
    workbook.save(path)
    assert rows_of(load_catalog("table", file=path)) == ROWS


@pytest.mark.usefixtures("images")
def test_a_workbook_with_two_fitting_sheets_needs_one_named():
    path = write_workbook(ROOT / "labels.xlsx", {"Old": [HEADER, ROWS[0]], "New": [HEADER, *ROWS]})
    with pytest.raises(UserError, match=r"data\.sheet to one of: Old, New"):
        load_catalog("table", file=path)
    assert len(load_catalog("table", file=path, sheet="new")) == 3
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UserError, match="damaged"):
        load_catalog("table", file=path)


@pytest.mark.usefixtures("images")
def test_labels_in_another_case_are_joined_and_announced():
    catalog = table_of([[ROWS[0][0], "Mole", "p"], [ROWS[1][0], "mole ", "P"], [ROWS[2][0], "mole", "p"]])
    assert rows_of(catalog, "label", "group") == [["mole", "p"]] * 3
    assert "read 'Mole' as 'mole'" in catalog.warnings[-1]


def test_a_path_that_matches_by_its_file_name_alone_is_doubtful_among_folders():
    save_patterns(ROOT, ["1.png", "A/1.png", "B/1.png"])
    with pytest.raises(UserError, match=r"row 2: C:.study.C.1\.png is doubtful: only its file name matches 1\.png"):
        table_of([[r"C:\study\C\1.png", "a", "C"], ["B/1.png", "b", "B"]])
    same_root = table_of([[r"C:\study\1.png", "a", "C"], [r"C:\study\B\1.png", "b", "B"]])
    assert same_root.column("id") == ["1.png", "B/1.png"]


@pytest.mark.usefixtures("images")
def test_an_image_that_is_listed_twice_in_two_spellings_is_one_image():
    assert rows_of(table_of([["x.1", "Mel", "P1"], ["x.1", "mel", "p1"]])) == [["b/x.1.png", "Mel", "P1"]]


def test_every_problem_is_reported_together_with_its_row_or_file():
    save_patterns(ROOT, ["a/1.png", "b/1.png", "2.png", "4.png", "5.png", "6.png"])
    (ROOT / "7.png").write_text("not a picture")
    rows = [
        "1,x,p,train",
        "2,x,p,train",
        "2,y,p,train",
        "4,x,p,spare",
        "5,#N/A,p,test",
        "c/6.png,x,p,val",
        "7,x,p,val",
    ]
    with pytest.raises(UserError) as refusal:
        table_of([row.split(",") for row in rows], [*HEADER, "split"])
    for part in (
        "6 problems",
        "row 2: 1 could be any of a/1.png, b/1.png",
        "row 4: 2 has another label, group or split in labels.csv row 3",
        "row 5: the split is 'spare'",
        "row 6: a cell holds the spreadsheet error #N/A",
        "row 7: no image c/6.png",
        "7.png: not an image",
        "data.missing=skip",
    ):
        assert part in str(refusal.value)


@pytest.mark.usefixtures("images")
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_a_table_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(UserError, match="past the limit"):
        table_of(ROWS)


def test_a_run_on_a_table_skips_absent_images_only_when_asked_and_records_it(medfsl, refused, tiny_backbone):
    rows = [[f"{label}{number}.png", label, number] for label in "ab" for number in range(8)]
    save_patterns(ROOT, [row[0] for row in rows[:-2]])
    write_csv(ROOT / "O'Neil.csv", [["File name", "2024", "Who, exactly"], *rows])
    columns = ("data.image_column=file name", "data.label_column=2024", "data.group_column=Who, exactly")
    arguments = ("evaluate", "model=knn", f"backbone={tiny_backbone}", "data=table", f"data.file={ROOT}/O'Neil.csv")
    assert "Its columns are: File name, 2024" in refused(*arguments)
    assert "row 17: no image b7.png" in refused(*arguments, *columns)
    status, _, err = medfsl(*arguments, *columns, "data.missing=skip", "shot=2", "episodes=10", "out=run")
    data = read_results("run")["data"]
    assert status == 0
    assert data["rows_skipped"] == 2
    assert data["has_groups"]
    assert "Left out 2 rows with no image" in err


def test_with_no_label_column_every_row_is_listed_once_to_be_classified():
    root = save_patterns(Path("unread"), ["a.png", "b.png"])
    (root / "images.csv").write_text("image,patient\na.png,Ann\nb.png,Bo\na.png,Ann\n")
    catalog = load_catalog("table", root=root, label_column=None)
    assert catalog.column("label") == ["to classify", "to classify"]
    assert catalog.column("group") == ["Ann", "Bo"]
    assert catalog.warnings[-1].kind == "repeated_rows"


@pytest.mark.parametrize("placeholder", ["(blank)", "--", "Not available"])
def test_a_spreadsheets_word_for_nothing_is_no_class(placeholder):
    save_patterns(ROOT, ["1.png", "2.png"])
    assert table_of([["1", "x", "p"], ["2", placeholder, "q"]]).class_names == ["x"]
