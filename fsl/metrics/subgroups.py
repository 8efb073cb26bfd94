"""Dividing a study's images by a column of the user's table, such as skin type or age, and assessing each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from fsl.data.tables.extra_columns import (
    MAX_NUMBERS_AS_CATEGORIES,
    as_category,
    as_numbers,
    holds_numbers,
    notes_on_text_among_numbers,
)
from fsl.metrics.assessment import Assessment, LabelledPredictions, Mask
from fsl.metrics.calibration import Floats, Numbers
from fsl.notes import Note

BLANK = "(blank)"
OTHER_VALUES = "(rarer values)"
MAX_NAMED_VALUES = 20
# A value that only one patient has may be a name or a date of birth, so no report shows it.
MIN_PATIENTS_TO_NAME = 2
BINS = 4


@dataclass(frozen=True)
class Subgroups:
    """A study's figures for each value, or each range of values, of one column.

    Attributes:
        column: The column's name.
        assessments: The figures of each subgroup, by its name.
    """

    column: str
    assessments: dict[str, Assessment]

    @classmethod
    def of(cls, column: str, cells: Sequence[str], predictions: LabelledPredictions) -> Self:
        """Assess N predictions by the text of their N cells."""
        masks = subgroup_masks(cells, predictions.groups)
        return cls(column, {name: Assessment.of(predictions.take(mask)) for name, mask in masks.items()})

    def to_json(self, class_names: Sequence[object]) -> dict[str, Any]:
        """Return each subgroup's figures as plain values, by its name."""
        return {
            name: {"too_few_patients": assessment.has_too_few_patients, **assessment.to_json(class_names)}
            for name, assessment in self.assessments.items()
        }


def subgroups_by(cells: pd.DataFrame, predictions: LabelledPredictions) -> list[Subgroups]:
    """Assess N predictions by each column of a table with N rows."""
    return [Subgroups.of(column, cells[column].tolist(), predictions) for column in cells.columns]


def notes_on_subgroups(cells: pd.DataFrame) -> list[Note]:
    """Name the filled cells that fall into the blank subgroup, because they are text in a column that is binned."""
    binned = [column for column in cells.columns if _is_binned(cells[column].tolist())]
    return [note for column in binned for note in notes_on_text_among_numbers(column, cells[column])]


def subgroup_masks(cells: Sequence[str], groups: Numbers) -> dict[str, Mask]:
    """Return a mask [N] of each subgroup's rows by its name, from N cells and their patients' numbers [N].

    Every row is in exactly one subgroup, and no subgroup is empty.
    """
    masks = _bins(as_numbers(cells)) if _is_binned(cells) else _categories(cells, groups)
    return {name: mask for name, mask in masks.items() if mask.any()}


def _is_binned(cells: Sequence[str]) -> bool:
    if not holds_numbers(cells):
        return False
    numbers = as_numbers(cells)
    return len(np.unique(numbers[~np.isnan(numbers)])) > MAX_NUMBERS_AS_CATEGORIES


def _bins(numbers: Floats) -> dict[str, Mask]:
    """Cut numbers [N] at their quartiles."""
    edges = np.unique(np.nanquantile(numbers, np.arange(1, BINS) / BINS, method="higher"))
    masks = {f"under {edges[0]:.15g}": numbers < edges[0]}
    for low, high in pairwise(edges):
        masks[f"{low:.15g} to under {high:.15g}"] = (low <= numbers) & (numbers < high)
    masks[f"{edges[-1]:.15g} and over"] = numbers >= edges[-1]
    return masks | {BLANK: np.isnan(numbers)}


def _categories(cells: Sequence[str], groups: Numbers) -> dict[str, Mask]:
    categories = np.array([as_category(text) for text in cells], dtype=object)
    is_blank = categories == ""
    patients = pd.Series(groups[~is_blank]).groupby(categories[~is_blank]).nunique()
    named = sorted(patients[patients >= MIN_PATIENTS_TO_NAME].nlargest(MAX_NAMED_VALUES).index)
    are_numbers = not np.isnan(as_numbers(named)).any()
    if are_numbers:
        named.sort(key=float)

    masks = {}
    for category in named:
        mask = categories == category
        name = category if are_numbers else cells[int(mask.argmax())]
        # A value that is spelt like one of our own subgroups must not take its place.
        masks[f'"{name}"' if name in (BLANK, OTHER_VALUES) else name] = mask
    return masks | {OTHER_VALUES: ~is_blank & ~np.isin(categories, named), BLANK: is_blank}
