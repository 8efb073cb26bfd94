"""Error bars for a ROC curve. Shapes are in E episodes, each with Q queries and C classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fsl.metrics.episodes import one_against_the_rest
from fsl.metrics.intervals import group_interval
from fsl.metrics.scores import Scores

# A curve's slope is measured between false positive rates that are this far to either side.
SLOPE_SPAN = 0.05


def sensitivity_interval(runs: Sequence[Scores], false_positive_rate: float) -> float | None:
    """Return the half-width of the 95% interval over groups for `mean_roc` at one rate, averaged over the runs.

    The runs met the same episodes. The sensitivity is not a mean over queries, so the jackknife is applied to its
    linear approximation, in which each query has its influence:

    1. A class's own query adds to the sensitivity if it is above the class's threshold.
    2. Another class's query above the threshold pushes the threshold up, which costs the curve's slope there.
    """
    influences = np.mean([_influences(scores, false_positive_rate) for scores in runs], axis=0)
    return group_interval(runs[0], influences).half_width


def _influences(scores: Scores, rate: float) -> NDArray[np.float64]:
    """Return values [E, Q] whose mean moves as the sensitivity at `rate` does."""
    rates = np.array([rate - SLOPE_SPAN, rate, rate + SLOPE_SPAN]).clip(0, 1)
    influences = np.zeros(scores.query_labels.shape)
    n_curves = 0
    for episodes, odds, is_positive in one_against_the_rest(scores):
        thresholds = np.quantile(odds[~is_positive], 1 - rates)
        lower, sensitivity, higher = (odds[is_positive] > thresholds[:, None]).mean(axis=1)
        slope = (higher - lower) / (rates[2] - rates[0])

        is_above = odds > thresholds[1]
        of_positives = (is_above - sensitivity) / is_positive.sum()
        of_negatives = -slope * (is_above - is_above[~is_positive].mean()) / (~is_positive).sum()
        influences[episodes] += np.where(is_positive, of_positives, of_negatives)
        n_curves += 1
    return influences * influences.size / max(n_curves, 1)
