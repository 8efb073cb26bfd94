import numpy as np

from fsl.metrics.predictive_values import predictive_values
from tests.metrics.test_estimates import rate


def test_the_intervals_hold_the_truth():
    rng = np.random.default_rng(0)
    rates = [(rate(rng.binomial(30, 0.9), 30), rate(rng.binomial(80, 0.8), 80)) for _ in range(200)]
    trials = [predictive_values(*pair, prevalence=0.1) for pair in rates]
    # Of 100 people, 9 are true positives, 18 false positives, 72 true negatives and 1 a false negative.
    assert np.mean([each.positive.low <= 9 / 27 <= each.positive.high for each in trials]) >= 0.94
    assert np.mean([each.negative.low <= 72 / 73 <= each.negative.high for each in trials]) >= 0.94


def test_a_decision_that_was_never_made_has_no_value():
    values = predictive_values(rate(0, 10), rate(10, 10), prevalence=0.1)
    assert not values.positive.is_known
    assert values.negative.value == 0.9
