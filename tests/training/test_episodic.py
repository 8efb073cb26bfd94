from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from torch import nn

from fsl.config.settings import Training
from fsl.data.loading import load_catalog
from fsl.episodes.protocol import Protocol
from fsl.training.callbacks import BestOnValidation
from fsl.training.datamodule import EpisodeDataModule
from fsl.training.episodic import EpisodicModel

SHORT = Training.from_recipe("paper", episodes=30, shot=2, query=1, validate_every=10, validation_episodes=2)
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


@pytest.fixture(scope="module")
def catalog(isic_root):
    return load_catalog("isic2018", root=isic_root)


def data_of(catalog, episodes=20):
    return EpisodeDataModule(catalog, Protocol("novel", way=2, episodes=episodes), SHORT)


def new_model():
    torch.manual_seed(0)
    return EpisodicModel("ipnet", "conv4", image_size=28, training=SHORT)


def trainer(**options):
    return Trainer(**{"accelerator": "cpu"} | QUIET | options)


def test_every_epoch_has_new_episodes(catalog):
    seen = []

    class Record(Callback):
        def on_train_batch_start(self, trainer, model, batch, index):
            seen.extend(episode.numpy().tobytes() for episode in batch.pixels)

    trainer(max_epochs=3, callbacks=[Record()]).fit(new_model(), data_of(catalog))
    assert len(seen) == 30
    assert len(set(seen)) == 30


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_query_scores_the_same_alone_or_among_others(catalog, precision):
    model, scores = new_model().train(), []
    for episodes in (1, 50):
        trainer(precision=precision).test(model, data_of(catalog, episodes), verbose=False)
        scores.append(model.scores.scores[0])
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-9)


def test_the_head_works_in_float32_while_the_backbone_uses_bfloat16(catalog):
    model, types = new_model(), {}
    model.backbone.blocks.register_forward_hook(lambda _, __, output: types.update(backbone=output.dtype))
    model.head.register_forward_hook(lambda _, __, output: types.update(head=output.dtype))
    trainer(max_steps=1, limit_val_batches=0, precision="bf16-mixed").fit(model, data_of(catalog))
    assert types == {"backbone": torch.bfloat16, "head": torch.float32}


def test_the_kept_weights_are_those_of_the_best_validation_epoch():
    best, model = BestOnValidation(SHORT), nn.Linear(1, 1)
    for epoch, accuracy in enumerate([0.6, 0.8, 0.7], start=1):
        nn.init.constant_(model.weight, epoch)
        state = SimpleNamespace(
            global_step=2 * epoch, accumulate_grad_batches=1, callback_metrics={"val/accuracy": accuracy}
        )
        best.on_train_epoch_end(state, model)
    assert best.best["episodes"] == 20
    assert best.weights["weight"].item() == 2


def test_training_and_validation_never_see_a_test_class(catalog):
    data = data_of(catalog)
    episodes = data.train_sampler.draw(range(200))
    trained_on = np.union1d(episodes.support, episodes.query)
    assert set(catalog.column("label", np.union1d(trained_on, data.val_batches.rows))) == {"NV", "MEL", "BKL", "BCC"}
    val_queries = data.val_batches.rows[data.val_batches.episodes.query.ravel()]
    assert not set(catalog.column("group", val_queries)) & set(catalog.column("group", trained_on))


@pytest.mark.gpu
def test_a_model_trained_on_the_gpu_scores_alike_on_the_cpu(catalog):
    model = new_model()
    trainer(accelerator="gpu", devices=1, max_epochs=1, precision="bf16-mixed").fit(model, data_of(catalog))
    scores = []
    for accelerator in ("gpu", "cpu"):
        trainer(accelerator=accelerator, devices=1).test(model, data_of(catalog), verbose=False)
        scores.append(model.scores.scores)
    np.testing.assert_allclose(*scores, rtol=0.02, atol=0.02 * np.abs(scores[1]).max())
