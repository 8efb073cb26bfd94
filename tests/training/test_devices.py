"""Two real CPU processes against one."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl.metrics.scores import Scores
from fsl.results.files import read_results
from fsl.training.episodic import load_model
from tests import generated
from tests.processes import finish, free_port, run, start

pytestmark = pytest.mark.slow
SHORT = (
    "backbone=conv4",
    "train.episodes=11",
    "train.shot=2",
    "train.query=2",
    "train.validation_episodes=1",
    "episodes=7",
    "trainer.precision=32",
)

# Starting two ranks takes longer than these runs do, so one pair does several. Each run has a cache of its own.
SEVERAL_RUNS = """
import json, os, sys
from fsl.cli.main import main

for out, arguments in json.loads(sys.argv[1]).items():
    os.environ["MEDFSL_CACHE"] = os.path.abspath(f"{out}-cache")
    assert main([*arguments, "trainer.devices=2", f"out={out}"]) == 0
"""
OWN_TRAINER = """
import sys, lightning, torch, fsl

class Record(lightning.Callback):
    def __init__(self):
        self.gradients, self.episodes = [], []

    def on_train_batch_start(self, trainer, model, batch, index):
        self.episodes += [int(each.sum()) for each in batch.pixels if batch.weight]

    def on_before_optimizer_step(self, trainer, model, optimizer):
        self.gradients.append(torch.cat([each.grad.flatten() for each in model.parameters()]))

devices = int(sys.argv[1])
for batch_norm in sys.argv[2:]:
    torch.manual_seed(0)
    frozen = batch_norm == "frozen"
    training = fsl.Training.from_recipe("paper", episodes=6, shot=2, validation_episodes=3, freeze_batch_norm=frozen)
    data = fsl.EpisodeDataModule(fsl.load_catalog("digits"), fsl.Protocol(way=3), training)
    model = fsl.EpisodicModel("ipnet", "conv4", 28, training)
    record = Record()
    trainer = lightning.Trainer(accelerator="cpu", devices=devices, max_epochs=1, callbacks=[record], logger=False)
    trainer.fit(model, data)
    seen = {"gradients": record.gradients, "episodes": record.episodes, "weights": model.state_dict()}
    torch.save(seen, f"{batch_norm}-{devices}-{trainer.global_rank}.pt")
"""


@pytest.fixture
def in_one_process(medfsl):
    """Run a command here as one rank would, which is much quicker than starting a process."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)

    def call(*arguments, out="one"):
        status, _, err = medfsl(*arguments, "trainer.accelerator=cpu", f"out={out}")
        assert status == 0, err

    yield call
    torch.set_num_threads(threads)


def run_on_two_ranks(commands, **variables):
    """Run each command, into the folder by which it is listed. Return their output."""
    Path("several_runs.py").write_text(SEVERAL_RUNS)
    return run(json.dumps(commands), program=["several_runs.py"], **variables)


def assert_same_weights(one, two):
    torch.testing.assert_close(load_model(two).state_dict(), load_model(one).state_dict(), atol=1e-5, rtol=1e-3)


def assert_same_evaluation(one, two):
    assert Path(one, "episodes.csv").read_bytes() == Path(two, "episodes.csv").read_bytes()
    np.testing.assert_allclose(*(Scores.load(f"{each}/scores.npz").scores for each in (one, two)), rtol=1e-4, atol=1e-5)
    assert read_results(one)["accuracy"] == read_results(two)["accuracy"]


def test_101_episodes_on_two_ranks_equal_one_process(in_one_process, isic_run, tiny_backbone):
    commands = {
        "trained": ("evaluate", f"checkpoint={isic_run}", "episodes=101"),
        "subspace": ("evaluate", "model=nmf", "model.rank=10", f"backbone={tiny_backbone}", "episodes=101"),
    }
    assert run_on_two_ranks(commands).count("Results are in") == 2
    for two, command in commands.items():
        in_one_process(*command, out=f"{two}-alone")
        assert read_results(two)["episodes"] == 101
        assert_same_evaluation(f"{two}-alone", two)
        shards = [len(np.load(path)) for path in Path(f"{two}-cache").glob("features/*/*.npy")]
        assert len(shards) == 2
        assert sum(shards) == len(Scores.load(f"{two}/scores.npz").image_ids)


