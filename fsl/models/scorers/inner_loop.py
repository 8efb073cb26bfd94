"""Scoring with a backbone and a classifier that an inner loop has tuned together."""

from copy import deepcopy

import torch
from torch import Tensor

from fsl.heads.calling import float32_with_gradients
from fsl.heads.meta.adapting import AdaptingLearner
from fsl.models.episode_batches import IndexBatch
from fsl.models.scorers.adapting import AdaptingScorer
from fsl.models.seeding import seeded


class InnerLoopScorer(AdaptingScorer):
    """Scores MAML and Reptile. It keeps the inner loop's classifier, where `AdaptingScorer` would fit another."""

    head: AdaptingLearner

    def _score_episode(self, batch: IndexBatch, place: int) -> Tensor:
        device = self.embedder.device
        with float32_with_gradients(device), seeded(int(batch.indices[place]), device):
            support = self._support_images(batch.support[place])
            labels = batch.support_labels[place].clone()
            backbone = deepcopy(self.embedder.backbone)
            classifier = self.head.adapt(backbone, support, labels, batch.n_classes)

        features = self._features(backbone, self._read(self._rows_at(batch.query[place])))
        with float32_with_gradients(device), torch.no_grad():
            return self.head.score(classifier, features[None])
