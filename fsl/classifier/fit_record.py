"""What a classifier remembers of the images and patients that it was fitted on, so that it isn't tested on them."""

import hmac
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from fsl.data.catalog import Catalog
from fsl.data.names import PLACEHOLDER_IDS, as_number, as_text, folded
from fsl.data.patients.grouping import patient_ids
from fsl.metrics.calibration import Mask
from fsl.notes import Note

SALT_BYTES = 16
# With 64 bits, a million new images against 50,000 stored ones give a false match about once in 400 million runs.
BYTES_KEPT = 8

Digests = NDArray[np.int64]

OVERLAP_UNKNOWN = Note(
    "overlap_unknown",
    "This classifier keeps no digests of its images or patients, so medfsl can't tell whether it has seen any of "
    "these. Fit it again to have that checked.",
)


class Overlap(NamedTuple):
    """Which of N images a classifier may know already.

    Attributes:
        same_image: Which were in its fit, [N].
        same_patient_id: Which of the others have a patient id that one in its fit had too, [N].
        patient_ids: Those ids.
    """

    same_image: Mask
    same_patient_id: Mask
    patient_ids: list[str]


@dataclass(frozen=True)
class FitRecord:
    """Salted digests of the fitted images' contents and of their patients' ids.

    The salt is new for each fit, so the digests of two classifiers can't be matched with each other. It is stored too,
    so whoever has the file can test a guess at an id: a short id is hidden, but not secret.

    Attributes:
        salt: The key of the digests (HMAC-SHA-256).
        image_digests: One for each distinct image. They are sorted, so none can be traced to its label or features.
        patient_digests: The same for each patient that the data named.
    """

    salt: bytes
    image_digests: Digests
    patient_digests: Digests

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        """Remember the images and the patients of a loaded catalog."""
        salt = secrets.token_bytes(SALT_BYTES)
        patients = [spelling for spelling in map(_plain_id, patient_ids(catalog)) if spelling]
        image_digests = np.unique(_salted(salt, catalog.column("digest")))
        patient_digests = np.unique(_salted(salt, patients))
        return cls(salt, image_digests, patient_digests)

    @property
    def knows_patients(self) -> bool:
        """Whether the fitted data named any patient."""
        return len(self.patient_digests) > 0

    def overlap(self, digests: Sequence[str], patients: Sequence[str]) -> Overlap:
        """Compare N images with the fitted ones, by their digests and their patients' ids as the data gives them.

        A blank id, or a word such as "unknown", never matches.
        """
        same_image = np.isin(_salted(self.salt, digests), self.image_digests)
        same_patient_id = np.isin(_salted(self.salt, map(_plain_id, patients)), self.patient_digests) & ~same_image
        return Overlap(same_image, same_patient_id, sorted(set(compress(patients, same_patient_id))))

    def to_stored(self) -> dict[str, Any]:
        """Return tensors and plain values for the classifier's file."""
        return {
            "salt": self.salt.hex(),
            "images": torch.from_numpy(self.image_digests),
            "patients": torch.from_numpy(self.patient_digests),
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(bytes.fromhex(stored["salt"]), stored["images"].numpy(), stored["patients"].numpy())


def _plain_id(patient: str) -> str:
    """Return one spelling for all the ways to write an id, or "" if it names nobody.

    Case and spaces don't count. Nor does the form of a number, since a spreadsheet saves 007 as 7, and pandas as 7.0.
    """
    spelling = folded(as_text(patient)).replace(" ", "")
    if spelling in PLACEHOLDER_IDS:
        return ""
    number = as_number(spelling)
    if number is not None and number == number.to_integral_value():
        return str(number.to_integral_value())
    return spelling


def _salted(salt: bytes, texts: Iterable[str]) -> Digests:
    digests = [hmac.digest(salt, as_text(text).encode(), "sha256")[:BYTES_KEPT] for text in texts]
    return np.frombuffer(b"".join(digests), dtype="<i8").astype(np.int64)
