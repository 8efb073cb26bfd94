"""Which run a command means, after defaults have changed or a plug-in has taken one of our names."""

import shutil
from pathlib import Path

import pytest

import fsl
from fsl.config.request import Request
from fsl.heads import PNet
from fsl.training.callbacks import BestOnValidation
from tests.release.commands import STORED
from tests.runs.test_resume import crash_after

SMALL = ("way=2", "shot=1", "query=2", "episodes=5")
SHORT = ("train.episodes=4", "train.batch_size=2", "train.validate_every=2", "train.validation_episodes=2")
RUN = ("train", "backbone=conv4", *SMALL, *SHORT, "out=run")
PLUG_IN = ("train", "plugins=plug_in.py", "model=maml", "backbone=mddnet", *SMALL, "train.episodes=0", "out=run")

pytestmark = pytest.mark.usefixtures("own_registries")


def test_a_run_keeps_its_settings_after_a_default_changes(medfsl, monkeypatch):
    with crash_after(monkeypatch, steps=1):
        medfsl(*RUN)
    settings = Request.settings
    monkeypatch.setattr(Request, "settings", lambda self: settings(self.with_defaults({"model.kernel": "rbf"})))
    monkeypatch.setattr("fsl.runs.run.BestOnValidation", type("Renamed", (BestOnValidation,), {}))

    err = medfsl(*RUN).err
    assert "Going on from" in err
    assert "no longer the defaults: model.kernel=linear." in err
    assert fsl.read_results("run")["config"]["model"]["kernel"] == "linear"
    assert len(Path("run/history.csv").read_text().splitlines()) == 3
    assert "already finished" in medfsl(*RUN).err

    assert medfsl(*RUN, "overwrite=true").status == 0
    assert fsl.read_results("run")["config"]["model"]["kernel"] == "rbf"


def test_a_plug_in_keeps_its_name_with_a_note_and_without_our_defaults(medfsl):
    shutil.copy(STORED / "plug_in.py", ".")
    assert "model=maml is your plug-in's" in medfsl(*PLUG_IN).err
    assert fsl.read_results("run")["config"]["model"] == {"name": "maml"}


def test_a_plug_ins_own_defaults_win_over_ours(medfsl):
    shutil.copy(STORED / "plug_in.py", ".")
    Path("model").mkdir()
    Path("model/maml.yaml").write_text("name: maml\nscale: 7\n")
    assert medfsl(*PLUG_IN).status == 0
    assert fsl.read_results("run")["config"]["model"] == {"name": "maml", "scale": 7}


def test_a_file_opens_with_whoever_held_the_name(monkeypatch):
    class Mine(PNet):
        pass

    keys = {"model": "pnet", "backbone": "conv4", "recipe": "paper", "train.episodes": 0, "way": 2, "episodes": 5}
    ours = fsl.train(**keys).folder
    with monkeypatch.context() as patch:
        patch.setattr(fsl.HEADS, "factories", dict(fsl.HEADS.factories))
        fsl.HEADS.register("pnet")(Mine)
        theirs = fsl.train(**keys).folder
        assert type(fsl.load_model(ours).head) is PNet
        assert type(fsl.load_model(theirs).head) is Mine
        with pytest.raises(fsl.UserError, match="registered twice"):
            fsl.HEADS.register("pnet")(Mine)
    with pytest.raises(fsl.UserError, match="made with a plug-in's"):
        fsl.load_model(theirs)
    names = {row[0] for row in fsl.compare([ours, theirs]).tables[0].rows}
    assert names == {"pnet (plug-in=False)", "pnet (plug-in=True)"}
