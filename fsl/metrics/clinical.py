"""Each class's sensitivity, specificity and F1, over all the episodes of some runs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsl.metrics.episodes import confusion_matrix
from fsl.metrics.scores import Scores


def class_metrics(runs: Sequence[Scores]) -> pd.DataFrame:
    """Return a table with the columns `sensitivity`, `specificity` and `F1`, and a row for each class with a query.

    A query is a negative for a class only in the episodes that hold that class, since elsewhere it can't be chosen.
    """
    confusion = np.sum([confusion_matrix(scores) for scores in runs], axis=0)
    offered = np.sum([_queries_offered_each_class(scores) for scores in runs], axis=0)
    true_positives = confusion.diagonal()
    positives = confusion.sum(axis=1)
    predicted_positives = confusion.sum(axis=0)
    false_positives = predicted_positives - true_positives
    negatives = offered - positives
    with np.errstate(invalid="ignore"):  # A class with no query, or no negatives, gives 0 / 0.
        columns = {
            "sensitivity": true_positives / positives,
            "specificity": 1 - false_positives / negatives,
            "F1": 2 * true_positives / (positives + predicted_positives),
        }
    table = pd.DataFrame(columns, index=runs[0].class_names)
    return table[positives > 0]


def _queries_offered_each_class(scores: Scores) -> NDArray[np.int64]:
    """Count, for each of `class_names`, the queries of all the episodes that hold it."""
    episodes_with_class = np.bincount(scores.classes.ravel(), minlength=len(scores.class_names))
    queries_per_episode = scores.query.shape[1]
    return episodes_with_class * queries_per_episode
