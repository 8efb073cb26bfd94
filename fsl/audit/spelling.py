"""Labels that look like slips of the keyboard."""

import re
from collections.abc import Iterator, Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

# BCC and SCC are one letter apart and both real, so a near miss counts only when it is also rare.
RARE_COUNT, RARE_SHARE = 3, 0.05
LONG_LABEL = 8


def misspellings(sizes: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Pairs of a doubtful label and the commoner one that it resembles, from each label's number of images."""
    by_size = sorted(sizes, key=lambda label: (-sizes[label], label))
    bare = [_bare(label) for label in by_size]
    for position, label in enumerate(by_size):
        slips = 2 if len(bare[position]) >= LONG_LABEL else 1 if len(bare[position]) > 1 else 0
        close = process.extract(bare[position], bare[:position], scorer=OSA.distance, score_cutoff=slips, limit=None)
        for _, distance, other in sorted(close, key=lambda match: match[1:]):
            usual = by_size[other]
            rare = sizes[label] < sizes[usual] and sizes[label] <= max(RARE_COUNT, RARE_SHARE * sizes[usual])
            if distance == 0 or (rare and _marks(label) == _marks(usual)):
                yield label, usual
                break


def _bare(label: str) -> str:
    """Without case, spaces or punctuation; a closing + or - stays, as in HER2-."""
    return re.sub(r"[\W_]+(?=[\s\S])|[^\w+-]$", "", label.casefold())


def _marks(label: str) -> list[str]:
    """What tells apart grades and subtypes with otherwise equal names."""
    return re.findall(r"\d+|[+-]$|\b[ivx]+$|\b[a-z]$", label.casefold())
