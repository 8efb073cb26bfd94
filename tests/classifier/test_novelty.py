import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from fsl.classifier.novelty import SHRINKAGE, ClassDirections, Novelty


@pytest.mark.parametrize("n_images", [12, 90])
def test_the_angles_are_those_of_the_whole_covariance(n_images):
    random = np.random.default_rng(0)
    labels = np.arange(n_images) % 3
    features = normalize(random.normal(size=(n_images, 40)) * np.linspace(5, 0.1, 40) + 3 * np.eye(40)[labels])
    queries = normalize(random.normal(size=(5, 40)))

    means = np.array([features[labels == label].mean(axis=0) for label in range(3)])
    covariance = np.cov(features - means[labels], rowvar=False, bias=True)
    covariance += SHRINKAGE * np.trace(covariance) / 40 * np.eye(40)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    centre = means.mean(axis=0)
    expected = cdist((queries - centre) @ whitening, (means - centre) @ whitening, "cosine").min(axis=1)

    directions = ClassDirections.fit(torch.from_numpy(features), torch.from_numpy(labels))
    assert directions.angles(torch.from_numpy(queries)).numpy() == pytest.approx(expected, abs=1e-6)


def test_a_sure_answer_is_held_to_the_limit_of_other_sure_ones():
    distances = torch.arange(100.0)
    probabilities = np.array([[0.9, 0.1]] * 50 + [[0.6, 0.4]] * 50)
    novelty = Novelty.fit(distances, probabilities, torch.arange(100), angles=None)
    assert novelty.limit == 95
    assert novelty.limit_if_sure == 45
    assert novelty.flags(torch.tensor([60.0, 60.0]), probabilities[[0, -1]]).tolist() == [True, False]
