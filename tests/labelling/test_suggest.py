"""Which images are chosen, and the command that lists them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import normalize

import fsl
from fsl.labelling import choosing
from fsl.labelling.choosing import choose
from fsl.labelling.current_fit import CurrentFit
from tests.labelling_page import KINDS, kind_of, save_photo

N = 40
OWN_PATIENTS = np.arange(N)
NONE = np.zeros(N, dtype=bool)


def random_features(seed):
    return torch.randn(N, 32, generator=torch.Generator().manual_seed(seed))


def rows_of(choices):
    return [choice.row for choice in choices]


@pytest.mark.parametrize("seed", range(3))
def test_without_labels_it_equals_naive_greedy_coverage(seed):
    features = random_features(seed)
    directions = normalize(features - features.mean(dim=0)).double()
    similarity = torch.exp(choosing.SHARPNESS * (directions @ directions.T - 1))
    expected = []
    for _ in range(8):
        others = [row for row in range(N) if row not in expected]
        expected.append(max(others, key=lambda row: similarity[[*expected, row]].amax(dim=0).sum()))
    assert rows_of(choose(features, OWN_PATIENTS, NONE, 8)) == expected


def test_second_images_of_patients_and_then_near_duplicates_come_last():
    features = random_features(0)
    features[30:] = features[:10] + 0.01
    groups = np.concatenate([np.arange(30) // 2, 100 + np.arange(10)])
    choices = choose(features, groups, NONE, 100)
    assert sorted(rows_of(choices)) == list(range(N))
    reasons = [choice.reason for choice in choices]
    assert reasons == sorted(reasons, key=[choosing.TYPICAL, choosing.SAME_PATIENT, choosing.NEAR_DUPLICATE].index)
    assert reasons.count(choosing.NEAR_DUPLICATE) == 10
    first = rows_of(choices)[: reasons.count(choosing.TYPICAL)]
    assert len(set(groups[first])) == len(first)


def test_with_a_classifier_it_asks_among_the_least_sure_of_the_class_with_fewest_labels():
    first = np.linspace(0.01, 0.99, N)
    current_fit = CurrentFit(np.arange(2), np.array([6, 3]), np.stack([first, 1 - first], axis=1), np.zeros(N), None)
    chosen = np.array(rows_of(choose(random_features(0), OWN_PATIENTS, NONE, 5, current_fit)))
    assert (abs(first[chosen] - 0.5) < 0.3).all()
    assert (first[chosen[:3]] < 0.5).all()
    assert (first[chosen] > 0.5).sum() == 1


def test_a_sample_of_a_large_collection_has_every_patient(monkeypatch):
    monkeypatch.setattr(choosing, "MAX_COMPARED", 6)
    groups = np.minimum(OWN_PATIENTS, 4)
    assert set(groups[rows_of(choose(random_features(0), groups, NONE, 5))]) == set(range(5))


def test_the_first_suggestions_cover_every_kind(medfsl, photos, tiny_backbone):
    (photos / "broken.png").write_bytes(b"no picture")
    finished = medfsl("suggest", "images=photos", "count=5", f"backbone={tiny_backbone}", "image_size=24", "out=out")
    table = pd.read_csv("out/suggestions.csv")
    assert list(table.columns) == ["image", "reason"]
    assert len(table) == 5
    assert set(table["image"].map(kind_of)) == set(KINDS)
    assert "broken.png" in finished.err


def test_labelled_images_their_copies_and_their_patients_are_not_suggested(photos, model_keys):
    shutil.copy(photos / "red_0.png", photos / "red_copy.png")
    Path("done.csv").write_text("File;Diagnosis;patient\nred_0;a;Ann\nblue_0.png;b;Bo\nblue_1.png;;bo\n")
    columns = {"image_column": "file", "label_column": "diagnosis"}
    result = fsl.suggest(photos, count=100, labels="done.csv", data=columns, **model_keys)
    reasons = dict(zip(result.images, result.reasons, strict=True))
    assert len(reasons) == 23
    assert not {"red_0.png", "blue_0.png"} & reasons.keys()
    assert result.reasons[0] == choosing.UNSURE
    assert reasons["red_copy.png"] == choosing.NEAR_DUPLICATE
    assert reasons["blue_1.png"] in (choosing.SAME_PATIENT, choosing.NEAR_DUPLICATE)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("suggest count=0", "count"),
        ("suggest labels=absent.csv", "is not a file"),
        ("suggest labels=others.csv", "None of the images"),
        ("suggest patients=folders", "a folder for each patient"),
        ("suggest cont=3", "count"),
        ("label port=70000", "port"),
        ("label browser=no", "browser=no is not valid"),
        ("label model=pnet", "model"),
    ],
)
def test_a_mistake_gets_advice(refused, arguments, advice):
    save_photo(Path("photos/a.png"), "red", 0)
    Path("others.csv").write_text("image,label\nb.png,mole\n")
    assert advice in refused(*arguments.split(), "images=photos", "out=out")
    assert not Path("out").exists()
