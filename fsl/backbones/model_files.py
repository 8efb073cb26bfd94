"""A published model's files, in a folder or on the Hugging Face hub. They are only ever read as data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from fsl.backbones.hub import hub_file
from fsl.errors import UserError

CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
SAFETENSORS_FILE = "model.safetensors"
# In the order in which they are preferred.
WEIGHTS_FILES = (SAFETENSORS_FILE, "pytorch_model.bin")
ANY_MODELS_FILES = ("the .json files", "the weights")


@dataclass(frozen=True)
class ModelFiles:
    """The files of one model.

    Attributes:
        place: A folder, or the name of a repository on the hub.
        needed: The files that a user with no network would have to fetch by hand.
    """

    place: Path | str
    needed: Sequence[str] = ANY_MODELS_FILES

    def find(self, *names: str) -> Path | None:
        """Return the path of the first of these files that the model has, if it has any."""
        if isinstance(self.place, str):
            return hub_file(self.place, names, self.needed)
        paths = [self.place / name for name in names]
        return next((path for path in paths if path.is_file()), None)

    def require(self, *names: str) -> Path:
        path = self.find(*names)
        if path is None:
            remedy = "Choose another." if isinstance(self.place, str) else "Save it there from the model's page."
            raise UserError(f"backbone={self.place} has no {' or '.join(names)}. {remedy}")
        return path


def read_config(path: Path) -> dict[str, Any]:
    config = json.loads(path.read_bytes())
    if not isinstance(config, dict):
        raise ValueError(f"{path.name} holds no settings")
    return config


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file, or a PyTorch file that holds nothing but tensors and plain values."""
    from safetensors.torch import load_file

    if path.suffix == ".safetensors":
        return load_file(path)
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (UnpicklingError, EOFError, IndexError, RuntimeError):
        # PyTorch's own message advises loading it unsafely.
        raise ValueError(f"{path.name} is damaged, or holds Python objects, which could run code") from None
    if not isinstance(weights, dict):
        raise ValueError(f"{path.name} holds no named weights")
    # A trainer's checkpoint wraps the weights, and training on several GPUs adds a prefix to their names.
    weights = weights.get("state_dict", weights)
    return {name.removeprefix("module."): value for name, value in weights.items()}
