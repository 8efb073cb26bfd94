"""One picture, stored in every way that a clinic might."""

import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps
from pydicom import Dataset

from fsl.images.decoding import from_memory, is_image, open_image
from fsl.images.levels import SCALINGS, UnreadableImage
from tests.generated import pattern, save_dicom

COLOUR = pattern(0, (96, 64))
# With black and white in it, a stretch leaves the picture as it is.
COLOUR.paste("black", (0, 0, 8, 8))
COLOUR.paste("white", (8, 0, 16, 8))
GREY = np.asarray(COLOUR.convert("L"))
DEEP = GREY.astype(np.uint16)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    COLOUR.rotate(90, expand=True).save(path, exif=exif, quality=95)


def with_voi_table(path):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 1000, 16])
    table.add_new("LUTData", "US", [257 * level for level in range(256)])
    save_dicom(path, DEEP + 1000, VOILUTSequence=[table])


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IN_COLOUR = {
    "rotated.jpg": turned,
    "phone.heic": lambda path: pillow_heif.from_pillow(COLOUR).save(path, quality=95),
    "depth map.jpg": lambda path: COLOUR.save(
        path, "MPO", save_all=True, append_images=[COLOUR.convert("L")], quality=95
    ),
    "alpha.png": lambda path: COLOUR.convert("RGBA").save(path),
    "palette.png": lambda path: COLOUR.quantize(256).save(path),
    "cmyk.jpg": lambda path: COLOUR.convert("CMYK").save(path, quality=95),
    "cmyk.tif": lambda path: COLOUR.convert("CMYK").save(path),
    "profile.png": lambda path: COLOUR.save(path, icc_profile=SRGB),
    "broken profile.png": lambda path: COLOUR.save(path, icc_profile=b"nonsense"),
    "really a png.jpg": lambda path: COLOUR.save(path, "PNG"),
    "colour.dcm": lambda path: save_dicom(path, np.asarray(COLOUR), "RGB"),
}
IN_GREY = {
    "grey.png": lambda path: Image.fromarray(GREY).save(path),
    "grey alpha.png": lambda path: Image.fromarray(GREY).convert("LA").save(path),
    "16 bits.png": lambda path: Image.fromarray(DEEP * 257).save(path),
    "12 bits in 16.png": lambda path: Image.fromarray(DEEP * 16).save(path),
    "16 bits.tif": lambda path: Image.fromarray(DEEP * 257).save(path),
    "big-endian.tif": lambda path: Image.frombytes("I;16B", COLOUR.size, (DEEP * 256).astype(">u2").tobytes()).save(
        path
    ),
    "float.tif": lambda path: Image.fromarray(GREY / np.float32(255)).save(path),
    "8 bits.dcm": lambda path: save_dicom(path, GREY),
    "IM0001": lambda path: save_dicom(path, DEEP * 16),
    "monochrome1.dcm": lambda path: save_dicom(path, 65535 - DEEP * 257, "MONOCHROME1"),
    "ct.dcm": lambda path: save_dicom(
        path, DEEP * 2 + 1000, RescaleSlope=2, RescaleIntercept=-2100, WindowCenter=[410, 0], WindowWidth=[1020, 9]
    ),
    "signed window.dcm": lambda path: save_dicom(
        path, 100 - GREY.astype(np.int16), "MONOCHROME1", WindowCenter=-27, WindowWidth=256
    ),
    "voi table.dcm": with_voi_table,
}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", IN_COLOUR | IN_GREY)
def test_a_picture_decodes_to_nearly_the_same_pixels_however_it_is_stored(tmp_path, name, scaling):
    (IN_COLOUR | IN_GREY)[name](tmp_path / name)
    expected = np.asarray(COLOUR if name in IN_COLOUR else COLOUR.convert("L").convert("RGB"))
    assert is_image(tmp_path / name)
    error = np.abs(np.asarray(open_image(tmp_path / name, scaling=scaling)).astype(float) - expected).mean()
    assert error < (8 if name in IN_COLOUR else 1)


def test_transparent_pixels_are_white_whatever_colour_they_hide(tmp_path):
    Image.new("RGBA", (4, 4), (200, 0, 0, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)


def png_claiming(path, side):
    """A header alone: decoding it would fail with another message."""
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    chunks = (
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in (header, b"IDAT")
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


REFUSED = {
    "stack.tif": (lambda path: COLOUR.save(path, save_all=True, append_images=[COLOUR] * 2), "sequence of 3 frames"),
    "loop.gif": (lambda path: COLOUR.save(path, save_all=True, append_images=[ImageOps.flip(COLOUR)]), "2 frames"),
    "cine.dcm": (lambda path: save_dicom(path, np.stack([GREY] * 4)), "sequence of 4 frames"),
    "brain.nii.gz": (lambda path: path.write_bytes(b"anything"), "a volume"),
    "large.png": (lambda path: png_claiming(path, 16_000), "past the limit"),
    "vast.png": (lambda path: png_claiming(path, 100_000), "past the limit"),
    "vast.dcm": (lambda path: save_dicom(path, GREY, Rows=60_000, Columns=60_000), "past the limit"),
    "short.dcm": (lambda path: path.write_bytes(save_dicom(path, GREY).read_bytes()[:-99]), "incomplete"),
    "text.dcm": (lambda path: path.write_text("Dear colleague"), "DICOM"),
    "empty.png": (lambda path: path.touch(), "not an image"),
    "drawing.jpg": (lambda path: path.write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"), "not an image"),
    "nan.tif": (lambda path: Image.fromarray(np.full((4, 4), np.nan, np.float32)).save(path), "NaN"),
}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning", "ignore::UserWarning")
@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_one_picture_is_refused_with_the_reason(tmp_path, name):
    write, reason = REFUSED[name]
    write(tmp_path / name)
    with pytest.raises(UnreadableImage, match=reason):
        open_image(tmp_path / name)


# Each is a tag, a type and a value. Cameras and editors get the types wrong.
@pytest.mark.parametrize("odd_tag", [(0x011A, 2, b"72\0\0"), (0x0128, 2, b"in\0\0"), (0x010F, 11, b"\0\0\x80?")])
@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.webp"])
def test_a_badly_typed_tag_does_not_stop_a_picture_from_being_turned(tmp_path, name, odd_tag):
    tag, kind, value = odd_tag
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    odd = struct.pack("<HHI4s", tag, kind, 3 if kind == 2 else 1, value)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + odd + bytes(4)
    COLOUR.rotate(90, expand=True).save(tmp_path / name, exif=exif, quality=95)

    picture = open_image(tmp_path / name)
    assert np.abs(np.asarray(picture).astype(float) - np.asarray(COLOUR)).mean() < 8
    with Image.open(tmp_path / name) as opened:
        assert from_memory(opened) == picture
    assert from_memory(picture) == picture
