"""Almost no inner loop (Raghu et al., 2020)."""

from torch import Tensor, nn

from fsl.heads.base import HEADS, EpisodeLoss, query_loss
from fsl.heads.meta.base import ImageEpisodes, MetaLearner
from fsl.heads.meta.conv_net_pass import support_pass
from fsl.heads.meta.support_pass import at_least_float32, batch_norms


@HEADS.register_built_in("anil")
class ANIL(MetaLearner):
    """MAML with an inner loop that changes the classifier alone, so that it is scored from cached features.

    From Raghu, Raghu, Bengio and Vinyals, "Rapid Learning or Feature Reuse? Towards Understanding the Effectiveness of
    MAML" (2020), https://arxiv.org/abs/1909.09157.

    1. Embed the images. In training, batch norm takes its statistics from the step's supports.
    2. Take a few gradient steps on the supports' features with a new linear classifier, and score the queries with it.
    3. In training, differentiate the queries' loss through those steps, back to the backbone.
    """

    def __init__(self, steps: int = 10, test_steps: int = 30, classifier_rate: float = 0.04) -> None:
        super().__init__(steps, test_steps, classifier_rate)

    def meta_loss(self, backbone: nn.Module, episodes: ImageEpisodes) -> EpisodeLoss:
        support, query = _embed(backbone, episodes.support.flatten(0, 1), episodes.query.flatten(0, 1))
        support = support.unflatten(0, episodes.support_labels.shape)
        query = query.unflatten(0, episodes.query_labels.shape)
        scores = self(support, episodes.support_labels, query, episodes.n_classes)
        return query_loss(scores, episodes.query_labels)


def _embed(backbone: nn.Module, support: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
    if not any(norm.training for norm in batch_norms(backbone)):
        return at_least_float32(backbone(support)), at_least_float32(backbone(query))
    network = support_pass(backbone, {}, support)
    network.update_running_statistics()
    return network.features, network.embed(query)
