"""FEAT: few-shot embedding adaptation with a transformer (Ye et al., 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from fsl.errors import require_choice, require_number
from fsl.heads.base import HEADS, EpisodeLoss, State, membership, query_loss
from fsl.heads.linear import class_means
from fsl.heads.metric.learned import LearnedMetric
from fsl.heads.prototypes import DISTANCES, minus_distances

ATTENTION_DROPOUT = 0.1


@HEADS.register_built_in("feat")
class FEAT(LearnedMetric):
    """A prototypical network whose prototypes first attend to each other, and so adapt to the episode.

    From Ye, Hu, Zhan and Sha, "Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions" (2020),
    https://arxiv.org/abs/1812.03664.

    1. Take the mean of each class's supports as its prototype.
    2. Pass the prototypes through one head of self-attention, a residual connection and layer norm.
    3. Score a query by minus its distance to each adapted prototype, divided by `temperature`.
    4. In training, add a contrastive term. All of a class's images, queries too, are adapted together and averaged.
       Each image is then classified by those centres.

    Args:
        temperature: What the distances are divided by.
        contrastive: The weight of the contrastive term.
        dropout: The share of the attention's output that is dropped in training.
        distance: `squared`, as in the authors' code, or `euclidean`, as in easyfsl.
    """

    def __init__(
        self, temperature: float = 16.0, contrastive: float = 0.1, dropout: float = 0.5, distance: str = "squared"
    ) -> None:
        super().__init__()
        require_number("model.temperature", temperature, least=0.001, below=10_000)
        require_number("model.contrastive", contrastive, below=1000)
        require_number("model.dropout", dropout, below=1)
        require_choice("model.distance", distance, DISTANCES)
        self.temperature = temperature
        self.contrastive = contrastive
        self.dropout = dropout
        self.distance = distance

    def create_parameters(self, feature_size: int) -> None:
        self.to_queries = nn.Linear(feature_size, feature_size, bias=False)
        self.to_keys = nn.Linear(feature_size, feature_size, bias=False)
        self.to_values = nn.Linear(feature_size, feature_size, bias=False)
        self.to_output = nn.Linear(feature_size, feature_size)
        self.norm = nn.LayerNorm(feature_size)

    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        """Return the adapted `prototypes` [B, C, D]."""
        members = membership(labels, n_classes, support.dtype)
        return {"prototypes": self.adapt(class_means(support, members))}

    def score(self, state: State, query: Tensor) -> Tensor:
        return minus_distances(query, state["prototypes"], self.distance) / self.temperature

    def adapt(self, vectors: Tensor, may_attend: Tensor | None = None) -> Tensor:
        """Adapt each set in vectors [B, I, D] to itself. may_attend [B, I, I] can divide it into smaller sets."""
        affinities = self.to_queries(vectors) @ self.to_keys(vectors).mT / vectors.shape[2] ** 0.5
        if may_attend is not None:
            affinities = affinities.masked_fill(~may_attend, -torch.inf)
        attention = dropout(affinities.softmax(dim=2), ATTENTION_DROPOUT, self.training)
        change = self.to_output(attention @ self.to_values(vectors))
        return self.norm(vectors + dropout(change, self.dropout, self.training))

    def training_loss(
        self, support: Tensor, support_labels: Tensor, query: Tensor, query_labels: Tensor, n_classes: int
    ) -> EpisodeLoss:
        """Return the cross-entropy of the queries' scores, plus the contrastive term."""
        loss, scores = super().training_loss(support, support_labels, query, query_labels, n_classes)
        if not self.contrastive:
            return EpisodeLoss(loss, scores)

        images = torch.cat([support, query], dim=1)
        labels = torch.cat([support_labels, query_labels], dim=1)
        adapted = self.adapt(images, may_attend=labels.unsqueeze(2) == labels.unsqueeze(1))
        centres = class_means(adapted, membership(labels, n_classes, images.dtype))
        by_centres = self.score({"prototypes": centres}, images)
        contrastive_term = query_loss(by_centres, labels).loss
        return EpisodeLoss(loss + self.contrastive * contrastive_term, scores)
