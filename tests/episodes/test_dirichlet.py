"""`query_dirichlet`: its episodes, and the metrics and intervals of them."""

from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import precision_recall_fscore_support, recall_score, roc_auc_score, roc_curve

import fsl
from fsl.episodes.dirichlet import draw_query_counts
from fsl.episodes.planning import plan_evaluation
from fsl.episodes.randomness import log_gamma_variate
from fsl.episodes.splits import partition
from fsl.metrics.clinical import class_metrics
from fsl.metrics.episodes import mean_roc
from fsl.metrics.intervals import group_interval
from fsl.metrics.paired import paired_differences
from fsl.results.files import summarise
from tests.generated import catalog_of, catalog_of_sizes
from tests.metrics.test_episodes import batches_of, gaussian_study, true_accuracy


def plan_of(catalog, **keys):
    protocol = fsl.Protocol(**{"classes": "novel", "query_dirichlet": 2, "episodes": 200} | keys)
    return plan_evaluation(catalog, partition(catalog, protocol).test, protocol)


def counts_of(episodes):
    return (episodes.query_labels[:, :, None] == np.arange(episodes.classes.shape[1])).sum(axis=1)


@pytest.fixture(scope="module")
def uneven_scores():
    """Three classes in groups of two images. Many episodes lack a class's queries, and some have only one class's."""
    catalog = catalog_of([(label, f"{label}{n // 2}") for label in "abc" for n in range(24)], test_classes="abc")
    return gaussian_study(batches_of(catalog, 120, way=3, shot=3, query=4, query_dirichlet=0.3), seed=0)


@pytest.mark.parametrize("shape", [0.01, 0.5, 1, 2, 1000])
def test_gamma_draws_follow_scipys_distribution(shape):
    rng = Random(0)
    draws = [log_gamma_variate(shape, rng) for _ in range(4000)]
    assert stats.kstest(draws, stats.loggamma(shape).cdf).pvalue > 0.01


def test_a_class_share_follows_the_dirichlets_marginal():
    rng = Random(0)
    shares = [draw_query_counts(10_000, [10_000] * 5, 2, rng).counts[0] / 10_000 for _ in range(2000)]
    assert stats.kstest(shares, stats.beta(2, 8).cdf).pvalue > 0.01


@given(
    limits=st.lists(st.integers(1, 40), min_size=2, max_size=6),
    fullness=st.floats(0, 1),
    concentration=st.sampled_from([0.001, 0.1, 2, 1_000_000]),
    seed=st.integers(0, 1000),
)
def test_counts_keep_their_total_and_their_limits(limits, fullness, concentration, seed):
    total = round(fullness * sum(limits))
    counts, is_capped = draw_query_counts(total, limits, concentration, Random(seed))
    unlimited, _ = draw_query_counts(total, [total] * len(limits), concentration, Random(seed))
    assert sum(counts) == total
    assert all(0 <= count <= limit for count, limit in zip(counts, limits, strict=True))
    assert is_capped == (counts != unlimited)


def test_episodes_need_only_random_and_stay_the_same_in_every_release(monkeypatch):
    sampler = plan_of(catalog_of_sizes({"a": 60, "b": 60, "c": 60})).sampler
    for name in ("getrandbits", "gammavariate", "gauss", "normalvariate"):
        monkeypatch.setattr(Random, name, None)
    assert counts_of(sampler.draw(range(3))).tolist() == [[23, 5, 17], [8, 14, 23], [21, 15, 9]]
    assert np.array_equal(sampler.draw([2]).query[0], sampler.draw(range(3)).query[2])


CATALOGS = {
    "a small class": (
        [(label, f"{label}{n // 2}") for label, size in zip("abc", (60, 40, 8), strict=True) for n in range(size)],
        {},
    ),
    "patients in every class": ([(label, f"patient{n}") for label in "abc" for n in range(8)], {}),
    "totals": ([(label, "") for label in "abc" for _ in range(12)], {"support_size": 7, "query_size": 20}),
    "a test split": (
        [(label, "", split) for label in "abc" for split in ["train"] * 6 + ["test"] * 6],
        {"classes": "all"},
    ),
}


