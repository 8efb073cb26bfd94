"""Paired differences between methods that met the same episodes."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from fsl.evaluation.intervals import NORMAL_QUANTILE, episode_interval, group_interval
from fsl.evaluation.scores import Scores

LEVEL = 0.05


class Difference(NamedTuple):
    """`first` has the higher accuracy. `p` is from the interval over groups, after Holm's correction."""

    first: str
    second: str
    mean: float
    ci95: float | None
    ci95_groups: float | None
    p: float | None
    why_not: str | None

    @property
    def is_clear(self) -> bool:
        return self.p is not None and self.p < LEVEL


def paired_differences(episodes: Scores, correct: Mapping[str, NDArray[np.float64]]) -> list[Difference]:
    """Every pair of methods, from how often each got each query right, [E, Q]."""
    found = []
    for first, second in combinations(sorted(correct, key=lambda name: -correct[name].mean()), 2):
        values = correct[first] - correct[second]
        mean, (width, why_not) = float(values.mean()), group_interval(episodes, values)
        p = None if width is None else float(2 * norm.sf(NORMAL_QUANTILE * mean / width)) if width else float(mean == 0)
        found.append(Difference(first, second, mean, episode_interval(values.mean(axis=1)), width, p, why_not))
    adjusted = iter(holm([each.p for each in found if each.p is not None]))
    return [each if each.p is None else each._replace(p=next(adjusted)) for each in found]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false winner among them stays below the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()
