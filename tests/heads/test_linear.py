import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power
from sklearn.covariance import shrunk_covariance
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.preprocessing import normalize

from fsl.errors import UserError
from fsl.heads import Auto, Logistic, Ridge, SimpleShot
from fsl.heads.calling import prepared_copy

HEADS = [Ridge, Logistic, SimpleShot, Auto]
# Fewer supports than features, and more: the two are solved differently.
SHAPES = [([5, 5], 40), ([1, 4, 9], 40), ([30, 10, 20, 5], 8)]


def episode(sizes, size, seed=0):
    """Support [N, D], labels [N] and query [7, D]."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(3, 1, (len(sizes), size))
    return centres[labels] + rng.normal(0, 1.5, (len(labels), size)), labels, rng.normal(3, 1.5, (7, size))


def scores_of(head, support, labels, query, dtype=torch.float64):
    support, query = (torch.tensor(each, dtype=dtype)[None] for each in (support, query))
    return head(support, torch.tensor(labels)[None], query, labels.max() + 1)[0].numpy()


def class_means(features, labels):
    return np.stack([features[labels == each].mean(axis=0) for each in np.unique(labels)])


def centred(support, labels, query):
    origin = class_means(support, labels).mean(axis=0)
    return normalize(support - origin), normalize(query - origin)


@pytest.mark.parametrize("penalty", [0.01, 1.0])
@pytest.mark.parametrize(("sizes", "size"), SHAPES)
def test_ridge_is_scikit_learns(sizes, size, penalty):
    support, labels, query = episode(sizes, size)
    x, new = centred(support, labels, query)
    theirs = RidgeClassifier(alpha=penalty, class_weight="balanced").fit(x, labels).decision_function(new)
    theirs = np.c_[-theirs, theirs] if len(sizes) == 2 else theirs
    np.testing.assert_allclose(scores_of(Ridge(penalty), support, labels, query, torch.float32), theirs, atol=1e-4)


@pytest.mark.parametrize("penalty", [0.1, 1.0])
@pytest.mark.parametrize(("sizes", "size"), SHAPES)
def test_logistic_is_scikit_learns(sizes, size, penalty):
    support, labels, query = episode(sizes, size)
    x, new = centred(support, labels, query)
    # For two classes it fits one vector, the difference of our two.
    strength = (2 if len(sizes) == 2 else 1) / penalty
    theirs = LogisticRegression(C=strength, class_weight="balanced", tol=1e-10, max_iter=1000).fit(x, labels)
    ours = torch.tensor(scores_of(Logistic(penalty), support, labels, query, torch.float32)).softmax(dim=1)
    np.testing.assert_allclose(ours, theirs.predict_proba(new), atol=1e-3)


def test_simpleshot_is_the_nearest_mean_after_centring_on_the_training_classes():
    support, labels, query = episode([2, 3, 4], 16)
    training, training_labels, _ = episode([20, 20], 16, seed=1)
    head = SimpleShot()
    head = prepared_copy(head, torch.tensor(training), torch.tensor(training_labels))
    means = class_means(normalize(support - training.mean(axis=0)), labels)
    distances = np.square(normalize(query - training.mean(axis=0))[:, None] - means).sum(axis=2)
    np.testing.assert_allclose(scores_of(head, support, labels, query), -distances)


def test_auto_is_ridge_after_whitening_each_block():
    support, labels, query = episode([3, 5], 20)
    training, training_labels, _ = episode([30, 20, 25], 20, seed=1)
    head = Auto(shrinkage=0.4, block=8, centre="supports")
    np.testing.assert_array_equal(*(scores_of(each, support, labels, query) for each in (head, Ridge())))

    head = prepared_copy(head, torch.tensor(training), torch.tensor(training_labels))
    residuals, whitening = training - class_means(training, training_labels)[training_labels], np.zeros((20, 20))
    for block in (slice(0, 8), slice(8, 16), slice(16, 20)):
        root = fractional_matrix_power(shrunk_covariance(np.cov(residuals[:, block].T), 0.4), -0.5)
        whitening[block, block] = root / np.sqrt((training[:, block] @ root).var(axis=0).sum())
    expected = scores_of(Ridge(), support @ whitening, labels, query @ whitening)
    np.testing.assert_allclose(scores_of(head, support, labels, query), expected, atol=1e-9)


def test_auto_centres_on_the_training_classes():
    support, labels, query = episode([2, 2], 20)
    training, training_labels, _ = episode([30, 20, 25], 20, seed=1)
    head = Auto(block=20)
    np.testing.assert_array_equal(*(scores_of(each, support, labels, query) for each in (head, Ridge())))

    head = prepared_copy(head, torch.tensor(training), torch.tensor(training_labels))
    whitening = head.training_class_state["whitening_0"].numpy()
    x, x_of_query = (normalize((each - training.mean(axis=0)) @ whitening) for each in (support, query))
    expected = RidgeClassifier(alpha=1).fit(x, labels).decision_function(x_of_query)
    np.testing.assert_allclose(scores_of(head, support, labels, query)[:, 1], expected, atol=1e-9)


@given(st.sampled_from(HEADS), st.integers(0, 1000), st.floats(0.01, 100), st.floats(-10, 10))
def test_scores_ignore_the_features_scale_and_origin_and_the_supports_order(head, seed, scale, shift):
    support, labels, query = episode([1, 3, 6], 12, seed)
    moved = scores_of(head(), (scale * support + shift)[::-1].copy(), labels[::-1].copy(), scale * query + shift)
    np.testing.assert_allclose(moved, scores_of(head(), support, labels, query), atol=1e-6)


@pytest.mark.parametrize("head", HEADS)
def test_identical_features_give_finite_scores(head):
    head = prepared_copy(head(), torch.ones(6, 5), torch.arange(6) % 2)
    assert np.isfinite(scores_of(head, np.ones((4, 5)), np.arange(4) % 2, np.ones((2, 5)), torch.float32)).all()


@pytest.mark.parametrize(
    ("head", "key", "value"),
    [(Ridge, "penalty", 0), (Logistic, "iterations", 0), (Auto, "shrinkage", 2), (Auto, "block", 0)],
)
def test_a_bad_setting_is_named(head, key, value):
    with pytest.raises(UserError, match=f"model.{key}={value} is not valid"):
        head(**{key: value})
