"""The 1,797 handwritten digits that ship with scikit-learn: real images with no download."""

import numpy as np

from fsl.data.case import Case
from fsl.data.catalog import READERS, Catalog
from fsl.images.sources import ArraySource

DARKEST_INK = 16


@READERS.register_built_in("digits")
def read_digits() -> Catalog:
    """Read the digits as 8 x 8 grey images."""
    from sklearn.datasets import load_digits  # Takes a second to import, which other data sets need not pay.

    digits = load_digits()
    images = np.round(digits.images * 255 / DARKEST_INK).astype(np.uint8)
    cases = (Case.of(f"all/{index}", str(label)) for index, label in enumerate(digits.target))
    return Catalog.of(ArraySource({"all": images}), cases)
