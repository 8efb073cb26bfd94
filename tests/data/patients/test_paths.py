"""The names follow the layouts of public data sets, and of cameras. The numbers are made up."""

import hashlib
import uuid
from base64 import b64encode

import pandas as pd
import pytest

from fsl.data.patients.links import Paths, joined, links_across, links_by_path

LABELS = ("benign", "malignant")
PATIENTS = range(1, 25)
VIEWS = range(1, 4)
SURNAMES = [f"{first}{second}son" for first in "bdhjkl" for second in ("en", "ar", "il", "ud")]


def digest(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


def groups_of(name):
    """Group three pictures of each patient, from a function of the label, the patient and the view."""
    rows = [(LABELS[patient % 2], patient, view) for patient in PATIENTS for view in VIEWS]
    paths = Paths([name(*row) for row in rows], [label for label, _, _ in rows], [""] * len(rows))
    return pd.factorize(joined(len(rows), [link.rows for link in links_by_path(paths)]))[0].tolist()


WITH_PATIENTS = {
    "Kermany's OCT": lambda label, patient, view: f"{label}/{label}-{271829 * patient}-{view}.jpeg",
    "Kermany's X-rays": lambda label, patient, view: (
        f"person{patient}_virus_{3 * patient + view}.jpeg" if patient % 2 else f"NORMAL2-IM-{patient:04}-{view:04}.jpeg"
    ),
    "BreakHis": lambda label, patient, view: f"SOB_{label[0].upper()}_A-14-{22500 + patient}AB-40-{view:03}.png",
    "C-NMC": lambda label, patient, view: f"UID_{'H' * (patient % 2)}{patient}_{view}_1_{label[:3]}.bmp",
    "OASIS": lambda label, patient, view: f"OAS1_{patient:04}_MR1_mpr-{view}_100.jpg",
    "EyePACS": lambda label, patient, view: f"{patient}_{('left', 'right', 'left copy')[view - 1]}.jpeg",
    "ODIR, with the view first": lambda label, patient, view: f"{('left', 'right', 'lateral')[view - 1]}_{patient}.jpg",
    "Fetal planes": lambda label, patient, view: f"Patient{patient:05}_Plane{view}_1_of_2.png",
    "NIH malaria": lambda label, patient, view: f"C{patient}P{patient + 60}ThinF_IMG_20150918_144104_cell_{view}.png",
    "BIDS": lambda label, patient, view: f"sub-{patient:02}_ses-{view}_T1w.png",
    "MURA": lambda label, patient, view: f"XR_WRIST/patient{patient:05}/study{view}_{label}/image1.png",
    "MIMIC-CXR": lambda label, patient, view: f"files/p10/p{10000000 + patient}/s{view}/{digest(patient, view)}.jpg",
    "TCGA": lambda label, patient, view: f"TCGA-A{patient % 5}-A0{SURNAMES[patient - 1][:2]}-01Z-00-DX{view}.png",
    "Roboflow": lambda label, patient, view: f"img{patient}_jpg.rf.{digest(patient, view)}.jpg",
    "a hash for each patient": lambda label, patient, view: f"{digest(patient)[:12]}_{view}.png",
    "a folder for each slide": lambda label, patient, view: f"tiles/ytma{patient % 3}_{label}{patient}/{view}.jpg",
    "surnames": lambda label, patient, view: f"{SURNAMES[patient - 1]} {view}.jpg",
    "a counter before the id": lambda label, patient, view: f"{3 * patient + view:04}_{4400000 + patient}.jpg",
    "a date before the id": lambda label, patient, view: f"2024-0{view}-15_pat{patient}.jpg",
    "a date after the id": lambda label, patient, view: f"{patient:03}_2024010{view}.jpg",
    "a visit before the id": lambda label, patient, view: f"visit{view}_{patient}_{view}.jpg",
    "a clinic before the id": lambda label, patient, view: f"site{patient % 4}_{patient // 4}_{view}.jpg",
    "INbreast": lambda label, patient, view: f"{22678600 + 3 * patient + view}_{digest(patient)[:16]}_MG_ANON.dcm",
    "Camelyon16's test tiles": lambda label, patient, view: f"test_{patient:03}_{256 * view}_{512 * patient}.png",
    "a stain before the id": lambda label, patient, view: f"{('HE', 'PAS', 'Ki67')[view - 1]}_S24-{4400 + patient}.png",
    "a date before a surname": lambda label, patient, view: f"2024-0{view}-15 {SURNAMES[patient - 1]}.jpg",
    "a date before a long id": lambda label, patient, view: f"2024-0{view}-15_{7700000 + patient}.jpg",
    "a birthday": lambda label, patient, view: f"JS_{1940 + patient}-03-15_{view}.jpg",
    "a folder for each view": lambda label, patient, view: f"{('left', 'right', 'lateral')[view - 1]}/{patient}.jpg",
}
WITHOUT_PATIENTS = {
    "three cameras": lambda label, patient, view: f"{('IMG', 'DSC', 'DSCN')[view - 1]}_{4400 + patient}.jpg",
    "a counter for each subtype": lambda label, patient, view: f"{('aca', 'scc', 'net')[view - 1]}{995 + patient}.jpg",
    "random names": lambda label, patient, view: b64encode(bytes.fromhex(digest(patient, view)), b"xy")[:10].decode(),
    "a camera": lambda label, patient, view: f"{label}/IMG_{3 * (patient // 2) + view:04}.jpg",
    "a phone": lambda label, patient, view: f"PXL_202401{patient % 6 + 10}_1{view}30{patient + 10}123.jpg",
    "WhatsApp": lambda label, patient, view: f"IMG-202401{patient:02}-WA{view:04}.jpg",
    "screenshots": lambda label, patient, view: f"Screenshot 2024-01-1{view} at 9.{patient + 10}.05.png",
    "ISIC": lambda label, patient, view: f"part_{patient % 5}/ISIC_{24300 + 3 * patient + view:07}.jpg",
    "a class and a counter": lambda label, patient, view: f"{label}_{3 * (patient // 2) + view}.png",
    "a counter and a class": lambda label, patient, view: f"{3 * (patient // 2) + view}_{label[:3]}.png",
    "a class's number and a counter": lambda label, patient, view: f"{patient % 2}_{3 * patient + view}.png",
    "BUSI": lambda label, patient, view: f"{label} ({3 * (patient // 2) + view}).png",
    "years": lambda label, patient, view: f"{2015 + patient % 6}/{2015 + patient % 6}_{3 * patient + view}.png",
    "batches": lambda label, patient, view: f"images_{patient % 12:03}/batch{patient % 6}_{3 * patient + view}.png",
    "APTOS": lambda label, patient, view: f"{digest(patient, view)[:12]}.png",
    "UUIDs": lambda label, patient, view: f"{uuid.UUID(digest(patient, view))}.png",
    "DICOM UIDs": lambda label, patient, view: f"1.2.840.{113619 + patient % 5}.2.55.{patient}.{view}.dcm",
}


@pytest.mark.parametrize("layout", WITH_PATIENTS)
def test_the_patient_in_a_path_is_found(layout):
    assert groups_of(WITH_PATIENTS[layout]) == [patient - 1 for patient in PATIENTS for _ in VIEWS]


@pytest.mark.parametrize("layout", WITHOUT_PATIENTS)
def test_a_path_that_names_no_patient_joins_nothing(layout):
    assert groups_of(WITHOUT_PATIENTS[layout]) == list(range(len(PATIENTS) * len(VIEWS)))


def test_an_id_that_recurs_only_across_two_sets_is_found():
    fitted = Paths([f"CNV-{1016040 + patient}-1.jpeg" for patient in range(6)], ["CNV"] * 6, [""] * 6)
    new = Paths(["CNV-7-1.jpeg", "DRUSEN-1016042-2.jpeg"], ["CNV", "DRUSEN"], ["", ""])
    assert list(links_across(fitted, new)) == [("1016042", [2], [1])]


def test_a_counter_in_one_set_is_no_patient_of_another():
    fitted = Paths([f"{number}.png" for number in range(9)], ["a"] * 9, [""] * 9)
    new = Paths([f"{number:08}_000.png" for number in range(9)], ["a"] * 9, [""] * 9)
    assert list(links_across(fitted, new)) == []


@pytest.mark.parametrize(("patient", "name"), [("sub-12", "sub-{}_{}.png"), ("44012", "scan_440{}_{}.png")])
def test_an_id_in_one_sets_column_is_found_in_the_others_names(patient, name):
    named = Paths(["x.png", "y.png"], ["a", "a"], ["other", patient])
    unnamed = Paths([name.format(number, view) for number in (11, 12) for view in (1, 2)], ["a"] * 4, [""] * 4)
    assert list(links_across(named, unnamed)) == [(patient, [1], [2, 3])]
    assert list(links_across(unnamed, named)) == [(patient, [2, 3], [1])]
