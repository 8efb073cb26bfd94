"""A decoder that crashes or hangs costs one file."""

import os
import time
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from fsl.images import isolation
from fsl.images.isolation import isolated
from fsl.images.levels import UnreadableImage
from fsl.images.sources import FileSource, read_each
from tests.generated import save_dicom
from tests.images.test_dicom import DEEP, GREY, WINDOW, compress


def test_a_crash_is_one_unreadable_image():
    with pytest.raises(UnreadableImage, match="crashed"):
        isolated(os.abort)
    assert isolated(abs, -2) == 2


def test_a_hang_is_one_unreadable_image(monkeypatch):
    monkeypatch.setattr(isolation, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(UnreadableImage, match="hung"):
        isolated(time.sleep, 60)


def test_a_worker_is_used_again_and_its_death_is_not_blamed_on_the_next_file():
    worker = isolated(os.getpid)
    assert isolated(os.getpid) == worker
    os.kill(worker, 9)
    assert isolated(abs, -2) == 2


def test_what_a_decoder_prints_does_not_reach_its_answer():
    assert isolated(os.write, 1, b"noise") == 5


def test_a_lossless_jpeg_with_a_damaged_header_costs_that_file_alone():
    good = compress(save_dicom(Path("good.dcm"), DEEP + 3000, **WINDOW), uid.JPEGLosslessSV1)
    dataset = pydicom.dcmread(good)
    stream = bytearray(next(generate_frames(dataset.PixelData, number_of_frames=1)))
    stream[stream.index(b"\xff\xc3") + 4] = 0xFF  # The precision.
    dataset.PixelData = encapsulate([bytes(stream)])
    dataset.save_as("bad.dcm")

    pictures, faults = read_each(FileSource(Path()).open, ["bad.dcm", str(good)])
    assert "crashed" in faults["bad.dcm"]
    np.testing.assert_allclose(np.asarray(pictures[str(good)])[..., 0], GREY, atol=1)
