"""What the readers of a user's own folder and table share."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.names import PLACEHOLDER_IDS, PLACEHOLDERS, as_text, equal_numbers, folded, lists_among
from fsl.data.patients.grouping import dicom_patients
from fsl.errors import counted, in_a_line
from fsl.notes import Note

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
MASK_PATH = re.compile(r"_mask|(^|/)masks?/|[ _/-](mask|seg|segmentation|gt|label)\.\w+$", re.IGNORECASE)


def normalise_labels_and_groups(catalog: Catalog, dicom_groups: bool) -> Catalog:
    """Join names that differ only in case or spacing, and note what looks wrong.

    With `dicom_groups`, a DICOM file that has no group gets its patient id as one.
    """
    groups = catalog.column("group")
    if dicom_groups:
        wanted = [case.id for case in catalog.cases if not case.group]
        from_tags = dict(zip(wanted, dicom_patients(catalog.source, wanted), strict=True))
        groups = [case.group or from_tags[case.id] for case in catalog.cases]
    usual_groups = _usual_spellings(groups)
    usual_labels = _usual_spellings(catalog.column("label"))
    cases = []
    for case, given_group in zip(catalog.cases, groups, strict=True):
        label = usual_labels[case.label]
        group = usual_groups[given_group]
        is_unchanged = label == case.label and group == case.group
        cases.append(case if is_unchanged else case._replace(label=label, group=group, named_group=group))

    notes = [*catalog.warnings, *_notes_on_labels(usual_labels), *_notes_on_groups(cases)]
    if masks := [case.id for case in cases if MASK_PATH.search(case.id)]:
        message = "These look like masks, but are used as images. Move them if they are."
        notes.append(Note("possible_masks", message, masks))
    return replace(catalog, cases=tuple(cases), warnings=notes, has_groups=any(case.group for case in cases))


def _notes_on_labels(usual_labels: dict[str, str]) -> list[Note]:
    notes = []
    spellings = sorted({(_composed(label), usual) for label, usual in usual_labels.items()})
    if changes := [f"'{spelling}' as '{usual}'" for spelling, usual in spellings if spelling != usual]:
        message = f"Labels that differ only in letter case or spacing are one class: read {in_a_line(changes)}."
        notes.append(Note("labels_joined", message))
    labels = set(usual_labels.values())
    if alike := [" and ".join(numbers) for numbers in equal_numbers(labels)]:
        message = f"These labels are the same number, but separate classes ({in_a_line(alike)}). Write each one way."
        notes.append(Note("alike_labels", message))
    if lists := [f"'{label}'" for label in lists_among(labels)]:
        message = (
            f"Some labels look like lists ({in_a_line(lists)}). An image has one class, so each list is read as a "
            "class of its own. To tell whether one finding is present, give it a column of yes and no."
        )
        notes.append(Note("labels_like_lists", message))
    if placeholders := sorted(f"'{label}'" for label in labels if folded(label) in PLACEHOLDERS):
        message = f"Reading {in_a_line(placeholders)} as a class. Only an empty cell means that there is no label yet."
        notes.append(Note("placeholder_labels", message))
    return notes


def _notes_on_groups(cases: list[Case]) -> list[Note]:
    notes = []
    groups = {case.group for case in cases} - {""}
    if alike := [" and ".join(numbers) for numbers in equal_numbers(groups)]:
        message = "These ids are read as separate patients, but may be one. If they are, write the id one way."
        notes.append(Note("alike_groups", message, alike))
    if placeholders := sorted(group for group in groups if folded(group) in PLACEHOLDER_IDS):
        message = "Each of these ids is read as one patient. If it means that the patient is unknown, leave it empty."
        notes.append(Note("placeholder_groups", message, placeholders))
    ungrouped = [case.id for case in cases if not case.group]
    if groups and ungrouped:
        message = f"No patient for {counted(len(ungrouped), 'image')}, so each is its own."
        notes.append(Note("ungrouped_images", message, ungrouped))
    return notes


def _usual_spellings(names: list[str]) -> dict[str, str]:
    """Map each name to the commonest one that differs from it only in case or spacing. Sorted order breaks ties."""
    composed = {name: _composed(name) for name in set(names)}
    counts = Counter(composed[name] for name in names)
    usual_by_folded: dict[str, str] = {}
    usual = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        usual[name] = usual_by_folded.setdefault(folded(name), name)
    return {name: usual[spelling] for name, spelling in composed.items()}


def _composed(name: str) -> str:
    """Join accents to their letters, which macOS stores apart."""
    return unicodedata.normalize("NFC", as_text(name))
