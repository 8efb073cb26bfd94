"""All 16 bits of a colour picture's samples, of which Pillow keeps only the high 8."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def raw_mode(image: Any) -> str:
    """Return Pillow's name for the layout of the samples in a PNG or TIFF file that it has not yet loaded."""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, str) else arguments[0]


def load_as(image: Any, layout: str) -> NDArray[Any]:
    """Load a PNG or TIFF file's samples [H, W] or [H, W, C], taking them to have another layout of the same size."""
    tiles = []
    for tile in image.tile:
        arguments = layout if isinstance(tile.args, str) else (layout, *tile.args[1:])
        tiles.append(tile._replace(args=arguments))
    image.tile = tiles
    return np.asarray(image)


def load_both_bytes(open_again: Callable[[], Image.Image], layout: str, opposite: str) -> NDArray[np.uint16]:
    """Return the samples [H, W, C]. Read in the opposite byte order, a file gives their low bytes."""
    high = load_as(open_again(), layout)
    low = load_as(open_again(), opposite)
    return high.astype(np.uint16) << 8 | low


def png_samples(open_again: Callable[[], Image.Image]) -> NDArray[np.uint16]:
    """Return the samples [H, W, C] of a 16-bit PNG with colour or opacity."""
    layout = raw_mode(open_again())
    if layout == "LA;16B":  # Its four bytes a pixel fit an 8-bit RGBA picture.
        return load_as(open_again(), "RGBA").view(">u2").astype(np.uint16)
    return load_both_bytes(open_again, layout, layout.replace(";16B", ";16L"))
