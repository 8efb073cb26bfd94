"""TIFF's layouts, and deep colour in TIFF and PNG."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from fsl.images.decoding import from_memory, open_image
from fsl.images.levels import BIT_DEPTH, UnreadableImage
from tests.generated import pattern

COLOUR = np.array(pattern(0, (48, 32)))
COLOUR[:8, :8] = 0
COLOUR[:8, 8:16] = 255
GREY = COLOUR[..., 0]
DEPTHS = {
    "uint8": lambda levels: levels,
    "int8": lambda levels: levels.astype(int) - 128,
    "uint16": lambda levels: levels.astype(int) * 16,
    "int16": lambda levels: levels.astype(int) * 16 - 1024,
    "uint32": lambda levels: levels.astype(int) * 2**24,
    "float32": lambda levels: levels / 255,
    "float64": lambda levels: levels * 1e3,
}


def at_depth(levels, dtype):
    return DEPTHS[dtype](levels).astype(dtype)


def error(path, expected, **options):
    picture = np.asarray(open_image(path, **options)).astype(int)
    return np.abs(picture - np.atleast_3d(expected)).max()


def write(path, samples, compression=None, **options):
    """tifffile can't write LZW by itself, so its one strip is swapped for the same bytes as Pillow compresses them."""
    if compression != "lzw":
        return tifffile.imwrite(path, samples, compression=compression, **options)
    tifffile.imwrite(path, samples, rowsperstrip=len(samples), **options)
    with tifffile.TiffFile(path) as file:
        strip = path.read_bytes()[file.pages[0].dataoffsets[0] :][: samples.nbytes]
    donor = path.with_name("donor.tif")
    Image.frombytes("L", (len(strip), 1), strip).save(donor, compression="tiff_lzw")
    with tifffile.TiffFile(donor) as file:
        packed = donor.read_bytes()[file.pages[0].dataoffsets[0] :][: file.pages[0].databytecounts[0]]
    end = path.stat().st_size
    path.write_bytes(path.read_bytes() + packed)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name, value in (("Compression", 5), ("StripOffsets", end), ("StripByteCounts", len(packed))):
            file.pages[0].tags[name].overwrite(value)
    return None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize("dtype", DEPTHS)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "compression": "zlib", "tile": (16, 16)}])
def test_grey_and_colour_are_the_same_at_every_depth(path, dtype, options):
    for photometric, samples, expected in [
        ("minisblack", GREY, GREY),
        ("miniswhite", 255 - GREY, GREY),
        ("rgb", COLOUR, COLOUR),
    ]:
        write(path, at_depth(samples, dtype), photometric=photometric, **options)
        assert error(path, expected) <= 1, photometric
    write(path, at_depth(COLOUR, dtype).transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)
    assert error(path, COLOUR) <= 1


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("photometric", "dtype"),
    [("minisblack", dtype) for dtype in ("uint8", "int8", "uint16", "int16", "float32")]
    + [("miniswhite", "uint8"), ("miniswhite", "float32"), ("rgb", "uint8"), ("rgb", "uint16")],
)
def test_lzw_changes_no_pixel(path, photometric, dtype, byteorder):
    samples = {"minisblack": GREY, "miniswhite": 255 - GREY, "rgb": COLOUR}[photometric]
    write(path, at_depth(samples, dtype), "lzw", photometric=photometric, byteorder=byteorder)
    assert error(path, COLOUR if photometric == "rgb" else GREY) <= 1