@pytest.mark.parametrize("name", CATALOGS)
def test_episodes_keep_their_total_and_their_sides_apart(name):
    rows, keys = CATALOGS[name]
    catalog = catalog_of(rows, test_classes="abc")
    keys = {"shot": 3, "query": 4, "episodes": 60} | keys
    sampler, warnings = plan_of(catalog, query_dirichlet=0.5, **keys)
    episodes = sampler.draw(range(60))
    balanced = plan_of(catalog, query_dirichlet=None, **keys).sampler.draw(range(60))
    assert episodes.query.shape == balanced.query.shape
    assert np.array_equal(episodes.support_labels, balanced.support_labels)
    assert counts_of(episodes).std() > 1
    assert [note.kind for note in warnings] == ["capped_query_shares"]

    groups = catalog.table["group"].to_numpy()
    for support, query in zip(episodes.support, episodes.query, strict=True):
        assert len(set(query)) == len(query)
        assert not set(groups[support]) & set(groups[query])
    names = np.array(sampler.class_names)[np.take_along_axis(episodes.classes, episodes.query_labels, axis=1)]
    assert np.array_equal(catalog.table["label"].to_numpy()[episodes.query], names)


def test_counts_move_toward_balance_where_shared_groups_cannot_give_them():
    # Alone, class a could give 9 queries. But b's support takes one of p0 to p2, which leaves a 3 + 3 + 1.
    rows = [("a", f"p{n // 3}") for n in range(9)] + [("a", "own")] + [("b", f"p{n // 5}") for n in range(15)]
    catalog = catalog_of(rows, test_classes="ab")
    episodes = plan_of(catalog, shot=1, query=5, query_dirichlet=0.01).sampler.draw(range(20))
    counts_of_a = counts_of(episodes)[episodes.classes == 0]
    assert counts_of_a.max() == 7


def test_large_classes_get_no_note():
    assert plan_of(catalog_of_sizes({"a": 35, "b": 35})).warnings == []


def test_auc_matches_scikit_learn_on_the_classes_that_have_queries(uneven_scores):
    aucs = []
    for scores, labels in zip(uneven_scores.scores, uneven_scores.query_labels, strict=True):
        probabilities = softmax(scores.astype(np.float64), axis=1)
        if len(set(labels)) > 1:
            aucs.append(np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in set(labels)]))
    results = summarise(uneven_scores)
    assert 0 < results["episodes_without_auc"] == 120 - len(aucs)
    ci95 = 1.96 * stats.sem(aucs)
    assert results["auc"] == pytest.approx({"mean": np.mean(aucs), "std": np.std(aucs, ddof=1), "ci95": ci95})


def test_each_classs_figures_match_scikit_learn(uneven_scores):
    true = uneven_scores.class_numbers(uneven_scores.query_labels).ravel()
    predicted = uneven_scores.class_numbers(uneven_scores.predictions).ravel()
    _, sensitivity, f1, _ = precision_recall_fscore_support(true, predicted)
    specificity = [recall_score(true != number, predicted != number) for number in range(3)]
    table = class_metrics([uneven_scores])
    assert table.to_numpy() == pytest.approx(np.column_stack([sensitivity, specificity, f1]))
    results = summarise(uneven_scores)
    assert list(results["per_class_recall"].values()) == pytest.approx(sensitivity)
    assert results["accuracy"]["mean"] == pytest.approx(np.mean(true == predicted))


