"""Learning from unlabelled images: ridge regression that is smooth over their neighbour graph, and self-trained.

The smoothness penalty is that of Laplacian regularised least squares (Belkin, Niyogi and Sindhwani, 2006, "Manifold
Regularization"). The result is an ordinary state of the ridge head, so it labels each image alone, and holds no
unlabelled image's features.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsl.classifier.familiarity import cosine_distances, distances_to_other_patients, familiar_distance
from fsl.errors import UserError
from fsl.heads import Head, State
from fsl.heads.auto import Auto
from fsl.heads.base import membership
from fsl.heads.calling import adapts_backbone
from fsl.heads.linear import class_means
from fsl.heads.ridge import Ridge
from fsl.models.seeding import seeded

# Fewer images than this show nothing of how the classes lie.
MIN_UNLABELLED = 20
# If no more than this share is familiar, even those are likely to be of the other kind.
LEAST_FAMILIAR_SHARE = 0.25
# At most about this many labelled images join the unlabelled ones in the graph.
MAX_LABELLED_IN_GRAPH = 2000
COMPONENTS = 128
NEIGHBOURS = 5
SMOOTHNESS = 40.0
# The smoothness penalty takes over part of the work of the head's own.
PENALTY_SHARE = 0.4
ROUNDS = 3
TEMPERATURE = 0.15
# The unlabelled images together weigh at most this many times the labelled ones.
UNLABELLED_WEIGHT = 2.0
CPU = torch.device("cpu")


@dataclass(frozen=True)
class UnlabelledFeatures:
    """U unlabelled images.

    Attributes:
        features: Their features, [U, D].
        links: Pairs [L, 2] of an image's row and the number of a labelled patient whom it may show.
    """

    features: Tensor
    links: Tensor

    def without(self, patients: Tensor) -> Tensor:
        """Return the features of the images that are linked to none of `patients`."""
        is_kept = torch.ones(len(self.features), dtype=torch.bool)
        is_kept[self.links[torch.isin(self.links[:, 1], patients), 0]] = False
        return self.features[is_kept]


def require_self_trainable(head: Head, name: str) -> None:
    # A subclass with a `score` of its own would misread the state.
    reads_ridge_state = type(head).score in (Ridge.score, Auto.score)
    if not isinstance(head, Ridge) or not reads_ridge_state or adapts_backbone(head):
        raise UserError(
            f"model={name} can't learn from unlabelled images. Give model=auto or model=ridge, or leave out unlabelled."
        )


def are_usable(unlabelled: Tensor, features: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
    """Return a mask [U] of the unlabelled features [U, D] to learn from, given the labelled ones [N, D].

    They are those that `predict` would not flag as unfamiliar, or none if those are too few.
    """
    none = torch.zeros(len(unlabelled), dtype=torch.bool)
    if len(unlabelled) < MIN_UNLABELLED:
        return none
    rows = _sample_of_each_class(labels)
    features, groups = features[rows], groups[rows]
    if len(groups.unique()) == 1:
        groups = rows  # One patient's images must then show how far apart ordinary images lie.
    to_other_patients = distances_to_other_patients(features, groups)
    distances = cosine_distances(unlabelled, features)
    is_familiar = distances.amin(dim=1) <= familiar_distance(to_other_patients, groups)
    is_enough = is_familiar.sum() >= max(MIN_UNLABELLED, LEAST_FAMILIAR_SHARE * len(unlabelled))
    # One odd labelled image makes the flag lax. Images of the same kind also come between the other labelled ones.
    is_intermingled = (distances.amin(dim=0) < to_other_patients).sum() > 1
    if not is_enough or not is_intermingled:
        return none
    return is_familiar


def with_unlabelled(head: Head, unlabelled: Tensor, features: Tensor, labels: Tensor, groups: Tensor) -> Head:
    """Return a head whose fits learn from the usable ones of unlabelled [U, D] too, or `head` if there is none."""
    assert isinstance(head, Ridge)
    usable = unlabelled[are_usable(unlabelled, features, labels, groups)]
    if len(usable) == 0:
        return head
    return SelfTrainedRidge(head, usable, features, labels)


class SelfTrainedRidge(Head):
    """Ridge regression on labelled and unlabelled images. Its supports may be any subsample of the labelled ones.

    1. Centre all the features on the mean of the class means, and scale them to unit length.
    2. Keep their leading principal components.
    3. Join each image to its nearest neighbours, and penalise scores that differ between joined images.
    4. Fit the supports, and give each unlabelled image soft labels: the softmax of its scores.
    5. Fit both together, with the same total weight for each class, label the unlabelled images afresh, and repeat.
    6. Fall back towards the fit of step 4 as far as its soft labels are uneven. Where one class fills the unlabelled
       images, the few that go to the other classes are mostly mistakes.
    7. Average the result with the head's own fit, in proportion to the unlabelled and the labelled images.

    Nothing pushes the soft labels towards any shares, so a class may be rare or absent among the unlabelled images.
    """

    def __init__(self, head: Ridge, unlabelled: Tensor, features: Tensor, labels: Tensor) -> None:
        """Do steps 1 to 3, for unlabelled [U, D], and the labelled images' features [N, D] and labels [N]."""
        super().__init__()
        self._head = head
        unlabelled = self._whiten(unlabelled)
        features = self._whiten(features)
        self._n_classes = int(labels.max()) + 1
        members = membership(labels[None], self._n_classes, features.dtype)
        self._origin = class_means(features[None], members)[0].mean(dim=0)
        everything = normalize(torch.cat([unlabelled, features[_sample_of_each_class(labels)]]) - self._origin, dim=1)
        with seeded(0, CPU):
            _, _, self._axes = torch.svd_lowrank(everything, q=min(COMPONENTS, *everything.shape))

        points = (everything @ self._axes).double()
        self._unlabelled = points[: len(unlabelled)]
        identity = torch.eye(points.shape[1], dtype=points.dtype)
        self._penalties = PENALTY_SHARE * head.penalty * identity + SMOOTHNESS * roughness(points)

    @torch.no_grad()
    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        """Do steps 4 to 7 for each of B subsamples, and return a state of the same form as the head's own."""
        if n_classes < self._n_classes:
            # A fit to the commoner classes alone has no right label for an unlabelled image of a rarer one.
            return self._head.fit(support, labels, n_classes)
        x = normalize(self._whiten(support) - self._origin, dim=2)
        members = membership(labels, n_classes, x.dtype)
        subsamples = zip((x @ self._axes).double(), members.mT.double(), strict=True)
        self_trained = torch.stack([self._self_train(*subsample) for subsample in subsamples])

        unlabelled_share = len(self._unlabelled) / (len(self._unlabelled) + support.shape[1])
        coefficients = self._head.solve(x, members).lerp(self_trained, unlabelled_share)
        return {"origin": self._origin.repeat(len(support), 1, 1), "coefficients": coefficients}

    def score(self, state: State, query: Tensor) -> Tensor:
        return self._head.score(state, query)

    def _whiten(self, features: Tensor) -> Tensor:
        """`auto` from a checkpoint scores whitened features, so its state must be fitted to those."""
        return self._head.whiten(features) if isinstance(self._head, Auto) else features

    def _self_train(self, supports: Tensor, members: Tensor) -> Tensor:
        """Return coefficients [D + 1, C], from supports [n, K] and their one-hot classes [n, C]."""
        points = torch.cat([supports, self._unlabelled])
        weight = min(1, UNLABELLED_WEIGHT * len(supports) / len(self._unlabelled))
        first = balanced_ridge(supports, members, self._penalties)
        latest = first
        for _ in range(ROUNDS):
            memberships = torch.cat([members, weight * self._soft_labels(latest)])
            latest = balanced_ridge(points, memberships, self._penalties)

        coefficients = first.lerp(latest, evenness(self._soft_labels(first).mean(dim=0))).to(self._axes)
        return torch.cat([self._axes @ coefficients[:-1], coefficients[-1:]])

    def _soft_labels(self, coefficients: Tensor) -> Tensor:
        scores = self._unlabelled @ coefficients[:-1] + coefficients[-1]
        return (scores / TEMPERATURE).softmax(dim=1)


