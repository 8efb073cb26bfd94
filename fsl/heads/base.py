"""The contract that every head keeps."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from fsl.registry import Registry

State = dict[str, Tensor]


class Head(nn.Module, ABC):
    """Classifies the queries of B episodes at once.

    Classes may differ in size, and supports come in any order. A query's scores depend on its own episode's supports
    and nothing else: not on other queries, other episodes or earlier calls. It may use gradients at test time.
    """

    #: Whether a backbone can be trained through this head's scores.
    trainable: ClassVar[bool] = False

    @abstractmethod
    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        """Learn from support [B, N, D] and labels [B, N] in 0..n_classes-1. Every tensor returned is [B, ...]."""

    @abstractmethod
    def score(self, state: State, query: Tensor) -> Tensor:
        """Scores [B, Q, C] for query [B, Q, D]; the highest wins."""

    def prepare(self, features: Tensor, labels: Tensor) -> None:
        """Learn from the training classes' features [T, D] and labels [T], before any episode.

        It is called only if a head overrides it and the data has training classes, so a head must work without it.
        """

    def check_feature_size(self, size: int) -> None:
        """Raise a UserError if features of this size won't do. It is called before any image is embedded."""

    def working_floats(self, images: int, size: int) -> int:
        """About how many numbers one episode of so many images needs at once. It sets the size of a batch."""
        return images * (3 * size + images)

    def forward(self, support: Tensor, labels: Tensor, query: Tensor, n_classes: int) -> Tensor:
        return self.score(self.fit(support, labels, n_classes), query)


def membership(labels: Tensor, n_classes: int, dtype: torch.dtype) -> Tensor:
    """One-hot [B, C, N] from labels [B, N]."""
    return (labels.unsqueeze(1) == torch.arange(n_classes, device=labels.device).unsqueeze(1)).to(dtype)


HEADS: Registry[Head] = Registry("model")
