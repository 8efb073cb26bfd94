"""What PNet, RRPNet and IPNet share: a class is a weighted mean of its supports."""

from abc import abstractmethod

import torch
from torch import Tensor

from fsl.heads.base import Head, State, membership


class PrototypeHead(Head):
    """A query's score is minus its squared distance to a prototype. Gradients flow through the weights."""

    trainable = True

    @abstractmethod
    def weigh(self, support: Tensor, labels: Tensor, members: Tensor) -> Tensor:
        """Weights [B, N], of any scale within a class, from support [B, N, D], labels [B, N] and members [B, C, N]."""

    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        """`prototypes` [B, C, D], and `weights` [B, N] that sum to 1 in each class."""
        members = membership(labels, n_classes, support.dtype)
        shares = members * self.weigh(support, labels, members).unsqueeze(1)
        shares = shares / shares.sum(dim=2, keepdim=True)
        return {"prototypes": shares @ support, "weights": shares.sum(dim=1)}

    def score(self, state: State, query: Tensor) -> Tensor:
        # Moving the origin among the prototypes stops the expanded square from cancelling when features lie far from 0.
        origin = state["prototypes"][:, :1].detach()
        prototypes, query = state["prototypes"] - origin, query - origin
        products = (prototypes @ query.mT).mT
        return 2 * products - squared_norm(query).unsqueeze(2) - squared_norm(prototypes).unsqueeze(1)


def squared_norm(vectors: Tensor) -> Tensor:
    """[..., D] to [...]."""
    return torch.linalg.vector_norm(vectors, dim=-1).square()


def class_sum(values: Tensor, labels: Tensor, members: Tensor) -> Tensor:
    """For each support, the sum of values [B, N] over its class: [B, N]."""
    return (members * values.unsqueeze(1)).sum(dim=2).gather(1, labels)


def class_max(values: Tensor, labels: Tensor, members: Tensor) -> Tensor:
    """For each support, the largest of values [B, N] in its class: [B, N]."""
    return torch.where(members > 0, values.unsqueeze(1), -torch.inf).amax(dim=2).gather(1, labels)


def class_size(labels: Tensor, members: Tensor) -> Tensor:
    """For each support, the number of supports in its class: [B, N]."""
    return members.sum(dim=2).gather(1, labels)


def from_class_mean(support: Tensor, members: Tensor) -> Tensor:
    """Each support minus its class's mean: [B, N, D]."""
    means = members @ support / members.sum(dim=2, keepdim=True)
    return support - members.mT @ means


def rounding_noise(support: Tensor, labels: Tensor, members: Tensor) -> Tensor:
    """A distance [B, N] within a class that rounding alone could have made."""
    magnitude = class_max(torch.linalg.vector_norm(support.detach(), dim=2), labels, members)
    return 16 * torch.finfo(support.dtype).eps * magnitude + 1e-12
