"""Metrics of stored scores. Shapes are in E episodes, each with Q queries and C classes."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from fsl.metrics.scores import Scores

# This limits the memory that the AUC takes.
SCORES_AT_ONCE = 2**20


def episode_accuracy(scores: Scores) -> NDArray[np.float64]:
    """Return the share [E] of each episode's queries that were classified correctly."""
    return scores.correct.mean(axis=1)


def episode_auc(scores: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each episode's macro one-vs-rest AUC [E], from scores [E, Q, C] and the true labels [E, Q].

    The AUC is computed as the Mann-Whitney U statistic (Hanley and McNeil, 1982):

    1. For each class, rank the queries by their softmax probability of it. Tied queries share their mean rank.
    2. From the ranks of the class's own queries, count the pairs in which one of them outranks another class's.
    3. Divide by the number of such pairs, and average over the classes that have a query.

    An episode whose queries are all of one class has no such pairs, and gets NaN.

    torchmetrics' AUROC is not used, as it rounds distant scores to tied probabilities and counts an absent class as 0.
    """
    episodes_at_once = max(1, SCORES_AT_ONCE // scores[0].size)
    score_chunks = torch.tensor(scores).split(episodes_at_once)
    label_chunks = torch.tensor(labels).split(episodes_at_once)
    aucs = [_auc(*chunk) for chunk in zip(score_chunks, label_chunks, strict=True)]
    return torch.cat(aucs).numpy()


def mean_roc(scores: Scores, false_positive_rates: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the sensitivity [R] at each of false_positive_rates [R].

    Each class's one-vs-rest ROC curve is pooled over its episodes. The curves are then averaged at each rate, which
    is vertical averaging (Fawcett, 2006).
    """
    curves = []
    for _, class_odds, is_positive in one_against_the_rest(scores):
        thresholds = np.quantile(class_odds[~is_positive], 1 - false_positive_rates)
        missed = np.searchsorted(np.sort(class_odds[is_positive]), thresholds, side="right")
        curves.append(1 - missed / is_positive.sum())
    if not curves:
        return np.full(len(false_positive_rates), np.nan)
    return np.mean(curves, axis=0)


def one_against_the_rest(scores: Scores) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.bool_]]]:
    """Yield, for each class, the K episodes that hold it, their queries' log odds of it [K, Q], and which are of it.

    A class is passed over unless those episodes hold queries both of it and of others.
    """
    log_odds = _log_odds(torch.from_numpy(scores.scores).double()).numpy()
    for class_number in np.unique(scores.classes):
        episodes, labels = np.nonzero(scores.classes == class_number)
        is_positive = scores.query_labels[episodes] == labels[:, None]
        if is_positive.any() and not is_positive.all():
            yield episodes, log_odds[episodes, :, labels], is_positive


def confusion_matrix(scores: Scores) -> NDArray[np.int64]:
    """Count the queries of all episodes by true class (rows) and predicted class, in the order of `class_names`."""
    predicted = torch.from_numpy(scores.class_numbers(scores.predictions))
    true = torch.from_numpy(scores.class_numbers(scores.query_labels))
    return multiclass_confusion_matrix(predicted, true, len(scores.class_names), validate_args=False).numpy()


def _auc(scores: Tensor, labels: Tensor) -> Tensor:
    """Return the AUC [E] of scores [E, Q, C] and labels [E, Q], all at once."""
    log_odds = _log_odds(scores.double()).mT.contiguous()  # [E, C, Q]
    ordered = log_odds.sort(dim=2).values
    lowest_rank = torch.searchsorted(ordered, log_odds) + 1
    highest_rank = torch.searchsorted(ordered, log_odds, right=True)
    ranks = (lowest_rank + highest_rank).double() / 2

    classes = torch.arange(scores.shape[2])
    is_positive = labels.unsqueeze(1) == classes.unsqueeze(1)  # [E, C, Q]
    positives = is_positive.sum(dim=2)
    negatives = (~is_positive).sum(dim=2)
    rank_sums = ranks.where(is_positive, 0).sum(dim=2)
    u_statistics = rank_sums - positives * (positives + 1) // 2
    class_aucs = u_statistics / (positives * negatives)  # An absent class gives NaN.
    return class_aucs.nanmean(dim=1)


def _log_odds(scores: Tensor) -> Tensor:
    """Return each class's log odds [E, Q, C] against all the other classes, from scores [E, Q, C].

    They are ordered like the softmax probabilities, but never round to 0 or 1.
    """
    scores = scores - scores.amax(dim=2, keepdim=True)
    # Summed in sorted order, so that queries with the same scores in another arrangement tie exactly.
    ordered = scores.sort(dim=2).values
    total = ordered.exp().sum(dim=2, keepdim=True)
    log_others = (total - scores.exp()).log()
    # For the best class that subtraction can lose every digit, so its rivals are summed directly.
    log_rivals_of_best = ordered[:, :, :-1].logsumexp(dim=2, keepdim=True)
    # Every class that shares the best score takes that sum, or rounding would break their tie.
    log_others = torch.where(scores == 0, log_rivals_of_best, log_others)
    return scores - log_others
