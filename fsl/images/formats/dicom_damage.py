"""Telling a DICOM image that was cut off from a whole one, and from a file that never had pixels."""

import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

from fsl.images.levels import UnreadableImage

INCOMPLETE = "an incomplete DICOM file; copy or export it again"
PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# The classes that always have pixels, besides those with "Image Storage" in their names.
OTHER_IMAGE_CLASSES = (
    "Corneal Topography Map Storage",
    "Enhanced US Volume Storage",
    "Ophthalmic Thickness Map Storage",
    "Parametric Map Storage",
    "Segmentation Storage",
)
# Markers, none of which can occur within the coded pixels. JPEG-LS has JPEG's.
JPEG_START_OF_SCAN = b"\xff\xda"
JPEG_2000_START_OF_DATA = b"\xff\x93"
END_OF_IMAGE = b"\xff\xd9"

# `read_image` says this itself. The filter is set once, because threads can't each set their own.
warnings.filterwarnings("ignore", message="End of file reached before delimiter", module="pydicom")


def storage_class(dataset: Any) -> Any:
    """Return the UID of the file's SOP class, or None if it has none that is sure to be whole."""
    # The instance's UID follows the class's, so where it is present, the class's was not cut short.
    if "SOPInstanceUID" in dataset and dataset.get("SOPClassUID"):
        return dataset.SOPClassUID
    if "MediaStorageSOPInstanceUID" in dataset.file_meta:
        return dataset.file_meta.get("MediaStorageSOPClassUID") or None
    return None


def should_have_pixels(dataset: Any) -> bool:
    """Tell whether a header is an image's, by its SOP class or by its count of rows."""
    from pydicom.uid import MRSpectroscopyStorage

    kind = storage_class(dataset)
    if kind == MRSpectroscopyStorage:  # A spectrum has rows and columns too.
        return False
    if "Rows" in dataset:
        return True
    return kind is not None and ("Image Storage" in kind.name or kind.name in OTHER_IMAGE_CLASSES)


def read_image(path: Path) -> Any:
    """Read a file's tags, leaving large ones on disk until they are used. Refuse a file with no pixel data."""
    from pydicom import dcmread
    from pydicom.errors import BytesLengthException

    try:
        dataset = dcmread(path, defer_size="1 MB", force=True)
    except (struct.error, zlib.error, BytesLengthException, EOFError):
        raise UnreadableImage(INCOMPLETE) from None
    except OSError as error:
        if error.errno is None:  # It is not the system's error, but pydicom's for a sequence with no end.
            raise UnreadableImage(INCOMPLETE) from None
        raise
    if "Rows" in dataset and any(keyword in dataset for keyword in PIXEL_TAGS):
        return dataset
    # pydicom keeps only the file's meta information if compressed pixel data has no end.
    ends_before_its_class = dataset.preamble is not None and storage_class(dataset) is None
    if ends_before_its_class or should_have_pixels(dataset):
        raise UnreadableImage(INCOMPLETE)
    raise UnreadableImage("not a DICOM file with an image in it")


def require_whole_frame(dataset: Any) -> None:
    """Refuse pixel data that stops early, because a decoder may make up the rest."""
    from pydicom import uid
    from pydicom.encaps import generate_frames
    from pydicom.pixels.utils import get_expected_length

    syntax = dataset.file_meta.TransferSyntaxUID
    content = next(dataset[keyword].value for keyword in PIXEL_TAGS if keyword in dataset) or b""
    if syntax in uid.UncompressedTransferSyntaxes and len(content) < get_expected_length(dataset):
        raise UnreadableImage(INCOMPLETE)
    if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        stream = next(generate_frames(content, number_of_frames=1))
        start = JPEG_2000_START_OF_DATA if syntax in uid.JPEG2000TransferSyntaxes else JPEG_START_OF_SCAN
        # Any padding may follow the end marker, and a thumbnail before the pixels may have one of its own.
        if stream.rfind(END_OF_IMAGE) <= stream.rfind(start):
            raise UnreadableImage(INCOMPLETE)
