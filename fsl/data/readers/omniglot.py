"""Omniglot's handwritten characters: the background alphabets train, and the evaluation alphabets test."""

from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import READERS, Catalog
from fsl.data.folders.search import Layout, find, images_below
from fsl.images.sources import FileSource
from fsl.storage.cache import cache_folder
from fsl.storage.download import download_folder

TRAIN_PART = "images_background"
TEST_PART = "images_evaluation"
PARTS = (TRAIN_PART, TEST_PART)
LAYOUT = Layout(
    tuple(f"{part}/<alphabet>/<character>/<drawing>.png" for part in PARTS),
    "Omniglot by leaving out data.root, or from https://github.com/brendenlake/omniglot,",
)


@READERS.register_built_in("omniglot")
def read_omniglot(root: str | Path | None = None) -> Catalog:
    """Read the drawings. A class is one character of one alphabet.

    With no `root`, the images are those in data/omniglot/ if it has them, and are otherwise downloaded.
    """
    root = LAYOUT.root(root or _default_root())
    train_cases = _read_part(root, TRAIN_PART)
    test_cases = _read_part(root, TEST_PART)
    train_classes = sorted({case.label for case in train_cases})
    test_classes = sorted({case.label for case in test_cases})
    return Catalog.of(FileSource(root), train_cases + test_cases, train_classes, test_classes)


def _read_part(root: Path, part: str) -> list[Case]:
    cases = []
    for image_id, names in images_below(root, LAYOUT.require(root, part)):
        if len(names) >= 3:
            alphabet, character, _ = names[-3:]
            cases.append(Case.of(image_id, f"{alphabet}/{character}"))
    return cases


def _default_root() -> Path:
    local = Path("data", "omniglot")
    if find(local, TRAIN_PART):
        return local

    from torchvision.datasets import Omniglot

    root = cache_folder() / "downloads" / "omniglot"
    for part in PARTS:
        download_folder(f"{Omniglot.download_url_prefix}/{part}.zip", Omniglot.zips_md5[part], root / part)
    return root
