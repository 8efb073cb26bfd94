"""Calling a head on episodes that are only positions among features."""

import torch
from torch import Tensor
from torch.nn.functional import embedding

from fsl.errors import UserError
from fsl.heads import Head
from fsl.heads.calling import float32_with_gradients
from fsl.models.episode_batches import IndexBatch
from fsl.models.hardware import CACHED_FEATURE_BYTES, working_memory


def score_episodes(head: Head, features: Tensor, batch: IndexBatch) -> Tensor:
    """Return float32 scores [B, Q, C] from the features [I, D], or the maps [I, D, h, w], of an evaluation's images.

    The head gets as many episodes at a time as suit the device's memory.
    """
    step = _episodes_at_once(head, features, images=batch.support.shape[1] + batch.query.shape[1])
    scores = []
    with float32_with_gradients(features.device):
        for start in range(0, len(batch.support), step):
            chunk = slice(start, start + step)
            support = _look_up(features, batch.support[chunk])
            query = _look_up(features, batch.query[chunk])
            # A tensor that was made in inference mode can't take part in a gradient, but its clone can.
            labels = batch.support_labels[chunk].clone()
            found = head(support, labels, query, batch.n_classes)
            expected_shape = [*query.shape[:2], batch.n_classes]
            if list(found.shape) != expected_shape:
                raise UserError(
                    f"The head gave scores of shape {list(found.shape)}, not [B, Q, C] = {expected_shape}. "
                    "Test it with fsl.testing.check_head."
                )
            scores.append(found.detach().float())
    return torch.cat(scores)


def _episodes_at_once(head: Head, features: Tensor, images: int) -> int:
    """Return how many episodes, each of so many images, the head should get in one call."""
    bytes_per_episode = head.working_floats(images, features[0].numel()) * features.element_size()
    count = working_memory(features.device) // bytes_per_episode
    if head.memory_bound and features.device.type == "cpu":
        count = min(count, CACHED_FEATURE_BYTES // (images * features[0].nbytes))
    return max(1, count)


def _look_up(features: Tensor, positions: Tensor) -> Tensor:
    """Return `features[positions]`. `embedding` copies whole rows, which is quicker than indexing."""
    return embedding(positions, features.flatten(1)).unflatten(2, features.shape[1:])
