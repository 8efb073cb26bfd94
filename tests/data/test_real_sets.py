import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
import torch
from PIL import Image

from fsl.backbones import load_pretrained
from fsl.data.loading import load_catalog
from fsl.images.decoding import open_image
from fsl.images.resize import Resize
from fsl.metrics.scores import Scores
from fsl.models.augment import as_images
from fsl.results.files import read_results
from tests import generated

pytestmark = pytest.mark.real_data
KNN = ("evaluate", "model=knn", "image_size=50", "episodes=100")
PAD_COLUMNS = ("data=table", "data.image_column=img_id", "data.label_column=diagnostic", "data.group_column=patient_id")


@pytest.mark.parametrize(
    ("name", "folder", "keys", "way"),
    [
        ("isic2018", "isic2018", "", 2),
        ("pad_ufes_20", "pad_ufes_20", "", 2),
        ("busi", "busi", "", 3),
        ("brain_tumor", "brain_tumor", "", 4),
        ("breast_cancer", "idc", "", 2),
        ("deepdrid", "deepdrid", "way=3 shot=2 query=1 data.missing=skip", 3),
        ("folder", "brain_tumor", "", 4),
    ],
)
def test_knn_runs_with_no_group_on_both_sides(medfsl, real_data, name, folder, keys, way):
    assert medfsl(*KNN, f"data={name}", f"data.root={real_data / folder}", *keys.split(), "out=run").status == 0
    assert read_results("run")["way"] == way
    assert_groups_apart(Scores.load("run/scores.npz"))


def assert_groups_apart(scores):
    assert not np.any(scores.image_groups[scores.support][:, :, None] == scores.image_groups[scores.query][:, None])


def test_pad_ufes_gives_the_same_episodes_from_csv_excel_and_an_untidy_csv(medfsl, real_data):
    root = real_data / "pad_ufes_20"
    table = pd.read_csv(root / "metadata.csv")
    table.to_excel("labels.xlsx", index=False)
    lines = table.rename(columns=lambda name: f" {name.upper()}").to_csv(sep=";", index=False).splitlines()
    Path("untidy.csv").write_text("\n".join(["Skin lesions", "", *lines[:9], ";;;", "", *lines[9:]]), "utf-8-sig")
    for number, file in enumerate((root / "metadata.csv", "labels.xlsx", "untidy.csv")):
        keys = (f"data.root={root}", f"data.file={file}", "split=random", f"out=run{number}")
        assert medfsl(*KNN, *PAD_COLUMNS, *keys).status == 0
    assert len({Path(f"run{number}/episodes.csv").read_bytes() for number in range(3)}) == 1
    scores, patients = Scores.load("run2/scores.npz"), table.set_index("img_id")["patient_id"]
    for support, query in zip(scores.image_ids[scores.support], scores.image_ids[scores.query], strict=True):
        assert not set.intersection(*({patients[Path(name).name] for name in side} for side in (support, query)))


def test_check_finds_every_fault_planted_in_pad_ufes(medfsl, real_data):
    images = shutil.copytree(real_data / "pad_ufes_20" / "images", Path("pad/images"), copy_function=shutil.copyfile)
    images.chmod(0o755)
    table = pd.read_csv(real_data / "pad_ufes_20" / "metadata.csv")[["img_id", "diagnostic", "patient_id"]]
    table["split"] = np.where(pd.factorize(table["patient_id"])[0] % 4, "train", "test")
    os.truncate(images / table.loc[10, "img_id"], 2000)
    with Image.open(images / table.loc[20, "img_id"]) as image:
        image.resize((150, 150)).save(images / "resized.jpg")
    table.loc[len(table)] = ["resized.jpg", "MEL" if table.loc[20, "diagnostic"] != "MEL" else "NEV", "PAT_X", "train"]
    table.loc[1, "patient_id"] = table.loc[0, "patient_id"]
    table.loc[table.index[table["diagnostic"] == "SEK"][0], "diagnostic"] = "SKE"
    table.to_csv("pad/labels.csv", index=False)
    assert medfsl("check", *PAD_COLUMNS, "data.root=pad", "out=report").status == 1
    problems = pd.read_csv("report/findings.csv").query("level == 'problem'")["detail"].tolist()
    planted = (table.loc[10, "img_id"], "resized.jpg", f"{table.loc[0, 'patient_id']}: test, train", "'SKE'")
    assert len(problems) == 4
    for fault in planted:
        assert any(fault in problem for problem in problems), fault


def test_a_real_picture_gives_nearly_the_same_features_in_every_format(real_data):
    picture = open_image(real_data / "isic2018" / "ISIC2018_Task3_Training_Input" / "ISIC_0024306.jpg")
    grey = np.asarray(picture.convert("L"))
    picture.save("colour.png")
    picture.convert("CMYK").save("colour.tif")
    picture.convert("RGBA").save("colour alpha.png")
    pillow_heif.from_pillow(picture).save("colour.heic", quality=95)
    Image.fromarray(grey).save("grey.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("grey.tif")
    generated.save_dicom(Path("grey.dcm"), 4095 - grey.astype(np.uint16) * 16, "MONOCHROME1")
    backbone = load_pretrained("resnet18.a1_in1k").eval()
    # The 12-bit DICOM is stretched to its own range, so it has a little more contrast than the others.
    for pattern, least_cosine in (("colour*", 0.99), ("grey.[pt]*", 0.99), ("grey*", 0.98)):
        pixels = np.stack([Resize(224, framing="squash")(open_image(path)) for path in Path().glob(pattern)])
        features = torch.nn.functional.normalize(backbone(as_images(torch.from_numpy(pixels))))
        assert (features @ features.T).min() > least_cosine


def test_the_official_breastmnist_is_recognised(real_data):
    catalog = load_catalog("breastmnist", root=real_data / "medmnist")
    assert catalog.facts["official"]
    assert catalog.class_names == ["malignant", "normal, benign"]


@pytest.mark.parametrize("model", ["knn", "svd", "nmf", "dnmf", "scnmfs"])
def test_every_head_is_far_above_chance_on_blood_cells(medfsl, real_data, model):
    data = ("data=bloodmnist", f"data.root={real_data / 'medmnist'}", "shot=10", "query=10", "episodes=100")
    assert medfsl("evaluate", f"model={model}", *data, "stage=val", "out=run").status == 0
    results = read_results("run")
    assert results["way"] == 8
    assert results["weights"] == "resnet18.a1_in1k"
    assert results["accuracy"]["mean"] > 2.5 / 8
