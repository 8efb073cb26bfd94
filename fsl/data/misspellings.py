"""Labels that look like slips of the keyboard."""

import re
from collections.abc import Iterator, Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

from fsl.data.names import as_number

# BCC and SCC are one letter apart and both real, so a near miss counts only when it is also rare.
RARE_COUNT = 3
RARE_SHARE = 0.05
# A label of this many characters may hold two slips. A shorter one may hold one, unless it is a single character.
LONG_LABEL = 8

PUNCTUATION = re.compile(
    r"""
    [\W_]+ (?=[\s\S])  # Spaces and punctuation that something follows.
    | [^\w+-] $        # A closing mark, unless it is + or -, as in HER2-.
    """,
    re.VERBOSE,
)
# The parts of a label that tell apart grades and subtypes with otherwise equal names.
SUBTYPE_MARKS = re.compile(
    r"""
    \d+            # grade 2
    | [+-] $       # HER2+
    | \b [ivx]+ $  # type II
    | \b [a-z] $   # hepatitis B
    """,
    re.VERBOSE,
)


def misspellings(sizes: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Yield each doubtful label with the commoner one that it resembles, from each label's number of images.

    1. Strip the labels of case, spaces and punctuation.
    2. Find the commoner labels within a few edits of each, by the optimal string alignment distance: the
       Damerau-Levenshtein distance in which no character is edited twice.
    3. Take the closest that is the same when stripped, or that is far commoner and names the same grade or subtype.

    Labels that are numbers are never doubted.
    """
    labels = sorted(sizes, key=lambda label: (-sizes[label], label))
    commonest_first = [label for label in labels if as_number(label) is None]
    stripped = [PUNCTUATION.sub("", label.casefold()) for label in commonest_first]
    for position, label in enumerate(commonest_first):
        for distance, match in _close_matches(stripped[position], stripped[:position]):
            usual = commonest_first[match]
            same_subtype = SUBTYPE_MARKS.findall(label.casefold()) == SUBTYPE_MARKS.findall(usual.casefold())
            if distance == 0 or (same_subtype and _is_rare(sizes[label], sizes[usual])):
                yield label, usual
                break


def _close_matches(label: str, candidates: list[str]) -> list[tuple[float, int]]:
    """Return the distance and the position of each candidate that is a slip or two from a label, closest first."""
    slips = 2 if len(label) >= LONG_LABEL else int(len(label) > 1)
    matches = process.extract(label, candidates, scorer=OSA.distance, score_cutoff=slips, limit=None)
    return sorted((distance, position) for _, distance, position in matches)


def _is_rare(size: int, usual_size: int) -> bool:
    return size < usual_size and size <= max(RARE_COUNT, RARE_SHARE * usual_size)
