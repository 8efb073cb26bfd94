"""Any timm network as a backbone."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from fsl.backbones.base import Backbone

# The subspace paper's size for thumbnails, and the smallest that patches of 14 or 16 px both divide.
SMALL_SIZE, SMALL_SIZE_FOR_PATCHES = 50, 112


@dataclass(frozen=True)
class Architecture:
    """All but the weights, in plain values, so that a checkpoint rebuilds the network with no download."""

    name: str
    arguments: dict[str, Any]
    mean: list[float]
    std: list[float]
    interpolation: str
    image_size: int
    fixed_size: bool

    @classmethod
    def of(cls, name: str, arguments: dict[str, Any], network: Any) -> Self:
        config = network.pretrained_cfg
        fixed = bool(config.get("fixed_input_size")) and not getattr(network, "dynamic_img_size", False)
        mean, std = list(config["mean"]), list(config["std"])
        return cls(name, arguments, mean, std, config["interpolation"], config["input_size"][-1], fixed)


def as_map(patches: Tensor) -> Tensor:
    """Tokens [N, h * h, D] as a map [N, D, h, h]."""
    return patches.mT.unflatten(2, (round(patches.shape[1] ** 0.5), -1))


class TimmBackbone(Backbone):
    pretrained = True
    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, architecture: Architecture) -> None:
        super().__init__()
        self.network: Any = network
        self.register_buffer("mean", torch.tensor(architecture.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(1, 3, 1, 1))
        self.interpolation, self.image_size = architecture.interpolation, architecture.image_size
        small = SMALL_SIZE_FOR_PATCHES if hasattr(network, "patch_embed") else SMALL_SIZE
        self.small_image_size = self.image_size if architecture.fixed_size else small
        self.stored_kwargs = {"architecture": asdict(architecture)}

    def forward(self, images: Tensor) -> Tensor:
        """The network's own pooling: the mean of the last map, or a transformer's class token."""
        return self.network((images - self.mean) / self.std)

    def feature_map(self, images: Tensor) -> Tensor:
        maps = self.network.forward_features((images - self.mean) / self.std)
        if maps.ndim == 3:
            return as_map(maps[:, getattr(self.network, "num_prefix_tokens", 0) :])
        return maps.permute(0, 3, 1, 2) if getattr(self.network, "output_fmt", None) == "NHWC" else maps
