"""Sensitivity, specificity and their kin, over all the episodes of some runs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fsl.evaluation.metrics import confusion_matrix
from fsl.evaluation.scores import Scores


def class_metrics(runs: Sequence[Scores]) -> pd.DataFrame:
    """One row a class. A query counts against a class only in the episodes where that class could be chosen."""
    confusion = np.sum([confusion_matrix(scores) for scores in runs], axis=0)
    offered = sum(np.bincount(each.classes.ravel(), minlength=len(confusion)) * each.query.shape[1] for each in runs)
    right, actual, chosen = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        columns = {
            "sensitivity": right / actual,
            "specificity": 1 - (chosen - right) / (offered - actual),
            "F1": 2 * right / (actual + chosen),
        }
    return pd.DataFrame(columns, index=runs[0].class_names)[actual > 0]
