"""Metrics of stored scores."""

import numpy as np
import torch
from numpy.typing import NDArray
from torchmetrics.functional.classification import multiclass_confusion_matrix

from fsl.evaluation.scores import Scores

SCORES_AT_ONCE = 2**20


def episode_accuracy(scores: Scores) -> NDArray[np.float64]:
    """[E]."""
    return scores.correct.mean(axis=1)


def episode_auc(scores: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Macro one-vs-rest AUC [E] of the softmax of scores [E, Q, C], over the classes present in labels [E, Q].

    Not torchmetrics' AUROC, which rounds distant scores to tied probabilities and counts an absent class as 0.
    """
    step = max(1, SCORES_AT_ONCE // scores[0].size)
    chunks = zip(torch.tensor(scores).split(step), torch.tensor(labels).split(step), strict=True)
    return torch.cat([_auc(*chunk) for chunk in chunks]).numpy()


def _auc(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    odds = _log_odds(scores.double()).mT.contiguous()
    ordered = odds.sort(dim=2).values
    ranks = (torch.searchsorted(ordered, odds) + torch.searchsorted(ordered, odds, right=True) + 1).double() / 2
    positive = labels.unsqueeze(1) == torch.arange(scores.shape[2]).unsqueeze(1)
    positives, negatives = positive.sum(dim=2), (~positive).sum(dim=2)
    wins = (ranks * positive).sum(dim=2) - (positives * (positives + 1) // 2)
    return (wins / (positives * negatives)).nanmean(dim=1)


def _log_odds(scores: torch.Tensor) -> torch.Tensor:
    """Each class's score against all the others': ordered like its softmax probability, but it never saturates."""
    best, winner = scores.max(dim=2, keepdim=True)
    scores = scores - best
    # Summed in sorted order, so that queries with the same scores in another arrangement tie exactly.
    ordered = scores.sort(dim=2).values
    rest = (ordered.exp().sum(dim=2, keepdim=True) - scores.exp()).log()
    return scores - rest.scatter(2, winner, ordered[:, :, :-1].logsumexp(dim=2, keepdim=True))


def mean_roc(scores: Scores, false_positive_rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sensitivity at each rate: every class's one-vs-rest curve over all its episodes, averaged over the classes."""
    odds, curves = _log_odds(torch.from_numpy(scores.scores).double()).numpy(), []
    for number in np.unique(scores.classes):
        episodes, labels = np.nonzero(scores.classes == number)
        own, positive = odds[episodes, :, labels], scores.query_labels[episodes] == labels[:, None]
        thresholds = np.quantile(own[~positive], 1 - false_positive_rates)
        curves.append(1 - np.searchsorted(np.sort(own[positive]), thresholds, side="right") / positive.sum())
    return np.mean(curves, axis=0)


def confusion_matrix(scores: Scores) -> NDArray[np.int64]:
    """Counts [true, predicted] over all episodes, in the order of `class_names`."""
    predicted, true = (
        torch.from_numpy(scores.class_numbers(each)) for each in (scores.predictions, scores.query_labels)
    )
    return multiclass_confusion_matrix(predicted, true, len(scores.class_names), validate_args=False).numpy()
