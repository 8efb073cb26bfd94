import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from fsl.episodes.planning import plan_evaluation
from fsl.episodes.protocol import Protocol
from fsl.episodes.splits import partition
from fsl.heads import PNet
from fsl.metrics.episodes import episode_accuracy, episode_auc
from fsl.metrics.intervals import episode_interval, group_interval
from fsl.models.episode_batches import EvaluationBatches
from fsl.models.scoring import score_episodes
from fsl.notes import Note
from fsl.results.files import notes_in, summarise
from tests.generated import catalog_of, catalog_of_sizes


def batches_of(catalog, episodes, **keys):
    protocol = Protocol(**{"classes": "novel", "way": 2} | keys)
    sampler = plan_evaluation(catalog, partition(catalog, protocol).test, protocol).sampler
    return EvaluationBatches(catalog, sampler, episodes)


def gaussian_study(batches, seed, separation=1.3, dimensions=16):
    """PNet's scores on new Gaussian features, with class means `separation` along their own axes."""
    labels = np.unique(batches.catalog.column("label", batches.rows), return_inverse=True)[1]
    features = np.random.default_rng(seed).normal(size=(len(labels), dimensions))
    features[np.arange(len(labels)), labels] += separation
    scores = torch.cat([score_episodes(PNet(), torch.tensor(features, dtype=torch.float32), each) for each in batches])
    return batches.with_scores(torch.arange(len(scores)), scores)


@given(classes=st.integers(2, 5), seed=st.integers(0, 1000), ties=st.booleans())
@example(classes=5, seed=550, ties=True)  # Two classes share a query's best score.
def test_auc_matches_scikit_learn(classes, seed, ties):
    rng = np.random.default_rng(seed)
    labels, scores = np.arange(20) % classes, rng.normal(size=(20, classes)).astype(np.float32)
    scores = scores.round() if ties else scores
    probabilities = softmax(scores.astype(np.float64), axis=1).round(12)
    expected = np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in range(classes)])
    assert episode_auc(scores[None], labels[None])[0] == pytest.approx(expected)


def test_large_negative_scores_in_perfect_order_give_an_auc_of_one():
    rising = np.linspace(-400, -150, 10, dtype=np.float32)
    labels = np.repeat([1, 0], 5)[None]
    assert episode_auc(np.stack([rising, rising[::-1]], axis=1)[None], labels) == 1
    assert episode_auc(np.stack([rising, np.zeros(10, np.float32)], axis=1)[None], labels) == 1


def test_an_absent_class_does_not_count_as_zero():
    scores = np.array([[[5, 0, 0], [4, 0, 0], [0, 3, 0], [0, 6, 0]]], dtype=np.float32)
    assert episode_auc(scores, np.array([[0, 0, 1, 1]])) == 1


def test_the_confusion_matrix_shows_class_names_not_episode_labels():
    batches = batches_of(catalog_of_sizes({"3": 30, "7": 30, "11": 30}), 60)
    episodes, names = batches.episodes, np.array(batches.episode_sampler.class_names)
    # Right, except that class 7 wins whenever it is in the episode.
    scores = np.eye(2)[episodes.query_labels] + 2 * (names[episodes.classes] == "7")[:, None]
    results = summarise(batches.with_scores(torch.arange(60), torch.tensor(scores, dtype=torch.float32)))
    with_7 = {name: sum({name, "7"} == set(pair) for pair in names[episodes.classes]) for name in ("11", "3")}
    without_7 = 60 - sum(with_7.values())
    expected = [[without_7, 0, with_7["11"]], [0, without_7, with_7["3"]], [0, 0, 60 - without_7]]
    assert results["confusion_matrix"] == {"classes": ["11", "3", "7"], "counts": (15 * np.array(expected)).tolist()}
    assert results["per_class_recall"]["7"] == 1
    assert results["per_class_recall"]["3"] == without_7 / (without_7 + with_7["3"])


