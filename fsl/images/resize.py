"""Resizing a picture for a backbone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fsl.errors import require_choice, require_count
from fsl.images.levels import SCALINGS, STRETCH

INTERPOLATIONS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
MIN_SIZE = 8
MAX_SIZE = 1024


@dataclass(frozen=True)
class Resize:
    """Squeezes the whole picture to a square, because a centre crop could cut off a lesion at the edge.

    `scaling` names the rule by which the picture is first brought to 8 bits, when it is decoded.
    """

    size: int
    interpolation: str = "bicubic"
    scaling: str = STRETCH

    def __post_init__(self) -> None:
        require_count("image_size", self.size, MIN_SIZE, MAX_SIZE)
        require_choice("interpolation", self.interpolation, INTERPOLATIONS)
        require_choice("scaling", self.scaling, SCALINGS)

    def __call__(self, image: Image.Image) -> NDArray[np.uint8]:
        """Return the pixels of an RGB picture, of shape [size, size, 3]."""
        return np.asarray(image.resize((self.size, self.size), INTERPOLATIONS[self.interpolation]))
