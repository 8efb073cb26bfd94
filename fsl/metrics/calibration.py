"""From held-out scores to probabilities that mean what they say, and to thresholds with a known error rate."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

# The range that is searched for log(1 / temperature), with the temperature in units of the scores' spread.
LOG_SHARPNESS_BOUNDS = (-7, 7)
ROUNDING_ERROR = 1e-9


def image_weights(groups: Numbers) -> Floats:
    """Return weights [N] that sum to 1 in each of groups [N]: a patient's ten photographs are one piece of evidence."""
    _, group_of_image, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / group_sizes[group_of_image]


def balanced_targets(labels: Numbers, groups: Numbers, n_classes: int) -> tuple[Floats, Floats]:
    """Return weights [N] that sum to 1 in each class, with its groups counting equally, and smoothed targets [N, C]."""
    group_within_class = groups * n_classes + labels
    weights = image_weights(group_within_class)
    groups_per_class = np.bincount(labels, weights, n_classes).astype(np.float64)
    groups_in_own_class = groups_per_class[labels]
    return weights / groups_in_own_class, _smoothed_targets(labels, groups_in_own_class, n_classes)


def fit_temperature(scores: Floats, labels: Numbers, groups: Numbers) -> float:
    """Return the temperature T for which softmax(scores [N, C] / T) best predicts labels [N].

    This is temperature scaling (Guo et al., 2017, https://arxiv.org/abs/1706.04599):

    1. Weight the images so that each class counts equally, and each of groups [N] equally within a class.
    2. Soften the targets by Laplace smoothing, as in Platt scaling (Platt, 1999). Otherwise a few patients who were
       all labelled correctly would give certainty.
    3. Minimise the weighted cross-entropy over T.
    """
    balanced_weights, targets = balanced_targets(labels, groups, scores.shape[1])
    spread = float(scores.std(axis=1).mean())
    if spread == 0:
        spread = 1.0

    def cross_entropy(log_sharpness: float) -> float:
        log_probabilities = log_softmax(scores * math.exp(log_sharpness) / spread, axis=1)
        losses = -(targets * log_probabilities).sum(axis=1)
        return float(losses @ balanced_weights)

    best = minimize_scalar(cross_entropy, bounds=LOG_SHARPNESS_BOUNDS, method="bounded")
    return spread / math.exp(best.x)


def groups_needed(coverage: float) -> int:
    """Return the fewest groups with which `conformal_threshold` reaches this coverage.

    A new group stays under the largest of n others with probability n / (n + 1). This solves that for n.
    """
    groups = coverage / (1 - coverage)
    # Rounded first, because 0.9 / (1 - 0.9) is slightly over 9 in floating point.
    return math.ceil(round(groups, 6))


def conformal_threshold(values: Floats, groups: Numbers, coverage: float) -> float:
    """Return the threshold that a new group's value stays at or under with probability `coverage`.

    This is hierarchical conformal prediction (Lee, Barber and Willett, 2023, https://arxiv.org/abs/2306.06342):

    1. Weight values [N] so that each of the G groups in groups [N] has a total weight of 1.
    2. Sort them, and take the first at which the cumulative weight reaches coverage × (G + 1).

    With fewer groups than `groups_needed`, the paper's threshold is infinite. This returns the largest value instead,
    and so covers less often.
    """
    order = np.argsort(values)
    cumulative_weight = np.cumsum(image_weights(groups)[order])
    n_groups = cumulative_weight[-1]
    position = np.searchsorted(cumulative_weight, coverage * (n_groups + 1) - ROUNDING_ERROR)
    return float(values[order[min(position, len(values) - 1)]])


def _smoothed_targets(labels: Numbers, groups_in_own_class: Floats, n_classes: int) -> Floats:
    """Return targets [N, C] in which a class of n groups keeps (n + 1) / (n + 2), and the others share the rest."""
    error_rate = 1 / (groups_in_own_class + 2)[:, None]
    is_own_class = np.eye(n_classes, dtype=bool)[labels]
    return np.where(is_own_class, 1 - error_rate, error_rate / (n_classes - 1))
