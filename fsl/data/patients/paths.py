"""Patients in the names of folders and files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import median
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

from fsl.data.patients.ids import (
    LIKELY_PATIENT_WORDS,
    PATIENT_WORDS,
    VIEW_WORDS,
    Tokens,
    marked_id,
    marked_number,
    tokens_of,
)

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
# A camera's counter follows one of these.
CAMERA_WORDS = frozenset(("img", "dsc", "dscn", "dscf", "imgp", "pict", "cimg", "gopr"))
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
SUFFIX = re.compile(r"\.[A-Za-z]\w{1,4}$")
# Letters and digits that may be random. A hash is passed over, since it is read as one word already.
LONG_RUN = re.compile(r"(?<![^\W_])(?![0-9a-f]+(?![^\W_]))[0-9A-Za-z]{8,}")
SHAPES = str.maketrans(ascii_lowercase + ascii_uppercase + digits, "a" * 26 + "A" * 26 + "9" * 10)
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
    wrappers = {level for level, names in names_by_level.items() if len(names) == 1 or _are_years(names)}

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


def guesses_from_names(paths: Sequence[str], labels: Sequence[object]) -> list[Guess]:
    """Guess the patient of each of N pictures from its file's name.

    1. A number that a word such as `patient` marks is the patient's.
    2. Otherwise, read the names from the left, without their dates, classes and views. The first part at which they
       fan out into many values is the patient, as `1016042` is in `CNV-1016042-3`. A value counts only if it recurs in
       names that differ, so the numbers of `IMG_0001` and `nevus_12` don't.
    3. In the names that are left, try any later number that looks like an id.
    4. If most of those left share a long last number with another name, as `HE_4411` and `PAS_4411` do, take that.
    """
    names = _tokenised(_without_random_digits([SUFFIX.sub("", path.rpartition("/")[2]) for path in paths]))
    # So `left/12.png` and `right/12.png` are different names that share a number.
    names = [(*name, *_views_in(path.rpartition("/")[0])) for name, path in zip(names, paths, strict=True)]
    guesses = [Guess(key, is_marked=True) if (key := marked_id(name)) else Guess() for name in names]
    names = _without_classes(names, labels)

    unmarked = [row for row, guess in enumerate(guesses) if not guess.key]
    for key, rows in _leading_ids(names, labels, unmarked):
        for row in rows:
            guesses[row] = Guess(key)

    for find_ids in (_later_ids, _last_ids):
        for key, rows in find_ids(names, [row for row in unmarked if not guesses[row].key]).items():
            for row in rows:
                guesses[row] = Guess(key)
    return guesses


def _without_random_digits(stems: list[str]) -> list[str]:
    """Take the digits out of names such as `3xK9pQ2m`, which have no common shape and no common beginning."""
    runs = [max(found, key=len) for stem in stems if (found := LONG_RUN.findall(stem))]
    if len(runs) <= len(stems) / 2:
        return stems
    commonest_shape = max(Counter(run.translate(SHAPES) for run in runs).values())
    if commonest_shape > len(runs) / 5 or len({run[:5] for run in runs}) < 0.95 * len(runs):
        return stems
    return [LONG_RUN.sub(lambda run: re.sub(r"\d", "", run[0]), stem) for stem in stems]


@lru_cache
def _views_in(folder: str) -> Tokens:
    return tuple(name for name in folder.lower().split("/") if name in VIEW_WORDS)


def _tokenised(stems: list[str]) -> list[Tokens]:
    """A date tells a patient's visits apart, and is put after the id. Before a camera's counter it goes."""
    names = []
    for stem in stems:
        date = DATE.search(stem)
        if date is None:
            names.append(tokens_of(stem))
            continue
        before = tokens_of(stem[: date.start()])
        after = tokens_of(stem[date.end() :])
        if not all(map(str.isalpha, before)):
            names.append((*before, f"on {date[0]}", *after))
        elif after and all(token.isalpha() or len(token) > LONG_NUMBER for token in after):
            names.append((*before, *after, f"on {date[0]}"))
        else:
            names.append((*before, *after))
    return names


def _without_classes(names: list[Tokens], labels: Sequence[object]) -> list[Tokens]:
    """Remove the words of each name's label, and those that most of one class has and no other, such as `mel`."""
    sizes = Counter(labels)
    counts = Counter((word, label) for name, label in zip(names, labels, strict=True) for word in set(name))
    classes_with = Counter(word for word, _ in counts)
    class_words = {label: set(tokens_of(str(label))) for label in sizes}
    if len(sizes) > 1:
        for (word, label), count in counts.items():
            if classes_with[word] == 1 and count > sizes[label] / 2:
                class_words[label].add(word)
    removed = {label: set(filter(str.isalpha, words)) - VIEW_WORDS for label, words in class_words.items()}
    return [
        tuple([token for token in name if token not in removed[label]])
        for name, label in zip(names, labels, strict=True)
    ]


