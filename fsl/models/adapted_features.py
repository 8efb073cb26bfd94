"""Embedding with `dinov2_adapted` while its blocks are tuned, without running the frozen network twice on an image."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from fsl.backbones import Backbone
from fsl.backbones.dinov2.adapted import AdaptedDinov2
from fsl.data.catalog import Catalog, Rows
from fsl.models.activations import Activations
from fsl.models.features import Embedder
from fsl.progress import forecast_progress

IMAGES_PER_BATCH = 40


class _Stage(Backbone):
    """One stage of a backbone's work, in the form that an `Embedder` runs."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def feature_map(self, images: Tensor) -> Tensor:
        return self.function(images)[:, :, None, None]


def activations_for(embedder: Embedder, catalog: Catalog, rows: Rows) -> Activations:
    """Run the frozen network of an `AdaptedDinov2` on `rows`, and keep as much as memory allows."""
    assert isinstance(embedder.backbone, AdaptedDinov2)
    activations = Activations(replace(embedder, backbone=_Stage(embedder.backbone.front)), catalog)
    with forecast_progress("Preparing", len(rows)) as advance:
        for batch in _batches(rows):
            activations.of(batch)
            advance(len(batch))
    return activations


@dataclass(frozen=True)
class ActivationEmbedder(Embedder):
    """An `Embedder` that starts from kept activations, where its base class starts from pixels.

    Attributes:
        frozen_only: Whether to leave out the tuned part, which gives the features of `dinov2_salient`.
    """

    activations: Activations = field(kw_only=True)
    frozen_only: bool = False

    def compute(self, catalog: Catalog, rows: Rows, copy: int = 0) -> Tensor:
        return torch.cat([self._features(self.activations.of(batch, copy)) for batch in _batches(rows)])

    def _features(self, activations: Tensor) -> Tensor:
        assert isinstance(self.backbone, AdaptedDinov2)
        if self.frozen_only:
            return activations[:, : self.backbone.frozen_size].cpu().clone()
        return replace(self, backbone=_Stage(self.backbone.rest)).of_images(activations)


def _batches(rows: Rows) -> list[Rows]:
    return np.split(rows, range(IMAGES_PER_BATCH, len(rows), IMAGES_PER_BATCH))
