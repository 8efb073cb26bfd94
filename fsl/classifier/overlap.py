"""What some images have in common with those that a classifier was fitted on."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fsl.classifier.fit_record import FitRecord
from fsl.errors import counted
from fsl.notes import Note

OVERLAP_UNKNOWN = Note(
    "overlap_unknown",
    "This classifier is from a release that kept no digests of its images or patients, so medfsl can't tell whether "
    "it has seen any of these. Fit it again to have that checked.",
)


class Overlap(NamedTuple):
    """Which of N images a classifier may know already.

    Attributes:
        same_image: Which were in its fit, [N].
        same_patient_id: Which of the others have a patient id that one in its fit had too, [N].
        patient_ids: Those ids.
    """

    same_image: NDArray[np.bool_]
    same_patient_id: NDArray[np.bool_]
    patient_ids: list[str]

    @classmethod
    def of(cls, seen: FitRecord | None, digests: Sequence[str], patients: Sequence[str]) -> Self:
        """Compare images, by their digests and patients' ids, with what a classifier has `seen`, if it knows."""
        if seen is None:
            nothing = np.zeros(len(digests), dtype=bool)
            return cls(nothing, nothing, [])
        same_image = seen.images(digests)
        same_patient_id = seen.patients(patients) & ~same_image
        return cls(same_image, same_patient_id, sorted(set(compress(patients, same_patient_id))))


def notes_on_overlap(
    seen: FitRecord | None, ids: Sequence[str], digests: Sequence[str], patients: Sequence[str]
) -> list[Note]:
    """Warn of the images whose predictions will look better than those for new patients."""
    if seen is None:
        return [OVERLAP_UNKNOWN]
    overlap = Overlap.of(seen, digests, patients)
    notes = []
    if fitted := list(compress(ids, overlap.same_image)):
        message = (
            f"The classifier was fitted on {counted(len(fitted), 'image')} among these, so those are no test of it."
        )
        notes.append(Note("overlap", message, fitted))
    if overlap.patient_ids:
        message = (
            f"The fitted data had {counted(len(overlap.patient_ids), 'patient id')} among these too. If they are the "
            "same people, their images are no test of the classifier."
        )
        notes.append(Note("matching_patients", message, overlap.patient_ids))
    return notes
