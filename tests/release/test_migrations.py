"""What an older file implied is filled in, and a newer or damaged file is refused in one line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import fsl
from fsl.config.request import Request
from fsl.dotted import flatten
from fsl.results.files import notes_in
from fsl.storage.migrations import NEUTRAL_KEYS, upgrade, without_added_keys
from tests.release import commands as first
from tests.release.d82c6b1 import commands as second

P, T = "pretrained_weights", "training_classes"
# For each file, a command that reads it.
READERS = {
    "finished/results.json": ("compare", "runs=finished"),
    "finished/scores.npz": ("compare", "runs=finished"),
    "finished/model.ckpt": ("evaluate", "checkpoint=finished"),
    "unfinished/last.ckpt": second.RUNS["unfinished"],
    "unequal/classifier.pt": ("predict", "classifier=unequal", "images=new_photos"),
    "labelled/labelling.json": ("label", "images=new_photos", "out=labelled", *second.TINY_DINOV2),
}


def stored_results(folder):
    return json.loads((folder / "results.json").read_text())


def upgraded(results):
    return upgrade("results", results, "results.json")


def test_every_key_that_the_first_release_lacked_has_its_implied_value():
    config = fsl.read_results(first.STORED / "finished")["config"]
    today = Request.of({"data": "folder"}).settings().to_config()
    assert flatten(config).keys() == flatten(today).keys() - NEUTRAL_KEYS.keys()
    assert without_added_keys(config)["train"] == stored_results(first.STORED / "finished")["config"]["train"]


def test_the_first_releases_results_have_every_field_of_the_next():
    results = fsl.read_results(first.STORED / "finished")
    assert results.keys() == stored_results(second.STORED / "finished").keys()
    assert results["scaling"] == "bit_depth"
    assert results["saw"] == [T]
    assert results["plug_ins"] == []


def test_a_name_that_the_first_release_lacked_was_a_plug_ins():
    results = fsl.read_results(first.STORED / "plug_in")
    assert results["plug_ins"] == ["head", "backbone"]
    assert results["saw"] is None


@pytest.mark.parametrize(("shot", "recipe"), [(10, "paper"), (3, "episodic")])
def test_the_first_releases_recipe_is_the_papers_unless_a_key_changed_it(shot, recipe):
    results = stored_results(first.STORED / "finished")
    results["training"]["shot"] = shot
    assert upgraded(results)["recipe"] == recipe


@pytest.mark.parametrize(
    ("model", "classes", "saw"), [("knn", "novel", [P]), ("auto", "novel", [P, T]), ("auto", "all", [P])]
)
def test_what_a_frozen_head_saw_is_worked_out(model, classes, saw):
    results = stored_results(first.STORED / "finished") | {"weights": "resnet18", "training": None, "trained_on": []}
    results["config"] |= {"model": {"name": model}, "classes": classes}
    assert upgraded(results)["saw"] == saw


def test_plain_warnings_stay_whole_unless_they_list_names():
    whole = "The model was trained on 27 images among these queries: the score is too high."
    results = stored_results(first.STORED / "finished") | {"warnings": [whole, "Skipped 2 files: jane.png, joe.png."]}
    trained_on, skipped = notes_in(upgraded(results))
    assert trained_on.kind == "trained_on_queries"
    assert trained_on.message == whole
    assert skipped.kind == "files_left_out"
    assert skipped.message == "Skipped 2 files."
    assert skipped.private == ("jane.png, joe.png",)


def test_covid_ct_had_no_groups():
    results = stored_results(first.STORED / "finished")
    results["config"]["data"] = {"name": "covid_ct"}
    assert upgraded(results)["config"]["data"] == {"name": "covid_ct", "groups": False}


@pytest.mark.parametrize(("plug_ins", "name"), [([], "auto"), (["head"], "auto_v1")])
def test_auto_v1_is_auto_unless_a_plug_in_held_that_name(plug_ins, name):
    results = stored_results(second.STORED / "auto_v1") | {"plug_ins": plug_ins}
    assert upgraded(results)["config"]["model"]["name"] == name


@pytest.mark.parametrize(
    ("head", "key", "value"),
    [("ipnet", "normalise", "minmax"), ("auto", "centre", "supports"), ("nmf", "unit_codes", False)],
)
def test_a_head_that_was_given_no_keys_keeps_the_defaults_that_it_had(head, key, value):
    checkpoint = torch.load(second.STORED / "finished/model.ckpt", weights_only=True)
    del checkpoint["config"], checkpoint["trained_on"], checkpoint["saw"]
    torch.save(checkpoint | {"head": {"name": head, "kwargs": {}}}, "own_trainer.ckpt")
    assert getattr(fsl.load_model("own_trainer.ckpt").head, key) == value


@pytest.fixture
def copy_of():
    def copy(file):
        for folder in (Path(file).parent, "tiny_dinov2"):
            shutil.copytree(second.STORED / folder, folder)
        first.unpack_images(".")
        return Path(file)

    return copy


def rewrite(path, change):
    if path.suffix == ".json":
        path.write_text(json.dumps(change(json.loads(path.read_text()))))
    elif path.suffix == ".npz":
        np.savez(path, **change(dict(np.load(path))))
    else:
        torch.save(change(torch.load(path, weights_only=True)), path)


def assert_refused_and_untouched(refused, file, message):
    before = file.read_bytes()
    *_, line = refused(*READERS[file.as_posix()]).splitlines()
    assert file.name in line
    assert message in line
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", READERS)
def test_a_newer_file_is_refused(refused, copy_of, name):
    file = copy_of(name)
    rewrite(file, lambda stored: stored | {"format_version": 99})
    assert_refused_and_untouched(refused, file, "newer medfsl")


@pytest.mark.parametrize("name", READERS)
def test_a_file_that_is_cut_short_is_refused(refused, copy_of, name):
    file = copy_of(name)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    # It may be the user's own file, of the same name.
    assert_refused_and_untouched(refused, file, "already holds" if file.name == "last.ckpt" else "is damaged")


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("finished/results.json", "config"),
        ("finished/scores.npz", "query"),
        ("finished/model.ckpt", "head"),
        ("finished/model.ckpt", "scaling"),
        ("unequal/classifier.pt", "calibrated"),
        ("unequal/classifier.pt", "classes"),
        ("labelled/labelling.json", "format_version"),
    ],
)
def test_a_file_that_lacks_a_part_is_refused(refused, copy_of, name, key):
    file = copy_of(name)
    rewrite(file, lambda stored: {other: value for other, value in stored.items() if other != key})
    assert_refused_and_untouched(refused, file, "is damaged")


def test_results_that_lack_any_field_are_refused():
    results = fsl.read_results(second.STORED / "finished")
    for key in results:
        with pytest.raises(fsl.UserError, match="is damaged"):
            upgraded({other: value for other, value in results.items() if other != key})


@pytest.mark.parametrize("section", ["config", "accuracy", "data"])
def test_results_with_an_emptied_section_are_refused(section):
    results = fsl.read_results(second.STORED / "finished")
    with pytest.raises(fsl.UserError, match="is damaged"):
        upgraded(results | {section: {}})


def test_a_damaged_list_of_a_reports_files_claims_none_of_them(refused, copy_of):
    record = copy_of("checked/.medfsl-check.json")
    rewrite(record, lambda stored: stored | {"files": 3})
    assert "already holds findings.csv" in refused(*second.REPORTS["checked"])
