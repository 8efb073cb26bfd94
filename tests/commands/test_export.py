import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fsl
from tests.clinic import CLASSES, read

onnxruntime = pytest.importorskip("onnxruntime")
onnx_file = pytest.importorskip("fsl.classifier.onnx_file")


def test_a_classifier_with_facts_gets_the_reason(refused, with_facts):
    assert "age, skin" in refused("export", f"classifier={with_facts}", "out=exported")


@pytest.mark.slow
def test_a_batch_gets_predicts_probabilities(medfsl, clinic, classifier):
    assert medfsl("export", f"classifier={classifier}", "out=exported").status == 0
    assert medfsl("predict", f"classifier={classifier}", f"images={clinic.photos}", "out=new").status == 0
    rows = read("new/predictions.csv")
    session = onnxruntime.InferenceSession("exported/classifier.onnx")
    pixels = np.stack([np.asarray(Image.open(clinic.photos / name)) for name in rows["image"]])
    (probabilities,) = session.run(["probabilities"], {"image": pixels})
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
    assert probabilities == pytest.approx(rows.filter(like="probability_").to_numpy(), abs=1e-4)
    assert str(Path(fsl.__file__).parent).encode() not in Path("exported/classifier.onnx").read_bytes()


@pytest.mark.slow
def test_a_file_that_differs_from_predict_is_not_written(medfsl, classifier, monkeypatch):
    forward = onnx_file._OneImage.forward
    monkeypatch.setattr(onnx_file._OneImage, "forward", lambda self, pixels: forward(self, pixels).flip(0))
    finished = medfsl("export", f"classifier={classifier}", "out=exported")
    assert finished.status == 2
    assert not Path("exported/classifier.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("head", ["pnet", "knn", "nmf"])
def test_another_head_is_exported_or_gets_a_reason(medfsl, fit_clinic, head):
    finished = medfsl("export", f"classifier={fit_clinic(model=head)}", "out=exported")
    assert Path("exported/classifier.onnx").exists() == (finished.status == 0)
    assert finished.status == 0 or "model=auto" in finished.err


@pytest.mark.real_data
def test_the_default_classifier_runs_without_torch(medfsl, real_data):
    photos = sorted((real_data / "pad_ufes_20/images").iterdir())[:20]
    for number, photo in enumerate(photos):
        folder = Path("new" if number >= 12 else f"labelled/class{number % 3}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / photo.name).write_bytes(photo.read_bytes())
    assert medfsl("fit", "data=folder", "data.root=labelled", "out=skin").status == 0
    assert medfsl("predict", "classifier=skin", "images=new", "out=said").status == 0
    assert medfsl("export", "classifier=skin", "out=exported").status == 0

    venv.create("bare")
    python = str(Path("bare/bin/python").absolute())
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "onnxruntime", "pillow"], check=True
    )
    assert subprocess.run([python, "-c", "import torch"], capture_output=True).returncode == 1
    for _, row in read("said/predictions.csv").iterrows():
        printed = subprocess.check_output([python, "exported/example.py", f"new/{row['image']}"])
        assert list(json.loads(printed).values()) == pytest.approx(row.filter(like="probability_").tolist(), abs=1e-3)
