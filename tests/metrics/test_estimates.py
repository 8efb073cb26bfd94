import numpy as np
import pytest
from scipy.stats import binomtest

from fsl.metrics.estimates import Estimate


def rate(right, images):
    return Estimate.of_rate(np.arange(images) < right, np.arange(images))


@pytest.mark.parametrize("right", [0, 7, 10])
@pytest.mark.parametrize("images", [1, 4])
def test_a_rates_interval_is_the_exact_binomial_one_over_patients(right, images):
    found = Estimate.of_rate((np.arange(10) < right).repeat(images), np.arange(10).repeat(images))
    assert found.right == right * images
    assert found.images == 10 * images
    assert found.patients == 10
    exact = binomtest(right, 10).proportion_ci()
    assert found.low == pytest.approx(exact.low)
    assert found.high == pytest.approx(exact.high)


@pytest.mark.parametrize("right", [0, 7, 10])
def test_the_mean_of_zeros_and_ones_has_that_interval_too(right):
    found = Estimate.of_mean(1.0 * (np.arange(10) < right), np.arange(10))
    exact = binomtest(right, 10).proportion_ci()
    assert found.low == pytest.approx(exact.low)
    assert found.high == pytest.approx(exact.high)


def test_balanced_accuracy_is_as_unsure_as_its_rare_class():
    balanced = Estimate.of_average([rate(200, 200), rate(0, 3)])
    assert float(balanced) == 0.5
    assert balanced.low == pytest.approx(0.4909, abs=1e-4)
    assert balanced.high == pytest.approx(0.8538, abs=1e-4)


def test_the_interval_of_balanced_accuracy_holds_the_truth():
    rng = np.random.default_rng(0)
    trials = [Estimate.of_average([rate(rng.binomial(60, 0.9), 60), rate(rng.binomial(8, 0.6), 8)]) for _ in range(200)]
    assert np.mean([each.low <= 0.75 <= each.high for each in trials]) >= 0.95


@pytest.mark.parametrize(
    ("right", "text"),
    [(200, "100% (98 to 100)"), (199, ">99% (97 to >99)"), (1, "<1% (<1 to 3)"), (0, "0% (0 to 2)")],
)
def test_only_all_and_none_are_printed_as_all_and_none(right, text):
    assert str(rate(right, 200)) == text


def test_a_format_prints_plain_numbers():
    assert f"{Estimate(0.871, 0.81, 0.9):.2f}" == "0.87 (0.81 to 0.90)"


def test_an_average_with_an_unmeasured_rate_is_unknown_in_every_form():
    unknown = Estimate.of_average([rate(200, 200), rate(0, 0)])
    assert np.isnan(float(unknown))
    assert str(unknown) == "n/a"
    assert unknown.to_json() == {"value": None, "low": None, "high": None}
