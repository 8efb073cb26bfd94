import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import binomtest

from fsl.classifier.calibrated import FOLDS, Calibrated
from fsl.heads import Ridge
from fsl.metrics.calibration import conformal_threshold, fit_temperature, groups_needed
from fsl.metrics.held_out import Rate


def patients(rng, centres, each, images=1):
    """Features, labels and groups: `each` patients a class, whose images are nearly alike."""
    labels = np.arange(len(centres)).repeat(each)
    features = (centres[labels] + rng.normal(size=(len(labels), centres.shape[1]))).repeat(images, axis=0)
    features += 0.1 * rng.normal(size=features.shape)
    groups = torch.arange(len(labels)).repeat_interleave(images)
    return torch.tensor(features).float(), torch.tensor(labels.repeat(images)), groups


def test_the_temperature_that_made_the_labels_is_found():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(6000, 3))
    labels = rng.multinomial(1, softmax(scores / 0.4, axis=1)).argmax(axis=1)
    assert fit_temperature(scores, labels, np.arange(6000)) == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("images", [1, 10])
def test_three_right_patients_a_class_give_four_in_five_and_not_certainty(images):
    labels = np.arange(2).repeat(3 * images)
    temperature = fit_temperature(np.eye(2)[labels], labels, np.arange(6).repeat(images))
    assert softmax([1 / temperature, 0])[0] == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize(("count", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19), (99, 0.5, 50)])
def test_with_one_value_a_group_the_threshold_is_the_textbook_quantile(count, coverage, rank):
    values = np.random.default_rng(0).permutation(count) + 1.0
    assert conformal_threshold(values, np.arange(count), coverage) == rank
    assert conformal_threshold(values.repeat(3), np.arange(count).repeat(3), coverage) == rank


def test_the_groups_that_a_coverage_needs():
    assert [groups_needed(each) for each in (0.5, 0.8, 0.9, 0.95, 0.99)] == [1, 4, 9, 19, 99]


@pytest.mark.parametrize("right", [0, 7, 10])
def test_a_rates_interval_is_the_exact_binomial_one_over_patients(right):
    correct, expected = np.arange(10) < right, binomtest(right, 10).proportion_ci()
    for images in (1, 4):
        rate = Rate.of(correct.repeat(images), np.arange(10).repeat(images))
        assert rate == pytest.approx((right * images, 10 * images, 10, *expected))


def test_held_out_scores_come_from_fits_without_that_patient():
    features, labels, groups = patients(np.random.default_rng(0), np.eye(2, 6), 7, images=2)
    scores = Calibrated.fit(Ridge(), features, labels, groups).held_out_scores
    for patient in range(14):
        held = groups == patient
        torch.testing.assert_close(
            scores[held], Ridge()(features[None, ~held], labels[None, ~held], features[None, held], 2)[0]
        )


def test_many_patients_are_held_out_in_folds_that_leave_a_rare_class_its_examples():
    fits = []

    class Counting(Ridge):
        def fit(self, support, labels, n_classes):
            fits.append(labels.shape[1])
            return super().fit(support, labels, n_classes)

    labels = (torch.arange(400) % 200 == 0).long()
    calibrated = Calibrated.fit(Counting(), torch.randn(400, 4), labels, torch.arange(400))
    # Two folds each hold one of the two rare patients, so their subsamples have one image of each class.
    assert (fits, calibrated.judged_patients) == ([4, 2, 2] + [4] * (FOLDS - 2), [398, 2])

    fits.clear()
    Calibrated.fit(Counting(), torch.randn(400, 4), torch.arange(400) % 2, torch.arange(400))
    assert fits == [400] + [380] * FOLDS


def test_a_class_with_one_patient_is_not_judged_and_never_ruled_out():
    features, labels, groups = patients(np.random.default_rng(0), 9 * np.eye(2, 6), [12, 1], images=2)
    calibrated = Calibrated.fit(Ridge(), features, labels, groups)
    assert calibrated.judged_patients == [12, 0]
    assert calibrated.not_ruled_out(0.9) == calibrated.not_ruled_out(0.5) == [1]


@pytest.mark.parametrize("images", [1, 4])
def test_over_many_clinics_the_sets_cover_the_probabilities_hold_and_the_flag_is_rare(images):
    rng, figures = np.random.default_rng(0), []
    centres = 1.8 * np.eye(3, 12) + 1
    for _ in range(40):
        calibrated = Calibrated.fit(Ridge(), *patients(rng, centres, 19, images))
        features, labels, _ = patients(rng, centres, 100)
        answers, truth = calibrated.answer(Ridge(), features, 0.9), labels.numpy()
        figures.append(
            [
                answers.plausible[np.arange(300), truth].mean(),
                answers.plausible.sum(axis=1).mean(),
                answers.probabilities.max(axis=1).mean() - (answers.probabilities.argmax(axis=1) == truth).mean(),
                answers.unfamiliar.mean(),
                calibrated.answer(Ridge(), -features, 0.9).unfamiliar.mean(),
            ]
        )
    coverage, size, overconfidence, flagged, strangers_flagged = np.mean(figures, axis=0)
    assert 0.88 < coverage < 0.94
    assert size < 2
    assert abs(overconfidence) < 0.06
    assert flagged < 0.08
    assert strangers_flagged > 0.9
