from types import SimpleNamespace

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from torch import nn
from torchvision.transforms.v2 import functional as reference

from fsl.backbones import Conv4, Conv6
from fsl.config.settings import Augmentation, Training
from fsl.data.loading import load_catalog
from fsl.episodes.protocol import Protocol
from fsl.episodes.randomness import stream
from fsl.models.augment import draw_warps, warp
from fsl.training.callbacks import BestOnValidation
from fsl.training.datamodule import EpisodeDataModule
from fsl.training.episodic import EpisodicModel

SHORT = Training(episodes=30, shot=3, query=2, validate_every=10, validation_episodes=10)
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


@pytest.mark.parametrize("backbone", [Conv4, Conv6])
@pytest.mark.parametrize("size", [28, 50, 84])
def test_a_conv_backbone_takes_any_size(backbone, size):
    assert backbone()(torch.rand(2, 3, size, size)).shape == (2, 64)


def test_conv6_equals_the_textbook_order_of_layers():
    ours, images = Conv6(), torch.rand(4, 3, 84, 84)
    layers = [layer for block in ours.blocks for layer in (block.conv, block.norm, nn.ReLU(), nn.MaxPool2d(2))]
    torch.testing.assert_close(ours(images), nn.Sequential(*layers)(2 * images - 1).flatten(1))


def test_a_warp_matches_torchvisions_rotation_and_scaling():
    images, angle = torch.rand(1, 3, 40, 40), torch.deg2rad(torch.tensor(25.0))
    warps = torch.tensor([[[angle.cos(), -angle.sin()], [angle.sin(), angle.cos()]]]) / 1.2
    expected = reference.affine(images, -25, [0, 0], 1.2, [0, 0], reference.InterpolationMode.BILINEAR)
    with torch.autocast("cpu"):
        ours = warp(images, warps)
    torch.testing.assert_close(ours[..., 8:32, 8:32], expected[..., 8:32, 8:32], atol=1e-4, rtol=0)


@pytest.mark.parametrize("flips", [False, True])
def test_warps_fill_their_stated_ranges(flips):
    warps = draw_warps(2000, Augmentation(30, 0.2, flips), stream(0))
    zoom, angle = warps.det().abs().rsqrt(), torch.rad2deg(torch.atan(warps[:, 1, 0] / warps[:, 1, 1]))
    assert (zoom.min(), zoom.max()) == pytest.approx((0.8, 1.2), abs=0.005)
    assert (angle.min(), angle.max()) == pytest.approx((-30, 30), abs=0.3)
    assert (warps.det() < 0).float().mean() == pytest.approx(0.5 * flips, abs=0.04)


def test_every_epoch_has_new_episodes(catalog):
    seen = []

    class Record(Callback):
        def on_train_batch_start(self, trainer, model, batch, index):
            seen.extend(episode.numpy().tobytes() for episode in batch.pixels)

    trainer(max_epochs=3, callbacks=[Record()]).fit(new_model(), data_of(catalog))
    assert len(seen) == len(set(seen)) == 30


def test_a_resumed_run_equals_an_unbroken_one(catalog):
    unbroken, resumed, first_part = new_model(), new_model(), trainer(max_epochs=1)
    trainer(max_epochs=3).fit(unbroken, data_of(catalog))
    first_part.fit(new_model(), data_of(catalog))
    first_part.save_checkpoint("part.ckpt")
    trainer(max_epochs=3).fit(resumed, data_of(catalog), ckpt_path="part.ckpt", weights_only=True)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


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
    assert (best.best["episodes"], best.weights["weight"].item()) == (20, 2)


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
