"""Scoring with a backbone that is tuned to each episode."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor

from fsl.backbones import Backbone
from fsl.data.catalog import Rows
from fsl.data.decoded import DecodedImages
from fsl.heads.calling import float32_with_gradients
from fsl.models.activations import Activations
from fsl.models.adaptation import adaptable_copy
from fsl.models.augment import as_images, crop_warps, warp
from fsl.models.episode_batches import IndexBatch
from fsl.models.ranks import gather_or_fail
from fsl.models.scorers.base import Scorer
from fsl.models.scoring import score_episodes
from fsl.models.seeding import seeded


class AdaptingScorer(Scorer):
    """Scores from pixels: the head tunes a copy of the backbone to each episode's supports, and that copy embeds it.

    If the head tunes only the last blocks, an image goes through the earlier ones once, and not in each episode.
    """

    def start(self) -> None:
        _, self._part, front = adaptable_copy(self.head, self.embedder)
        self._activations = None if front is None else Activations(front, self.episodes.catalog)
        training_rows = self.training_rows()
        if len(training_rows):
            self.prepare_head(self.embed(training_rows))
        gather_or_fail(self._decode)

    def score(self, batch: IndexBatch) -> Tensor:
        return torch.cat([self._score_episode(batch, place) for place in range(len(batch.indices))])

    def _decode(self) -> None:
        self._images = DecodedImages(self.episodes.catalog, self.episodes.rows, self.embedder.resize)

    def _score_episode(self, batch: IndexBatch, place: int) -> Tensor:
        device = self.embedder.device
        # The episode's index is the seed, so that its scores don't depend on the batch or the rank that it falls to.
        with float32_with_gradients(device), seeded(int(batch.indices[place]), device):
            support = self._support_images(batch.support[place])
            labels = batch.support_labels[place].clone()
            backbone = deepcopy(self._part)
            self.head.adapt_backbone(backbone, support, labels, batch.n_classes)

        inputs = torch.cat([support, self._read(self._rows_at(batch.query[place]))])
        features = self._features(backbone.eval(), inputs)
        support_positions, query_positions = torch.arange(len(inputs), device=device).tensor_split([len(support)])
        episode = IndexBatch(
            batch.indices[place, None], support_positions[None], labels[None], query_positions[None], batch.n_classes
        )
        return score_episodes(self.head, features, episode)

    def _features(self, backbone: Backbone, inputs: Tensor) -> Tensor:
        """Return the features [N, D], on the device, that a tuned backbone gives for what `_read` returns."""
        tuned = replace(self.embedder, backbone=backbone)
        return torch.cat([tuned.of_images(batch) for batch in inputs.split(tuned.batch_size)]).to(tuned.device)

    def _support_images(self, positions: Tensor) -> Tensor:
        """Return what `_read` gives for one episode's supports [N, ...], which end with their augmented copies."""
        versions = 1 + self.episodes.copies
        rows = self._rows_at(positions[: len(positions) // versions])
        return torch.cat([self._read(rows, copy) for copy in range(versions)])

    def _rows_at(self, positions: Tensor) -> Rows:
        return self.episodes.rows[positions.cpu().numpy()]

    def _read(self, rows: Rows, copy: int = 0) -> Tensor:
        """Return images [N, 3, S, S] or, if the backbone is cut, the activations that they give at the cut."""
        if self._activations is not None:
            return self._activations.of(rows, copy)
        images = as_images(torch.from_numpy(self._images[rows]).to(self.embedder.device))
        if not copy:
            return images
        digests = self.episodes.catalog.column("digest", rows)
        return warp(images, crop_warps(digests, copy).to(images.device))
