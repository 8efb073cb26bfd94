"""The contract that every backbone keeps."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from fsl.registry import Registry


class Backbone(nn.Module, ABC):
    """Takes RGB images [N, 3, S, S] with values in 0..1, and does its own normalisation."""

    #: The default side in pixels, and the default for data sets of thumbnails.
    image_size: int = 84
    small_image_size: int = 28
    interpolation: str = "bicubic"
    #: Whether its features mean anything before it is trained here.
    pretrained: bool = False

    def __init__(self) -> None:
        super().__init__()
        #: Arguments that a checkpoint must add to this backbone's own in order to rebuild it.
        self.stored_kwargs: dict[str, Any] = {}

    @abstractmethod
    def feature_map(self, images: Tensor) -> Tensor:
        """The last spatial map, [N, D, h, w]."""

    def forward(self, images: Tensor) -> Tensor:
        """Pooled features [N, D]."""
        return self.feature_map(images).float().mean(dim=(2, 3))


BACKBONES: Registry[Backbone] = Registry("backbone")
