"""`dinov2_salient` with a second, trainable copy of some blocks: the network of `model=auto recipe=adapt`."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from fsl.backbones.base import BACKBONES, Backbone
from fsl.backbones.dinov2.salient import POOLED_DEPTHS, SalientDinov2, load_salient, patch_weights
from fsl.backbones.dinov2.views import HALF_SIZE_VIEWS, VIEWS_BY_QUALITY
from fsl.backbones.pretrained import NAMED
from fsl.backbones.published import as_map

# The share of the frozen network's blocks, counted from the last, that is copied and tuned.
SHARE_OF_BLOCKS = 1 / 3
# The copy reads only this share of a view's patches, the most salient, which makes it three times as quick.
SHARE_OF_PATCHES = 5 / 16
MIN_VARIANCE = 1e-12


class AdaptedDinov2(Backbone):
    """The four parts of `SalientDinov2`'s features, which stay as they are, and a fifth that can be trained.

    1. In each half-size view, take the class token and the most salient patches as they enter the last blocks.
    2. Run a copy of those blocks on them, and take the weighted mean of the patches.
    3. Add the views' results, scale the sum to unit length, and whiten it as the last frozen part is.

    No weight before step 2 is trained, so training keeps what `front` gives for an image, and repeats only the rest.

    Attributes:
        frozen: The network as it was pretrained.
        tuned_blocks: The copy.
        tuned_scale: The factor that makes the fifth part count as much as one of the other four.
    """

    pretrained = True
    tuned_scale: Tensor

    def __init__(self, frozen: SalientDinov2) -> None:
        super().__init__()
        self.frozen = frozen.requires_grad_(False)
        self.image_size = frozen.image_size
        self.small_image_size = frozen.small_image_size
        self.interpolation = frozen.interpolation
        self.stored_kwargs = frozen.stored_kwargs
        self.width: int = frozen.network.embed_dim
        self.frozen_size = len(POOLED_DEPTHS) * self.width
        self.n_views = sum(view in HALF_SIZE_VIEWS for view in VIEWS_BY_QUALITY[frozen.quality])
        self._n_tuned = math.ceil(len(frozen.network.blocks) * SHARE_OF_BLOCKS)
        self.start_again()
        self.register_buffer("tuned_scale", torch.ones(()))

    def start_again(self) -> None:
        """Make the tuned blocks a fresh copy of the frozen ones."""
        self.tuned_blocks = nn.Sequential(*deepcopy(self.frozen.network.blocks[-self._n_tuned :])).requires_grad_(True)

    def forward(self, images: Tensor) -> Tensor:
        """Return the five parts end to end, [N, 5 * D]."""
        return self.rest(self.front(images))

    def feature_map(self, images: Tensor) -> Tensor:
        """Return the five parts' patch tokens as one map, [N, 5 * D, h, w], for the images as they are."""
        with self._watched() as (entering, _):
            frozen_map = self.frozen.feature_map(images)
        patches = self.frozen.network.norm(self.tuned_blocks(entering[0])[:, 1:]).float()
        return torch.cat([frozen_map, as_map(self._whitened(patches) * self.tuned_scale)], dim=1)

    def front(self, images: Tensor) -> Tensor:
        """Return all that doesn't depend on the tuned blocks, as one row [N, A] of activations for each image.

        A row holds the frozen features, and then step 1's tokens in each view, each followed by its weight.
        """
        with self._watched() as (entering, salient):
            frozen_features = self.frozen(images)
        # The half-size views go through the network first.
        tokens = entering[0].float()
        weights = patch_weights(salient[0][:, 1:].float())
        weights, patches = weights.topk(math.ceil(weights.shape[1] * SHARE_OF_PATCHES), dim=1)
        # The class token is first, and has no weight in the mean.
        weights = pad(weights / weights.sum(dim=1, keepdim=True), (1, 0))
        kept = tokens.take_along_dim(pad(patches + 1, (1, 0)).unsqueeze(2), dim=1)
        views = torch.cat([kept, weights.unsqueeze(2)], dim=2).unflatten(0, (self.n_views, len(images)))
        return torch.cat([frozen_features, views.transpose(0, 1).flatten(1)], dim=1)

    def rest(self, activations: Tensor) -> Tensor:
        """Return the features [N, 5 * D] from what `front` gave."""
        means = self.tuned_means(self.views_in(activations).flatten(0, 1))
        part = normalize(means.unflatten(0, (-1, self.n_views)).sum(dim=1), dim=1)
        return torch.cat([activations[:, : self.frozen_size], self._whitened(part) * self.tuned_scale], dim=1)

    def views_in(self, activations: Tensor) -> Tensor:
        """Return the weighted tokens [N, V, T, D + 1] of each image's V views."""
        return activations[:, self.frozen_size :].unflatten(1, (self.n_views, -1, self.width + 1))

    def tuned_means(self, views: Tensor) -> Tensor:
        """Return step 2's means [N, D] of single views [N, T, D + 1]."""
        tokens, weights = views.split([self.width, 1], dim=2)
        return (weights * self.frozen.network.norm(self.tuned_blocks(tokens).float())).sum(dim=1)

    def balance_parts(self, features: Tensor) -> None:
        """Set `tuned_scale` so that the fifth part varies as much as a frozen one does, among features [N, 5 * D]."""
        variances = features.unflatten(1, (-1, self.width)).var(dim=0, correction=0).sum(dim=1).clamp_min(MIN_VARIANCE)
        self.tuned_scale *= float(variances[:-1].mean() / variances[-1]) ** 0.5

    def _whitened(self, part: Tensor) -> Tensor:
        with torch.autocast(part.device.type, enabled=False):
            return part @ self.frozen.view_whitening[-1]

    @contextmanager
    def _watched(self) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
        """Collect, for each pass, the tokens that enter the copied blocks, and those that salience is read from."""
        entering: list[Tensor] = []
        salient: list[Tensor] = []
        first_copied = self.frozen.network.blocks[-self._n_tuned]
        salience_block = self.frozen.network.blocks[self.frozen.salience_layer - 1]
        with ExitStack() as hooks:
            hooks.enter_context(first_copied.register_forward_pre_hook(lambda _, inputs: entering.append(inputs[0])))
            hooks.enter_context(salience_block.register_forward_hook(lambda _, __, output: salient.append(output)))
            yield entering, salient


@BACKBONES.register_built_in("dinov2_adapted")
def load_adapted(
    weights: str = NAMED["dinov2"], quality: str = "default", architecture: dict[str, Any] | None = None
) -> AdaptedDinov2:
    """Load `dinov2_salient`, from the same arguments, and copy its last blocks."""
    return AdaptedDinov2(load_salient(weights, quality, architecture))
