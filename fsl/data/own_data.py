"""What the readers of a user's own folder and table share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fsl.data.catalog import Catalog
from fsl.data.names import PLACEHOLDER_IDS, PLACEHOLDERS, as_text, equal_numbers, folded, lists_among
from fsl.errors import counted, in_a_line
from fsl.images.decoding import PICTURE_SUFFIXES
from fsl.images.formats import dicom
from fsl.images.sources import for_each_image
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


def normalise_labels_and_groups(catalog: Catalog, root: Path, dicom_groups: bool) -> Catalog:
    """Join names that differ only in case or spacing, and note what looks wrong.

    With `dicom_groups`, a DICOM file that has no group gets its patient id as one.
    """
    table = catalog.table.copy()
    if dicom_groups:
        _fill_in_dicom_patients(table, root)
    label_spellings = _unify_spellings(table, "label")
    _unify_spellings(table, "group")

    warnings = list(catalog.warnings)
    changes = [f"'{spelling}' as '{usual}'" for spelling, usual in sorted(label_spellings.items()) if spelling != usual]
    if changes:
        message = f"Labels that differ only in letter case or spacing are one class: read {in_a_line(changes)}."
        warnings.append(Note("labels_joined", message))
    warnings += _notes_on_labels(set(table["label"]))
    warnings += _notes_on_groups(set(table["group"]))

    ungrouped = table["id"][table["group"] == ""].tolist()
    has_groups = len(ungrouped) < len(table)
    if has_groups and ungrouped:
        message = f"No patient for {counted(len(ungrouped), 'image')}, so each is its own."
        warnings.append(Note("ungrouped_images", message, ungrouped))

    masks = [image_id for image_id in table["id"] if MASK_PATH.search(image_id)]
    if masks:
        message = "These look like masks, but are used as images. Move them if they are."
        warnings.append(Note("possible_masks", message, masks))
    return replace(catalog, table=table, warnings=warnings, has_groups=has_groups)


def _notes_on_labels(labels: set[str]) -> list[Note]:
    notes = []
    alike = [" and ".join(spellings) for spellings in equal_numbers(labels)]
    if alike:
        message = f"These labels are the same number, but separate classes ({in_a_line(alike)}). Write each one way."
        notes.append(Note("alike_labels", message))
    lists = [f"'{label}'" for label in lists_among(labels)]
    if lists:
        message = (
            f"Some labels look like lists ({in_a_line(lists)}). An image has one class, so each list is read as a "
            "class of its own. To tell whether one finding is present, give it a column of yes and no."
        )
        notes.append(Note("labels_like_lists", message))
    placeholders = sorted(f"'{label}'" for label in labels if folded(label) in PLACEHOLDERS)
    if placeholders:
        message = f"Reading {in_a_line(placeholders)} as a class. Only an empty cell means that there is no label yet."
        notes.append(Note("placeholder_labels", message))
    return notes


def _notes_on_groups(groups: set[str]) -> list[Note]:
    notes = []
    alike = [" and ".join(spellings) for spellings in equal_numbers(groups)]
    if alike:
        message = "These ids are read as separate patients, but may be one. If they are, write the id one way."
        notes.append(Note("alike_groups", message, alike))
    placeholders = sorted(group for group in groups if folded(group) in PLACEHOLDER_IDS)
    if placeholders:
        message = "Each of these ids is read as one patient. If it means that the patient is unknown, leave it empty."
        notes.append(Note("placeholder_groups", message, placeholders))
    return notes


def _fill_in_dicom_patients(table: pd.DataFrame, root: Path) -> None:
    """Give each ungrouped file the patient id that it holds, if any, in place."""
    wanted = table["group"] == ""
    patients = dicom_patients(root, table["id"][wanted].tolist())
    table.loc[wanted, "group"] = pd.Series(patients, table.index[wanted], dtype=object)


def dicom_patients(root: Path, ids: Sequence[str]) -> list[str]:
    """Return the patient id that each file holds, or "" if it holds none."""
    # DICOM files often have no extension, so only the files that are named as pictures are passed over.
    candidates = [image_id for image_id in ids if not image_id.lower().endswith(PICTURE_SUFFIXES)]
    patients = for_each_image(lambda image_id: dicom.patient_id(root / image_id), candidates)
    by_id = dict(zip(candidates, map(str, patients), strict=True))
    return [by_id.get(image_id, "") for image_id in ids]


def _unify_spellings(table: pd.DataFrame, column: str) -> dict[str, str]:
    """Replace each name in a column by its commonest spelling, in place, and return what each spelling became."""
    # macOS stores accents apart from their letters.
    names = [unicodedata.normalize("NFC", as_text(name)) for name in table[column]]
    spellings = _commonest_spellings(names)
    table[column] = pd.Series([spellings[name] for name in names], table.index, dtype=object)
    return spellings


def _commonest_spellings(names: list[str]) -> dict[str, str]:
    """Map each name to the commonest one that differs from it only in case or spacing. Sorted order breaks ties."""
    counts = Counter(names)
    commonest_first = sorted(counts, key=lambda name: (-counts[name], name))
    usual_by_folded: dict[str, str] = {}
    spellings = {}
    for name in commonest_first:
        spellings[name] = usual_by_folded.setdefault(folded(name), name)
    return spellings