def test_a_class_with_no_query_at_all_is_left_out(uneven_scores):
    names = uneven_scores.class_numbers(uneven_scores.query_labels)
    lacks_c = (names != 2).all(axis=1)
    by_episode = ("scores", "query_labels", "support_labels", "query", "support", "classes", "episodes")
    scores = replace(uneven_scores, **{name: getattr(uneven_scores, name)[lacks_c] for name in by_episode})
    assert summarise(scores)["per_class_recall"]["c"] is None
    assert list(class_metrics([scores]).index) == ["a", "b"]

    rates = np.linspace(0, 1, 201)
    probabilities = softmax(scores.scores.astype(np.float64), axis=2)
    curves = []
    for number in (0, 1):
        of_class = probabilities.transpose(0, 2, 1)[scores.classes == number]
        curves.append(np.interp(rates, *roc_curve((names[lacks_c] == number).ravel(), of_class.ravel())[:2]))
    assert mean_roc(scores, rates).mean() == pytest.approx(np.mean(curves), abs=0.005)


def test_a_paired_differences_intervals_match_deleting_each_group_in_turn(uneven_scores):
    scores = uneven_scores
    correct = {"pnet": scores.correct.astype(float), "first class": (scores.query_labels == 0).astype(float)}
    values = correct["pnet"] - correct["first class"]
    support = scores.image_groups[scores.support]
    query = scores.image_groups[scores.query]
    variance = 0
    for label in "abc":
        groups = [f"{label}{number}" for number in range(12)]
        left = [values[(query != group) & ~(support == group).any(axis=1, keepdims=True)].mean() for group in groups]
        variance += 11 * np.var(left)
    (difference,) = paired_differences(scores, correct)
    assert difference.ci95_groups == pytest.approx(1.96 * variance**0.5)
    assert difference.ci95 == pytest.approx(1.96 * stats.sem(values.mean(axis=1)))


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(228, 98, 73), (17, 16, 13)], ids=str)
def test_ci95_groups_covers_the_truth_with_unbalanced_queries(sizes):
    batches = batches_of(catalog_of_sizes(dict(zip("abc", sizes, strict=True))), 2000, query_dirichlet=2)
    truth = true_accuracy()
    covered = []
    for study in range(200):
        scores = gaussian_study(batches, seed=study)
        covered.append(abs(scores.correct.mean() - truth) <= group_interval(scores, scores.correct).half_width)
    print(f"{sizes}: ci95_groups covers {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.88


def test_only_the_reported_episodes_are_unbalanced():
    protocol = fsl.Protocol(way=3, stage="val", query_dirichlet=2)
    data = fsl.EpisodeDataModule(fsl.load_catalog("digits"), protocol, fsl.Training())
    assert counts_of(data.test_sampler.draw(range(5))).std() > 0
    assert counts_of(data.val_sampler.draw(range(5))).std() == 0
    assert counts_of(data.train_sampler.draw(range(5))).std() == 0


@pytest.mark.slow
def test_a_run_with_one_class_in_each_episodes_queries_has_no_auc_and_is_not_paired(medfsl, tiny_backbone):
    keys = ("evaluate", "model=pnet", f"backbone={tiny_backbone}", "way=2", "query=2", "episodes=3")
    status, out, err = medfsl(*keys, "query_dirichlet=0.001", "out=uneven")
    assert status == 0, err
    assert "2-way 5-shot, 4 queries in unequal shares (query_dirichlet=0.001)" in out
    assert "leaves out 3 episodes" in out
    assert fsl.read_results("uneven")["auc"] == {"mean": None, "std": None, "ci95": None}
    assert pd.read_csv("uneven/episodes.csv")["auc"].isna().all()

    assert medfsl(*keys, "out=even").status == 0
    status, _, err = medfsl("compare", "runs=[even,uneven]", "out=report")
    assert status == 2
    assert "query_dirichlet=None against 0.001" in err

    assert medfsl(*keys, "query_dirichlet=0.001", "model=rrpnet", "out=rival").status == 0
    status, _, err = medfsl("compare", "runs=[uneven,rival]", "out=report")
    assert status == 0, err


@pytest.mark.parametrize("value", ["0", "-2", "true", "two", "nan", "inf", "1e300", "1e-300", "[1,2]"])
def test_a_bad_value_gets_one_message(refused, value):
    assert "Give a number from 0.001 to 1,000,000" in refused("evaluate", f"query_dirichlet={value}")
