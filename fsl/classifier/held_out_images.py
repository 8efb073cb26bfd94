"""Choosing the labelled images that are a fair test of a saved classifier."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

from fsl.classifier.fit_record import OVERLAP_UNKNOWN, FitRecord, Overlap
from fsl.classifier.fitted import FittedClassifier
from fsl.data.catalog import Catalog
from fsl.data.patients.grouping import patient_ids
from fsl.errors import UserError, counted, in_a_line
from fsl.metrics.calibration import Mask, Numbers
from fsl.notes import Note
from fsl.tasks.base import NO_TARGET


@dataclass(frozen=True)
class HeldOutImages:
    """The N images that will be scored, and counts of those that won't.

    Attributes:
        catalog: The N images.
        labels: The classifier's numbers for their classes, [N].
        shared: What all the data has in common with the fit, or None if the classifier can't tell.
        same_source: Whether the images of patient ids that the fit had too were left out.
        unknown_labels: How many images were left out for each label that the classifier doesn't have.
        notes: All that in words.
    """

    catalog: Catalog
    labels: Numbers
    shared: Overlap | None
    same_source: bool
    unknown_labels: dict[str, int]
    notes: list[Note]

    @classmethod
    def of(cls, classifier: FittedClassifier, catalog: Catalog, same_source: bool) -> Self:
        """Choose from a loaded catalog. With `same_source`, a patient id that the fit had means the same person."""
        labels = classifier.calibrated.task.match_classes(catalog.column("label"), classifier.classes)
        is_known = labels != NO_TARGET
        if not is_known.any():
            raise UserError(
                f"The classifier has none of this data's labels ({in_a_line(catalog.class_names)}). Write them as it "
                f"does: {in_a_line(classifier.class_names)}."
            )
        unknown_labels = dict(sorted(Counter(compress(catalog.column("label"), ~is_known)).items()))

        overlap = None
        is_scored = is_known
        notes = [OVERLAP_UNKNOWN]
        if (record := classifier.fit_record) is not None:
            overlap = record.overlap(catalog.column("digest"), patient_ids(catalog))
            is_scored = _without_overlap(is_known, overlap, same_source)
            notes = _notes_on_overlap(record, catalog, overlap, same_source)
        notes += _notes_on_labels(classifier, unknown_labels, labels[is_scored])
        return cls(catalog.only(is_scored), labels[is_scored], overlap, same_source, unknown_labels, notes)

    @property
    def overlap(self) -> int | None:
        """How many images were left out for being in the fit, or None if the classifier can't tell."""
        return None if self.shared is None else int(self.shared.same_image.sum())

    def to_json(self) -> dict[str, Any]:
        """Return the counts."""
        return {
            "overlap": self.overlap,
            "matching_patients": None if self.shared is None else len(self.shared.patient_ids),
            "matching_patient_images": None if self.shared is None else int(self.shared.same_patient_id.sum()),
            "same_source": self.same_source,
            "unknown_labels": self.unknown_labels,
        }


def _without_overlap(is_known: Mask, overlap: Overlap, same_source: bool) -> Mask:
    is_new = is_known & ~overlap.same_image
    is_scored = is_new & ~overlap.same_patient_id if same_source else is_new
    if not is_scored.any():
        what = "image or its patient" if is_new.any() else "image"
        raise UserError(
            f"Nothing is left to score, as every {what} was in the classifier's fit. Give other patients' images, or "
            "fit with use=train and validate with use=test."
        )
    return is_scored


def _notes_on_overlap(record: FitRecord, catalog: Catalog, overlap: Overlap, same_source: bool) -> list[Note]:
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
    if same_source and not (record.knows_patients and catalog.has_groups):
        message = "same_source=true leaves nobody out, as it takes patient ids both in the fit and here."
        notes.append(Note("patients_unknown", message))
    return notes


def _notes_on_labels(classifier: FittedClassifier, unknown_labels: dict[str, int], labels: Numbers) -> list[Note]:
    notes = []
    if unknown_labels:
        counts = in_a_line(f"{name} ({count:,})" for name, count in unknown_labels.items())
        images = counted(sum(unknown_labels.values()), "image")
        message = (
            f"Left out {images} with a label that the classifier doesn't have, and so always gets wrong: {counts}."
        )
        notes.append(Note("unknown_labels", message))
    present = set(labels.tolist())
    if absent := [name for number, name in enumerate(classifier.class_names) if number not in present]:
        message = f"No image of {in_a_line(absent)} was scored, so balanced accuracy is over the other classes."
        notes.append(Note("absent_classes", message))
    return notes
