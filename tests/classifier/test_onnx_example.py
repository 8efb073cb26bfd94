"""The exported example prepares a picture exactly as `predict` does, or refuses it."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from fsl.data.decoded import decode
from fsl.images.framings import FRAMINGS
from fsl.images.resize import Resize
from fsl.images.sources import FileSource

example = pytest.importorskip("fsl.classifier.onnx_example")

NOISE = np.random.default_rng(0).integers(256, size=(150, 230, 4), dtype=np.uint8)
TURNED = Image.Exif()
TURNED[ExifTags.Base.Orientation] = 6
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# With the tags of two primaries swapped, the profile shows red as blue.
SWAPPED = SRGB.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")


def metadata(framing="pad"):
    return {"image_size": "16", "interpolation": "bilinear", "framing": framing}


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("large.jpg", "RGB", {}),
        ("grey.jpg", "L", {}),
        ("ink.jpg", "CMYK", {}),
        ("turned.jpg", "RGB", {"exif": TURNED}),
        ("profile.jpg", "RGB", {"icc_profile": SWAPPED, "exif": TURNED}),
        ("transparent.png", "RGBA", {}),
        ("transparent_grey.png", "LA", {}),
        ("one_clear_colour.png", "P", {"transparency": 3}),
        ("transparent.webp", "RGBA", {}),
        ("palette.gif", "P", {}),
    ],
)
def test_a_picture_gets_predicts_pixels(name, mode, options, framing):
    Image.fromarray(NOISE).convert(mode).save(name, **options)
    expected = decode(FileSource(Path()), name, Resize(16, "bilinear", framing=framing))
    np.testing.assert_array_equal(example.prepare(name, metadata(framing)), expected)


@pytest.mark.parametrize(("name", "cause"), [("deep.png", "16 bits"), ("deep.tif", "cannot identify")])
def test_a_deep_picture_is_refused(name, cause):
    Image.fromarray(NOISE[..., 0].astype(np.uint16) * 16).save(name)
    with pytest.raises((ValueError, OSError), match=cause):
        example.prepare(name, metadata())


def test_an_animation_is_refused():
    first, second = (Image.fromarray(NOISE[..., channel]) for channel in range(2))
    first.save("loop.gif", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="several frames"):
        example.prepare("loop.gif", metadata())
