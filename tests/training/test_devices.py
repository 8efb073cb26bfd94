"""Two real CPU processes against one."""

import os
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

OWN_TRAINER = """
import sys, lightning, torch, fsl

class Record(lightning.Callback):
    gradients, episodes = [], []

    def on_train_batch_start(self, trainer, model, batch, index):
        self.episodes += [int(each.sum()) for each in batch.pixels if batch.weight]

    def on_before_optimizer_step(self, trainer, model, optimizer):
        self.gradients.append(torch.cat([each.grad.flatten() for each in model.parameters()]))

devices, frozen = int(sys.argv[1]), sys.argv[2] == "frozen"
torch.manual_seed(0)
training = fsl.Training.from_recipe("paper", episodes=6, shot=2, validation_episodes=3, freeze_batch_norm=frozen)
data = fsl.EpisodeDataModule(fsl.load_catalog("digits"), fsl.Protocol(way=3), training)
model = fsl.EpisodicModel("ipnet", "conv4", 28, training)
trainer = lightning.Trainer(devices=devices, max_epochs=1, callbacks=[Record()], logger=False)
trainer.fit(model, data)
torch.save([Record.gradients, Record.episodes, model.state_dict()], f"{devices}-{trainer.global_rank}.pt")
"""


def assert_same_evaluation(one, two):
    assert Path(one, "episodes.csv").read_bytes() == Path(two, "episodes.csv").read_bytes()
    np.testing.assert_allclose(*(Scores.load(f"{each}/scores.npz").scores for each in (one, two)), rtol=1e-4, atol=1e-5)
    assert read_results(one)["accuracy"] == read_results(two)["accuracy"]


@pytest.mark.parametrize("model", ["trained", "subspace"])
def test_101_episodes_on_two_ranks_equal_one_process(isic_run, tiny_backbone, tmp_path, model):
    keys = (
        [f"checkpoint={isic_run}"]
        if model == "trained"
        else ["model=nmf", "model.rank=10", f"backbone={tiny_backbone}"]
    )
    # Each has its own cache, so that the ranks really share the embedding.
    run("evaluate", *keys, "episodes=101", "out=one", MEDFSL_CACHE=str(tmp_path / "first"))
    output = run("evaluate", *keys, "episodes=101", "trainer.devices=2", MEDFSL_CACHE=str(tmp_path / "second"))
    (two,) = Path("runs").iterdir()
    assert read_results(two)["episodes"] == 101
    assert output.count("Results are in") == 1
    assert_same_evaluation("one", two)
    shards = [len(np.load(path)) for path in (tmp_path / "second" / "features").glob("*/*.npy")]
    assert len(shards) == 2
    assert sum(shards) == len(Scores.load(two / "scores.npz").image_ids)


def train_with_own_trainer(devices, batch_norm):
    Path("script.py").write_text(OWN_TRAINER)
    run(devices, batch_norm, program=["script.py"])
    return [torch.load(f"{devices}-{rank}.pt") for rank in range(devices)]


def test_ranks_take_disjoint_episodes_and_their_gradient_is_one_process_s():
    # A step of five splits three to two, and the last step of one leaves a rank with none.
    ((gradients, episodes, _),), ranks = train_with_own_trainer(1, "frozen"), train_with_own_trainer(2, "frozen")
    assert sorted(ranks[0][1] + ranks[1][1]) == sorted(episodes)
    assert len(gradients) == 2
    assert len(ranks[1][1]) == 2
    for ours, expected in zip(ranks[0][0], gradients, strict=True):
        assert (ours - expected).norm() < 1e-3 * expected.norm()


def test_ranks_end_with_equal_weights_and_batch_norm_statistics():
    first, second = train_with_own_trainer(2, "live")
    torch.testing.assert_close(first[2], second[2], atol=0, rtol=0)


def test_two_nodes_on_the_loopback_address_train():
    port = free_port()
    keys = ("train", *SHORT, "recipe=paper", "train.freeze_batch_norm=true")
    nodes = [start(*keys, "trainer.num_nodes=2", "out=two", NODE_RANK=str(rank), MASTER_PORT=port) for rank in range(2)]
    assert ["Results are in" in finish(node) for node in nodes] == [True, False]
    run(*keys, "out=one")
    torch.testing.assert_close(load_model("two").state_dict(), load_model("one").state_dict(), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("strategy", ["supervised", "pretrain_episodic"])
def test_supervised_steps_on_two_ranks_give_one_process_s_weights(strategy):
    # Batch norm and the contrastive term see only their own rank's images, so they are left out.
    local = ("train.freeze_batch_norm=true", "train.contrastive=0", "train.hidden_size=0")
    keys = ("train", *SHORT, *local, f"train.strategy={strategy}", "train.optimizer=sgd")
    run(*keys, "out=one")
    run(*keys, "trainer.devices=2", "out=two")
    torch.testing.assert_close(load_model("two").state_dict(), load_model("one").state_dict(), atol=1e-5, rtol=1e-3)


def test_a_sweep_on_two_ranks_runs_every_job():
    run("train", "--multirun", "model=pnet,rrpnet", *SHORT, "trainer.devices=2", "out=sweep")
    assert sorted(read_results(each)["config"]["model"]["name"] for each in Path("sweep").iterdir()) == [
        "pnet",
        "rrpnet",
    ]


def test_a_corrupt_image_on_the_second_rank_ends_both_with_one_message(tiny_backbone):
    root = generated.isic2018(Path("isic"))
    os.truncate(root / "ISIC2018_Task3_Training_Input" / "ISIC_0024514.jpg", 650)
    keys = ("model=knn", f"backbone={tiny_backbone}", "data=isic2018", "data.root=isic", "trainer.devices=2")
    process = start("evaluate", *keys)
    output = process.communicate(timeout=120)[0]
    assert process.returncode != 0
    assert output.count("ISIC_0024514.jpg") == 1
    assert "Traceback" not in output


def test_a_users_own_head_backbone_and_data_run_on_two_ranks_and_a_crash_ends_both():
    Path("mine.py").write_text(generated.PLUGIN)
    keys = ("evaluate", "plugins=mine.py", "model=mine", "backbone=colour", "data=swatches", "episodes=7")
    run(*keys, "out=one")
    run(*keys, "trainer.devices=2", "out=two")
    assert_same_evaluation("one", "two")
    process = start(*keys, "model.crash_on_rank=1", "trainer.devices=2", "out=crashed")
    assert "planted crash" in process.communicate(timeout=120)[0]
    assert process.returncode != 0
    assert not Path("crashed/results.json").exists()
