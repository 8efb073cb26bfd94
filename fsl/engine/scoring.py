"""Scoring episodes that are only indices into features."""

import torch
from torch import Tensor
from torch.nn.functional import embedding

from fsl.engine.batches import IndexBatch
from fsl.heads import Head


def score_episodes(head: Head, features: Tensor, batch: IndexBatch) -> Tensor:
    """Float32 scores [B, Q, C] from features [I, D]."""
    with torch.autocast(features.device.type, enabled=False):
        support, query = embedding(batch.support, features), embedding(batch.query, features)
        return head(support, batch.support_labels, query, batch.n_classes).detach().float()
