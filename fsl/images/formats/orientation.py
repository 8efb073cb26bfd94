"""Turning a picture upright by the orientation tag that EXIF and TIFF share."""

from PIL import ExifTags, Image

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation_of(image: Image.Image) -> object:
    """Load the picture and return its orientation tag, if it has one that can be read.

    Pillow's `exif_transpose` also writes the other tags back, which fails if any of them has the wrong type.
    """
    image.load()  # Loading turns a TIFF and drops its tag, and finds a PNG's tags that follow the pixels.
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Damaged tags raise many kinds of error, and a viewer shows the picture all the same.
        return None


def upright(image: Image.Image, orientation: object) -> Image.Image:
    for value, turn in TURNS.items():
        if orientation == value:
            return image.transpose(turn)
    return image
