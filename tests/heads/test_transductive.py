"""The transductive heads against easyfsl, and against their papers' formulas written out for one episode."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy, normalize, one_hot

import fsl
from fsl.errors import UserError
from fsl.heads import SimpleShot
from fsl.heads.calling import prepared_copy

NAMES = ["tim", "alpha_tim", "bdcspn", "laplacianshot", "ptmap", "transductive_finetune"]
every_head = pytest.mark.parametrize("name", NAMES)
FEW_STEPS = {"tim": {"iterations": 20}, "alpha_tim": {"iterations": 20}}


class Episodes(NamedTuple):
    support: torch.Tensor
    labels: torch.Tensor
    query: torch.Tensor
    truth: torch.Tensor
    way: int

    def scored_by(self, name, **settings):
        head = fsl.HEADS.build(fsl.Spec(name, settings)).eval()
        return head(self.support, self.labels, self.query, self.way)

    def one_by_one(self, score):
        return torch.stack([score(*episode) for episode in zip(self.support, self.labels, self.query, strict=True)])

    def scored_by_easyfsl(self, name, **settings):
        model = getattr(pytest.importorskip("easyfsl.methods"), name)(**settings)

        def score(support, labels, query):
            model.process_support_set(support, labels)
            return model(query).detach()

        return self.one_by_one(score)


def draw(shots=(3, 3, 3), queries=(12, 5, 1), gap=0.5, signed=True, dtype=torch.float32, count=2):
    """Episodes whose classes overlap, with the supports in a different order in each."""
    torch.manual_seed(0)
    classes = torch.arange(len(shots))
    in_order = classes.repeat_interleave(torch.tensor(shots))
    labels = torch.stack([in_order[torch.randperm(len(in_order))] for _ in range(count)])
    truth = classes.repeat_interleave(torch.tensor(queries)).repeat(count, 1)
    centres = gap * torch.randn(count, len(shots), 24, dtype=dtype)

    def features_of(owners):
        features = one_hot(owners, len(shots)).to(dtype) @ centres + torch.randn(*owners.shape, 24, dtype=dtype)
        return features if signed else features.relu()

    return Episodes(features_of(labels), labels, features_of(truth), truth, len(shots))


def assert_agree(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def means_of(support, labels):
    return torch.stack([support[labels == label].mean(dim=0) for label in labels.unique()])


def squared_distances(images, prototypes):
    return (images[:, None] - prototypes).square().sum(dim=2)


def cosines(images, prototypes):
    return cosine_similarity(images[:, None], prototypes[None], dim=2)


# Against easyfsl

any_shots = pytest.mark.parametrize("shots", [(1, 1, 1), (2, 5, 3)])


@any_shots
def test_tim_gives_easyfsls_scores(shots):
    episodes = draw(shots)
    ours = episodes.scored_by("tim", iterations=50, temperature=10, support_weight=1, similarity="cosine")
    # easyfsl leaves the temperature out of its last scores.
    assert_agree(ours, 10 * episodes.scored_by_easyfsl("TIM", feature_normalization=2))


@pytest.mark.parametrize("rate", [5e-5, 1e-2])
def test_transductive_finetune_gives_easyfsls_scores(rate):
    episodes = draw((2, 5, 3))
    ours = episodes.scored_by("transductive_finetune", learning_rate=rate, temperature=1, similarity="distance")
    theirs = episodes.scored_by_easyfsl("TransductiveFinetuning", fine_tuning_lr=rate, feature_normalization=2)
    assert_agree(ours, theirs)


@any_shots
def test_bdcspn_gives_easyfsls_scores(shots):
    episodes = draw(shots)
    ours = episodes.scored_by("bdcspn", temperature=1, kept_queries="all", score_shifted=False)
    assert_agree(ours, episodes.scored_by_easyfsl("BDCSPN", feature_normalization=2))


@any_shots
def test_laplacianshot_gives_easyfsls_scores(shots):
    episodes = draw(shots)
    ours = episodes.scored_by("laplacianshot", neighbours=2, iterations=3, score_shifted=False)
    # easyfsl counts a query among its own neighbours, and may stop early after its third step.
    theirs = episodes.scored_by_easyfsl("LaplacianShot", knn=3, inference_steps=3, feature_normalization=2)
    assert_agree(ours.exp(), theirs)

    ours = episodes.scored_by("laplacianshot", neighbours=2, score_shifted=False)
    theirs = episodes.scored_by_easyfsl("LaplacianShot", knn=3, feature_normalization=2)
    assert torch.equal(ours.argmax(dim=2), theirs.argmax(dim=2))


@any_shots
def test_ptmap_gives_easyfsls_scores(shots):
    episodes = draw(shots, signed=False)
    # The square roots of features that sum to 1 have unit length.
    support, query = (normalize(features, p=1, dim=2) for features in (episodes.support, episodes.query))
    ours = episodes._replace(support=support, query=query).scored_by("ptmap", iterations=10, centre=False)
    assert_agree(ours.exp(), episodes.scored_by_easyfsl("PTMAP", feature_normalization=1))


def test_simpleshot_gives_easyfsls_scores():
    episodes = draw()
    training = torch.rand(10, 24)
    head = prepared_copy(SimpleShot(), training, torch.arange(10) % 2)
    theirs = episodes.scored_by_easyfsl("SimpleShot", feature_centering=training.mean(dim=0), feature_normalization=2)
    ours = head(episodes.support, episodes.labels, episodes.query, episodes.way)
    # We follow the paper's Euclidean distance. easyfsl's cosine differs from it by the length of each class's mean.
    lengths = episodes.one_by_one(lambda x, y, _: means_of(normalize(x - training.mean(dim=0)), y).norm(dim=1))[:, None]
    assert_agree(ours, 2 * lengths * theirs - 1 - lengths.square())


# Against the papers


def shannon(probabilities):
    return -(probabilities * probabilities.log()).sum(dim=-1)


def tuned_by_autograd(episodes, logits_of, loss_of, steps, rate):
    def score(support, labels, query):
        support, query = normalize(support), normalize(query)
        prototypes = means_of(support, labels).requires_grad_()
        optimizer = torch.optim.Adam([prototypes], lr=rate)
        for _ in range(steps):
            optimizer.zero_grad()
            support_loss = cross_entropy(logits_of(support, prototypes), labels)
            loss_of(support_loss, logits_of(query, prototypes).softmax(dim=1)).backward()
            optimizer.step()
        return logits_of(query, prototypes).detach()

    return episodes.one_by_one(score)


def tims_logits(images, prototypes):
    return -15 / 2 * squared_distances(images, prototypes)


def test_tim_follows_its_paper():
    def loss(support_loss, p):
        return 0.1 * support_loss - shannon(p.mean(dim=0)) + 0.1 * shannon(p).mean()

    episodes = draw(dtype=torch.float64)
    ours = episodes.scored_by("tim", iterations=30, learning_rate=0.003)
    assert_agree(ours, tuned_by_autograd(episodes, tims_logits, loss, 30, 0.003), 1e-7)


@pytest.mark.parametrize(("shot", "setting", "alpha"), [(1, "auto", 2), (3, "auto", 5), (5, "auto", 7), (5, 1.5, 1.5)])
def test_alpha_tim_follows_its_paper(shot, setting, alpha):
    def loss(support_loss, p):
        information = (p.pow(alpha).sum(dim=1).mean() - p.mean(dim=0).pow(alpha).sum()) / (alpha - 1)
        return support_loss - information

    episodes = draw([shot] * 3, dtype=torch.float64)
    ours = episodes.scored_by("alpha_tim", alpha=setting, iterations=30, learning_rate=0.003)
    assert_agree(ours, tuned_by_autograd(episodes, tims_logits, loss, 30, 0.003), 1e-7)


def test_transductive_finetune_has_its_papers_cosine_classifier():
    episodes = draw(dtype=torch.float64)
    ours = episodes.scored_by("transductive_finetune")
    naive = tuned_by_autograd(episodes, cosines, lambda support_loss, p: support_loss + shannon(p).mean(), 25, 5e-5)
    assert_agree(ours, naive, 1e-7)


def rectified(support, labels, query, temperature, most):
    support, query = normalize(support), normalize(query)
    query = query + support.mean(dim=0) - query.mean(dim=0)
    means = means_of(support, labels)
    confidences, guesses = cosines(query, means).max(dim=1)
    prototypes = []
    for label, mean in enumerate(means):
        surest = confidences[guesses == label].argsort(descending=True)[:most]
        images = torch.cat([support[labels == label], query[guesses == label][surest]])
        prototypes.append((temperature * cosine_similarity(images, mean[None])).softmax(dim=0) @ images)
    return torch.stack(prototypes), query


def test_bdcspn_keeps_the_surest_queries_and_scores_the_shifted_ones():
    def naive(support, labels, query):
        prototypes, shifted = rectified(support, labels, query, temperature=10, most=8)
        return 10 * cosines(shifted, prototypes)

    episodes = draw(queries=(30, 5, 1))
    assert_agree(episodes.scored_by("bdcspn"), episodes.one_by_one(naive))


def test_laplacianshot_scores_the_shifted_queries_with_two_other_neighbours():
    def naive(support, labels, query):
        prototypes, shifted = rectified(support, labels, query, temperature=1, most=None)
        costs = squared_distances(shifted, prototypes)
        neighbours = squared_distances(shifted, shifted).argsort(dim=1)[:, 1:3]
        shares = (-costs).softmax(dim=1)
        for _ in range(20):
            shares = (0.7 * shares[neighbours].sum(dim=1) - costs).softmax(dim=1)
        return shares.log()

    episodes = draw()
    assert_agree(episodes.scored_by("laplacianshot"), episodes.one_by_one(naive))


def test_ptmap_centres_supports_and_queries_apart_and_keeps_signs():
    def transformed(features):
        features = normalize(features.sign() * (features.abs() + 1e-6).sqrt())
        return normalize(features - features.mean(dim=0))

    def transported(query, centres):
        plan = (-10 * squared_distances(query, centres)).exp()
        for _ in range(400):
            plan = normalize(plan, p=1, dim=0)
            plan = normalize(plan, p=1, dim=1)
        return plan

    def naive(support, labels, query):
        support, query = transformed(support), transformed(query)
        centres = means_of(support, labels)
        for _ in range(3):
            shares = torch.cat([one_hot(labels), transported(query, centres)])
            means = shares.T @ torch.cat([support, query]) / shares.sum(dim=0)[:, None]
            centres = centres + 0.2 * (means - centres)
        return transported(query, centres)

    # Three classes can't share 17 queries in whole numbers.
    episodes = draw(queries=(11, 5, 1), dtype=torch.float64)
    assert_agree(episodes.scored_by("ptmap", iterations=3).exp(), episodes.one_by_one(naive))


# What every one must do


@every_head
@pytest.mark.parametrize("queries", [(14, 0, 3), (9, 0, 0), (0, 1, 0)])
def test_a_class_may_have_no_query_and_the_queries_order_tells_nothing(name, queries):
    episodes = draw(queries=queries)
    order = torch.randperm(sum(queries))
    scores = episodes.scored_by(name, **FEW_STEPS.get(name, {}))
    shuffled = episodes._replace(query=episodes.query[:, order]).scored_by(name, **FEW_STEPS.get(name, {}))
    assert scores.isfinite().all()
    assert_agree(shuffled, scores[:, order], 1e-3)


@every_head
def test_blank_images_get_finite_scores(name):
    episodes = draw()
    episodes.support[0] = 0
    episodes.query[:, :9] = 0
    assert episodes.scored_by(name, **FEW_STEPS.get(name, {})).isfinite().all()


def test_alpha_tim_suffers_less_than_tim_from_unequal_classes():
    episodes = draw((5, 5, 5), queries=(36, 6, 3), gap=0.7, count=8)
    accuracy = {}
    for name in ("tim", "alpha_tim"):
        answers = episodes.scored_by(name, iterations=100, learning_rate=0.001).argmax(dim=2)
        accuracy[name] = (answers == episodes.truth).float().mean()
    assert accuracy["alpha_tim"] > accuracy["tim"] + 0.1


@pytest.mark.parametrize("name", ["tim", "alpha_tim"])
def test_tuning_that_diverges_is_reported(name):
    with pytest.raises(UserError, match=r"diverged.*Lower model\.learning_rate"):
        draw().scored_by(name, iterations=20, learning_rate=100)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("tim", "iterations", 0),
        ("tim", "learning_rate", math.nan),
        ("tim", "similarity", "dot"),
        ("alpha_tim", "alpha", 0.5),
        ("alpha_tim", "alpha", "best"),
        ("bdcspn", "kept_queries", "some"),
        ("laplacianshot", "neighbours", 1.5),
        ("ptmap", "step_size", 2),
        ("transductive_finetune", "centre", "yes please"),
    ],
)
def test_a_bad_setting_is_named(name, key, value):
    with pytest.raises(UserError, match=f"model.{key}"):
        fsl.HEADS.build(fsl.Spec(name, {key: value}))


@every_head
def test_each_declares_that_it_is_transductive(name):
    assert fsl.HEADS.build(fsl.Spec(name)).transductive


@pytest.mark.slow
@every_head
def test_each_runs_on_unbalanced_digits_and_says_that_it_is_transductive(medfsl, tiny_backbone, name):
    keys = [f"model={name}", "data=digits", f"backbone={tiny_backbone}", "query_dirichlet=2", "episodes=10", "out=run"]
    status, out, err = medfsl("evaluate", *keys)
    assert status == 0, err
    assert "transductive" in out + err
    # The backbone has random weights, and guessing gets 0.2.
    assert json.loads(Path("run/results.json").read_text())["accuracy"]["mean"] > 0.35


def test_fit_refuses_a_transductive_model(refused):
    assert "model=tim is transductive" in refused("fit", "model=tim", "data=digits")
