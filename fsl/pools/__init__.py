"""Pools: the ways in which the features of a case's pictures become the case's."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# From the features [P, ...] of one case's pictures, in their order, to the case's.
Pool = Callable[[Tensor], Tensor]


def mean(features: Tensor) -> Tensor:
    return features.mean(dim=0)


def pool_cases(pool: Pool, features: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return the features [N, ...] of N cases, of `sizes` pictures each, from those of all their pictures in turn."""
    if len(features) == len(sizes):
        return features
    return torch.stack([pool(of_one_case) for of_one_case in features.split(list(sizes))])
