"""What the linear heads share: features centred and scaled to unit length, and classes that count equally."""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsl.heads.base import Head, State, membership

# Below this, float32 can no longer invert the Gram matrix of a few thousand supports.
SMALLEST_PENALTY = 0.001


class LinearHead(Head):
    """The state is `origin` [B, 1, D] and `coefficients` [B, D + 1, C], whose last row is the intercept."""

    @abstractmethod
    def solve(self, x: Tensor, members: Tensor) -> Tensor:
        """Coefficients [B, D + 1, C] from x [B, N, D] of unit length and members [B, C, N]."""

    def origin(self, support: Tensor, members: Tensor) -> Tensor:
        """The mean of the class means, [B, 1, D]."""
        return class_means(support, members).mean(dim=1, keepdim=True)

    def working_floats(self, images: int, size: int) -> int:
        return images * (6 * size + 3 * min(images, size))

    @torch.no_grad()
    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        members = membership(labels, n_classes, support.dtype)
        origin = self.origin(support, members)
        return {"origin": origin, "coefficients": self.solve(normalize(support - origin, dim=2), members)}

    def score(self, state: State, query: Tensor) -> Tensor:
        coefficients = state["coefficients"]
        return normalize(query - state["origin"], dim=2) @ coefficients[:, :-1] + coefficients[:, -1:]


def class_means(x: Tensor, members: Tensor) -> Tensor:
    """[B, C, D] from x [B, N, D] and members [B, C, N]."""
    return members @ x / members.sum(dim=2, keepdim=True)


def ridge_operator(x: Tensor, members: Tensor, penalty: float) -> Tensor:
    """The matrix [B, D + 1, N] that takes targets [B, N, C] to the coefficients of their ridge regression on x.

    The intercept has no penalty, and each class has the same total weight, so that a rare one is not given up on.
    """
    _, count, size = x.shape
    shares = (members / members.sum(dim=2, keepdim=True)).mean(dim=1, keepdim=True)
    mean, roots = shares @ x, (count * shares).sqrt()
    scaled = (x - mean) * roots.mT
    penalties = penalty * torch.eye(min(count, size), dtype=x.dtype, device=x.device)
    if count <= size:
        slopes = (torch.linalg.inv(scaled @ scaled.mT + penalties) @ scaled).mT * roots
    else:
        slopes = torch.linalg.inv(scaled.mT @ scaled + penalties) @ scaled.mT * roots
    # Zero but for rounding, which a small penalty would magnify.
    slopes = slopes - slopes.sum(dim=2, keepdim=True) * shares
    return torch.cat([slopes, shares - mean @ slopes], dim=1)
