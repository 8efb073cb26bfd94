"""Patients in the names of folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from fsl.data.patients.guesses import (
    COUNTING_WORDS,
    DATE,
    FEWEST_PATIENTS,
    FEWEST_SURNAMES,
    KIND_WORDS,
    LONG_NUMBER,
    Guess,
    Rows,
    are_classes,
    are_many_and_no_classes,
    are_surnames,
    are_years,
)
from fsl.data.patients.ids import (
    LIKELY_PATIENT_WORDS,
    PATIENT_WORDS,
    VIEW_WORDS,
    marked_id,
    marked_number,
    tokens_of,
)


def is_container(folder: str) -> bool:
    """Tell a folder that sorts pictures by something other than the patient, such as `left`, `40X` or `2024-01-15`."""
    tokens = tokens_of(DATE.sub("", folder))
    if marked_id(tokens):
        return False
    words = {token for token in tokens if token.isalpha()}
    if len(words) == 1 and len(max(words)) == 1 and tokens[-1] != "x":
        return False  # `R12` is an id, and `40X` a magnification.
    if words:
        kinds = KIND_WORDS | {"train", "val", "test"}
        return words <= kinds | COUNTING_WORDS | VIEW_WORDS or tokens[0] in kinds - {"x", "y"}
    return not tokens


def patient_levels(folders: Sequence[Sequence[str]]) -> list[int | None]:
    """For N lists of nested folders, of which one should be a patient's, return that one's position in each.

    It is the one whose name says so, or else the outermost that is neither a container, nor shared by every picture,
    nor one that sorts ids, as `FLAIR` or `Boston` may.
    """
    names_by_level = defaultdict(set)
    for nested in folders:
        for level, name in enumerate(nested):
            names_by_level[level].add(name)
    wrappers = {level for level, names in names_by_level.items() if len(names) == 1 or are_years(names)}

    wrappers |= {level for level in names_by_level if _sorts_ids(folders, level)}

    def level_in(nested: Sequence[str]) -> int | None:
        marked = [level for level, name in enumerate(nested) if marked_id(tokens_of(name))]
        possible = [level for level, name in enumerate(nested) if not is_container(name)]
        likely = [level for level in possible if level not in wrappers]
        return next(iter([*marked, *likely, *possible]), None)

    levels = {nested: level_in(nested) for nested in set(map(tuple, folders))}
    return [levels[tuple(nested)] for nested in folders]


def _sorts_ids(folders: Sequence[Sequence[str]], level: int) -> bool:
    """Tell a level of a few folders that hold the same ids, or of words that each hold several ids of their own."""
    pairs = {(nested[level], nested[level + 1]) for nested in folders if len(nested) > level + 1}
    # A patient's folder may hold many dates, or DICOM UIDs.
    with_ids = [
        pair for pair in pairs if looks_like_an_id(pair[1]) and not is_container(pair[1]) and "." not in pair[1]
    ]
    outer = Counter(name for name, _ in with_ids)
    inner = Counter(name for _, name in with_ids)
    if len(inner) < FEWEST_SURNAMES or any(map(looks_like_an_id, outer)):
        return False
    if recurring := sum(count > 1 for count in inner.values()):
        return len(outer) < FEWEST_SURNAMES <= recurring
    return median(outer.values()) >= FEWEST_PATIENTS and not any(re.search(r"\d", name) for name in outer)


def looks_like_an_id(name: str) -> bool:
    """Tell a name such as `patient3`, `P12` or `20101`, which no class would have."""
    tokens = tokens_of(name)
    is_long = any(len(token) >= LONG_NUMBER and not token.isalpha() for token in tokens)
    return is_long or marked_number(tokens, PATIENT_WORDS | LIKELY_PATIENT_WORDS) is not None


def guesses_from_folders(paths: Sequence[str], labels: Sequence[object]) -> list[Guess]:
    """Guess the patient of each of N pictures from the outermost folder that may be one's."""
    rows_by_level: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, path in enumerate(paths):
        for level, folder in enumerate(path.split("/")[:-1]):
            rows_by_level[level][folder].append(row)

    guesses = [Guess()] * len(paths)
    for level in sorted(rows_by_level, reverse=True):
        folders = {name: rows for name, rows in rows_by_level[level].items() if not is_container(name)}
        is_patients_level = _are_patients_folders(folders, labels)
        for name, rows in folders.items():
            tokens = tokens_of(name)
            marked = marked_id(tokens) if len(folders) > 1 else ""
            for row in rows:
                if marked:
                    guesses[row] = Guess(marked, is_marked=True)
                elif is_patients_level and not guesses[row].is_marked:
                    guesses[row] = Guess(" ".join(tokens))
    return guesses


def _are_patients_folders(folders: Rows, labels: Sequence[object]) -> bool:
    if len(folders) < 2 or are_years(folders) or are_classes(folders, labels):
        return False
    if all(map(looks_like_an_id, folders)):
        return True
    if all(re.search(r"\d", name) for name in folders):
        return are_many_and_no_classes(folders, labels)
    return are_surnames(folders, labels)
