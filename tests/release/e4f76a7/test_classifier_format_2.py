"""A classifier in format 2 opens, with the probabilities that it gave. Never make these two files again.

Commit ac9f2de fitted it to the release's `photos`, with five patients of the class `red`, so that it holds tiers:

    medfsl fit plugins=plug_in.py model=ridge backbone=plug_in/model.ckpt data=folder data.root=photos
"""

from pathlib import Path

import pandas as pd

from tests.release.commands import STORED, unpack_images

HERE = Path(__file__).parent


def test_it_gives_the_answers_that_it_gave(medfsl, own_registries):
    unpack_images(".")
    keys = (f"classifier={HERE}", "images=new_photos", f"plugins={STORED / 'plug_in.py'}", "trainer.accelerator=cpu")
    assert medfsl("predict", *keys).status == 0
    expected = pd.read_csv(HERE / "predictions.csv")
    ours = pd.read_csv("predictions/predictions.csv")
    pd.testing.assert_frame_equal(ours[expected.columns], expected, atol=1e-4)
