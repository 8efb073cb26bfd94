"""An oblong picture becomes a square in its own proportions."""

import numpy as np
import pytest
import torch
from PIL import Image

import fsl
from fsl.images.resize import Resize
from tests.release.d82c6b1.commands import STORED

GROUND = (200, 150, 100)


def with_black_square(size, corner):
    picture = Image.new("RGB", size, GROUND)
    picture.paste(Image.new("RGB", (20, 20)), corner)
    return picture


def dark_extent(pixels):
    is_dark = pixels[..., 0] < 100
    return int(is_dark.any(axis=0).sum()), int(is_dark.any(axis=1).sum())


@pytest.mark.parametrize(("framing", "extent"), [("pad", (10, 10)), ("crop", (20, 20)), ("squash", (10, 20))])
def test_a_square_in_the_middle_of_a_wide_picture(framing, extent):
    picture = with_black_square((80, 40), (30, 10))
    assert dark_extent(Resize(40, framing=framing)(picture)) == extent


def test_by_default_nothing_is_cut_off_and_the_padding_has_the_colour_of_the_border():
    pixels = Resize(40)(with_black_square((40, 80), (0, 0)))
    assert dark_extent(pixels) == (10, 10)
    assert (pixels[:, :10] == GROUND).all()
    assert (pixels[:, 30:] == GROUND).all()


def test_a_sliver_keeps_a_row():
    assert (Resize(8)(Image.new("RGB", (900, 1), GROUND)) == GROUND).all()


def test_a_square_picture_is_the_same_under_every_rule():
    picture = with_black_square((50, 50), (3, 9))
    squashed = Resize(28, framing="squash")(picture)
    np.testing.assert_array_equal(Resize(28, framing="pad")(picture), squashed)
    np.testing.assert_array_equal(Resize(28, framing="crop")(picture), squashed)


@pytest.mark.parametrize(
    ("keys", "framing"),
    [
        ({"backbone": "conv4"}, "pad"),
        ({"backbone": "conv4", "framing": "squash"}, "squash"),
        ({"backbone": STORED / "finished"}, "squash"),
        ({"checkpoint": STORED / "finished"}, "squash"),
    ],
)
def test_a_new_model_pads_and_stored_weights_keep_their_way(keys, framing):
    run = fsl.train(**keys, data="digits", train={"episodes": 0}, episodes=1)
    assert run.results["config"]["framing"] == framing
    assert fsl.load_model(run.folder).resize.framing == framing


def test_isic_is_cropped_but_its_model_pads_other_data(isic_run):
    assert torch.load(isic_run / "model.ckpt")["framing"] == "crop"
    assert fsl.evaluate(checkpoint=isic_run, data="digits", episodes=1).results["config"]["framing"] == "pad"


def test_a_stored_classifier_still_squashes():
    classifier = fsl.Classifier.load(STORED / "unequal")
    picture = with_black_square((112, 56), (30, 10))
    squashed = picture.resize((56, 56), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(classifier.predict_proba([picture]), classifier.predict_proba([squashed]))
