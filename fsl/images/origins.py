"""What an image file's header tells of where it came from, read without decoding the picture."""

from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from fsl.images.decoding import is_tiff, open_picture
from fsl.images.formats import dicom


class Origin(NamedTuple):
    """A file's size in pixels, its format, and the make and model of its camera or scanner. Unknown is 0 or empty."""

    width: int = 0
    height: int = 0
    file_type: str = ""
    camera: str = ""


def origin_of(path: Path) -> Origin:
    """Read a file's header. A damaged file is reported later, when it is decoded."""
    try:
        if dicom.is_dicom(path):
            header = dicom.read_header(path)
            camera = _camera(header.get("Manufacturer"), header.get("ManufacturerModelName"))
            return Origin(int(header.Columns), int(header.Rows), "DICOM", camera)
        with Image.open(path, formats=["TIFF"]) if is_tiff(path) else open_picture(path) as image:
            # The method of a PNG would decode the picture, to look for tags after it.
            tags = Image.Image.getexif(image)
            camera = _camera(tags.get(ExifTags.Base.Make), tags.get(ExifTags.Base.Model))
            return Origin(image.width, image.height, image.format or "", camera)
    except Exception:  # Decoders raise many kinds of error on a damaged file.
        return Origin()


def _camera(make: object, model: object) -> str:
    return f"{make or ''} {model or ''}".strip()
