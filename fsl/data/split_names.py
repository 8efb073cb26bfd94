"""The ways in which folders, columns and cells name a split."""

import re

from fsl.data.names import folded

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "dev": "val",
    "val": "val",
    "valid": "val",
    "validate": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "holdout": "test",
    "heldout": "test",
}
# This is matched against a name without its case, its punctuation, and any "a." or "1." before it.
SPLIT_NAME = re.compile(rf"(?P<word>{'|'.join(SPLIT_WORDS)})(?:data|set|dataset|split|images|imgs|cohort)?")
NUMBERING = re.compile(r"^\w[.)] ")
FLAG_COLUMN = re.compile(r"^i[sn][ _]?")
YES = ("1", "1.0", "true", "yes", "y", "x")
NO = ("0", "0.0", "false", "no", "n", "")


def split_named(name: str) -> str:
    """Return the split that a name such as `Test`, `train_images` or `a. Training Set` stands for, or ""."""
    match = SPLIT_NAME.fullmatch(re.sub(r"[ _-]", "", NUMBERING.sub("", folded(name))))
    return SPLIT_WORDS[match["word"]] if match else ""


def split_in_cell(cell: str, column: str) -> str:
    """Return the split that a cell names, or flags in a column such as `is_test`, or "" if it does neither."""
    flagged = split_named(FLAG_COLUMN.sub("", folded(column)))
    if flagged and folded(cell) in YES:
        return flagged
    if flagged and folded(cell) in NO:
        return "test" if flagged == "train" else "train"
    return split_named(cell)
