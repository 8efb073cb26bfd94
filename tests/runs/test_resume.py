import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from fsl.cli.main import main
from fsl.training.episodic import EpisodicModel, load_model
from tests import generated
from tests.processes import run, start

# The last epoch is shorter than the others.
TRAINING = (
    *("train", "backbone=conv4", "way=2", "episodes=5", "train.batch_size=2"),
    *("train.episodes=14", "train.validate_every=4", "train.validation_episodes=5"),
)
KILLER = """
import functools, os, signal
import fsl.training.frozen, fsl.training.episodic

def kill_in(owner, name, call):
    original, calls = getattr(owner, name), iter(range(1, 10**6))
    @functools.wraps(original)
    def wrapped(*arguments):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments)
    setattr(owner, name, wrapped)
"""
MOMENTS = {
    "in the middle of an epoch": "kill_in(fsl.training.episodic.EpisodicModel, 'training_step', 6)",
    "while the last epoch's checkpoint is written": "import torch; kill_in(torch, 'save', 4)",
    "in the test": "kill_in(fsl.training.frozen.FewShotModel, 'on_test_epoch_end', 1)",
}


@contextmanager
def crash_after(monkeypatch, steps):
    """Break training once it has taken so many steps, and expect the block to fail there."""
    step = EpisodicModel.training_step
    with monkeypatch.context() as patch:
        patch.setattr(
            EpisodicModel, "training_step", lambda self, batch: step(self, batch if self.global_step < steps else None)
        )
        with pytest.raises(AttributeError):
            yield


def assert_same_run(first, second):
    torch.testing.assert_close(load_model(first).state_dict(), load_model(second).state_dict(), atol=0, rtol=0)
    for name in ("history.csv", "episodes.csv"):
        assert Path(first, name).read_bytes() == Path(second, name).read_bytes()
    assert {path.name for path in Path(first).iterdir()} == {path.name for path in Path(second).iterdir()}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert main([*TRAINING, f"out={out}"]) == 0
    return out


@pytest.mark.slow
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_run_killed_with_sigkill_ends_as_an_unbroken_one(medfsl, unbroken, moment):
    Path("killer.py").write_text(KILLER + MOMENTS[moment])
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}  # Other threads would round differently.
    run(*TRAINING, "out=run", "plugins=killer.py", status=-signal.SIGKILL, **threads)
    assert "Going on from" in medfsl(*TRAINING, "out=run").err
    assert_same_run("run", unbroken)


@pytest.mark.slow
def test_a_schedulers_sigterm_is_no_success():
    process = start(*TRAINING, "train.episodes=100000", "out=run")
    while not Path("run/last.ckpt").exists() and process.poll() is None:
        time.sleep(0.1)
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 143
    assert not Path("run/results.json").exists()


def test_resuming_repeats_dropout_and_adam_and_refuses_other_settings(medfsl, refused, monkeypatch):
    network = generated.timm_folder(Path("network"), drop_rate=0.3)
    keys = (*TRAINING, f"backbone={network}", "image_size=32", "train.optimizer=adam")
    medfsl(*keys, "out=unbroken")
    with crash_after(monkeypatch, steps=3):
        medfsl(*keys, "out=run")
    assert "unfinished run with other settings" in refused(*keys, "shot=3", "out=run")
    assert "Going on from" in medfsl(*keys, "out=run").err
    assert_same_run("run", "unbroken")
