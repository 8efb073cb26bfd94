"""What a classifier remembers of the images and patients that it was fitted on."""

import io

import numpy as np
import pytest
import torch

from fsl.classifier.fit_record import FitRecord
from fsl.data.catalog import Catalog, Entry
from fsl.data.loading import add_digests_and_groups
from fsl.images.sources import ArraySource


def catalog_of(patients, levels=None):
    """Return a loaded catalog of one plain image for each patient. Equal levels give identical images."""
    levels = range(len(patients)) if levels is None else levels
    source = ArraySource({"scans": np.array([np.full((4, 4), level, np.uint8) for level in levels])})
    entries = [Entry(f"scans/{number}", "mole", patient) for number, patient in enumerate(patients)]
    return add_digests_and_groups(Catalog.of(source, entries))


def known_patients(record, ids):
    return record.overlap(["a new image"] * len(ids), ids).same_patient_id.tolist()


def test_images_are_known_by_content():
    record = FitRecord.of(catalog_of(["a", "b"], levels=[1, 2]))
    digests = catalog_of(["a", "b", "c"], levels=[3, 2, 1]).column("digest")
    assert record.overlap(digests, [""] * 3).same_image.tolist() == [False, True, True]
    assert record.overlap([], []).same_image.shape == (0,)


@pytest.mark.parametrize(
    ("fitted", "asked", "matches"),
    [
        ("Ann Lee", " ann  LEE", True),
        ("PAT 1", "pat1", True),
        ("007", "7.0", True),
        ("7", "70", False),
        ("1.1", "1.10", False),
        ("1" * 40, "1" * 39 + "2", False),
        ("", "", False),
        ("unknown", "Unknown", False),
        ("", "scans/0", False),
    ],
)
def test_patient_ids_match_however_they_are_spelt(fitted, asked, matches):
    assert known_patients(FitRecord.of(catalog_of([fitted, "other"])), [asked]) == [matches]


def test_patients_who_share_an_image_are_both_remembered():
    record = FitRecord.of(catalog_of(["", "ann", "bob"], levels=[1, 1, 1]))
    assert known_patients(record, ["ann", "bob", "scans/0"]) == [True, True, False]
    assert not FitRecord.of(catalog_of(["", ""])).knows_patients


def test_what_is_stored_holds_no_name_and_differs_between_fits():
    catalog = catalog_of(["annabel", "roberto"])
    record = FitRecord.of(catalog)
    file = io.BytesIO()
    torch.save(record.to_stored(), file)
    assert b"annabel" not in file.getvalue()

    loaded = FitRecord.from_stored(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert known_patients(loaded, ["annabel", "carl"]) == [True, False]
    assert loaded.overlap(catalog.column("digest"), ["", ""]).same_image.all()
    assert set(FitRecord.of(catalog).patient_digests).isdisjoint(record.patient_digests)
