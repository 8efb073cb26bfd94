"""The rule that brings deep levels to 8 bits."""

from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fsl
from fsl.data.decoded import DecodedImages
from fsl.data.loading import add_digests_and_groups
from fsl.images.decoding import from_memory
from fsl.images.levels import BIT_DEPTH, STRETCH
from fsl.images.resize import Resize
from fsl.images.sources import ListSource
from fsl.models.features import Embedder
from tests.generated import pattern

COLOUR = np.asarray(pattern(0)) / 255
# It has whole blocks of black and of white.
BLOCKS = np.kron(np.linspace(0, 1, 64).reshape(8, 8), np.ones((8, 8)))


def shown(levels, scaling=STRETCH):
    return np.asarray(from_memory(levels, scaling)).astype(int)


@given(
    dtype=st.sampled_from(["uint16", "int16", "int32", "float32", "float64"]),
    top=st.sampled_from([1, 20, 255, 256, 300, 1023, 4095, 16383, 20000, 32000]),
    in_colour=st.booleans(),
    odd_pixels=st.integers(0, 40),
    odd_level=st.sampled_from([-30000, -1, 2, 256, 1100, 4096, 32767]),
)
def test_one_more_odd_pixel_hardly_changes_the_rest(dtype, top, in_colour, odd_pixels, odd_level):
    levels = (top * (COLOUR if in_colour else COLOUR[..., 0])).astype(dtype)
    if dtype == "uint16":
        odd_level = abs(odd_level)
    levels[0, :odd_pixels] = odd_level
    before = shown(levels)
    levels[0, odd_pixels] = odd_level
    assert np.abs(shown(levels) - before)[1:].max() <= 8


@pytest.mark.parametrize(("black", "white"), [(0, 1000), (0, 4095), (3000, 3600), (-1024, 976), (32000, 35000)])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_levels_in_no_known_scale_are_stretched_from_black_to_white(black, white, dtype):
    levels = (black + BLOCKS * (white - black)).astype(dtype)
    assert np.abs(shown(levels)[..., 0] - 255 * BLOCKS).max() <= 1


@pytest.mark.parametrize(("dtype", "factor"), [("uint16", 1), ("uint16", 257), ("float32", 1), ("float32", 1 / 255)])
def test_a_pale_picture_is_not_stretched_for_being_saved_in_a_deeper_type(dtype, factor):
    pale = (60 + 150 * COLOUR).astype(np.uint8)
    np.testing.assert_array_equal(shown(pale.astype(dtype) * factor), pale)


def test_a_stretch_keeps_the_balance_of_colours_and_leaves_opacity_alone():
    levels = np.dstack([BLOCKS * 4000, BLOCKS * 2000, BLOCKS * 0, np.full_like(BLOCKS, 65535)]).astype(np.uint16)
    assert shown(levels)[-1, -1].tolist() == [255, 128, 0]


@pytest.mark.parametrize(("top", "expected"), [(255, 255), (1000, 249), (1100, 68), (5000, 78)])
def test_bit_depth_takes_the_depth_from_the_brightest_pixel(top, expected):
    assert shown((BLOCKS * top).astype(np.uint16), BIT_DEPTH).max() == expected


def test_the_caches_keep_the_two_rules_apart(empty_cache):
    Image.fromarray((BLOCKS * 1100).astype(np.uint16)).save("deep.png")
    catalog = fsl.Catalog.of(fsl.FileSource(Path()), [fsl.Entry("deep.png", "a")])
    catalog = add_digests_and_groups(catalog)
    rows = np.array([0])
    backbone = fsl.FewShotModel("knn", "conv4").backbone.eval()
    resizes = [Resize(64, scaling=scaling) for scaling in (STRETCH, BIT_DEPTH)]
    assert [DecodedImages(catalog, rows, resize)[rows].max() for resize in resizes] == [255, 68]
    features = [Embedder(backbone, resize, torch.device("cpu")).cached(catalog, rows) for resize in resizes]
    assert not torch.equal(*features)


@pytest.mark.slow
def test_a_users_trainer_goes_on_from_a_checkpoint_with_its_rule():
    training = fsl.Training.from_recipe("paper", validate_every=5, validation_episodes=5, shot=2)
    deep = [np.asarray(pattern(number).convert("L"), np.uint16) * 5 for number in range(60)]
    source = ListSource.of(deep)
    catalog = fsl.Catalog.of(source, [fsl.Entry(name, "ab"[row % 2]) for row, name in enumerate(source.images)])

    def fit(epochs, scaling, start=None):
        model = fsl.EpisodicModel("pnet", "conv4", 28, training)
        model.scaling = scaling
        data = fsl.EpisodeDataModule(catalog, fsl.Protocol(shot=2, query=2), training)
        trainer = lightning.Trainer(max_epochs=epochs, accelerator="cpu", logger=False, enable_checkpointing=False)
        trainer.fit(model, data, ckpt_path=start)
        return trainer

    fit(1, BIT_DEPTH).save_checkpoint("first.ckpt")
    told, untold = (fit(2, scaling, "first.ckpt") for scaling in (BIT_DEPTH, STRETCH))
    torch.testing.assert_close(untold.model.state_dict(), told.model.state_dict(), atol=0, rtol=0)
    untold.save_checkpoint("second.ckpt")
    assert torch.load("second.ckpt", weights_only=True)["scaling"] == "bit_depth"