# How a picture is stored under each orientation, by where the specification puts its first row and column.
STORED = {
    2: np.fliplr,
    3: lambda picture: np.rot90(picture, 2),
    4: np.flipud,
    5: lambda picture: picture.swapaxes(0, 1),
    6: np.rot90,
    7: lambda picture: np.rot90(picture, 2).swapaxes(0, 1),
    8: lambda picture: np.rot90(picture, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_turned_upright_once(path, orientation):
    for picture in (GREY, COLOUR):
        for dtype in ("uint8", "uint16"):
            for compression in (None, "lzw"):
                samples = at_depth(STORED[orientation](picture), dtype)
                write(path, samples, compression, extratags=[(274, "H", 1, orientation)])
                assert error(path, picture) <= 1, (dtype, compression)
                with Image.open(path) as opened:
                    assert from_memory(opened) == open_image(path)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("photometric", "mode"), [("separated", "CMYK"), ("ycbcr", "YCbCr"), ("cielab", "LAB")])
def test_other_colour_spaces_are_converted(path, photometric, mode, dtype):
    converted = Image.fromarray(COLOUR).convert(mode)
    samples = np.frombuffer(converted.tobytes(), np.uint8).reshape(*GREY.shape, -1).astype(dtype)
    write(path, samples << 8 * (samples.itemsize - 1), photometric=photometric)
    assert np.abs(np.asarray(open_image(path)).astype(int) - COLOUR).mean() < 2


@pytest.mark.parametrize(("dtype", "compression"), [("uint8", None), ("uint8", "lzw"), ("uint16", None)])
@pytest.mark.parametrize("factor", [257, 1])
def test_a_palette_is_applied_whether_its_colours_have_16_bits_or_8(path, dtype, compression, factor):
    colours = np.random.default_rng(0).integers(0, 256, (3, np.iinfo(dtype).max + 1), np.uint16)
    write(path, GREY.astype(dtype), compression, photometric="palette", colormap=colours * factor)
    assert error(path, colours.T[GREY]) == 0


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_one_bit_is_black_or_white(path, photometric):
    write(path, GREY > 127, photometric=photometric)
    assert error(path, 255 * ((GREY > 127) == (photometric == "minisblack"))) == 0


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("kind", "red", "expected"), [(2, 255, [255, 204, 204]), (1, 51, [255, 204, 204]), (0, 255, [255, 0, 0])]
)
def test_a_fourth_sample_is_opacity_only_if_the_file_says_so(path, dtype, kind, red, expected):
    samples = np.full((8, 8, 4), [red, 0, 0, 51], dtype) * (np.iinfo(dtype).max // 255)
    samples[4:] = np.iinfo(dtype).max
    write(path, samples, photometric="rgb", extrasamples=[kind])
    assert list(open_image(path).getpixel((0, 0))) == expected


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_thumbnail_before_or_after_the_picture_is_passed_over(path, step, compression):
    with tifffile.TiffWriter(path) as file:
        for pixels, kind in [(COLOUR, 0), (COLOUR[::4, ::4], 1)][::step]:
            file.write(pixels, subfiletype=kind, compression=compression, metadata=None)
    assert error(path, COLOUR) == 0


def test_a_picture_is_found_as_its_thumbnails_child(path):
    with tifffile.TiffWriter(path) as file:
        file.write(COLOUR[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        file.write(COLOUR, metadata=None)
    assert error(path, COLOUR) == 0


def test_a_stack_of_channels_is_refused(path):
    write(path, np.dstack([GREY] * 5), photometric="minisblack", planarconfig="contig")
    with pytest.raises(UnreadableImage, match="5 channels"):
        open_image(path)


def test_an_imagej_stack_behind_one_page_is_refused(path):
    write(path, np.stack([GREY] * 5), imagej=True, truncate=True)
    with pytest.raises(UnreadableImage, match="5 frames"):
        open_image(path)


@pytest.mark.parametrize(("byteorder", "expected"), [("<", GREY), (">", 255 - GREY)])
def test_bit_depth_keeps_the_stored_polarity_of_little_endian_words(path, byteorder, expected):
    write(path, GREY.astype(np.uint16) * 257, photometric="miniswhite", byteorder=byteorder)
    assert error(path, expected, scaling=BIT_DEPTH) == 0


def write_png(path, samples):
    height, width, channels = samples.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize(("picture", "has_opacity"), [(COLOUR, False), (COLOUR, True), (GREY, True)])
def test_a_png_keeps_all_of_its_12_bits(tmp_path, picture, has_opacity):
    planes = [at_depth(picture, "uint16")]
    if has_opacity:
        planes.append(np.full(GREY.shape, 65535, np.uint16))
    write_png(tmp_path / "image.png", np.dstack(planes))
    assert error(tmp_path / "image.png", picture) == 0


def test_bit_depth_takes_the_high_byte_of_deep_colour(path, tmp_path):
    samples = at_depth(COLOUR, "uint16")
    write(path, samples, photometric="rgb")
    write_png(tmp_path / "image.png", samples)
    for file in (path, tmp_path / "image.png"):
        assert error(file, samples >> 8, scaling=BIT_DEPTH) == 0
