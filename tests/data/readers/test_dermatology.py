import shutil
from collections import Counter

import pytest

from fsl.data.loading import load_catalog
from fsl.errors import UserError
from tests import generated

GROUND_TRUTH = "ISIC2018_Task3_Training_GroundTruth/ISIC2018_Task3_Training_GroundTruth.csv"


def by_file(catalog):
    return {case.id.rpartition("/")[2]: (case.label, case.group) for case in catalog.cases}


def test_both_forms_of_isic_give_the_same_labels_and_lesions(isic_root, tmp_path):
    official = load_catalog("isic2018", root=isic_root)
    kaggle = load_catalog("isic2018", root=generated.isic2018(tmp_path / "kaggle", kaggle=True))
    assert by_file(official) == by_file(kaggle)
    assert by_file(official)["ISIC_0024338.jpg"] == ("NV", "HAM_0000031")
    assert len(official) == 210
    assert official.table["group"].nunique() == 140
    assert official.warnings == []
    assert official.test_classes == ("AKIEC", "VASC", "DF")


def test_the_root_may_be_one_folder_above(tmp_path):
    root = generated.isic2018(tmp_path / "above" / "isic", 2)
    inside, above = load_catalog("isic2018", root=root), load_catalog("isic2018", root=root.parent)
    assert above.column("id") == [f"isic/{image_id}" for image_id in inside.column("id")]
    assert above.fingerprint == inside.fingerprint


def test_isic_without_lesion_ids_warns(tmp_path):
    root = generated.isic2018(tmp_path / "isic", 2)
    (root / "ISIC2018_Task3_Training_LesionGroupings.csv").unlink()
    catalog = load_catalog("isic2018", root=root)
    assert not catalog.has_groups
    assert "No lesion id for 14 images" in catalog.warnings[0]


def test_isic_columns_are_read_by_name_from_a_european_spreadsheet(tmp_path):
    root = generated.isic2018(tmp_path / "isic", 2)
    clean = load_catalog("isic2018", root=root).fingerprint
    header, *rows = [line.split(",")[::-1] for line in (root / GROUND_TRUTH).read_text().splitlines()]
    (root / GROUND_TRUTH).write_text("\n".join(";".join(row).replace(".", ",") for row in [header, *rows[::-1]]))
    assert load_catalog("isic2018", root=root).fingerprint == clean


def test_every_bad_row_is_reported_at_once(tmp_path):
    root = generated.isic2018(tmp_path / "isic", 2)
    (root / "ISIC2018_Task3_Training_Input" / "ISIC_0024307.jpg").unlink()
    with (root / GROUND_TRUTH).open("a") as table:
        table.write("ISIC_0024308,1,1,0,0,0,0,0\nISIC_0024306,0,1,0,0,0,0,0\n")
    with pytest.raises(
        UserError, match=r"(?s)row 16.*exactly one.*row 17.*another label.*row 3: no image ISIC_0024307"
    ):
        load_catalog("isic2018", root=root)


@pytest.mark.parametrize(("modality", "images"), [("derm", 1010), ("clinic", 1010), ("both", 2011)])
def test_derm7pt_groups_images_by_case(derm7pt_root, modality, images):
    catalog = load_catalog("derm7pt", root=derm7pt_root, modality=modality)
    assert len(catalog) == images
    assert catalog.table["group"].nunique() == 1010
    assert len(catalog.train_classes) == 13
    assert len(catalog.test_classes) == 6
    assert len(catalog.class_names) == 19


def test_derm7pt_finds_a_path_in_another_case_and_crops_the_border(derm7pt_root):
    catalog = load_catalog("derm7pt", root=derm7pt_root / "release_v0")
    row = catalog.table.set_index("id").loc["images/NEL/Nel0020.jpg"]
    assert row["label"] == "clark nevus"
    assert row["group"] == "20"
    assert row["split"] == "val"
    assert catalog.source.open("images/NEL/Nel0020.jpg").size == (16, 12)


def test_derm7pt_refuses_index_files_that_no_longer_fit_the_table(derm7pt_root, tmp_path):
    shutil.copytree(derm7pt_root / "release_v0" / "meta", tmp_path / "meta")
    (tmp_path / "images").symlink_to(derm7pt_root / "release_v0" / "images")
    meta = tmp_path / "meta" / "meta.csv"
    meta.write_text("\n".join(meta.read_text().splitlines()[:-5]))
    with pytest.raises(UserError, match=r"list each of meta\.csv's 1006 rows once"):
        load_catalog("derm7pt", root=tmp_path)


def test_sd198_tests_on_the_70_smallest_classes(sd198_root):
    catalog = load_catalog("sd198", root=sd198_root)
    sizes = Counter(catalog.column("label"))
    assert len(catalog) == 6584
    assert len(sizes) == 198
    assert len(catalog.test_classes) == 70
    assert sum(sizes[name] for name in catalog.test_classes) == 965
    assert [sizes[name] for name in catalog.train_classes] == [60] * 20


@pytest.mark.parametrize(
    ("name", "hint"), [("isic2018", "isic-archive.com"), ("derm7pt", "meta/meta.csv"), ("sd198", "images.txt")]
)
def test_absent_data_says_where_to_get_it_and_what_the_folder_holds(tmp_path, name, hint):
    root = tmp_path / "data"
    with pytest.raises(UserError, match=f"(?s)does not exist.*{hint}"):
        load_catalog(name, root=root)
    root.mkdir()
    with pytest.raises(UserError, match=f"(?s)is empty.*{hint}"):
        load_catalog(name, root=root)
    (root / "notes.txt").touch()
    with pytest.raises(UserError, match=f"(?s)holds no.*{hint}"):
        load_catalog(name, root=root)
