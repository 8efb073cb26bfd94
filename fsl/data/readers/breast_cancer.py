"""Histopathology patches with and without invasive ductal carcinoma (IDC). A patient has patches of both."""

from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, find, images_below
from fsl.images.sources import FileSource

PATIENTS_FOLDER = "IDC_regular_ps50_idx5"
CLASSES = {"0": "no IDC", "1": "IDC"}
LAYOUT = Layout(
    (f"{PATIENTS_FOLDER}/<patient>/0/<patch>.png", f"{PATIENTS_FOLDER}/<patient>/1/<patch>.png"),
    "the IDC patches from https://www.kaggle.com/datasets/paultimothymooney/breast-histopathology-images",
)


@READERS.register_built_in("breast_cancer")
def read_breast_cancer(root: str | Path) -> Catalog:
    """Read the patches, grouped by patient."""
    root = LAYOUT.root(root)
    # Kaggle's archive holds the patients both beside this folder and inside it; only one copy is read.
    top = find(root, PATIENTS_FOLDER) or root
    cases = []
    for image_id, parts in images_below(root, top):
        if len(parts) == 3 and parts[1] in CLASSES:
            cases.append(Case.of(image_id, label=CLASSES[parts[1]], group=parts[0]))
    if not cases:
        raise LAYOUT.error(f"{root} holds no patients' folders.")
    return Catalog.of(FileSource(root), cases)
