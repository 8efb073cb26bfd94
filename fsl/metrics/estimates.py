"""A figure with its 95% interval over patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from fsl.metrics.calibration import Floats, Mask, Numbers
from fsl.percentages import percent, whole_percent

# The chance that is left outside each end of a 95% interval.
TAIL = 0.025
MIN_PATIENTS_TO_JUDGE = 5


@dataclass(frozen=True)
class Estimate:
    """A figure and the ends of its 95% interval. All three are NaN if there was nothing to measure it on.

    Attributes:
        right: For a rate, such as a sensitivity, how many images were right.
        images: How many images a rate or a mean was measured on. Other figures leave the counts at 0.
        patients: How many patients those came from.

    Example:
        >>> figure = Estimate(0.72, 0.61, 0.81)
        >>> float(figure), f"{figure}", f"{figure:.2f}"
        (0.72, '72% (61 to 81)', '0.72 (0.61 to 0.81)')
    """

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    right: int = 0
    images: int = 0
    patients: int = 0

    @classmethod
    def of_rate(cls, is_right: Mask, groups: Numbers, among: Mask | slice = slice(None)) -> Self:
        """Estimate the share of images that are right [N], of patients [N]. `among` [N] picks the images to count.

        The interval allows for a patient's images being alike (Korn and Graubard, 1998):

        1. Find Kish's effective sample size, supposing that a patient's images are all right or all wrong.
        2. Scale the numbers of hits and misses to that size.
        3. Take the exact binomial interval (Clopper and Pearson, 1934) of the scaled numbers.
        """
        is_right = is_right[among]
        groups = groups[among]
        if len(is_right) == 0:
            return cls()
        size = effective_size(groups)
        hits = size * is_right.mean()
        misses = size * (~is_right).mean()
        return cls(
            value=float(is_right.mean()),
            low=float(betaincinv(hits, misses + 1, TAIL)) if hits > 0 else 0.0,
            high=float(betaincinv(hits + 1, misses, 1 - TAIL)) if misses > 0 else 1.0,
            right=int(is_right.sum()),
            images=len(is_right),
            patients=len(np.unique(groups)),
        )

    @classmethod
    def of_average(cls, rates: Sequence["Estimate"]) -> Self:
        """Average some rates, as balanced accuracy does the classes' sensitivities. It is unknown if one of them is.

        The distances to the ends of the intervals add as standard errors do, on each side separately (the method of
        variance estimates recovery: Zou and Donner, 2008). That takes the rates' errors to be independent.
        """
        if not rates or not all(rate.is_known for rate in rates):
            return cls()
        value = sum(rate.value for rate in rates) / len(rates)
        below = math.hypot(*(rate.value - rate.low for rate in rates)) / len(rates)
        above = math.hypot(*(rate.high - rate.value for rate in rates)) / len(rates)
        return cls(value, max(value - below, 0.0), min(value + above, 1.0))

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
        patients, patient_of_image = np.unique(groups, return_inverse=True)
        patient_weights = np.bincount(patient_of_image, weights).astype(np.float64)
        patient_means = np.bincount(patient_of_image, weights * values) / patient_weights / most
        low = _quantile_of_mean(patient_means, patient_weights, imagined=0, quantile=TAIL)
        high = _quantile_of_mean(patient_means, patient_weights, imagined=1, quantile=1 - TAIL)
        mean = float(np.average(values, weights=weights))
        return cls(mean, min(most * low, mean), max(most * high, mean), images=len(values), patients=len(patients))

    @property
    def is_known(self) -> bool:
        """Whether there was anything to measure."""
        return not math.isnan(self.value)

    def __float__(self) -> float:
        return self.value

    def __format__(self, number_format: str) -> str:
        if not self.is_known:
            return "n/a"
        if number_format:
            return f"{self.value:{number_format}} ({self.low:{number_format}} to {self.high:{number_format}})"
        return f"{whole_percent(self.value)} ({percent(self.low, decimals=0)} to {percent(self.high, decimals=0)})"

    def __str__(self) -> str:
        return format(self)

    def to_json(self) -> dict[str, float | None]:
        """Return `value`, `low` and `high`, with None for NaN."""
        return {name: number_or_none(getattr(self, name)) for name in ("value", "low", "high")}


def effective_size(groups: Numbers) -> float:
    """Return how many independent images those of patients [N] are worth, if each patient's are alike (Kish, 1965)."""
    sizes = np.bincount(groups)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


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
