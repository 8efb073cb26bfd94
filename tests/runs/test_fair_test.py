"""A checkpoint is never tested on what it has learned from, however its data is grouped later."""

import shutil
from pathlib import Path

import pytest
import torch

import fsl
from fsl.models.checkpoint import Checkpoint
from fsl.runs.fair_test import require_groups_as_named
from tests import generated
from tests.release.d82c6b1.commands import STORED

IMAGES = 120
EPISODES = {"shot": 1, "query": 1, "episodes": 50}


def catalog_of(photos, group_of, split_of=lambda number: ""):
    entries = [fsl.Entry(f"{n}.png", "ab"[2 * n // IMAGES], f"p{group_of(n)}", split_of(n)) for n in range(IMAGES)]
    return fsl.Catalog.of(fsl.FileSource(photos), entries)


def queries_of(outcome):
    scores = fsl.Scores.load(outcome.folder / "scores.npz")
    return {int(Path(name).stem) for name in scores.image_ids[scores.query].flat}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(IMAGES):
        generated.pattern(number).save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    """A model that was trained while the images were grouped in fours."""
    return fsl.train(
        model="pnet",
        backbone="conv4",
        image_size=28,
        data=catalog_of(photos, lambda number: number // 4),
        train={"episodes": 2, "validation_episodes": 2, "shot": 1, "query": 1},
        out=tmp_path_factory.mktemp("run"),
        **EPISODES,
    )


def test_the_same_groups_give_the_same_test(run, photos):
    again = fsl.evaluate(checkpoint=run, data=catalog_of(photos, lambda number: number // 4), **EPISODES)
    assert queries_of(again) == queries_of(run)
    assert again.warnings == []


@pytest.mark.parametrize("keys", [{}, {"split": "random"}, {"classes": "novel", "data.test_classes": ["a", "b"]}])
@pytest.mark.parametrize("key", ["checkpoint", "backbone"])
def test_other_groups_are_tested_only_on_what_the_run_left_for_its_test(run, photos, key, keys):
    data = catalog_of(photos, lambda number: number // 2)
    again = fsl.evaluate(**{key: run.folder}, data=data, **EPISODES, **keys)
    assert {number // 4 for number in queries_of(again)} == {number // 4 for number in queries_of(run)}
    assert "learned_left_out" in [note.kind for note in again.warnings]


def test_a_named_test_split_loses_the_groups_that_were_learned_from(run, photos):
    data = catalog_of(photos, lambda number: number, lambda number: "test" if number % 2 else "train")
    again = fsl.evaluate(checkpoint=run, data=data, **EPISODES)
    assert {number // 4 for number in queries_of(again)} == {number // 4 for number in queries_of(run)}


def test_a_model_that_has_met_every_patient_is_refused(run, photos):
    with pytest.raises(fsl.UserError, match="learned from every patient of a, b"):
        fsl.evaluate(checkpoint=run, data=catalog_of(photos, lambda number: 2 * number // IMAGES * 4 + number % 4))


def test_a_stored_checkpoint_with_no_validation_images_keeps_its_training_images_out(run, photos):
    stored = torch.load(run.folder / "model.ckpt") | {"format_version": 2}
    del stored["trained_on"][0]["validation_images"]
    torch.save(stored, "model.ckpt")
    again = fsl.evaluate(checkpoint="model.ckpt", data=catalog_of(photos, lambda number: number // 2), **EPISODES)
    assert [note.kind for note in again.warnings] == ["learned_left_out"]


def test_a_stored_last_checkpoint_that_lists_no_images_is_refused(photos):
    last = shutil.copy(STORED / "unfinished/last.ckpt", ".")
    with pytest.raises(fsl.UserError, match="doesn't record which images"):
        fsl.evaluate(checkpoint=last, data=catalog_of(photos, lambda number: number))


def test_a_run_with_no_record_of_its_data_resumes_only_if_no_groups_have_been_joined(photos):
    named = catalog_of(photos, lambda number: number)
    joined = fsl.Catalog.of(named.source, [case.in_group("one") for case in named.cases])
    last = Checkpoint(Path("last.ckpt"), {})
    require_groups_as_named(last, named)
    with pytest.raises(fsl.UserError, match="Train again"):
        require_groups_as_named(last, joined)
