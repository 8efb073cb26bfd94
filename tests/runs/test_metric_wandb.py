"""The metric and transfer heads log their training to W&B, offline."""

import pytest

from tests.runs.test_wandb import offline, read_back, wandb  # noqa: F401  (`offline` is a fixture)
from tests.training.test_metric_runs import MODELS, SHORT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("model", MODELS)
def test_the_learning_curve_and_the_test_are_logged(medfsl, model):
    assert medfsl("train", f"model={model}", *SHORT, "logger=wandb", "out=run").status == 0
    wandb.teardown()
    _, config, history, _ = read_back("run")
    assert config["model"]["name"] == model
    assert [sum(name in row for row in history) for name in ("train/loss", "val/accuracy")] == [4, 4]
    assert "test/accuracy" in history[-1]
