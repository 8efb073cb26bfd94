"""What every decoder shares: its error, its size limit, and the step from deep levels to 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl.images.stretch import stretch

# The largest phone cameras take 200 million.
MAX_PIXELS = 250_000_000
USUAL_DEPTHS = (8, 10, 12, 14, 16)

# The rules that take stored values to 8 bits. Checkpoints and classifiers hold these names, so a rule never changes.
# `stretch` spreads a picture's own range over the 256 levels, whatever a few odd pixels hold.
STRETCH = "stretch"
# `bit_depth` makes white the top of the smallest usual bit depth that holds the brightest pixel.
BIT_DEPTH = "bit_depth"
SCALINGS = (STRETCH, BIT_DEPTH)


class UnreadableImage(Exception):
    """Why one image can't be used. Callers collect these errors and report them together."""


def require_single_picture(width: int, height: int, frames: int) -> None:
    """Refuse a volume, a sequence or a huge picture. A header gives these numbers before any pixel is decoded."""
    if frames > 1:
        raise UnreadableImage(f"a volume or sequence of {frames} frames; export the frame that you want as one image")
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"{width} x {height} pixels, past the limit of {MAX_PIXELS:,}; save a smaller copy")


def to_bytes(levels: NDArray[Any], scaling: str, counted: NDArray[np.bool_] | None = None) -> NDArray[np.uint8]:
    """Scale a picture [H, W] or [H, W, C] whose file doesn't say what is black and white to 8 bits, by a rule.

    If `counted` [H, W] is given, the pixels that it doesn't mark have no say in a stretch.
    """
    if levels.dtype == np.uint8:
        return levels
    _require_finite(levels)
    if scaling == BIT_DEPTH:
        return full_scale_to_bytes(levels)
    return stretch(levels, counted)


def span_to_bytes(levels: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    """Scale an array of any shape to 8 bits, so that `black` becomes 0 and `white` becomes 255."""
    _require_finite(levels)
    width = (white - black) or 1
    scaled = (levels.astype(np.float32) - black) * (255 / width)
    return np.rint(scaled).clip(0, 255).astype(np.uint8)


def channels_to_bytes(levels: NDArray[Any], scaling: str) -> NDArray[np.uint8]:
    """Scale a picture [H, W, C] to 8 bits. A second or a fourth channel is opacity, which is never stretched."""
    has_opacity = levels.shape[2] in (2, 4)
    if not has_opacity or scaling == BIT_DEPTH:
        return to_bytes(levels, scaling)
    opacity = levels[..., -1]
    colours = to_bytes(levels[..., :-1], scaling, counted=opacity > 0)
    return np.dstack([colours, opacity_to_bytes(opacity)])


def opacity_to_bytes(opacity: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale opacities [H, W] to 8 bits. The opaque parts tell their depth, whatever a few odd pixels hold."""
    opaque = np.percentile(opacity, 99, method="higher", keepdims=True)
    _, top = _span_of_bit_depth(opaque)
    return span_to_bytes(opacity, 0, top)


def full_scale_to_bytes(levels: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale to 8 bits from the depth that the highest value needs. That suits a palette."""
    return span_to_bytes(levels, *_span_of_bit_depth(levels))


def _require_finite(levels: NDArray[Any]) -> None:
    if not np.isfinite(levels).all():
        raise UnreadableImage("some pixels are NaN or infinite")


def _span_of_bit_depth(levels: NDArray[Any]) -> tuple[float, float]:
    """Return the range of the smallest usual bit depth that holds the values, or else the values' own range."""
    lowest = float(levels.min())
    highest = float(levels.max())
    if lowest < 0:
        return lowest, highest
    if levels.dtype.kind == "f" and highest <= 1:
        return 0, 1
    for bits in USUAL_DEPTHS:
        if highest <= 2**bits - 1:
            return 0, 2**bits - 1
    return lowest, highest
