"""Torch's files of tensors and plain values, which are loaded without running any code."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch


def load_plain_values(path: Path) -> dict[str, Any] | None:
    """Return the dictionary in a torch file, which is empty if the file holds something else.

    A file that is damaged, or that holds code, gives None.
    """
    with path.open("rb") as file:
        try:
            # torch writes checksums, but loads a changed weight without a word.
            if ZipFile(file).testzip():
                return None
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:  # There are many kinds of error for a file that is not torch's own.
            return None
    return content if isinstance(content, dict) else {}
