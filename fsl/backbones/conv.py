"""The small convolutional networks of the few-shot literature."""

from torch import Tensor, nn
from torch.nn import functional

from fsl.backbones.base import BACKBONES, Backbone
from fsl.backbones.kernels.folding import can_fold, folded_block

CHANNELS = 64


class ConvBlock(nn.Module):
    """One block: a 3x3 convolution, batch norm, ReLU and 2x2 max-pooling."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        # Batch norm would cancel a bias.
        self.conv = nn.Conv2d(in_channels, CHANNELS, kernel_size=3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(CHANNELS)

    def forward(self, maps: Tensor) -> Tensor:
        if can_fold(self.conv, self.norm, maps):
            return folded_block(self.conv, self.norm, maps)
        maps = self.norm(self.conv(maps))
        # A 1x1 map is not pooled, so that small images can pass through every block.
        if min(maps.shape[2:]) > 1:
            maps = functional.max_pool2d(maps, 2)
        # ReLU commutes with max-pooling, and has a quarter of the work after it.
        return functional.relu(maps)


class ConvNet(Backbone):
    """A stack of `depth` blocks, with random weights until it is trained."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        blocks = [ConvBlock(in_channels=3)]
        for _ in range(depth - 1):
            blocks.append(ConvBlock(in_channels=CHANNELS))
        self.blocks = nn.Sequential(*blocks)

    def feature_map(self, images: Tensor) -> Tensor:
        return self.blocks(2 * images - 1)


@BACKBONES.register_built_in("conv4")
class Conv4(ConvNet):
    """Conv-4, from Vinyals et al., "Matching Networks for One Shot Learning" (2016), https://arxiv.org/abs/1606.04080.

    1. Scale the pixels to −1..1.
    2. Apply four blocks of a 3x3 convolution with 64 channels, batch norm, ReLU and 2x2 max-pooling.
    3. Average the last map over its positions, which gives 64 features at any image size.
    """

    def __init__(self) -> None:
        super().__init__(depth=4)


@BACKBONES.register_built_in("conv6")
class Conv6(ConvNet):
    """Conv-6, which is Conv-4 with two more blocks.

    It is the backbone in Chowdhury and Bathula, "Influential Prototypical Networks for Few Shot Learning: A
    Dermatological Case Study" (2021), https://arxiv.org/abs/2111.00698.

    1. Scale the pixels to −1..1.
    2. Apply six blocks of a 3x3 convolution with 64 channels, batch norm, ReLU and 2x2 max-pooling.
    3. Average the last map over its positions, which gives 64 features at any image size.
    """

    def __init__(self) -> None:
        super().__init__(depth=6)
