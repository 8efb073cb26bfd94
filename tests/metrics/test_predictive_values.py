from itertools import product

from scipy.stats import binom

from fsl.metrics.predictive_values import predictive_values
from tests.metrics.test_estimates import rate


def test_the_intervals_hold_the_truth():
    """Every likely outcome of a study of 30 positives and 80 negatives is weighted by its chance."""
    positive_coverage = 0
    negative_coverage = 0
    for found, cleared in product(range(20, 31), range(50, 77)):
        chance = binom.pmf(found, 30, 0.9) * binom.pmf(cleared, 80, 0.8)
        _, positive, negative = predictive_values(rate(found, 30), rate(cleared, 80), prevalence=0.1)
        # Of 100 people, 9 are true positives, 18 false positives, 72 true negatives and 1 a false negative.
        positive_coverage += chance * (positive.low <= 9 / 27 <= positive.high)
        negative_coverage += chance * (negative.low <= 72 / 73 <= negative.high)
    assert positive_coverage >= 0.95
    assert negative_coverage >= 0.95


def test_a_decision_that_was_never_made_has_no_value():
    values = predictive_values(rate(0, 10), rate(10, 10), prevalence=0.1)
    assert not values.positive.is_known
    assert values.negative.value == 0.9
