import numpy as np
import pytest

from fsl.metrics.calibration import conformal_threshold, groups_needed


@pytest.mark.parametrize(("count", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19), (99, 0.5, 50)])
def test_with_one_value_a_group_the_threshold_is_the_textbook_quantile(count, coverage, rank):
    values = np.random.default_rng(0).permutation(count) + 1.0
    assert conformal_threshold(values, np.arange(count), coverage) == rank
    assert conformal_threshold(values.repeat(3), np.arange(count).repeat(3), coverage) == rank


def test_the_groups_that_a_coverage_needs():
    assert [groups_needed(each) for each in (0.5, 0.8, 0.9, 0.95, 0.99)] == [1, 4, 9, 19, 99]
