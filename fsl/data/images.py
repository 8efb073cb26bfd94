"""From an image file to 8-bit RGB pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from fsl.errors import require_choice, require_count

# Part of every cache key: raise it whenever a file would decode to other pixels.
DECODER_VERSION = 1
# Named, because some of Pillow's other formats start outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
INTERPOLATIONS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
SMALLEST_SIZE, LARGEST_SIZE = 8, 1024


class UnreadableImage(Exception):
    """Says why one image can't be used. Callers collect these and report them together."""


@dataclass(frozen=True)
class Resize:
    """The whole picture is squeezed to a square: a centre crop could cut off a lesion at the edge."""

    size: int
    interpolation: str = "bicubic"

    def __post_init__(self) -> None:
        require_count("image_size", self.size, SMALLEST_SIZE, LARGEST_SIZE)
        require_choice("interpolation", self.interpolation, INTERPOLATIONS)

    def __call__(self, image: Image.Image) -> NDArray[np.uint8]:
        """Pixels [size, size, 3]."""
        return np.asarray(image.resize((self.size, self.size), INTERPOLATIONS[self.interpolation]))


def open_image(path: Path, least_side: int | None = None) -> Image.Image:
    """The upright RGB picture. A large JPEG may be decoded at a fraction of its size, but not below `least_side`."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            if least_side:
                image.draft(None, (least_side, least_side))
            return ImageOps.exif_transpose(image).convert("RGB")
    except UnidentifiedImageError:
        raise UnreadableImage("not an image in a format that medfsl reads") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(str(error)) from None
