"""DICOM's levels under the rule `bit_depth`, by pydicom's own functions. Stored models rely on each step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl.images.levels import BIT_DEPTH, span_to_bytes, to_bytes

FAR_OUTSIDE_ANY_WINDOW = 1e12


def as_shown_by_bit_depth(stored: NDArray[Any], dataset: Any) -> NDArray[np.uint8]:
    """Turn stored values [H, W] or [H, W, 3] into 8 bits."""
    from pydicom.pixels import apply_color_lut

    interpretation = dataset.PhotometricInterpretation
    if interpretation == "PALETTE COLOR":
        return to_bytes(apply_color_lut(stored, dataset), BIT_DEPTH)
    if not interpretation.startswith("MONOCHROME"):
        return span_to_bytes(stored, 0, 2**dataset.BitsStored - 1)
    grey = _windowed(stored, dataset)
    if interpretation == "MONOCHROME1":
        return 255 - grey
    return grey


def _windowed(stored: NDArray[Any], dataset: Any) -> NDArray[np.uint8]:
    from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing

    values = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return span_to_bytes(apply_voi(np.rint(values).astype(np.int32), dataset), 0, 2**bits - 1)
    if dataset.get("WindowWidth") in (None, "") or dataset.get("WindowCenter") in (None, ""):
        return to_bytes(values, BIT_DEPTH)
    with np.errstate(over="ignore"):
        # pydicom's output range depends on several tags, so we ask it for the two ends.
        black, white = apply_windowing(np.array([-FAR_OUTSIDE_ANY_WINDOW, FAR_OUTSIDE_ANY_WINDOW]), dataset)
        return span_to_bytes(apply_windowing(values, dataset), black, white)
