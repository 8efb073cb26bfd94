"""Brain tumour MRI slices in four classes, with no patient ids."""

from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, images_below
from fsl.images.sources import FileSource

SPLIT_FOLDERS = {"train": "Training", "test": "Testing"}
LAYOUT = Layout(
    ("Training/<class>/<image>.jpg", "Testing/<class>/<image>.jpg"),
    "the Brain Tumor MRI Dataset from https://www.kaggle.com/datasets/masoudnickparvar/brain-tumor-mri-dataset",
)


@READERS.register_built_in("brain_tumor")
def read_brain_tumor(root: str | Path) -> Catalog:
    """Read the slices with their official split. A class is a folder."""
    root = LAYOUT.root(root)
    top = LAYOUT.require(root, SPLIT_FOLDERS["train"]).parent
    cases = []
    for split, name in SPLIT_FOLDERS.items():
        folder = LAYOUT.require(top, name, depth=1)
        for image_id, parts in images_below(root, folder):
            if len(parts) > 1:
                cases.append(Case.of(image_id, label=parts[0].lower(), split=split))
    return Catalog.of(FileSource(root), cases)
