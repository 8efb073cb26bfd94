import hashlib
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import Omniglot

from fsl.config.choices import choices
from fsl.config.settings import Settings
from fsl.data.loading import load_catalog
from fsl.data.readers.busi import lesion_mask
from fsl.errors import UserError
from fsl.results.files import read_results
from tests import generated
from tests.arguments import config_of
from tests.generated import save_patterns, write_csv, write_workbook

ROOT = Path("root")


def rows_of(catalog, *columns):
    return catalog.table[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize("name", sorted(choices("data").keys() - {"digits"}))
def test_every_data_sets_config_fits_its_reader_and_a_wrong_folder_is_named(name):
    (ROOT / "something else").mkdir(parents=True)
    data = Settings.from_config(config_of([f"data={name}", f"data.root={ROOT}"])).data
    with pytest.raises(UserError, match=r"root (holds no|has no)"):
        load_catalog(data.name, **data.kwargs)


@pytest.mark.parametrize("root", [ROOT, ROOT / "IDC_regular_ps50_idx5"])
def test_idc_reads_one_copy_of_a_doubled_tree(root):
    patches = ["8863/0/a_class0.png", "8863/1/b_class1.png", "9000/1/c_class1.png"]
    save_patterns(save_patterns(ROOT, patches) / "IDC_regular_ps50_idx5", patches)
    expected = [["no IDC", "8863"], ["IDC", "8863"], ["IDC", "9000"]]
    assert rows_of(load_catalog("breast_cancer", root=root), "label", "group") == expected


def test_brain_tumor_keeps_its_official_split():
    save_patterns(ROOT / "archive", ["Testing/glioma/Te.jpg", "Training/notumor/Tr.jpg"])
    assert rows_of(load_catalog("brain_tumor", root=ROOT), "label", "split") == [
        ["glioma", "test"],
        ["notumor", "train"],
    ]


@pytest.fixture
def covid_ct():
    for label in ("COVID", "NonCOVID"):
        for split in ("train", "val", "test"):
            names = [f"2020.{split}-p{number}%{number}.{'jpg' if number % 2 else 'png'}" for number in range(6)]
            save_patterns(ROOT, [f"Images-processed/CT_{label}/{name}" for name in names])
            (ROOT / "Data-split" / label).mkdir(parents=True, exist_ok=True)
            (ROOT / "Data-split" / label / f"{split}CT_{label}.txt").write_text("\r\n".join(names) + "\r\n\r\n")


@pytest.mark.usefixtures("covid_ct")
def test_covid_ct_follows_its_split_files_and_runs(medfsl, tiny_backbone):
    table = load_catalog("covid_ct", root=ROOT).table.set_index("id")
    row = table.loc["Images-processed/CT_NonCOVID/2020.val-p1%1.jpg"]
    assert row["label"] == "NonCOVID"
    assert row["split"] == "val"
    keys = ("model=knn", f"backbone={tiny_backbone}", "data=covid_ct", f"data.root={ROOT}", "episodes=5")
    medfsl("evaluate", *keys, "out=run")
    assert read_results("run")["data"]["images"] == 36
    assert "No patient for 36 images" in str(read_results("run")["warnings"])


@pytest.mark.usefixtures("covid_ct")
def test_covid_ct_takes_its_patients_from_the_two_tables_beside_it():
    rows = [[f"2020.train-p{number}%{number}", f"Patient {number // 2}"] for number in range(4)]
    sheets = {"About": [["Read me"]], "Positive": [["File name", "Patient ID"], *rows]}
    write_workbook(ROOT / "COVID-CT-MetaInfo.xlsx", sheets)
    write_csv(ROOT / "NonCOVID-CT-MetaInfo.csv", [["", "image name", "patient id"], *([0, *row] for row in rows)])
    catalog = load_catalog("covid_ct", root=ROOT)
    patients = Counter(group for group in catalog.column("group") if "patient" in group)
    assert patients == {f"{label} patient {number}": 2 for label in ("COVID", "NonCOVID") for number in (0, 1)}
    assert "No patient for 28 images" in catalog.warnings[0]
    assert not load_catalog("covid_ct", root=ROOT, groups=False).has_groups


def test_deepdrid_takes_the_grade_from_whichever_eye_is_filled():
    header = ["patient_id", "image_id", "image_path", "left_eye_DR_Level", "right_eye_DR_Level"]
    for part, patient in (("training", 1), ("validation", 265)):
        top = save_patterns(
            ROOT / f"regular_fundus_images/regular-fundus-{part}", [f"Images/{patient}/{patient}_l1.jpg"]
        )
        grades = ["", "3.0"] if patient == 1 else ["0", ""]
        rows = [
            [patient, f"{patient}_{eye}", f"\\{top.name}\\{patient}\\{patient}_{eye}.jpg", *grades]
            for eye in ("l1", "l2")
        ]
        write_csv(top / f"{top.name}.csv", [header, *rows])
    catalog = load_catalog("deepdrid", root=ROOT, missing="skip")
    assert rows_of(catalog, "label", "group", "split") == [["grade 3", "1", "train"], ["grade 0", "265", "test"]]
    assert catalog.facts == {"rows_skipped": 2}


def test_busi_masks_are_joined_and_are_no_samples():
    names = ["benign/benign (1).png", "benign/benign (10).png", "malignant/malignant (1).png", "normal/normal (1).png"]
    top = save_patterns(ROOT / "Dataset_BUSI_with_GT", names)
    for suffix, pixels in (("(1)_mask", [1, 0, 0]), ("(1)_mask_1", [0, 1, 0]), ("(10)_mask", [0, 0, 1])):
        Image.fromarray(np.array([pixels], dtype=bool)).save(top / f"benign/benign {suffix}.png")
    assert load_catalog("busi", root=top).column("id") == names
    assert lesion_mask(top / names[0]).tolist() == [[True, True, False]]
    assert lesion_mask(top / names[3]) is None


def test_pad_ufes_20_finds_images_in_the_folders_beside_its_table():
    save_patterns(ROOT, ["imgs_part_1/PAT_1_1.png", "imgs_part_2/imgs_part_2/PAT_1_2.png"])
    rows = [["patient_id", "diagnostic", "img_id"], ["PAT_1", "BCC", "PAT_1_1.png"], ["PAT_1", "ACK", "PAT_1_2.png"]]
    write_csv(ROOT / "metadata.csv", rows)
    assert rows_of(load_catalog("pad_ufes_20", root=ROOT), "label", "group") == [["BCC", "PAT_1"], ["ACK", "PAT_1"]]


def test_omniglot_is_downloaded_once_and_split_by_alphabet(server, monkeypatch, empty_cache):
    save_patterns(ROOT, ["images_background/Greek/character01/1.png", "images_evaluation/Tengwar/character01/1.png"])
    server.body = Path(shutil.make_archive("both", "zip", ROOT)).read_bytes()
    monkeypatch.setattr(Omniglot, "download_url_prefix", server.url)
    monkeypatch.setattr(Omniglot, "zips_md5", dict.fromkeys(Omniglot.zips_md5, hashlib.md5(server.body).hexdigest()))
    for _ in range(2):
        catalog = load_catalog("omniglot")
    assert catalog.train_classes == ("Greek/character01",)
    assert catalog.test_classes == ("Tengwar/character01",)
    assert server.requests == 2


def test_related_data_sets_and_a_lack_of_groups_are_announced_and_recorded(medfsl, isic_run):
    generated.medmnist(ROOT / "dermamnist.npz")
    status, _, err = medfsl(
        "evaluate", f"checkpoint={isic_run}", "data=dermamnist", f"data.root={ROOT}", "episodes=5", "out=run"
    )
    assert status == 0
    for said in (err, " ".join(read_results("run")["warnings"])):
        assert "isic2018 and dermamnist are made from the same images" in said
        assert "names no patients" in said
