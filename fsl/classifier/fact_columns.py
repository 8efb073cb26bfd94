"""Turning the text in a column of the user's table into numbers for a regression."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from fsl.data.tables.extra_columns import as_category, as_numbers, holds_numbers, notes_on_text_among_numbers
from fsl.errors import counted
from fsl.metrics.calibration import Floats, Numbers
from fsl.notes import Note

MAX_CATEGORIES = 100
# One patient's value teaches nothing about another's, and may be a name, which must not be stored.
MIN_PATIENTS_PER_CATEGORY = 2
# Numbers are clipped to the range that leaves this share of the fitted ones outside each end. That keeps a slip, such
# as an age of 650, from deciding a case.
CLIPPED_SHARE = 0.01


@dataclass(frozen=True)
class FactColumn:
    """The encoding of one column. A blank becomes all zeros, which is the average of the filled cells.

    So the regression can't learn from a cell's being blank, which tells how the data was collected and not what the
    patient has. The attributes are stored by name, so their names are part of the classifier's format.

    Attributes:
        name: The column's name.
        shares: For a column of categories, the share of the filled cells that holds each.
        scale: For a column of numbers, their `low` and `high` ends, `mean` and standard `deviation`.
    """

    name: str
    shares: dict[str, float] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, name: str, cells: list[str], groups: Numbers) -> Self:
        """Learn the encoding from N cells, and their patients' numbers [N]."""
        if holds_numbers(cells):
            numbers = as_numbers(cells)
            low = float(np.nanquantile(numbers, CLIPPED_SHARE, method="higher"))
            high = float(np.nanquantile(numbers, 1 - CLIPPED_SHARE, method="lower"))
            if high <= low:  # Clipping would erase a rare finding that is written as 0 or 1.
                low = float(np.nanmin(numbers))
                high = float(np.nanmax(numbers))
            clipped = numbers.clip(low, high)
            deviation = float(np.nanstd(clipped)) if high > low else 1.0
            return cls(
                name, scale={"low": low, "high": high, "mean": float(np.nanmean(clipped)), "deviation": deviation}
            )

        rows = pd.DataFrame({"category": [as_category(text) for text in cells], "patient": groups})
        patients = rows[rows["category"] != ""].groupby("category")["patient"].nunique()
        common = patients[patients >= MIN_PATIENTS_PER_CATEGORY].nlargest(MAX_CATEGORIES).index
        shares = rows["category"][rows["category"].isin(common)].value_counts(normalize=True).sort_index()
        return cls(name, shares={str(category): float(share) for category, share in shares.items()})

    def encode(self, cells: list[str]) -> Floats:
        """Return standardised numbers [N, 1], or centred indicators [N, K] of the K categories."""
        if self.scale:
            clipped = self._numbers(cells).clip(self.scale["low"], self.scale["high"])
            return np.nan_to_num((clipped - self.scale["mean"]) / self.scale["deviation"])[:, None]
        categories = np.array([as_category(text) for text in cells], dtype=object)
        indicators = categories[:, None] == np.array(self._categories, dtype=object)
        is_known = indicators.any(axis=1, keepdims=True)
        return is_known * (indicators - np.array(list(self.shares.values())))

    def notes_on(self, cells: list[str]) -> list[Note]:
        """Name the cells that can't be used as they are."""
        if not any(as_category(text) for text in cells):
            return [Note("blank_column", f"The column {self.name} is blank in every row, so it adds nothing.")]
        if self.scale:
            return [*notes_on_text_among_numbers(self.name, cells), *self._notes_on_range(cells)]
        unknown = [text for text in cells if as_category(text) and as_category(text) not in self._categories]
        if not unknown:
            return []
        message = (
            f"In the column {self.name}, {counted(len(unknown), 'cell')} will count as blank, because too few of the "
            "fitted patients had that value."
        )
        return [Note("unknown_values", message, sorted(set(unknown)))]

    @cached_property
    def _categories(self) -> list[str]:
        return [as_category(category) for category in self.shares]

    def _numbers(self, cells: list[str]) -> Floats:
        """Read cells beside the fitted range, which tells whether -1 is a value or stands for "unknown"."""
        return as_numbers([*cells, str(self.scale["low"]), str(self.scale["high"])])[: len(cells)]

    def _notes_on_range(self, cells: list[str]) -> list[Note]:
        """Name numbers far outside the fitted ones, such as 999 for "unknown", or all outside if most of them are."""
        low = self.scale["low"]
        high = self.scale["high"]
        numbers = self._numbers(cells)
        distances = np.abs(numbers - numbers.clip(low, high))
        are_mostly_outside = (distances > 0).sum() > (distances == 0).sum()
        allowed = 0 if are_mostly_outside else high - low
        outside = list(compress(cells, distances > allowed))
        if not outside:
            return []
        message = (
            f"In the column {self.name}, {counted(len(outside), 'number')} outside the usual {low:g} to {high:g} will "
            "count as the nearer of those. Check the unit, and leave a cell empty if its value is unknown."
        )
        return [Note("numbers_out_of_range", message, sorted(set(outside)))]
