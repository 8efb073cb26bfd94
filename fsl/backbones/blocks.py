"""Finding a backbone's last blocks, and cutting it before them, so that they can be tuned without running the rest."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fsl.backbones.base import Backbone
from fsl.backbones.conv import ConvNet
from fsl.backbones.kernels.class_token import ClassTokenBlock
from fsl.backbones.mddnet import POSES, MDDNet
from fsl.backbones.module import ModuleBackbone
from fsl.backbones.timm_network import TimmBackbone
from fsl.errors import UserError, counted

RESNET_STAGES = ("layer1", "layer2", "layer3", "layer4")
# How far a cut backbone's features may lie from the whole one's, as a share of their length.
TOLERANCE = 1e-4


class Cut(NamedTuple):
    """A backbone in two parts, which share its weights.

    Attributes:
        front: Takes images to the activations that enter the last blocks.
        rest: Takes those activations to the features.
    """

    front: Backbone
    rest: Backbone


def last_blocks(backbone: Backbone, count: int) -> list[nn.Module]:
    """Return a ResNet's last residual blocks, or the last of the modules that any other network keeps in `blocks`."""
    blocks = _all_blocks(backbone)
    if not blocks:
        raise UserError(
            f"model.layers={count} tunes the backbone's last blocks, but none can be found in this one. Give "
            "model.layers=0, or a backbone such as conv4, a ResNet or a vision transformer."
        )
    if count > len(blocks):
        raise UserError(
            f"model.layers={count} is too many, as this backbone has {counted(len(blocks), 'block')}. "
            f"Give {len(blocks)} or fewer."
        )
    return blocks[-count:]


def freeze_all_but_last_blocks(backbone: Backbone, count: int) -> None:
    backbone.requires_grad_(False)
    for block in last_blocks(backbone, count):
        block.requires_grad_(True)


def cut_before_last_blocks(backbone: Backbone, count: int, image_size: int) -> Cut | None:
    """Cut a backbone that is in eval mode before its last `count` blocks. Return None if that can't be done."""
    blocks = last_blocks(backbone, count)
    layers = _layers_from(blocks, backbone)
    if layers:
        front = _Front(backbone, blocks[0])
        rest = _Rest(layers).eval()
        # A subclass may pool in its own way, as `dinov2_pooled` does.
        if _gives_the_same_features(backbone, front, rest, image_size):
            return Cut(front, rest)
    return None


def _all_blocks(backbone: Backbone) -> list[nn.Module]:
    network: nn.Module = backbone
    if isinstance(backbone, TimmBackbone):
        network = backbone.network
    elif isinstance(backbone, ModuleBackbone):
        network = backbone.module

    names = RESNET_STAGES if hasattr(network, RESNET_STAGES[0]) else ("blocks",)
    stages = [getattr(network, name, None) for name in names]
    return [block for stage in stages if isinstance(stage, nn.Sequential | nn.ModuleList) for block in stage]


def _layers_from(blocks: list[nn.Module], backbone: Backbone) -> list[nn.Module]:
    """Return the layers from the first of `blocks` to the features, or none if they aren't known."""
    mean_of_map = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    if isinstance(backbone, ConvNet):
        return [*blocks, *mean_of_map]
    if isinstance(backbone, MDDNet):
        return [*blocks, *mean_of_map, nn.Unflatten(1, (POSES, -1)), _Mean()]
    if not isinstance(backbone, TimmBackbone):
        return []

    from timm.models import ResNet, VisionTransformer

    network: Any = backbone.network
    if type(network) is ResNet:
        return [*blocks, network.global_pool]
    if type(network) is VisionTransformer and network.global_pool == "avg":
        return [*blocks, network.norm, _Mean(start=network.num_prefix_tokens), network.fc_norm]
    if type(network) is VisionTransformer and network.global_pool == "token":
        *earlier, last = blocks
        if ClassTokenBlock.suits(last):
            last = ClassTokenBlock(last)
        return [*earlier, last, network.norm, _Mean(stop=1), network.fc_norm]
    return []


@torch.no_grad()
def _gives_the_same_features(backbone: Backbone, front: Backbone, rest: Backbone, image_size: int) -> bool:
    device = next(backbone.parameters()).device
    image = torch.rand(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0)).to(device)
    expected = backbone(image)
    found = rest(front(image))
    return found.shape == expected.shape and bool((found - expected).norm() <= TOLERANCE * expected.norm())


class _Front(Backbone):
    """Runs a backbone, and returns what entered one of its blocks."""

    def __init__(self, backbone: Backbone, block: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone
        self.block = block

    def feature_map(self, images: Tensor) -> Tensor:
        entered: list[Tensor] = []
        with self.block.register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0])):
            self.backbone(images)
        return entered[0]

    def forward(self, images: Tensor) -> Tensor:
        return self.feature_map(images)


class _Rest(Backbone):
    """Takes activations, in place of images, through some layers to the features [N, D]."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def feature_map(self, images: Tensor) -> Tensor:
        return self.layers(images)[:, :, None, None]


class _Mean(nn.Module):
    """Averages tokens or poses [N, T, D], from `start` to `stop`."""

    def __init__(self, start: int = 0, stop: int | None = None) -> None:
        super().__init__()
        self.span = slice(start, stop)

    def forward(self, values: Tensor) -> Tensor:
        return values[:, self.span].mean(dim=1)
