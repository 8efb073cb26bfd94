"""Choosing the labelled images that are a fair test of a saved classifier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from fsl.classifier.fitted import FittedClassifier
from fsl.classifier.overlap import OVERLAP_UNKNOWN, Overlap
from fsl.data.catalog import Catalog
from fsl.data.names import folded
from fsl.data.subsets import only_rows
from fsl.errors import UserError, counted, in_a_line
from fsl.metrics.calibration import Numbers
from fsl.notes import Note

UNKNOWN = -1


@dataclass(frozen=True)
class HeldOutImages:
    """The N images that will be scored, and counts of those that won't.

    Attributes:
        catalog: The N images.
        labels: The classifier's numbers for their classes, [N].
        overlap: How many images were left out for being in the fit. It is None if the classifier can't tell.
        matching_patients: How many patient ids of the other images the fit had too, or None likewise.
        matching_patient_images: How many images have those ids.
        same_source: Whether those images were left out.
        unknown_labels: How many images were left out for each label that the classifier doesn't have.
        notes: All that in words.
    """

    catalog: Catalog
    labels: Numbers
    overlap: int | None
    matching_patients: int | None
    matching_patient_images: int | None
    same_source: bool
    unknown_labels: dict[str, int]
    notes: list[Note]

    @classmethod
    def of(cls, classifier: FittedClassifier, catalog: Catalog, same_source: bool) -> Self:
        """Choose from a loaded catalog. With `same_source`, a patient id that the fit had means the same person."""
        labels = _class_numbers(catalog.column("label"), classifier.classes)
        overlap = Overlap.of(classifier.seen, catalog.column("digest"), catalog.column("patient"))
        is_unseen = ~overlap.same_image
        if same_source:
            is_unseen &= ~overlap.same_patient_id
        unknown_labels = Counter(compress(catalog.column("label"), labels == UNKNOWN))
        is_scored = is_unseen & (labels != UNKNOWN)
        if not is_scored.any():
            raise UserError(_why_nothing_is_left(classifier, catalog, labels, overlap))

        can_tell = classifier.seen is not None
        notes = _notes_on_overlap(classifier, catalog, overlap, same_source) if can_tell else [OVERLAP_UNKNOWN]
        notes += _notes_on_labels(classifier, unknown_labels, labels[is_scored])
        return cls(
            catalog=only_rows(catalog, is_scored),
            labels=labels[is_scored],
            overlap=int(overlap.same_image.sum()) if can_tell else None,
            matching_patients=len(overlap.patient_ids) if can_tell else None,
            matching_patient_images=int(overlap.same_patient_id.sum()) if can_tell else None,
            same_source=same_source,
            unknown_labels=dict(sorted(unknown_labels.items())),
            notes=notes,
        )

    def to_json(self) -> dict[str, Any]:
        """Return the counts."""
        return {
            "overlap": self.overlap,
            "matching_patients": self.matching_patients,
            "matching_patient_images": self.matching_patient_images,
            "same_source": self.same_source,
            "unknown_labels": self.unknown_labels,
        }


def _class_numbers(labels: Sequence[str], classes: Sequence[object]) -> Numbers:
    """Match labels to classes. Letter case and spacing count only where they tell two classes apart."""
    as_spelt = {str(name): number for number, name in enumerate(classes)}
    spellings = Counter(folded(name) for name in as_spelt)
    as_folded = {folded(name): number for name, number in as_spelt.items() if spellings[folded(name)] == 1}
    return np.array([as_spelt.get(label, as_folded.get(folded(label), UNKNOWN)) for label in labels], dtype=np.int64)


def _why_nothing_is_left(classifier: FittedClassifier, catalog: Catalog, labels: Numbers, overlap: Overlap) -> str:
    is_known = labels != UNKNOWN
    if not is_known.any():
        return (
            f"The classifier has none of this data's labels ({in_a_line(catalog.class_names)}). Write them as it does: "
            f"{in_a_line(map(str, classifier.classes))}."
        )
    what = "image" if overlap.same_image[is_known].all() else "image or its patient"
    return (
        f"Nothing is left to score, as every {what} was in the classifier's fit. Give other patients' images, or fit "
        "with use=train and validate with use=test."
    )


def _notes_on_overlap(
    classifier: FittedClassifier, catalog: Catalog, overlap: Overlap, same_source: bool
) -> list[Note]:
    assert classifier.seen is not None
    notes = []
    if fitted := list(compress(catalog.column("id"), overlap.same_image)):
        notes.append(Note("overlap", f"Left out {counted(len(fitted), 'image')} that the fit had too.", fitted))
    if overlap.patient_ids:
        ids = counted(len(overlap.patient_ids), "patient id")
        images = counted(int(overlap.same_patient_id.sum()), "image")
        message = (
            f"The fit had {ids} of this data too, with {images} here. If they are the same people, these figures are "
            "too high, and same_source=true leaves them out."
        )
        if same_source:
            message = f"Left out {images} with {ids} that the fit had too, as same_source=true asks."
        notes.append(Note("matching_patients", message, overlap.patient_ids))
    if same_source and not (classifier.seen.knows_patients and catalog.has_groups):
        message = "same_source=true leaves nobody out, as it takes patient ids both in the fit and here."
        notes.append(Note("patients_unknown", message))
    return notes


def _notes_on_labels(classifier: FittedClassifier, unknown_labels: Counter[str], labels: Numbers) -> list[Note]:
    notes = []
    if unknown_labels:
        counts = in_a_line(f"{name} ({count:,})" for name, count in sorted(unknown_labels.items()))
        images = counted(unknown_labels.total(), "image")
        message = (
            f"Left out {images} with a label that the classifier doesn't have, and so always gets wrong: {counts}."
        )
        notes.append(Note("unknown_labels", message))
    present = set(labels.tolist())
    if absent := [str(name) for number, name in enumerate(classifier.classes) if number not in present]:
        message = f"No image of {in_a_line(absent)} was scored, so balanced accuracy is over the other classes."
        notes.append(Note("absent_classes", message))
    return notes
