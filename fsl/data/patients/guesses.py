"""Telling patients from kinds of picture, among the values that one part of many paths takes."""

import re
from collections.abc import Collection, Mapping, Sequence
from statistics import median
from typing import NamedTuple

# A name or a number after one of these stands for a kind of picture, or for where and when it was taken.
KIND_WORDS = frozenset(
    (
        *("site", "center", "centre", "hospital", "clinic", "cohort", "scanner", "camera", "cam", "device"),
        *("batch", "part", "fold", "set", "split", "images", "imgs", "photos", "data", "dcim"),
        *("class", "label", "grade", "stage", "level", "type", "x", "y", "mag", "year", "month", "week", "day"),
        # A camera's own folders, such as 100CANON.
        *("canon", "apple", "nikon", "msdcf", "olymp", "pana", "fuji", "gopro", "andro", "media"),
    )
)
# These count one patient's pictures.
COUNTING_WORDS = frozenset(("view", "visit", "slice", "frame", "aug", "rot"))
# An earlier date than these is a birthday, and so part of an id.
DATE = re.compile(
    r"""
    (?<!\d)
    (?: (?:199|20[0-3])\d (?P<mark>[-_.]?) (?:0[1-9]|1[0-2]) (?P=mark) (?:[0-2]\d|3[01])
      | [0-3]\d [-.] [0-3]\d [-.] (?:199|20[0-3])\d )
    (?: (?:[-_\ t]|\ at\ )? [0-2]?\d [-_.:]? [0-5]\d [-_.:]? [0-5]\d \d{0,3} )?  # Any time of day.
    (?!\d)
    """,
    re.VERBOSE | re.IGNORECASE,
)
YEARS = range(1980, 2040)
# Fewer different values than this are more likely views or clinics than patients, unless they look like ids.
FEWEST_PATIENTS = 4
# Words are taken for surnames only if there are this many, and few pictures to each. Otherwise they are subtypes.
FEWEST_SURNAMES = 8
MOST_PICTURES_TO_A_SURNAME = 20
# With fewer than `FEWEST_SURNAMES` values, short numbers with more pictures than this are codes for kinds.
MOST_PICTURES_TO_A_CODE = 50
LONG_NUMBER = 4

# The rows that share each value.
Rows = Mapping[str, Sequence[int]]


class Guess(NamedTuple):
    """Whom a picture may show.

    Attributes:
        key: Pictures with one key may show one patient. It is empty if there is no guess.
        is_marked: Whether the name says that it is a patient's, as `patient12` does.
    """

    key: str = ""
    is_marked: bool = False


def are_surnames(words: Rows, labels: Sequence[object]) -> bool:
    if len(words) < FEWEST_SURNAMES:
        return False
    n_classes = len({labels[row] for rows in words.values() for row in rows})
    return len(words) >= 3 * n_classes and 1 < median(map(len, words.values())) <= MOST_PICTURES_TO_A_SURNAME


def are_many_and_no_classes(values: Rows, labels: Sequence[object]) -> bool:
    if len(values) < FEWEST_PATIENTS or are_classes(values, labels):
        return False
    return len(values) >= FEWEST_SURNAMES or median(map(len, values.values())) <= MOST_PICTURES_TO_A_CODE


def are_classes(values: Rows, labels: Sequence[object]) -> bool:
    """Tell values that stand for the classes, one for each."""
    pairs = {(value, labels[row]) for value, rows in values.items() for row in rows}
    return len(pairs) == len(values) == len({label for _, label in pairs})


def are_years(names: Collection[str]) -> bool:
    return len(names) < 2 * FEWEST_SURNAMES and all(name.isdecimal() and int(name) in YEARS for name in names)
