"""From held-out scores to probabilities that mean what they say, and to thresholds with a known error rate."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

# In units of the scores' spread.
LOG_SHARPNESS_BOUNDS = (-7, 7)


def image_weights(groups: Numbers) -> Floats:
    """Weights [N] that sum to 1 in each group: a patient's ten photographs are one piece of evidence."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / sizes[group]


def fit_temperature(scores: Floats, labels: Numbers, groups: Numbers) -> float:
    """The T for which softmax(scores [N, C] / T) best predicts labels [N], with each class counting equally.

    As in Platt's scaling, each class's target is softened by one imagined hit and one miss. Otherwise a few
    patients who were all labelled rightly would give certainty.
    """
    n_classes, weights = scores.shape[1], image_weights(groups * scores.shape[1] + labels)
    patients = np.bincount(labels, weights, n_classes)[labels]
    mistakes = 1 / (patients + 2)[:, None]
    targets = np.where(np.eye(n_classes, dtype=bool)[labels], 1 - mistakes, mistakes / (n_classes - 1))
    spread = float(scores.std(axis=1).mean()) or 1.0

    def loss(log_sharpness: float) -> float:
        losses = -(targets * log_softmax(scores * math.exp(log_sharpness) / spread, axis=1)).sum(axis=1)
        return float(losses @ (weights / patients))

    return spread / math.exp(minimize_scalar(loss, bounds=LOG_SHARPNESS_BOUNDS, method="bounded").x)


def groups_needed(coverage: float) -> int:
    """The fewest groups whose largest value a new group's stays under that often."""
    return math.ceil(round(coverage / (1 - coverage), 6))


def conformal_threshold(values: Floats, groups: Numbers, coverage: float) -> float:
    """What a new group's value stays at or under with probability `coverage`, from values [N] in groups [N].

    It is the quantile of Lee, Barber and Willett's hierarchical conformal prediction (2023). With fewer groups than
    `groups_needed` that would be infinite; this gives the largest value, and so covers less often.
    """
    order = np.argsort(values)
    below = np.cumsum(image_weights(groups)[order])
    position = np.searchsorted(below, coverage * (below[-1] + 1) - 1e-9)
    return float(values[order[min(position, len(values) - 1)]])
