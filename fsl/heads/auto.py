"""The recommended head: ridge regression, on features whitened by the training classes where there are any."""

import torch
from torch import Tensor

from fsl.errors import require_choice, require_count, require_flag, require_number
from fsl.heads.base import HEADS, State, membership
from fsl.heads.linear import class_means
from fsl.heads.ridge import Ridge

MIN_SHRINKAGE = 0.001
MIN_VARIANCE = 1e-12
CENTRES = ("supports", "training")


@HEADS.register_built_in("auto")
class Auto(Ridge):
    """Ridge regression after within-class whitening. The method is our own.

    Whitening plays down the directions in which one class's images differ, such as lighting. It is the within-class
    covariance normalisation of Hatch, Kajarekar and Stolcke (2006), with a shrunk covariance. The steps are:

    1. Split the features into blocks of `block`, because a thousand images can't estimate the whole covariance.
    2. In each block, take the covariance of the training classes' features about their class means.
    3. Shrink it towards a multiple of the identity by `shrinkage`, and take its inverse square root.
    4. In each episode, multiply supports and queries by that matrix, then classify as `Ridge` does.

    Args:
        centre: Whose mean the features are centred on before they are scaled to unit length: the `supports`', or the
            `training` classes' where there are any. The mean of two or three supports is mostly noise.
        adapt: Whether `train` tunes the backbone for it, by `recipe=adapt`. The head works the same either way.
    """

    def __init__(
        self,
        penalty: float = 1.0,
        shrinkage: float = 0.9,
        block: int = 384,
        centre: str = "training",
        adapt: bool = False,
    ) -> None:
        super().__init__(penalty)
        require_number("model.shrinkage", shrinkage, least=MIN_SHRINKAGE, below=1)
        require_count("model.block", block)
        require_choice("model.centre", centre, CENTRES)
        require_flag("model.adapt", adapt)
        self.shrinkage = shrinkage
        self.block = block
        self.centre = centre
        self.adapt = adapt

    def learn_from_training_classes(self, features: Tensor, labels: Tensor) -> State:
        """Return one whitening matrix [d, d] for each block, in order, and the features' `mean` [D]."""
        blocks = features.cpu().double().split(self.block, dim=1)
        whitenings = {
            f"whitening_{number}": self._whitening_of(block, labels.cpu()).to(features)
            for number, block in enumerate(blocks)
        }
        return whitenings | {"mean": features.mean(dim=0)}

    def origin(self, support: Tensor, members: Tensor) -> Tensor:
        if self.centre == "supports" or not self.training_class_state:
            return super().origin(support, members)
        mean = self.training_class_state["mean"].to(support)
        return self.whiten(mean.view(1, 1, -1)).expand(len(support), 1, -1)

    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        return super().fit(self.whiten(support), labels, n_classes)

    def score(self, state: State, query: Tensor) -> Tensor:
        return super().score(state, self.whiten(query))

    def whiten(self, features: Tensor) -> Tensor:
        """Return features [..., D] as the ridge regression sees them."""
        if not self.training_class_state:
            return features
        blocks = features.split(self.block, dim=-1)
        whitenings = [self.training_class_state[f"whitening_{number}"] for number in range(len(blocks))]
        whitened = [block @ whitening.to(block) for block, whitening in zip(blocks, whitenings, strict=True)]
        return torch.cat(whitened, dim=-1)

    def _whitening_of(self, features: Tensor, labels: Tensor) -> Tensor:
        """Return the matrix [d, d] that whitens features [T, d] within their classes."""
        members = membership(labels[None], int(labels.max()) + 1, features.dtype)
        residuals = features - class_means(features[None], members)[0][labels]
        variances, axes = torch.linalg.eigh(residuals.T @ residuals / len(residuals))
        shrunk = (1 - self.shrinkage) * variances + self.shrinkage * variances.mean()
        whitening = axes * shrunk.clamp_min(MIN_VARIANCE).rsqrt() @ axes.T
        # A total variance of 1 in every block makes the blocks count equally.
        total_variance = (features @ whitening).var(dim=0, correction=0).sum()
        return whitening / total_variance.clamp_min(MIN_VARIANCE).sqrt()