def evenness(shares: Tensor) -> float:
    """Return 1 for equal shares [C] and 0 if one class has all. It is the inverse Simpson index, rescaled."""
    effective_classes = 1 / float(shares.square().sum())
    return (effective_classes - 1) / (len(shares) - 1)


def roughness(points: Tensor) -> Tensor:
    """Return R [K, K] for points x [M, K]: w·Rw is half the mean squared difference in w·x between neighbours."""
    directions = normalize(points.float(), dim=1)
    similarities = (directions @ directions.T).fill_diagonal_(-torch.inf)
    neighbours = similarities.topk(NEIGHBOURS, dim=1).indices
    differences = (points[neighbours] - points[:, None]).flatten(0, 1)
    return differences.T @ differences / (2 * len(differences))


def balanced_ridge(points: Tensor, memberships: Tensor, penalties: Tensor) -> Tensor:
    """Regress onto ±1 with the same weight for every class. Return the slopes and then the intercept, [K + 1, C].

    Args:
        points: The images, [M, K].
        memberships: How much each counts as an example of each class, [M, C].
        penalties: The matrix P [K, K] of the penalty w·Pw on each class's slopes w.
    """
    class_sizes = memberships.sum(dim=0)
    balanced = memberships * class_sizes.mean() / class_sizes
    weights = balanced.sum(dim=1, keepdim=True)
    weighted_targets = 2 * balanced - weights

    mean = (weights * points).sum(dim=0) / weights.sum()
    centred = points - mean
    slopes = torch.linalg.solve(centred.T @ (weights * centred) + penalties, centred.T @ weighted_targets)
    intercept = weighted_targets.sum(dim=0) / weights.sum() - mean @ slopes
    return torch.cat([slopes, intercept[None]])


def _sample_of_each_class(labels: Tensor) -> Tensor:
    """Return the rows of all the labelled images or, if they are many, of some that are spread through each class."""
    classes = labels.unique()
    most = max(1, MAX_LABELLED_IN_GRAPH // len(classes))
    rows_by_class = [torch.where(labels == label)[0] for label in classes]
    return torch.cat([rows[:: (len(rows) - 1) // most + 1] for rows in rows_by_class])
