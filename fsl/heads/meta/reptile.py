"""Reptile (Nichol, Achiam and Schulman, 2018)."""

import torch
from torch import Tensor, nn

from fsl.errors import require_count
from fsl.heads.base import HEADS, EpisodeLoss, query_loss
from fsl.heads.meta.adapting import AdaptingLearner
from fsl.heads.meta.base import MAX_STEPS, ImageEpisodes
from fsl.heads.meta.support_pass import Weights


@HEADS.register_built_in("reptile")
class Reptile(AdaptingLearner):
    """Moves the backbone toward the weights that each episode's inner loop ends at.

    From Nichol, Achiam and Schulman, "On First-Order Meta-Learning Algorithms" (2018),
    https://arxiv.org/abs/1803.02999.

    1. Take a few gradient steps on the supports, with a copy of the backbone and a new linear classifier.
    2. Score the queries with the result. In training, they only give the learning curve.
    3. In training, hand the optimiser the starting weights less the final ones, as their gradient. With plain SGD that
       is the paper's update.
    """

    def __init__(
        self,
        steps: int = 5,
        test_steps: int = 10,
        learning_rate: float = 0.05,
        classifier_rate: float = 0.04,
        batch_size: int = 100,
    ) -> None:
        super().__init__(steps, test_steps, learning_rate, classifier_rate, batch_size)
        # The first step moves the classifier alone, so with no other there would be nothing to learn.
        require_count("model.steps", steps, least=2, most=MAX_STEPS)

    def meta_loss(self, backbone: nn.Module, episodes: ImageEpisodes) -> EpisodeLoss:
        scores = []
        distances = []
        for support, labels, query in zip(episodes.support, episodes.support_labels, episodes.query, strict=True):
            adapted = self.inner_loop(backbone, support, labels, episodes.n_classes)
            distances.append(_half_squared_distance(backbone, adapted.network.weights))
            with torch.no_grad():
                scores.append(self.score_queries(adapted, query))
        distance = torch.stack(distances).mean()
        loss, all_scores = query_loss(torch.cat(scores), episodes.query_labels)
        # The sum has the value of the queries' loss, which is logged, and the gradient of the distance.
        return EpisodeLoss(loss + (distance - distance.detach()), all_scores)


def _half_squared_distance(backbone: nn.Module, adapted: Weights) -> Tensor:
    """Return a number whose gradient is the backbone's weights less the adapted ones."""
    squares = [(backbone.get_parameter(name) - weight.detach()).square().sum() for name, weight in adapted.items()]
    return torch.stack(squares).sum() / 2
