"""Dividing a study's images by a column of the user's table, such as skin type or age."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from fsl.data.tables.extra_columns import (
    MAX_NUMBERS_AS_CATEGORIES,
    as_category,
    as_numbers,
    holds_numbers,
    notes_on_text_among_numbers,
)
from fsl.metrics.calibration import Floats, Mask, Numbers
from fsl.notes import Note

BLANK = "(blank)"
OTHER_VALUES = "(rarer values)"
MAX_NAMED_VALUES = 20
# A value that only one patient has may be a name or a date of birth, so no report shows it.
MIN_PATIENTS_TO_NAME = 2
BINS = 4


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
    are_numbers = all(holds_numbers([category]) for category in named)
    if are_numbers:
        named.sort(key=float)

    masks = {}
    for category in named:
        mask = categories == category
        cell = cells[int(mask.argmax())]
        name = category if are_numbers and not cell[-1].isalpha() else cell
        # A value that is spelt like one of our own subgroups must not take its place.
        masks[f'"{name}"' if name in (BLANK, OTHER_VALUES) else name] = mask
    return masks | {OTHER_VALUES: ~is_blank & ~np.isin(categories, named), BLANK: is_blank}
