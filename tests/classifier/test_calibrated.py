import numpy as np
import pytest
import torch

from fsl.classifier.calibrated import FOLDS, Calibrated
from fsl.heads import Ridge


def patients(rng, centres, each, images=1):
    """Features, labels and groups: `each` patients a class, whose images are nearly alike."""
    labels = np.arange(len(centres)).repeat(each)
    features = (centres[labels] + rng.normal(size=(len(labels), centres.shape[1]))).repeat(images, axis=0)
    features += 0.1 * rng.normal(size=features.shape)
    groups = torch.arange(len(labels)).repeat_interleave(images)
    return torch.tensor(features).float(), torch.tensor(labels.repeat(images)), groups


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
    assert fits == [4, 2, 2] + [4] * (FOLDS - 2)
    assert calibrated.held_out.patients_per_class == [398, 2]

    fits.clear()
    Calibrated.fit(Counting(), torch.randn(400, 4), torch.arange(400) % 2, torch.arange(400))
    assert fits == [400] + [380] * FOLDS


def test_a_class_with_one_patient_is_not_judged_and_never_ruled_out():
    features, labels, groups = patients(np.random.default_rng(0), 9 * np.eye(2, 6), [12, 1], images=2)
    calibrated = Calibrated.fit(Ridge(), features, labels, groups)
    assert calibrated.held_out.patients_per_class == [12, 0]
    assert calibrated.task.not_ruled_out(calibrated.held_out, 0.9) == [1]
    assert calibrated.task.not_ruled_out(calibrated.held_out, 0.5) == [1]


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
