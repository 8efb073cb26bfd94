"""What users stored with release 0.1.0 opens whole, and scores as it did then. These tests stay for good."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import fsl
from tests.release.commands import EPISODES, EXACT, NEW_IMAGES, PHOTOS, RUNS, SCANS, STORED, unpack_images
from tests.release.figures import (
    assert_holds,
    assert_loads_stored_weights,
    assert_read_back,
    assert_refused_and_kept,
    assert_resumes,
    assert_same_scores,
    assert_summary_is_stored,
)

FOLDERS = {name: name for name in RUNS} | {"with_no_out": "runs/folder-knn-allway-2shot-f82913ee"}


@pytest.fixture(autouse=True)
def users_folder(working_folder, own_registries):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    unpack_images(".")


@pytest.mark.parametrize("run", ["finished", "plug_in", "with_no_out", "on_scans"])
def test_results_and_scores_open_whole(run):
    stored = json.loads(Path(FOLDERS[run], "results.json").read_text())
    del stored["format_version"]
    assert_holds(fsl.read_results(FOLDERS[run]), stored)
    assert_summary_is_stored(FOLDERS[run])


@pytest.mark.parametrize("run", ["finished", "plug_in", "with_no_out", "on_scans"])
def test_the_command_that_made_a_folder_reads_it_back(medfsl, run):
    assert_read_back(medfsl, (*RUNS[run], f"out={FOLDERS[run]}"), FOLDERS[run])


# An unfinished run has no config, so each of these is told from something else that it holds.
CHANGES = (
    *("data.root=scans", "model=rrpnet", "backbone=conv6", "image_size=32", "train.optimizer=adam"),
    *("train.momentum=0.5", "train.learning_rate=0.1", "train.batch_size=1", "train.validate_every=10"),
    *("train.episodes=5", "train.schedule=cosine"),
)


@pytest.mark.parametrize(
    ("run", "change"),
    [
        *(("unfinished", change) for change in CHANGES),
        *(("finished", change) for change in ("data.root=scans", "model=rrpnet", "train.schedule=cosine")),
    ],
)
def test_another_command_or_other_data_is_refused(medfsl, run, change):
    assert_refused_and_kept(medfsl, (*RUNS[run], change), run)


def test_a_run_of_another_checkpoint_is_refused(medfsl):
    shutil.copytree("finished", "other")
    assert_refused_and_kept(medfsl, (*RUNS["on_scans"], "checkpoint=other"), "on_scans")


def test_an_unfinished_run_ends_as_it_did_in_the_release(medfsl):
    assert_resumes(medfsl, RUNS["unfinished"])
    assert fsl.load_model("unfinished").scaling == "bit_depth"


@pytest.mark.parametrize(("run", "keys"), [("finished", ()), ("plug_in", ("plugins=plug_in.py",))])
def test_a_checkpoint_repeats_its_scores(medfsl, run, keys):
    arguments = (f"checkpoint={run}", "data.root=photos", "episodes=12", *EXACT, *keys)
    assert medfsl("evaluate", *arguments, "out=again").status == 0
    assert_same_scores("again/scores.npz", f"{run}/scores.npz")


@pytest.mark.parametrize("run", ["with_no_out", "on_scans"])
def test_a_checkpoint_scores_as_it_did_under_another_head_and_on_16_bit_images(medfsl, run):
    assert medfsl(*RUNS[run], "out=again").status == 0
    assert_same_scores("again/scores.npz", f"{FOLDERS[run]}/scores.npz")


@pytest.mark.parametrize("file", ["finished/model.ckpt", "unfinished/last.ckpt"])
def test_load_model_gives_the_stored_weights(file):
    assert_loads_stored_weights(file)


def test_a_stored_run_pools_with_another_seed_trained_today(medfsl):
    assert medfsl(*RUNS["finished"], "recipe=paper", "framing=squash", "train.seed=1", "out=today").status == 0
    assert medfsl("compare", "runs=[finished,today]", "out=report").status == 0
    ranking = pd.read_csv("report/tables/ranking.csv")
    assert [seeds.partition(":")[0] for seeds in ranking["Seeds"].astype(str)] == ["2"]


@pytest.mark.parametrize("classifier", NEW_IMAGES)
def test_a_classifier_gives_the_probabilities_that_it_gave(medfsl, classifier):
    keys = (f"classifier={classifier}", f"images={NEW_IMAGES[classifier]}", "plugins=plug_in.py")
    assert medfsl("predict", *keys, "trainer.accelerator=cpu").status == 0
    ours, expected = pd.read_csv("predictions/predictions.csv"), pd.read_csv(f"expected/{classifier}.csv")
    columns = ["image", "label", "unfamiliar", *expected.filter(like="probability_")]
    pd.testing.assert_frame_equal(ours[columns], expected[columns], atol=1e-3)


def test_the_16_bit_classifier_scales_arrays_as_it_did_and_still_does_when_saved_again():
    expected = pd.read_csv("expected/classifier_16_bit.csv")
    arrays = [np.asarray(Image.open(Path("new_scans", name))) for name in expected["image"]]
    fsl.Classifier.load("classifier_16_bit").save("copy")
    for folder in ("classifier_16_bit", "copy"):
        probabilities = fsl.Classifier.load(folder, accelerator="cpu").predict_proba(arrays)
        np.testing.assert_allclose(probabilities, expected.filter(like="probability_"), atol=1e-3)


@pytest.mark.parametrize("key", ["checkpoint", "backbone"])
def test_what_is_made_from_stored_weights_keeps_their_scaling(medfsl, key):
    assert medfsl("fit", f"{key}=finished", *SCANS, "out=fitted").status == 0
    assert medfsl("train", f"{key}=finished", *SCANS, *EPISODES, "train.episodes=0", "out=tuned").status == 0
    assert torch.load("fitted/classifier.pt", weights_only=True)["scaling"] == "bit_depth"
    assert fsl.load_model("tuned").scaling == "bit_depth"


@pytest.mark.parametrize("key", ["checkpoint", "backbone"])
@pytest.mark.parametrize("path", ["classifier", "classifier/classifier.pt"])
def test_a_classifier_given_for_a_checkpoint_is_named_for_what_it_is(medfsl, key, path):
    status, _, err = medfsl("evaluate", f"{key}={path}", *SCANS, *EPISODES)
    assert status == 2
    assert "holds a classifier" in err
    assert f"medfsl predict classifier={path} " in err


def test_a_classifier_says_that_it_cannot_check_overlap(medfsl):
    err = medfsl("validate", "classifier=classifier", *PHOTOS, "trainer.accelerator=cpu", "out=scored").err
    assert json.loads(Path("scored/validation.json").read_text())["overlap"] is None
    assert "can't tell whether it has seen any of these" in err


def test_a_file_from_a_plug_in_asks_for_it(medfsl):
    for command in (
        ("evaluate", "checkpoint=plug_in", *PHOTOS),
        ("predict", "classifier=classifier_plug_in", "images=new_photos"),
    ):
        status, _, err = medfsl(*command)
        assert status == 2
        assert "made with a plug-in's model=maml" in err
