"""BUSI: breast ultrasound images with lesion masks, and no patient ids."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fsl.data.case import Case
from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, images_below
from fsl.images.decoding import open_image
from fsl.images.sources import FileSource

CLASSES = ("benign", "malignant", "normal")
MASK_ENDING = re.compile(r"_mask(_\d+)?$", re.IGNORECASE)
LAYOUT = Layout(
    ("Dataset_BUSI_with_GT/<class>/<class> (1).png", "Dataset_BUSI_with_GT/<class>/<class> (1)_mask.png"),
    "BUSI from its authors (Al-Dhabyani, Gomaa, Khaled and Fahmy, Data in Brief, 2020)",
)


@READERS.register_built_in("busi")
def read_busi(root: str | Path) -> Catalog:
    """Read the images, without the masks that lie beside them."""
    root = LAYOUT.root(root)
    top = LAYOUT.require(root, CLASSES[0], depth=3).parent
    cases = []
    for label in CLASSES:
        folder = LAYOUT.require(top, label, depth=1)
        for image_id, _ in images_below(root, folder):
            if not MASK_ENDING.search(Path(image_id).stem):
                cases.append(Case.of(image_id, label))
    return Catalog.of(FileSource(root), cases)


def lesion_mask(image: Path) -> NDArray[np.bool_] | None:
    """Return the union of the masks beside an image, of shape [H, W], or None if it has none."""
    masks = []
    for path in image.parent.iterdir():
        ending = MASK_ENDING.search(path.stem)
        if ending and path.stem == image.stem + ending.group():
            grey = np.asarray(open_image(path).convert("L"))
            masks.append(grey > 127)
    if not masks:
        return None
    return np.any(masks, axis=0)
