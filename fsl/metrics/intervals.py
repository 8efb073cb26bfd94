"""Half-widths of 95% intervals: the field's usual one over episodes, and ours over groups.

A group is a patient or a lesion. Shapes are in E episodes, N supports and Q queries per episode, and G groups.
"""

from typing import NamedTuple

import numpy as np

from fsl.metrics.calibration import Floats, Mask, Numbers
from fsl.metrics.scores import Scores

NORMAL_QUANTILE = 1.96
MIN_EPISODES = 100


class GroupInterval(NamedTuple):
    """The half-width of an interval over groups, or else None and the reason why it can't be estimated."""

    half_width: float | None
    why_not: str | None = None


def episode_interval(values: Floats) -> float | None:
    """Return 1.96 standard errors of the mean of values [E], or None for a single episode."""
    if len(values) < 2:
        return None
    return float(NORMAL_QUANTILE * values.std(ddof=1) / np.sqrt(len(values)))


def group_interval(scores: Scores, values: Floats | Mask) -> GroupInterval:
    """Estimate how far the mean of values [E, Q] would move with new groups.

    There is one value for each query: whether it was right, or the difference between two models. The method is the
    stratified delete-one-cluster jackknife (Wolter, Introduction to Variance Estimation, 2007, chapter 4):

    1. Delete each group in turn, which drops its queries and the episodes that it supports, and take the mean again.
    2. Put each group in the stratum of its class. One that spans classes goes with the class where it is used most.
    3. Add up, over the strata, n - 1 times the variance of the stratum's n means.
    4. The half-width is 1.96 times the square root of that sum.
    """
    if len(values) < MIN_EPISODES:
        return GroupInterval(None, f"it needs at least {MIN_EPISODES} episodes")
    _, group_of_image = np.unique(scores.image_groups, return_inverse=True)
    support_groups = group_of_image[scores.support]
    query_groups = group_of_image[scores.query]
    support_classes = scores.class_numbers(scores.support_labels)
    query_classes = scores.class_numbers(scores.query_labels)
    n_groups = int(max(support_groups.max(), query_groups.max())) + 1

    # The effect of a group that is always there can't be seen.
    too_few_groups = {
        "supports": _classes_with_a_constant_group(scores, support_groups, support_classes, n_groups),
        "queries": _classes_with_one_group(query_groups, query_classes, n_groups),
    }
    for role, classes in too_few_groups.items():
        if len(classes) > 0:
            return GroupInterval(None, f"{scores.class_names[classes[0]]} has too few groups among its {role}")

    sums, counts = _left_after_deletion(values.astype(np.float64), support_groups, query_groups, n_groups)
    if not counts.all():
        return GroupInterval(None, "one group takes part in every episode")
    means = sums / counts

    all_groups = np.hstack([support_groups, query_groups])
    all_classes = np.hstack([support_classes, query_classes])
    strata = _commonest_class(all_groups, all_classes, n_groups)
    variance = 0.0
    for stratum in np.unique(strata):
        stratum_means = means[strata == stratum]
        variance += (len(stratum_means) - 1) * stratum_means.var()
    return GroupInterval(float(NORMAL_QUANTILE * np.sqrt(variance)))


# The functions below pack a pair (x, group) into one number, x * n_groups + group, so that NumPy can count pairs.


def _left_after_deletion(
    values: Floats, support_groups: Numbers, query_groups: Numbers, n_groups: int
) -> tuple[Floats, Floats]:
    """Return the sum [G] and the number [G] of the values [E, Q] that remain when each group is deleted."""
    episodes = np.arange(len(values))[:, None]
    support_pairs = np.unique(episodes * n_groups + support_groups)
    supported_episodes, supporting_groups = np.divmod(support_pairs, n_groups)
    # With group_disjoint=false a query's group may also support its episode. Such a query must be dropped only once.
    is_query_only = ~np.isin(episodes * n_groups + query_groups, support_pairs)

    def remaining(amounts: Floats) -> Floats:
        episode_totals = amounts.sum(axis=1)
        lost_as_support = np.bincount(supporting_groups, episode_totals[supported_episodes], n_groups)
        lost_as_query = np.bincount(query_groups[is_query_only], amounts[is_query_only], n_groups)
        return amounts.sum() - lost_as_support - lost_as_query

    return remaining(values), remaining(np.ones_like(values))


def _classes_with_a_constant_group(scores: Scores, groups: Numbers, classes: Numbers, n_groups: int) -> Numbers:
    """Return the classes that have the same group in all of their episodes, from groups and classes [E, N]."""
    pairs_by_episode = np.sort(classes * n_groups + groups, axis=1)
    is_first_in_episode = np.diff(pairs_by_episode, axis=1, prepend=-1) > 0
    pairs, episodes_with_pair = np.unique(pairs_by_episode[is_first_in_episode], return_counts=True)
    class_of_pair = pairs // n_groups
    return class_of_pair[episodes_with_pair == scores.episodes_per_class[class_of_pair]]


def _classes_with_one_group(groups: Numbers, classes: Numbers, n_groups: int) -> Numbers:
    """Return the classes whose images all come from a single group, from groups and classes [E, Q]."""
    pairs = np.unique(classes * n_groups + groups)
    groups_in_class = np.bincount(pairs // n_groups)
    return np.flatnonzero(groups_in_class == 1)


def _commonest_class(groups: Numbers, classes: Numbers, n_groups: int) -> Numbers:
    """Return the class [G] in which each group is used most, from groups and classes of the same shape."""
    pairs, uses = np.unique(classes * n_groups + groups, return_counts=True)
    rarest_first = pairs[np.argsort(uses, kind="stable")]
    commonest = np.zeros(n_groups, dtype=np.int64)
    for pair in rarest_first.tolist():
        class_number, group = divmod(pair, n_groups)
        commonest[group] = class_number  # A commoner class comes later, and overwrites this one.
    return commonest
