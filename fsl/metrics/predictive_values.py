"""What a positive or a negative decision is worth, in a population where a given share is positive."""

import math
from typing import Any, NamedTuple

from scipy.optimize import brentq

from fsl.metrics.estimates import Estimate


class PredictiveValues(NamedTuple):
    """How often each decision is right.

    Attributes:
        prevalence: The share of the population that is truly positive.
        positive: The share of the positive decisions that are right (the positive predictive value).
        negative: The share of the negative decisions that are right (the negative predictive value).
    """

    prevalence: float
    positive: Estimate
    negative: Estimate

    def to_json(self) -> dict[str, Any]:
        return {"prevalence": self.prevalence, "positive": self.positive.to_json(), "negative": self.negative.to_json()}


def predictive_values(sensitivity: Estimate, specificity: Estimate, prevalence: float) -> PredictiveValues:
    """Apply Bayes' rule to a sensitivity and a specificity, and carry their intervals over to the result.

    The prevalence is taken as exact, and the two rates' errors as independent.

    Example:
        >>> nine_of_ten = Estimate(0.9, low=0.82, high=0.95)
        >>> round(predictive_values(nine_of_ten, nine_of_ten, prevalence=0.1).positive.value, 2)
        0.5
    """
    true_positives, false_negatives = _right_and_wrong(sensitivity, prevalence)
    true_negatives, false_positives = _right_and_wrong(specificity, 1 - prevalence)
    return PredictiveValues(
        prevalence=prevalence,
        positive=_share_right(true_positives, false_positives),
        negative=_share_right(true_negatives, false_negatives),
    )


def _right_and_wrong(rate: Estimate, part: float) -> tuple[Estimate, Estimate]:
    """Divide a part of the population into the shares of the whole that are decided rightly and wrongly."""
    right = Estimate(part * rate.value, part * rate.low, part * rate.high)
    wrong = Estimate(part * (1 - rate.value), part * (1 - rate.high), part * (1 - rate.low))
    return right, wrong


def _share_right(right: Estimate, wrong: Estimate) -> Estimate:
    """Return right / (right + wrong), which is unknown if a rate is, or if that decision was never made."""
    total = right.value + wrong.value
    if math.isnan(total) or total == 0:
        return Estimate()
    return Estimate(right.value / total, _lowest_share(right, wrong), 1 - _lowest_share(wrong, right))


def _lowest_share(part: Estimate, rest: Estimate) -> float:
    """Return the lower end of the interval for part / (part + rest).

    That ratio exceeds v exactly when (1 - v) × part - v × rest is positive. The lower end of such a difference comes
    from the ends of its terms' intervals, as in `Estimate.of_average`, and this finds the v at which it is zero.
    Unlike an interval on the log odds, it works for a rate of 100%.
    """
    if part.low == 0:
        return 0.0

    def lowest_difference(share: float) -> float:
        difference = (1 - share) * part.value - share * rest.value
        margin = math.hypot((1 - share) * (part.value - part.low), share * (rest.high - rest.value))
        return difference - margin

    return float(brentq(lowest_difference, 0, 1))