@pytest.mark.parametrize("group_disjoint", [True, False])
def test_the_jackknife_matches_deleting_each_group_in_turn(group_disjoint):
    catalog = catalog_of([(label, f"{label}{n // 2}") for label in "abc" for n in range(24)], test_classes="abc")
    scores = gaussian_study(batches_of(catalog, 120, shot=3, query=4, group_disjoint=group_disjoint), seed=0)
    support, query, variance = scores.image_groups[scores.support], scores.image_groups[scores.query], 0
    for label in "abc":
        groups = [f"{label}{number}" for number in range(12)]
        left = [scores.correct[(query != g) & ~(support == g).any(axis=1, keepdims=True)].mean() for g in groups]
        variance += 11 / 12 * np.sum((left - np.mean(left)) ** 2)
    assert group_interval(scores, scores.correct).half_width == pytest.approx(1.96 * variance**0.5)


def test_an_interval_that_cannot_be_estimated_says_why():
    few_episodes = gaussian_study(batches_of(catalog_of_sizes({"a": 30, "b": 30}), 10), seed=0)
    assert group_interval(few_episodes, few_episodes.correct) == (None, "it needs at least 100 episodes")
    splits = ["train"] * 5 + ["test"] * 5
    fixed_supports = catalog_of([(label, "", split) for label in "ab" for split in splits])
    scores = gaussian_study(batches_of(fixed_supports, 100, classes="all"), seed=0)
    assert group_interval(scores, scores.correct) == (None, "a has too few groups among its supports")


def true_accuracy(separation=1.3, dimensions=16, draws=400_000):
    """2-way 5-shot PNet on the whole population, computed apart from the code under test."""
    rng = np.random.default_rng(0)
    means = separation * np.eye(dimensions)[:2]
    prototypes = means + rng.normal(size=(draws, 2, dimensions)) / 5**0.5
    distances = np.square(means[0] + rng.normal(size=(draws, 1, dimensions)) - prototypes).sum(axis=2)
    return (distances[:, 0] < distances[:, 1]).mean()


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(228, 98, 73), (17, 16, 13)], ids=str)
def test_ci95_groups_covers_the_truth_where_ci95_does_not(sizes):
    batches, truth = batches_of(catalog_of_sizes(dict(zip("abc", sizes, strict=True))), 2000), true_accuracy()
    covered = []
    for study in range(200):
        scores = gaussian_study(batches, seed=study)
        widths = group_interval(scores, scores.correct).half_width, episode_interval(episode_accuracy(scores))
        covered.append([abs(scores.correct.mean() - truth) <= width for width in widths])
    over_groups, over_episodes = np.mean(covered, axis=0)
    print(f"{sizes}: ci95_groups covers {over_groups:.1%}, ci95 {over_episodes:.1%}")
    assert over_groups >= 0.88
    assert over_episodes < 0.5


@pytest.mark.parametrize(
    "note",
    [
        Note("no_groups", "The data names no patients."),
        Note("small_classes", "Too small for shot=5: nevus, melanoma."),
        Note("unlisted_images", "One fault: 2 images have no row.", ["doe, jane.png", "scan: 2."]),
        Note("unlisted_images", "Not using 30 images.", [f"{number}.png" for number in range(30)]),
    ],
)
def test_a_stored_note_comes_back_with_its_kind_its_whole_message_and_its_text(note):
    stored = {"warnings": [str(note)], "notes": [{"kind": note.kind, "message": note.message}]}
    (found,) = notes_in(stored)
    assert (found.kind, found.message, str(found)) == (note.kind, note.message, str(note))
    assert bool(found.private) == bool(note.private)


def test_a_releases_warnings_become_notes_whose_messages_name_no_file():
    warnings = ["The data names no patients.", "Not using 1 image: jane_doe.png."]
    notes = notes_in({"warnings": warnings})
    assert [note.message for note in notes] == ["The data names no patients.", "Not using 1 image."]
    assert [str(note) for note in notes] == warnings
