"""Which of the folders above an image is its class's, and which its patient's."""

import re
from collections import Counter
from collections.abc import Sequence

from fsl.data.patients.folders import is_container, looks_like_an_id, patient_levels
from fsl.data.patients.guesses import FEWEST_PATIENTS
from fsl.data.patients.ids import marked_id, tokens_of
from fsl.errors import UserError, in_a_line

Folders = Sequence[Sequence[str]]
CLASS_WORDS = frozenset(("class", "label", "grade", "stage", "level", "type"))


def has_patients_first(folders: Folders) -> bool:
    """Tell `patient/class/` from `class/patient/`, by the folders above each image, or refuse if both are plausible.

    Classes inside patients are few, and recur in many of the folders above them.
    """
    tops = {nested[0] for nested in folders}
    if len(tops) > 1 and all(len(nested) > 1 for nested in folders) and all(marked_id(tokens_of(top)) for top in tops):
        return True
    pairs = {(nested[0], nested[1]) for nested in folders if len(nested) > 1 and not is_container(nested[1])}
    outer = sorted({name for name, _ in pairs})
    inner = Counter(name for _, name in pairs)
    if len(inner) < 2 or any(map(looks_like_an_id, inner)):
        return False
    if len(outer) > 1 and all(map(looks_like_an_id, outer)):
        return True
    if len(outer) < max(FEWEST_PATIENTS, 2 * len(inner)):
        return False
    are_numbered = all(re.search(r"\d", name) for name in outer)
    if are_numbered and not any(re.search(r"\d", name) for name in inner):
        return True
    raise UserError(
        f"The patients and the classes may have changed places: the folders {in_a_line(outer)} hold only "
        f"{in_a_line(sorted(inner))}. Give data.layout=patient/class if those few are the classes, or else "
        "data.layout=class/patient."
    )


def classes_and_patients(folders: Folders, patients_first: bool) -> list[tuple[str | None, str]]:
    """Return each image's class, or None if it has no folder for one, and its patient, or ""."""
    if patients_first:
        return [(_class_among(nested[1:]), nested[0]) for nested in folders]
    levels = patient_levels([nested[1:] for nested in folders])
    return [
        (nested[0], "" if level is None else "/".join(nested[1 : level + 2]))
        for nested, level in zip(folders, levels, strict=True)
    ]


def _class_among(nested: Sequence[str]) -> str | None:
    """Return the outermost of a patient's folders that is not one for a visit or a view."""
    for name in nested:
        if not is_container(name) or CLASS_WORDS.intersection(tokens_of(name)):
            return name
    return nested[0] if nested else None
