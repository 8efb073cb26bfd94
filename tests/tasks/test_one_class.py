import numpy as np
import pytest
from scipy.special import softmax

from fsl.metrics.assessment import Decisions, LabelledPredictions
from fsl.tasks.base import NO_TARGET
from fsl.tasks.one_class import OneClass

TASK = OneClass()


def test_classes_are_sorted_and_keep_their_type():
    classes, targets = TASK.find_classes([10, 2, 10])
    assert classes == [2, 10]
    assert type(classes[0]) is int
    assert targets.tolist() == [1, 0, 1]


def test_letter_case_counts_only_where_it_tells_two_classes_apart():
    targets = TASK.match_classes(["MOLE", "Her2", "HER2", "her2", "wart"], ["HER2", "Her2", "mole"])
    assert targets.tolist() == [2, 1, 0, NO_TARGET, NO_TARGET]


def test_a_group_with_two_labels_is_judged_on_the_one_that_matters_most():
    targets = np.array([1, 0, 2, NO_TARGET, 1, NO_TARGET])
    groups = np.array([0, 1, 1, 2, 3, 3])
    assert TASK.group_targets(targets, groups, np.tile([1.0, 0.0, 2.0], (4, 1))).tolist() == [1, 2, NO_TARGET, 1]


def test_the_temperature_that_made_the_labels_is_found():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(6000, 3))
    labels = rng.multinomial(1, softmax(scores / 0.4, axis=1)).argmax(axis=1)
    assert TASK.temperature(scores, labels, np.arange(6000)) == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("images", [1, 10])
def test_three_right_patients_a_class_give_four_in_five_and_not_certainty(images):
    labels = np.arange(2).repeat(3 * images)
    temperature = TASK.temperature(np.eye(2)[labels], labels, np.arange(6).repeat(images))
    assert softmax([1 / temperature, 0])[0] == pytest.approx(0.8, abs=1e-3)


def test_the_figures_of_five_images_are_those_worked_out_by_hand():
    positive = np.array([0.1, 0.3, 0.6, 0.4, 0.8])
    probabilities = np.column_stack([1 - positive, positive])
    decisions = Decisions([1], positive, positive >= 0.4)
    predictions = LabelledPredictions(probabilities, np.array([0, 0, 0, 1, 1]), np.arange(5), decisions=decisions)
    assessment = TASK.assess(predictions, prevalence=0.1)
    assert assessment.confusion.tolist() == [[2, 1], [1, 1]]
    assert assessment.accuracy.value == 3 / 5
    assert assessment.balanced_accuracy.value == pytest.approx(7 / 12)
    assert assessment.classes[1].roc.auc.value == pytest.approx(5 / 6)
    assert assessment.decision.sensitivity.value == 1
    assert assessment.decision.specificity.value == 2 / 3
    assert assessment.predictive_values.positive.value == pytest.approx(1 / 4)
