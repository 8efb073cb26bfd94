"""Patients' ids as people, spreadsheets and anonymisers write them."""

import re

from fsl.data.names import PLACEHOLDERS, as_number, as_text, folded

# A number after one of these words is a patient's, wherever in a name it stands.
PATIENT_WORDS = frozenset(
    ("patient", "patients", "pat", "pt", "subject", "subj", "sub", "participant", "person", "mrn", "pid", "ptid")
)
# These often come before a patient's number, but `p` may be a page or a patch, and `case` and `id` may only count.
LIKELY_PATIENT_WORDS = frozenset(("p", "case", "id", "donor", "record", "slide"))
# What may stand between such a word and its number.
FILLERS = frozenset(("id", "no", "nr", "num", "number"))
# These tell one patient's pictures apart.
VIEW_WORDS = frozenset(
    (
        *("left", "right", "l", "r", "lt", "rt", "od", "os", "cc", "mlo", "lcc", "rcc", "lmlo", "rmlo"),
        *("ap", "pa", "lat", "lateral", "frontal", "axial", "coronal", "sagittal", "pre", "post", "before", "after"),
        *("clinical", "dermoscopy", "dermoscopic", "original", "originals", "augmented", "copy"),
    )
)
NOBODY = re.compile(
    r"anon(ymous|ymi[sz]ed)?|de-?identified|removed|redacted|none|no ?(id|name)|x{3,}|0{2,}|-1?(\.0)?"
    r"|missing|unk|not[ _](recorded|available|known|given|provided|reported)|-{2,}"
)

TOKEN = re.compile(
    r"""
    \d+ (?:\.\d+){4,}                                      # A DICOM UID, whose parts mean nothing alone.
    | (?<![^\W_]) (?! \d+[a-f]{0,2}(?![^\W_]) | [a-f]+\d*(?![^\W_]) )
      [0-9a-f]{8,} (?![^\W_])                              # A hash, likewise.
    | tcga-\w\w-\w{4}                                      # A participant of The Cancer Genome Atlas.
    | \d+
    | [^\W\d_]+
    """,
    re.VERBOSE,
)

Tokens = tuple[str, ...]


def tokens_of(name: str) -> Tokens:
    """Split a name into words and numbers, without case, punctuation or leading zeros: `PAT_007` is `pat` and `7`."""
    return tuple([token.lstrip("0") or "0" for token in TOKEN.findall(folded(as_text(name)))])


def names_nobody(patient: str) -> bool:
    """Tell an empty id, or one such as `unknown` or `ANONYMOUS`."""
    text = folded(patient).strip("^ ")
    return text == "" or text in PLACEHOLDERS or NOBODY.fullmatch(text) is not None


def spellings(patient: str) -> set[str]:
    """Return the forms in which an id is compared. Two ids that share one may be the same person's.

    So `007` meets `7.0`, `PAT_0007` meets `pat-7`, and `Mass_P_001_LEFT_CC` meets `Calc_P_001_RIGHT_MLO`.
    """
    if names_nobody(patient):
        return set()
    without_spaces = folded(as_text(patient)).replace(" ", "")
    number = as_number(without_spaces)
    if number is not None and number == number.to_integral_value():
        return {str(number.to_integral_value())}

    tokens = tokens_of(patient)
    forms = {without_spaces, " ".join(tokens)}
    without_view = tuple(token for token in tokens if token not in VIEW_WORDS)
    has_view = without_view != tokens and any(map(str.isdigit, tokens))
    if has_view:
        forms.add(" ".join(without_view))
    if mark := marked_number(tokens, PATIENT_WORDS | {"p"}):
        # A word or one digit after the number is a view or a visit. In `PAT-2024-001`, the patient is yet to come.
        following = tokens[mark.stop :]
        if following and (following[0].isalpha() or (len(following) == 1 and re.search(r"\D\d$", patient))):
            forms.add(" ".join(tokens[: mark.stop]))
        if has_view:
            forms.add(" ".join(tokens[mark]))
    return forms - {""}


def marked_number(tokens: Tokens, words: frozenset[str] = PATIENT_WORDS) -> slice | None:
    """Return where one of `words` stands with its number, as in `patient 7`, `patient id 7` or `patient a 7`."""
    for start, token in enumerate(tokens[:-1]):
        if token not in words:
            continue
        following = tokens[start + 1]
        if not following.isalpha():
            return slice(start, start + 2)
        is_filler = following in FILLERS or len(following) <= 2
        if is_filler and start + 2 < len(tokens) and tokens[start + 2].isdigit():
            return slice(start, start + 3)
    return None


def marked_id(tokens: Tokens) -> str:
    """Return the id that a word such as `patient` marks, or "" if none does."""
    mark = marked_number(tokens)
    if mark is None:
        return ""
    return " ".join(token for token in tokens[mark][1:] if token not in FILLERS)