def _leading_ids(names: list[Tokens], labels: Sequence[object], rows: list[int]) -> Iterator[tuple[str, Sequence[int]]]:
    """Walk the tree of the names' beginnings, and yield each beginning that is a patient's with its rows."""
    readable = {row: _without_views(names[row]) for row in rows}
    branches: list[tuple[Tokens, Sequence[int]]] = [((), rows)]
    while branches:
        start, members = branches.pop()
        words: dict[str, list[int]] = defaultdict(list)
        numbers: dict[str, list[int]] = defaultdict(list)
        for row in members:
            if len(readable[row]) > len(start):
                token = readable[row][len(start)]
                (words if token.isalpha() else numbers)[token].append(row)

        are_ids = _are_id_numbers(numbers, start, labels)
        are_surnames = _are_surnames(words, labels)
        for values, are_patients in ((numbers, are_ids), (words, are_surnames)):
            for token, with_token in _recurring(values, names).items():
                if are_patients:
                    yield " ".join((*start, token)), with_token
                else:
                    branches.append(((*start, token), with_token))


def _without_views(name: Tokens) -> Tokens:
    """Remove words such as `left`, and such as `visit 2` where another number follows."""
    kept = [token for token in name if token not in VIEW_WORDS]
    if len(kept) > 2 and kept[0] in COUNTING_WORDS and any(map(str.isdigit, kept[2:])):
        return tuple(kept[2:])
    return tuple(kept)


def _later_ids(names: list[Tokens], rows: list[int]) -> Rows:
    ids = defaultdict(list)
    for row in rows:
        if key := _later_id(names[row]):
            ids[key].append(row)
    return _recurring(ids, names) if len(ids) >= FEWEST_PATIENTS else {}


def _later_id(name: Tokens) -> str:
    """Return a hash, or a long or marked number, that follows the name's first, which may only count the files."""
    first = next((position for position, token in enumerate(name) if token.isdigit()), len(name))
    rest = name[first + 1 :]
    if mark := marked_number(rest, LIKELY_PATIENT_WORDS):
        return " ".join(rest[mark])
    for before, token in zip(name[first:], rest, strict=False):
        if token.isalnum() and not token.isalpha() and len(token) > LONG_NUMBER and before not in KIND_WORDS:
            return token
    return ""


def _last_ids(names: list[Tokens], rows: list[int]) -> Rows:
    ids = defaultdict(list)
    for row in rows:
        name = names[row]
        if name and name[-1].isdigit() and CAMERA_WORDS.isdisjoint(name) and KIND_WORDS.isdisjoint(name):
            ids[name[-1]].append(row)
    # Counters, as in `ductal_1` and `lobular_1`, begin with short numbers.
    if len(ids) < FEWEST_PATIENTS or any(len(number) < LONG_NUMBER for number in ids):
        return {}
    recurring = _recurring(ids, names)
    return recurring if sum(map(len, recurring.values())) > len(rows) / 2 else {}


def _recurring(values: Rows, names: list[Tokens]) -> Rows:
    """Keep the values that different names share. One name in two folders is a camera's counter that began again."""
    return {value: rows for value, rows in values.items() if any(names[row] != names[rows[0]] for row in rows)}


def _are_id_numbers(numbers: Rows, start: Tokens, labels: Sequence[object]) -> bool:
    word_before = start[-1] if start else ""
    if len(numbers) < 2 or word_before in KIND_WORDS or _are_years(numbers):
        return False
    if word_before in LIKELY_PATIENT_WORDS or all(len(number) >= LONG_NUMBER for number in numbers):
        return True
    return _are_many_and_no_classes(numbers, labels)


def _are_surnames(words: Rows, labels: Sequence[object]) -> bool:
    if len(words) < FEWEST_SURNAMES:
        return False
    n_classes = len({labels[row] for rows in words.values() for row in rows})
    return len(words) >= 3 * n_classes and 1 < median(map(len, words.values())) <= MOST_PICTURES_TO_A_SURNAME


def _are_patients_folders(folders: Rows, labels: Sequence[object]) -> bool:
    if len(folders) < 2 or _are_years(folders) or _are_classes(folders, labels):
        return False
    if all(map(looks_like_an_id, folders)):
        return True
    if all(re.search(r"\d", name) for name in folders):
        return _are_many_and_no_classes(folders, labels)
    return _are_surnames(folders, labels)


def _are_many_and_no_classes(values: Rows, labels: Sequence[object]) -> bool:
    if len(values) < FEWEST_PATIENTS or _are_classes(values, labels):
        return False
    return len(values) >= FEWEST_SURNAMES or median(map(len, values.values())) <= MOST_PICTURES_TO_A_CODE


def _are_classes(values: Rows, labels: Sequence[object]) -> bool:
    """Tell values that stand for the classes, one for each."""
    pairs = {(value, labels[row]) for value, rows in values.items() for row in rows}
    return len(pairs) == len(values) == len({label for _, label in pairs})


def _are_years(names: Collection[str]) -> bool:
    return len(names) < 2 * FEWEST_SURNAMES and all(name.isdecimal() and int(name) in YEARS for name in names)
