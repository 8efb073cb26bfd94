"""Model-agnostic meta-learning (Finn, Abbeel and Levine, 2017)."""

import torch
from torch import nn

from fsl.errors import require_flag
from fsl.heads.base import HEADS, EpisodeLoss, query_loss
from fsl.heads.meta.adapting import AdaptingLearner
from fsl.heads.meta.base import ImageEpisodes


@HEADS.register_built_in("maml")
class MAML(AdaptingLearner):
    """Learns weights from which a few gradient steps on an episode's supports classify its queries.

    From Finn, Abbeel and Levine, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks" (2017),
    https://arxiv.org/abs/1703.03400.

    1. Take a few gradient steps on the supports, with a copy of the backbone and a new linear classifier.
    2. Score the queries with the result.
    3. In training, differentiate the queries' loss through those steps, back to the weights that they started from.

    Args:
        first_order: Whether to take the steps' gradients as constants, which needs no second derivative.
    """

    def __init__(
        self,
        steps: int = 3,
        test_steps: int = 5,
        learning_rate: float = 0.05,
        classifier_rate: float = 0.04,
        batch_size: int = 100,
        first_order: bool = False,
    ) -> None:
        super().__init__(steps, test_steps, learning_rate, classifier_rate, batch_size)
        require_flag("model.first_order", first_order)
        self.first_order = first_order

    def meta_loss(self, backbone: nn.Module, episodes: ImageEpisodes) -> EpisodeLoss:
        scores = []
        # On a CPU, `torch.func.vmap` over the episodes is slower than this loop: see benchmarks/maml_step.py.
        for support, labels, query in zip(episodes.support, episodes.support_labels, episodes.query, strict=True):
            adapted = self.inner_loop(backbone, support, labels, episodes.n_classes, second_order=not self.first_order)
            scores.append(self.score_queries(adapted, query))
        return query_loss(torch.cat(scores), episodes.query_labels)
