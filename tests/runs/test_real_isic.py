import numpy as np
import pytest

import fsl
from fsl.data.loading import load_catalog
from fsl.metrics.scores import Scores
from fsl.results.files import read_results

pytestmark = pytest.mark.real_data


def test_the_catalog_has_the_published_counts(real_data):
    table = load_catalog("isic2018", root=real_data / "isic2018").table
    sizes = {"NV": 6705, "MEL": 1113, "BKL": 1099, "BCC": 514, "AKIEC": 327, "VASC": 142, "DF": 115}
    assert table["label"].value_counts().to_dict() == sizes
    assert table.groupby("label")["group"].nunique()[["AKIEC", "VASC", "DF"]].tolist() == [228, 98, 73]


def test_a_short_training_learns_and_keeps_lesions_apart(medfsl, real_data):
    root = real_data / "isic2018"
    keys = ("model=pnet", "data=isic2018", f"data.root={root}", "train.episodes=300")
    assert medfsl("train", *keys, "out=run").status == 0
    assert read_results("run")["chosen_checkpoint"]["val/accuracy"] > 0.65
    scores = Scores.load("run/scores.npz")
    support, query = scores.image_groups[scores.support], scores.image_groups[scores.query]
    assert scores.scores.shape == (2000, 30, 2)
    assert not np.any(support[:, :, None] == query[:, None, :])


def test_a_classifier_of_six_lesions_a_class_labels_other_lesions(real_data):
    root = real_data / "isic2018"
    table = load_catalog("isic2018", root=root).table.query("label in ['AKIEC', 'DF', 'VASC']")
    lesions = table.drop_duplicates("group").groupby("label").sample(16, random_state=0)
    known, new = lesions.groupby("label").head(6), lesions.groupby("label").tail(10)
    classifier = fsl.Classifier().fit([root / name for name in known["id"]], known["label"], known["group"])
    assert classifier.score([root / name for name in new["id"]], new["label"]) > 0.6
