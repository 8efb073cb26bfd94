"""The views of an image that `dinov2_salient` embeds, at each quality."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import interpolate


class View(NamedTuple):
    """A square from the centre of an image, turned or reflected, and resized.

    Attributes:
        crop: The share of the image's side that it keeps.
        flips: The axes of [N, 3, S, S] that it reverses.
        transposed: Whether it then swaps rows and columns.
        size: Its side, as a share of the image's.
    """

    crop: float
    flips: tuple[int, ...]
    transposed: bool
    size: float = 0.5

    def of(self, images: Tensor, patch_size: int) -> Tensor:
        """Return this view [N, 3, s, s] of images [N, 3, S, S]. Its side is a whole number of patches."""
        side = images.shape[2]
        margin = round(side * (1 - self.crop) / 2)
        centres = images[:, :, margin : side - margin, margin : side - margin]
        patches_across = max(1, round(side * self.size / patch_size))
        resized = interpolate(centres, patches_across * patch_size, mode="bicubic", antialias=True)
        # Bicubic interpolation overshoots at sharp edges.
        flipped = resized.clamp(0, 1).flip(self.flips)
        return flipped.mT if self.transposed else flipped


HALF_SIZE_VIEWS = (
    View(crop=1.0, flips=(), transposed=False),
    View(crop=0.714, flips=(2, 3), transposed=True),
    View(crop=0.85, flips=(3,), transposed=True),
    View(crop=0.6, flips=(2,), transposed=False),
)
FULL_SIZE_VIEWS = (
    View(crop=1.0, flips=(3,), transposed=False, size=1.0),
    View(crop=0.85, flips=(), transposed=True, size=1.0),
    View(crop=0.714, flips=(2, 3), transposed=False, size=1.0),
)
VIEWS_BY_QUALITY = {
    "fast": HALF_SIZE_VIEWS[:2],
    "default": HALF_SIZE_VIEWS,
    "best": HALF_SIZE_VIEWS + FULL_SIZE_VIEWS,
}
