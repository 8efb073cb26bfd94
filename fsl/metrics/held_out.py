"""How often a classifier was right on patients that it had not seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta

from fsl.percentages import whole_percent

MIN_PATIENTS_TO_JUDGE = 5


class Rate(NamedTuple):
    """The share of some images that were classified correctly.

    Attributes:
        right: The number of images that were classified correctly.
        images: The number of images in all.
        patients: The number of patients that they came from.
        low: The lower end of the share's 95% interval.
        high: Its upper end.
    """

    right: int
    images: int
    patients: int
    low: float
    high: float

    @classmethod
    def of(cls, correct: NDArray[np.bool_], groups: NDArray[np.int64]) -> "Rate":
        """Measure the rate from whether each image was correct [N], and its patient in groups [N].

        The interval allows for a patient's images being alike (Korn and Graubard, 1998):

        1. Find Kish's effective sample size, supposing that a patient's images are all right or all wrong.
        2. Scale the numbers of hits and misses to that size.
        3. Take the exact binomial interval (Clopper and Pearson, 1934) of the scaled numbers.
        """
        if len(correct) == 0:
            return cls(right=0, images=0, patients=0, low=0.0, high=1.0)
        _, group_sizes = np.unique(groups, return_counts=True)
        effective_size = group_sizes.sum() ** 2 / np.square(group_sizes).sum()
        hits = effective_size * correct.mean()
        misses = effective_size * (~correct).mean()
        low = float(beta.ppf(0.025, hits, misses + 1)) if hits > 0 else 0.0
        high = float(beta.ppf(0.975, hits + 1, misses)) if misses > 0 else 1.0
        return cls(right=int(correct.sum()), images=len(correct), patients=len(group_sizes), low=low, high=high)

    @property
    def share(self) -> float:
        """The fraction of the images that were classified correctly, or NaN if there are none."""
        return self.right / self.images if self.images else math.nan

    def cells(self) -> list[str]:
        """Return a table's cells: the rate, its interval, the counts of images, and the number of patients."""
        if self.images == 0:
            return ["n/a", "n/a", "n/a", "0"]
        return [
            whole_percent(self.share),
            _interval(self.low, self.high),
            f"{self.right:,} of {self.images:,}",
            f"{self.patients:,}",
        ]


class BalancedRate(NamedTuple):
    """The mean of the classes' sensitivities, in which a rare class counts as much as a common one.

    `float()` of it gives `share`.

    Attributes:
        share: That mean, from 0 to 1. It is NaN if some class has no patient who could be held out.
        low: The lower end of its 95% interval over patients.
        high: The upper end.
    """

    share: float
    low: float
    high: float

    @classmethod
    def of(cls, sensitivities: Sequence[Rate]) -> "BalancedRate":
        """Average the classes' rates, and combine their intervals.

        The distances to the ends of the intervals add as standard errors do, on each side separately (the method of
        variance estimates recovery: Zou and Donner, 2008). That takes the classes' errors to be independent.
        """
        if any(rate.images == 0 for rate in sensitivities):
            return cls(share=math.nan, low=0.0, high=1.0)
        n_classes = len(sensitivities)
        share = sum(rate.share for rate in sensitivities) / n_classes
        below = math.hypot(*(rate.share - rate.low for rate in sensitivities)) / n_classes
        above = math.hypot(*(rate.high - rate.share for rate in sensitivities)) / n_classes
        return cls(share=share, low=max(share - below, 0.0), high=min(share + above, 1.0))

    def __float__(self) -> float:
        return self.share

    def cells(self) -> list[str]:
        """Return a table's cells, in the columns of `Rate.cells`. It has no counts of its own."""
        if math.isnan(self.share):
            return ["n/a", "n/a", "", ""]
        return [whole_percent(self.share), _interval(self.low, self.high), "", ""]


def _interval(low: float, high: float) -> str:
    return f"{whole_percent(low)} to {whole_percent(high)}"
