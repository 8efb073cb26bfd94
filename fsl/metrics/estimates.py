"""A figure with its 95% interval over patients, and its form in JSON."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from fsl.metrics.calibration import Floats, Numbers
from fsl.metrics.held_out import BalancedRate, Rate

# The chance that is left outside each end of a 95% interval.
TAIL = 0.025


class Estimate(NamedTuple):
    """A figure and the ends of its 95% interval. All three are NaN if there was nothing to measure it on."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, figure: "Rate | BalancedRate | Estimate") -> Self:
        """Take a rate's share and interval, without its counts."""
        value = figure.value if isinstance(figure, Estimate) else figure.share
        if math.isnan(value):
            return cls()
        return cls(float(value), figure.low, figure.high)

    @classmethod
    def of_mean(cls, values: Floats, groups: Numbers, most: float = 1, weights: Floats | None = None) -> Self:
        """Estimate the mean of values [N] that lie from 0 to `most`, from the patients in groups [N].

        A few patients may not show the rare large values, so the interval doesn't rest on their spread alone:

        1. Average each patient's values, and weight the patient by its images or by the sum of its `weights` [N].
        2. For each end of the interval, add one imagined patient whose value is the extreme on that side.
        3. Take that end from the beta distribution with the mean and the variance of those patients' mean.

        With one image for each patient and values of 0 or 1, that is exactly the Clopper-Pearson interval.
        """
        if len(values) == 0:
            return cls()
        if weights is None:
            weights = np.ones(len(values))
        _, patient_of_image = np.unique(groups, return_inverse=True)
        patient_weights = np.bincount(patient_of_image, weights).astype(np.float64)
        patient_means = np.bincount(patient_of_image, weights * values) / patient_weights / most
        low = _quantile_of_mean(patient_means, patient_weights, imagined=0, quantile=TAIL)
        high = _quantile_of_mean(patient_means, patient_weights, imagined=1, quantile=1 - TAIL)
        mean = float(np.average(values, weights=weights))
        return cls(mean, min(most * low, mean), max(most * high, mean))

    @property
    def is_known(self) -> bool:
        """Whether there was anything to measure."""
        return not math.isnan(self.value)

    def to_json(self) -> dict[str, float | None]:
        """Return `value`, `low` and `high`, with None for NaN."""
        return {name: number_or_none(number) for name, number in self._asdict().items()}


def number_or_none(number: float) -> float | None:
    """Return a number as JSON can hold it, which has no NaN."""
    return None if math.isnan(number) else float(number)


def _quantile_of_mean(means: Floats, weights: Floats, imagined: float, quantile: float) -> float:
    """Return a quantile of the weighted mean of patients' means [G], from 0 to 1, with one `imagined` patient more."""
    typical_weight = np.average(weights, weights=weights)
    means = np.append(means, imagined)
    shares = np.append(weights, typical_weight) / (weights.sum() + typical_weight)
    mean = float(shares @ means)
    # This is the variance under the Bayesian bootstrap, which for n equal patients divides their variance by n + 1.
    variance = np.square(shares * (means - mean)).sum() / (1 + shares @ shares)
    if variance < np.finfo(float).eps ** 2:
        return imagined
    size = mean * (1 - mean) / variance - 1
    return float(betaincinv(size * mean, size * (1 - mean), quantile))