def test_under_a_users_own_trainer_ranks_share_the_episodes_and_end_as_one(monkeypatch):
    Path("script.py").write_text(OWN_TRAINER)
    run(2, "frozen", "live", program=["script.py"])
    monkeypatch.setattr("sys.argv", ["script.py", "1", "frozen"])
    runpy.run_path("script.py")

    # A step of five splits three to two, and the last step of one leaves a rank with none.
    alone, first, second = (torch.load(f"frozen-{name}.pt") for name in ("1-0", "2-0", "2-1"))
    assert sorted(first["episodes"] + second["episodes"]) == sorted(alone["episodes"])
    assert len(second["episodes"]) == 2
    assert len(alone["gradients"]) == 2
    for ours, expected in zip(first["gradients"], alone["gradients"], strict=True):
        assert (ours - expected).norm() < 1e-3 * expected.norm()

    first, second = (torch.load(f"live-2-{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first["weights"], second["weights"], atol=0, rtol=0)


def test_two_nodes_on_the_loopback_address_train(in_one_process):
    port = free_port()
    keys = ("train", *SHORT, "recipe=paper", "train.freeze_batch_norm=true")
    nodes = [start(*keys, "trainer.num_nodes=2", "out=two", NODE_RANK=str(rank), MASTER_PORT=port) for rank in range(2)]
    assert ["Results are in" in finish(node) for node in nodes] == [True, False]
    in_one_process(*keys)
    assert_same_weights("one", "two")


def test_supervised_steps_on_two_ranks_give_one_process_s_weights(in_one_process):
    # Batch norm and the contrastive term see only their own rank's images, so they are left out.
    local = ("train.freeze_batch_norm=true", "train.contrastive=0", "train.hidden_size=0")
    keys = ("train", *SHORT, *local, "train.optimizer=sgd")
    commands = {strategy: (*keys, f"train.strategy={strategy}") for strategy in ("supervised", "pretrain_episodic")}
    run_on_two_ranks(commands)
    for two, command in commands.items():
        in_one_process(*command, out=f"{two}-alone")
        assert_same_weights(f"{two}-alone", two)


def test_a_corrupt_image_on_the_second_rank_ends_both_with_one_message(tiny_backbone):
    root = generated.isic2018(Path("isic"))
    os.truncate(root / "ISIC2018_Task3_Training_Input" / "ISIC_0024514.jpg", 650)
    keys = ("model=knn", f"backbone={tiny_backbone}", "data=isic2018", "data.root=isic", "trainer.devices=2")
    process = start("evaluate", *keys)
    output = process.communicate(timeout=120)[0]
    assert process.returncode != 0
    assert output.count("ISIC_0024514.jpg") == 1
    assert "Traceback" not in output


@pytest.mark.usefixtures("own_registries")
def test_a_plug_ins_crash_ends_both_ranks_and_the_sweep_goes_on_to_a_job_that_equals_one_process(in_one_process):
    Path("mine.py").write_text(generated.PLUGIN)
    keys = ("evaluate", "plugins=mine.py", "model=mine", "backbone=colour", "data=swatches", "episodes=7")
    output = run(*keys, "--multirun", "model.crash_on_rank=1,9", "trainer.devices=2", "out=sweep", status=1)
    assert "planted crash" in output
    (results,) = Path("sweep").glob("*/results.json")
    assert read_results(results.parent)["config"]["model"]["crash_on_rank"] == 9
    in_one_process(*keys)
    assert_same_evaluation("one", results.parent)
