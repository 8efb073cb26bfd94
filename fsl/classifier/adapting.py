"""Tuning a classifier's backbone to its labelled images, for a head that adapts one."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fsl.backbones import Backbone
from fsl.classifier.balancing import balanced_subsamples
from fsl.data.catalog import Catalog, Rows
from fsl.data.decoded import DecodedImages
from fsl.errors import UserError
from fsl.heads.calling import copy_of_head, float32_with_gradients, layer_shapes
from fsl.models.adaptation import adaptable_copy
from fsl.models.augment import as_images
from fsl.models.features import Embedder
from fsl.models.model import Model
from fsl.models.seeding import seeded

# A head adapts to all of its supports at once, so they must be about as few as an episode's.
MAX_SUPPORTS = 100
# How far two sets of features that should be equal may differ, as a share of their length.
TOLERANCE = 1e-3


class Adapter:
    """Tunes copies of the embedder's backbone to some of a catalog's images, whose labels and groups are [N]."""

    def __init__(self, model: Model, embedder: Embedder, catalog: Catalog, labels: Tensor, groups: Tensor) -> None:
        self._head_name = model.head_spec.name
        self._head = copy_of_head(model.head).to(embedder.device)
        self._embedder = embedder
        self._catalog = catalog
        self._pixels = DecodedImages(catalog, np.arange(len(catalog)), embedder.resize)
        self._labels = labels.numpy()
        self._groups = groups.numpy()
        self._n_classes = int(labels.max()) + 1

    def tuned_to(self, rows: Rows) -> Backbone:
        """Return a copy of the backbone that is tuned to a balanced sample of `rows`, and has seen no other image."""
        device = self._embedder.device
        supports = self._balanced_sample(rows)
        pixels = self._pixels[supports]
        whole, part, front = adaptable_copy(self._head, self._embedder)
        with float32_with_gradients(device), seeded(0, device):
            images = as_images(torch.from_numpy(pixels).to(device))
            inputs = images if front is None else front.of_pixels(pixels).to(device)
            labels = torch.from_numpy(self._labels[supports]).to(device)
            self._head.adapt_backbone(part, inputs, labels, self._n_classes)
        return self._as_stored(whole.eval(), images[:1])

    def features(self, backbone: Backbone) -> Tensor:
        """Return what `backbone` gives for every image, [N, D]. No other run would use these, so none is cached."""
        rows = np.arange(len(self._catalog))
        return replace(self._embedder, backbone=backbone).compute(self._catalog, rows, task="Embedding")

    def features_tuned_to(self, kept: Tensor) -> Tensor:
        """Return every image's features [N, D], from a backbone that is tuned to those in the mask `kept` [N]."""
        return self.features(self.tuned_to(np.flatnonzero(kept.numpy())))

    def _balanced_sample(self, rows: Rows) -> Rows:
        classes = list(range(self._n_classes))
        subsample = balanced_subsamples(classes, self._labels[rows], self._groups[rows])[0]
        # Within a class, the subsample has one image of each patient before a second of any.
        by_class = subsample.reshape(self._n_classes, -1)
        supports_per_class = max(1, MAX_SUPPORTS // self._n_classes)
        return rows[by_class[:, :supports_per_class].flatten()]

    def _as_stored(self, tuned: Backbone, image: Tensor) -> Backbone:
        """Return the backbone that a file with the weights of `tuned` would give, which must be no different."""
        stored = deepcopy(self._embedder.backbone)
        expected = replace(self._embedder, backbone=tuned).of_images(image)
        if layer_shapes(stored) == layer_shapes(tuned):
            stored.load_state_dict(tuned.state_dict())
            found = replace(self._embedder, backbone=stored).of_images(image)
            if found.shape == expected.shape and (found - expected).norm() <= TOLERANCE * expected.norm():
                return stored
        raise UserError(
            f"model={self._head_name} changes more of its backbone than the weights, which are all that a classifier "
            "keeps. Choose another model."
        )
