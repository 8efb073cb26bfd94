"""Stored runs and plug-ins under a later medfsl, which has other defaults, more keys and more names."""

import shutil
from pathlib import Path

import pytest

import fsl
from fsl.config import defaults
from fsl.config.choices import CONFIGS
from fsl.config.request import Request
from fsl.heads import PNet
from fsl.storage import migrations as compatibility
from fsl.training.callbacks import BestOnValidation
from tests.release.commands import PHOTOS, RUNS, STORED, unpack_images

TODAYS_RUN = ("train", "backbone=conv4", *PHOTOS, "shot=2", "episodes=5", "train.episodes=10", "out=today")
SHORT_EPOCHS = ("train.strategy=episodic", "train.validate_every=5", "train.validation_episodes=5")


@pytest.fixture(autouse=True)
def users_folder(working_folder, own_registries):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    unpack_images(".")


@pytest.fixture
def later_configs(monkeypatch):
    """A copy of our config files that commands use, for the test to change."""
    folder = Path(shutil.copytree(CONFIGS, "later_configs")).absolute()
    monkeypatch.setattr(Request.settings, "__defaults__", (folder,))
    monkeypatch.setattr(defaults, "_compose_once", defaults._compose)
    return folder


def change_defaults(folder):
    for file, old, new in (("config.yaml", "momentum: 0.9", "momentum: 0.5"), ("model/ipnet.yaml", "auto", "episode")):
        path = folder / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


def test_the_releases_runs_keep_their_settings_after_defaults_change(medfsl, later_configs):
    change_defaults(later_configs)
    err = medfsl(*RUNS["finished"]).err
    assert ("already finished" in err, "model.normalise=minmax, " in err, "momentum=0.9" in err) == (True, True, True)
    assert "Going on from" in medfsl(*RUNS["unfinished"]).err
    assert fsl.read_results("unfinished")["training"]["momentum"] == 0.9
    assert medfsl(*RUNS["finished"], "overwrite=true").status == 0
    assert fsl.read_results("finished")["training"]["momentum"] == 0.5


def test_naming_the_releases_strategy_still_finds_its_run(medfsl):
    assert "already finished" in medfsl(*RUNS["finished"], "train.strategy=episodic").err


def test_todays_runs_keep_their_settings_after_defaults_change(medfsl, later_configs, monkeypatch):
    step = fsl.EpisodicModel.training_step
    with monkeypatch.context() as patch:
        patch.setattr(
            fsl.EpisodicModel, "training_step", lambda self, batch: step(self, not self.global_step and batch)
        )
        with pytest.raises(AttributeError):
            medfsl(*TODAYS_RUN, *SHORT_EPOCHS)
    change_defaults(later_configs)
    monkeypatch.setattr("fsl.runs.run.BestOnValidation", type("Renamed", (BestOnValidation,), {}))
    assert "Going on from" in medfsl(*TODAYS_RUN, *SHORT_EPOCHS).err
    assert fsl.read_results("today")["config"]["model"]["normalise"] == "minmax"
    assert len(Path("today/history.csv").read_text().splitlines()) == 3
    assert "already finished" in medfsl(*TODAYS_RUN, *SHORT_EPOCHS).err


def test_every_key_that_the_release_lacked_has_its_implied_value():
    stored = fsl.read_results("finished")["config"]
    upgraded = compatibility.with_added_keys(stored)
    today = Request.of({"data": "folder"}).settings().to_config()
    for section in ("train", "wandb"):
        assert upgraded[section].keys() == today[section].keys()
    assert upgraded.keys() == today.keys()
    assert compatibility.without_implied_keys(upgraded) == stored


def test_a_plug_in_keeps_its_name_with_a_note_and_without_our_defaults(medfsl):
    """The stored plug-in is called maml, which the release had no method for."""
    status, _, err = medfsl(*RUNS["plug_in"], "out=again")
    assert (status, "model=maml is your plug-in's" in err) == (0, True)
    assert fsl.read_results("again")["config"]["model"] == {"name": "maml"}
    assert "already finished" in medfsl(*RUNS["plug_in"]).err


def test_a_plug_ins_own_defaults_win_over_ours(medfsl):
    Path("model").mkdir()
    Path("model/maml.yaml").write_text("name: maml\nscale: 7\n")
    assert medfsl(*RUNS["plug_in"], "out=again").status == 0
    assert fsl.read_results("again")["config"]["model"] == {"name": "maml", "scale": 7}


def test_the_releases_plug_in_files_never_open_as_our_method(medfsl):
    evaluate = ("evaluate", "checkpoint=plug_in", "data.root=photos")
    for command in (evaluate, ("predict", "classifier=classifier_plug_in", "images=photos")):
        status, _, err = medfsl(*command)
        assert (status, "made with a plug-in's model=maml" in err) == (2, True)


def test_todays_files_open_with_whoever_held_the_name(monkeypatch):
    class Mine(PNet):
        pass

    keys = {"model": "pnet", "backbone": "conv4", "train": {"episodes": 0, "strategy": "episodic"}, "episodes": 5}
    ours = fsl.train(**keys).folder
    with monkeypatch.context() as patch:
        patch.setattr(fsl.HEADS, "factories", dict(fsl.HEADS.factories))
        fsl.HEADS.register("pnet")(Mine)
        theirs = fsl.train(**keys).folder
        assert [type(fsl.load_model(folder).head) for folder in (ours, theirs)] == [PNet, Mine]
        with pytest.raises(fsl.UserError, match="registered twice"):
            fsl.HEADS.register("pnet")(Mine)
    with pytest.raises(fsl.UserError, match="made with a plug-in's"):
        fsl.load_model(theirs)
    names = {row[0] for row in fsl.compare([ours, theirs]).tables[0].rows}
    assert names == {"pnet (plug-in=False)", "pnet (plug-in=True)"}
