"""A test of any head against the contract in `fsl.heads.Head`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fsl.heads import Head

QUERIES, EPISODES = 6, 3


class _Batch(NamedTuple):
    support: Tensor
    labels: Tensor
    query: Tensor
    n_classes: int


def check_head(head: Head, feature_size: int = 64, tolerance: float = 1e-3) -> None:
    """Raise an AssertionError that names the first rule that `head` breaks.

    `tolerance` is a share of the scores' range.
    """
    for sizes in ([1, 1], [2] * 5, [5, 5], [5] * 5, [1, 4, 7]):
        batch, _ = _separate_classes(sizes, feature_size)
        _check_shapes(head, batch)
        _check_independence(head, batch, tolerance)
        if head.trainable:
            _check_gradients(head, batch)
    batch, truth = _separate_classes([6, 8, 10], feature_size)
    accuracy = (head(*batch).argmax(dim=2) == truth).float().mean()
    _require(
        accuracy >= 0.9,
        f"on well-separated classes, the highest score must be the right one's (it was for {accuracy:.0%})",
    )


def _require(holds: Tensor | bool, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The head breaks its contract: {rule}.")


def _separate_classes(sizes: Sequence[int], feature_size: int) -> tuple[_Batch, Tensor]:
    """Non-negative features, with each episode's supports in another order; and the queries' labels."""
    generator = torch.Generator().manual_seed(0)
    ordered = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    labels = torch.stack([ordered[torch.randperm(len(ordered), generator=generator)] for _ in range(EPISODES)])
    truth = torch.arange(QUERIES).repeat(EPISODES, 1) % len(sizes)
    centres = torch.randn(EPISODES, len(sizes), feature_size, generator=generator)
    support, query = (
        (
            centres.take_along_dim(each.unsqueeze(2), 1)
            + 0.2 * torch.randn(*each.shape, feature_size, generator=generator)
        ).relu()
        for each in (labels, truth)
    )
    return _Batch(support, labels, query, len(sizes)), truth


def _check_shapes(head: Head, batch: _Batch) -> None:
    before = [each.clone() for each in batch[:3]]
    state = head.fit(batch.support, batch.labels, batch.n_classes)
    plain = isinstance(state, dict) and all(isinstance(each, Tensor) for each in state.values())
    _require(plain, "fit must return a dictionary of tensors")
    _require(
        all(each.shape[:1] == (EPISODES,) for each in state.values()), "every tensor of the state must be [B, ...]"
    )
    scores = head.score(state, batch.query)
    _require(
        scores.shape == (EPISODES, QUERIES, batch.n_classes), f"scores must be [B, Q, C], not {list(scores.shape)}"
    )
    _require(scores.isfinite().all(), "scores must be finite, with one support a class too")
    _require(all(map(torch.equal, before, batch[:3])), "it must not change its inputs")


def _check_independence(head: Head, batch: _Batch, tolerance: float) -> None:
    support, labels, query, n_classes = batch
    expected = head(*batch).detach()

    def agrees(scores: Tensor, wanted: Tensor) -> Tensor:
        return (scores - wanted).abs().max() <= tolerance * (expected.max() - expected.min())

    _require(agrees(head(*batch), expected), "the same episodes must give the same scores")
    state = head.fit(support, labels, n_classes)
    head.fit(support.roll(1, 0), labels.roll(1, 0), n_classes)
    _require(
        agrees(head.score(state, query), expected), "score must use the state it is given, and none left on the module"
    )
    alone = head(support, labels, query[:, 2:3], n_classes)
    _require(agrees(alone, expected[:, 2:3]), "a query's scores must not depend on the other queries")
    alone = head(support[1:2], labels[1:2], query[1:2], n_classes)
    _require(agrees(alone, expected[1:2]), "an episode's scores must not depend on the other episodes")


def _check_gradients(head: Head, batch: _Batch) -> None:
    support, query = batch.support.clone().requires_grad_(), batch.query.clone().requires_grad_()
    scores = head(support, batch.labels, query, batch.n_classes)
    _require(scores.requires_grad, "a trainable head's scores must have gradients")
    gradients = torch.autograd.grad(scores.sum(), (support, query), allow_unused=True, materialize_grads=True)
    _require(all(each.isfinite().all() for each in gradients), "gradients must be finite, with one support a class too")
