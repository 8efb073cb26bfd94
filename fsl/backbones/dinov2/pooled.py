"""DINOv2 pooled for lesions and cells, over the centre of two views."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from fsl.backbones.base import BACKBONES
from fsl.backbones.dinov2_network import Dinov2Backbone
from fsl.backbones.pretrained import NAMED, load_dinov2
from fsl.backbones.published import as_map

# In twelfths of the network's depth. Middle layers keep the colour and texture that the last one discards.
POOLED_DEPTHS = (4, 6, 8, 10)
# A crop cuts the side divided by this from each edge: of the grid of patches, and of the image for the zoomed view.
PATCH_MARGIN_DIVISOR = 4
ZOOM_MARGIN_DIVISOR = 7


class PooledDinov2(Dinov2Backbone):
    """DINOv2's class token, together with the central patches of four of its middle layers.

    The network is from Oquab et al. (2023), https://arxiv.org/abs/2304.07193. The pooling is medfsl's own:

    1. Make two views of the image: one reflected in its anti-diagonal, and one zoomed in on its centre.
    2. For each view, take the mean of the central patches' tokens in four middle layers, and the last class token.
    3. Add the two views' results, and scale each of the five parts to unit length.
    4. Join the parts, which gives five times as many features as the network is wide.
    """

    def forward(self, images: Tensor) -> Tensor:
        """Return the five parts end to end, [N, 5 * D]."""
        reflected = images.flip(2, 3).mT
        parts = self._parts(reflected) + self._parts(_zoomed(images))
        return normalize(parts, dim=2).flatten(1)

    def feature_map(self, images: Tensor) -> Tensor:
        """Return the five layers' patch tokens as one map, [N, 5 * D, h, w], for the images as they are."""
        maps = [as_map(tokens[:, 1:]) for tokens in self._layer_tokens(images)]
        return torch.cat(maps, dim=1)

    def _parts(self, images: Tensor) -> Tensor:
        """Return the five parts of one view, [N, 5, D]."""
        *middle_layers, last_layer = self._layer_tokens(images)
        parts = []
        for tokens in middle_layers:
            central_patches = _centre_crop(as_map(tokens[:, 1:]), PATCH_MARGIN_DIVISOR)
            parts.append(central_patches.mean(dim=(2, 3)))
        class_token = last_layer[:, 0]
        return torch.stack([*parts, class_token], dim=1)

    def _layer_tokens(self, images: Tensor) -> list[Tensor]:
        """Return the normalised tokens [N, 1 + h * w, D] after each pooled layer, and after the last."""
        layers = self.layers_at([*POOLED_DEPTHS, 12])
        tokens = self.tokens_after(layers, images)
        return [self.network.norm(tokens[layer]).float() for layer in layers]


def _centre_crop(maps: Tensor, margin_divisor: int) -> Tensor:
    """Cut a margin from every edge of square maps or images [N, D, S, S]."""
    side = maps.shape[2]
    margin = side // margin_divisor
    inside = slice(margin, side - margin)
    return maps[:, :, inside, inside]


def _zoomed(images: Tensor) -> Tensor:
    """Enlarge the images' centres to the images' own size."""
    centres = _centre_crop(images, ZOOM_MARGIN_DIVISOR)
    enlarged = interpolate(centres, images.shape[2:], mode="bicubic")
    # Bicubic interpolation overshoots at sharp edges.
    return enlarged.clamp(0, 1)


@BACKBONES.register_built_in("dinov2_pooled")
def load_pooled(weights: str = NAMED["dinov2"], architecture: dict[str, Any] | None = None) -> PooledDinov2:
    """Load DINOv2 as `load_pretrained` does, from the same arguments, and add the pooling."""
    plain = load_dinov2("dinov2_pooled", weights, architecture)
    return PooledDinov2(plain.network, plain.architecture)
