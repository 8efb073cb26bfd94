"""What the networks of timm, open_clip and transformers share as backbones."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fsl.backbones.base import Backbone

# Pillow's number for its bilinear filter, as preprocessor_config.json holds it.
BILINEAR = 2


@dataclass(frozen=True)
class Architecture:
    """All of a network but its weights, in plain values, so that a checkpoint rebuilds it with no download.

    Checkpoints store these attributes by name.

    Attributes:
        name: timm's name for the architecture, with no tag, or else the name of the library.
        arguments: The keyword arguments with which the library builds it.
        mean: What is subtracted from each of the three colour channels.
        std: What each channel is then divided by.
        interpolation: How images are resized for it, such as "bicubic".
        image_size: The side in pixels that its weights expect.
        fixed_size: Whether it takes no other size.
    """

    name: str
    arguments: dict[str, Any]
    mean: list[float]
    std: list[float]
    interpolation: str
    image_size: int
    fixed_size: bool


class PublishedBackbone(Backbone):
    """A library's image encoder, which gets its images normalised as they were in its pretraining."""

    pretrained = True
    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, architecture: Architecture) -> None:
        super().__init__()
        self.network: Any = network
        self.register_buffer("mean", torch.tensor(architecture.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(1, 3, 1, 1))
        self.interpolation = architecture.interpolation
        self.image_size = architecture.image_size
        self.small_image_size = architecture.image_size
        self.stored_kwargs = {"architecture": asdict(architecture)}

    @property
    def architecture(self) -> Architecture:
        return Architecture(**self.stored_kwargs["architecture"])

    def _normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


def as_map(patches: Tensor) -> Tensor:
    """Arrange the tokens [N, h * h, D] of a square grid of patches as a map [N, D, h, h]."""
    side = round(patches.shape[1] ** 0.5)
    return patches.mT.unflatten(2, (side, -1))
