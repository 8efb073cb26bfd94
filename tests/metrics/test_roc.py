import numpy as np
import pytest
from sklearn.metrics import auc, roc_auc_score

from fsl.metrics.roc import Roc


def test_the_area_and_the_curve_match_scikit_learn_with_ties():
    is_positive = np.arange(300) < 90
    scores = (np.random.default_rng(0).normal(size=300) + is_positive).round(1)
    roc = Roc.of(scores, is_positive, np.arange(300))
    assert roc.auc.value == pytest.approx(roc_auc_score(is_positive, scores))
    assert auc(*roc.curve.T) == pytest.approx(roc.auc.value, abs=1e-3)


@pytest.mark.parametrize("images", [1, 5])
def test_the_interval_holds_the_true_area_when_a_patients_images_are_alike(images):
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(images)
    is_positive = groups < 12
    true_area = 0.7602  # The chance that one standard normal exceeds another by more than -1.
    areas = [Roc.of(rng.normal(size=40)[groups] + is_positive, is_positive, groups).auc for _ in range(300)]
    assert 0.92 <= np.mean([area.low <= true_area <= area.high for area in areas]) <= 0.99


def test_a_few_patients_told_apart_perfectly_keep_a_wide_interval():
    area = Roc.of(np.arange(6.0), np.arange(6) >= 3, np.arange(6)).auc
    assert area.value == 1
    assert area.low < 0.6


def test_images_of_one_kind_have_no_area():
    assert not Roc.of(np.arange(3.0), np.ones(3, dtype=bool), np.arange(3)).auc.is_known
