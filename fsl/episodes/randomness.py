"""Draws that are the same on every machine and in every version of Python.

Python promises that only for `Random.random()` and its seeding, so everything here is built on those two.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import TypeVar

Item = TypeVar("Item")


def stream(*names: object) -> Random:
    """Return an independent generator for each sequence of names, such as (seed, split, episode index)."""
    return Random("/".join(map(str, names)))


def shuffled(items: Sequence[Item], rng: Random) -> Iterator[Item]:
    """Yield the items in uniformly random order, drawing one random number for each item that is taken.

    This is the Fisher-Yates shuffle: pick one of the items that are left, and move the last of them into its place.
    The moves are noted in a dictionary, so taking a few items from a long list never copies the list.
    """
    moved_here: dict[int, int] = {}
    for last in range(len(items) - 1, -1, -1):
        pick = int(rng.random() * (last + 1))
        yield items[moved_here.get(pick, pick)]
        moved_here[pick] = moved_here.get(last, last)


def sample(items: Sequence[Item], count: int, rng: Random) -> list[Item]:
    """Draw `count` items without replacement, or all of them if there are fewer."""
    return list(islice(shuffled(items, rng), count))


def log_gamma_variate(shape: float, rng: Random) -> float:
    """Return the logarithm of a draw from Gamma(shape, 1). At a small shape the draw itself would round to 0.

    This is the rejection method of Marsaglia and Tsang (2000), https://doi.org/10.1145/358407.358414, in its notation.
    """
    if shape < 1:
        # Gamma(a) is distributed as Gamma(a + 1) * U^(1/a).
        return log_gamma_variate(shape + 1, rng) + _log_uniform(rng) / shape
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x = _standard_normal(rng)
        v = (1 + c * x) ** 3
        if v > 0 and _log_uniform(rng) < x * x / 2 + d * (1 - v + math.log(v)):
            return math.log(d * v)


def _standard_normal(rng: Random) -> float:
    """Draw from N(0, 1) by the Box-Muller transform."""
    radius = math.sqrt(-2 * _log_uniform(rng))
    return radius * math.cos(math.tau * rng.random())


def _log_uniform(rng: Random) -> float:
    return math.log(1 - rng.random())  # `random()` can give 0, but never 1.
