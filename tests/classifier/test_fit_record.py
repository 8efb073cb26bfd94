"""What a classifier remembers of the images and patients that it was fitted on."""

import numpy as np
import pytest

from fsl.classifier.fit_record import FitRecord
from fsl.data.catalog import Catalog, Entry
from fsl.data.loading import add_digests_and_groups
from fsl.data.signatures import signatures_of
from fsl.images.sources import ArraySource
from fsl.models.provenance import record_training


def catalog_of(patients, seeds):
    """Return a loaded catalog of one image for each patient. Equal seeds give identical images."""
    source = ArraySource(
        {"scans": np.array([np.random.default_rng(seed).integers(0, 256, (9, 9), np.uint8) for seed in seeds])}
    )
    entries = [Entry(f"scans/{number}", "mole", patient) for number, patient in enumerate(patients)]
    return add_digests_and_groups(Catalog.of(source, entries))


def record_of(patients, seeds):
    catalog = catalog_of(patients, seeds)
    return FitRecord.of(catalog, catalog, [])


def overlap(record, patients, seeds):
    catalog = catalog_of(patients, seeds)
    return record.overlap(catalog, catalog.column("digest"), signatures_of(catalog.source, catalog.pictures()))


def test_images_are_known_by_content():
    found = overlap(record_of(["a", "b"], [1, 2]), ["c", "d", "e"], [3, 2, 1])
    assert found.same_image.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("fitted", "asked", "matches"),
    [
        ("Ann Lee", " ann  LEE", True),
        ("PAT 1", "pat1", True),
        ("PAT_0007", "pat-7", True),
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
    assert overlap(record_of([fitted, "other"], [1, 2]), [asked], [3]).same_patient_id.tolist() == [matches]


def test_patients_who_share_an_image_are_both_remembered():
    found = overlap(record_of(["", "ann", "bob"], [1, 1, 1]), ["ann", "bob", "scans/0"], [2, 3, 4])
    assert found.same_patient_id.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("patients", "seeds", "is_settled"),
    [(["7", "8"], [3, 4], False), (["7", "7"], [1, 4], True), (["1.2.840.113619.2.55.3"], [3], True)],
)
def test_a_copy_under_the_same_id_or_a_unique_id_shows_the_same_source(patients, seeds, is_settled):
    record = record_of(["7", "1.2.840.113619.2.55.3"], [1, 2])
    assert overlap(record, patients, seeds).is_same_source == is_settled


def test_the_digests_differ_between_fits():
    assert set(record_of(["ann"], [1]).image_digests).isdisjoint(record_of(["ann"], [1]).image_digests)


def test_the_images_that_trained_the_network_or_chose_it_are_known_too():
    training = record_training("folder", catalog_of(["a", "b"], [1, 2]), np.array([0]), np.array([1]))
    fitted = catalog_of(["c"], [3])
    found = overlap(FitRecord.of(fitted, fitted, [training]), ["d", "e", "f"], [1, 2, 4])
    assert found.same_image.tolist() == [True, True, False]
