"""Which of a table's columns say whose picture a row is."""

import re
from collections.abc import Sequence

from fsl.data.names import folded
from fsl.data.patients.guesses import FEWEST_PATIENTS, FEWEST_SURNAMES, KIND_WORDS
from fsl.data.patients.ids import names_nobody
from fsl.data.tables.reading import Table

# These are matched against a name without its case, spaces and punctuation.
BEFORE = r"(?:anon(?:ymi[sz]ed|ymous)?|deid(?:entified)?|pseudo|hashed|unique|new|original|study|bcr)?"
AFTER = r"(?:submitter|study)?(?:id|identifier|no|nr|num|number|code|key|uu?id|guid|hash|name|barcode)"
PERSON = r"(?:patient(?:en|e|s)?|paciente|paziente|pat|subject|subj|participant|person|individual|donor|proband|animal)"
PATIENT = re.compile(
    rf"""
    {BEFORE} (?: {PERSON} {AFTER}? | (?:id|no?) (?:de|du)? {PERSON}
    | (?:pt|p|sub|hospital|nhs|chart|medicalrecord) {AFTER}(?<!name)
    | (?:patient)? mrn {AFTER}? | u?subjid | empi | uhid | pseudonym | 患者id | 患者番号 | 患者编号 )
    (?:anon(?:ymi[sz]ed)?|deid|hashed)?
    """,
    re.VERBOSE,
)
# These two are looked for among a name's words, as in `TCIA Patient ID` and `BraTS21ID`.
AMONG_WORDS = re.compile(rf"\b(?:{PERSON} ?id|mrn)\b")
ANY_ID = re.compile(r"(?:\b(?:[a-z]|uu|gu)?id|\b(?:sur|last |family |full )name|^name)$")
# Many patients share one of these.
NO_PERSON = KIND_WORDS | {"machine", "institution", "annotator", "reader", "rater", "rad", "doctor", "user", "category"}
# A patient may have several of each of these. They are in the order in which one is chosen.
PARTS = [
    re.compile(rf"{BEFORE}(?:record|case){AFTER}?|id(?:record|case)|fall(?:nummer|nr|id)"),
    re.compile(rf"group|group{AFTER}(?<!name)"),
    re.compile(rf"(?:study|exam|visit|encounter|specimen|sample){AFTER}(?<!name)|studyinstanceuid"),
    re.compile(rf"(?:accession|slide){AFTER}?"),
]
LESION = re.compile(rf"lesion{AFTER}(?<!name)")
FLAGS = {"0", "1", "0.0", "1.0", "yes", "no", "y", "n", "true", "false", "case", "control", "patient", "healthy"}
MOST_ROWS_TO_ONE_OF_A_FEW = 6
# A few values in such a column count each patient's visits.
VISITS = ("visit", "exam", "encounter")


def patient_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return those of the names whose columns hold patients' ids. One of surnames comes last, since those recur."""
    columns = [name for name in _matching(PATIENT, names) if _holds_ids(table, name, is_sure=True)]
    longer = [name for name in names if name not in columns and AMONG_WORDS.search(_spaced(name))]
    columns += [name for name in longer if _holds_ids(table, name, is_sure=False)]
    return sorted(columns, key=lambda name: "name" in folded(name))


def may_hold_patients(name: str, cells: Sequence[str], n_classes: int) -> bool:
    """Tell a column such as `ID`, `Name` or `video_id` whose values recur, and are too many to be kinds or classes."""
    words = _spaced(name)
    if not ANY_ID.search(words) or NO_PERSON.intersection(words.split()):
        return False
    ids = [cell for cell in cells if cell]
    return max(FEWEST_SURNAMES, 3 * n_classes) <= len(set(ids)) < len(ids)


def lesion_columns(names: Sequence[str]) -> list[str]:
    return _matching(LESION, names)


def part_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return the columns of records, cases, visits and the like. Those in which an id recurs come first."""
    columns = [name for pattern in PARTS for name in _matching(pattern, names)]
    columns = [name for name in columns if _holds_ids(table, name, is_sure=False)]
    return sorted(columns, key=lambda name: len(set(_ids(table, name))) == len(_ids(table, name)))


def _matching(pattern: re.Pattern[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(_plain(name))]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name).replace("#", "no"))


def _spaced(name: str) -> str:
    """Return a name's words, so that `PatientID_2` is `patient id`."""
    return " ".join(re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def _ids(table: Table, name: str) -> list[str]:
    position = table.names.index(name)
    return [folded(cells[position]) for cells in table.body.values() if not names_nobody(cells[position])]


def _holds_ids(table: Table, name: str, is_sure: bool) -> bool:
    """Tell ids from a flag, such as `case` with 0 and 1, and from a few kinds, such as the arms in `group`."""
    ids = _ids(table, name)
    values = set(ids)
    if not values:
        return is_sure
    says_id = re.search(f"{AFTER}$", _plain(name)) is not None
    if values <= FLAGS and not says_id:
        return False
    fewest = FEWEST_SURNAMES if _plain(name).startswith(VISITS) else FEWEST_PATIENTS
    return is_sure or len(values) >= fewest or len(ids) <= MOST_ROWS_TO_ONE_OF_A_FEW * len(values)
