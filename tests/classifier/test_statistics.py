"""The study's rules, on simulated patients whose truth is known."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from fsl.classifier.calibrated import Calibrated
from fsl.classifier.lesions import intraclass_correlation, pool_probabilities
from fsl.classifier.operating_point import OperatingPoint
from fsl.classifier.suspects import worst_first
from fsl.models.model import Model


def patients(random, per_class):
    labels = np.repeat([0, 1], per_class)
    features = random.normal(size=(len(labels), 8)) + 1.5 * np.eye(8)[labels]
    return torch.from_numpy(features).float(), torch.from_numpy(labels)


def test_the_threshold_finds_the_promised_share_of_new_patients():
    random = np.random.default_rng(0)
    head = Model("pnet", "conv6").head
    found = []
    for _ in range(30):
        features, labels = patients(random, 19)
        calibrated = Calibrated.fit(head, features, labels, torch.arange(len(labels)))
        point = OperatingPoint.fit(calibrated, ["well", "ill"], ["ill"], 0.8, lesions=np.arange(len(labels)))
        features, labels = patients(random, 200)
        found.append(point.is_positive(calibrated.answer(head, features[labels == 1], 0.9).probabilities).mean())
    assert np.mean(found) == pytest.approx(0.81, abs=0.04)


@pytest.mark.parametrize("correlation", [0.2, 0.8])
def test_the_correlation_within_groups_is_recovered(correlation):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(900), random.integers(1, 5, 900))
    labels = groups % 3
    shared = random.normal(0, correlation**0.5, (900, 3))[groups]
    scores = 5 * np.eye(3)[labels] + shared + random.normal(0, (1 - correlation) ** 0.5, shared.shape)
    assert intraclass_correlation(scores, labels, groups)[0] == pytest.approx(correlation, abs=0.04)


def test_a_verdict_lies_between_the_product_and_the_geometric_mean():
    probabilities = softmax(np.random.default_rng(0).normal(size=(4, 3)), axis=1)
    groups = np.array([0, 0, 0, 1])
    product = probabilities[:3].prod(axis=0)
    for correlation, power in ((0, 1), (0.5, 1 / 2), (1, 1 / 3)):
        pooled = pool_probabilities(probabilities, groups, correlation)
        assert pooled[0] == pytest.approx(product**power / (product**power).sum())
        assert pooled[1] == pytest.approx(probabilities[3])


def test_suspects_are_ranked_by_the_odds_against_their_labels():
    probabilities = np.array([[0.3, 0.7], [0.9, 0.1], [0.45, 0.55], [np.nan, np.nan], [0.1, 0.9]])
    suspects = worst_first(probabilities, np.zeros(5, dtype=int), min_odds=1.5)
    assert [suspect.row for suspect in suspects] == [4, 0]
