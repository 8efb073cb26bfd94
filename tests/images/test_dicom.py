"""DICOM files, as the standard says to show them and as scanners really write them."""

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import apply_windowing

from fsl.images.decoding import is_image, open_image
from fsl.images.levels import BIT_DEPTH, UnreadableImage
from tests.generated import save_dicom

# Every level from 0 to 255, in blocks of 8 by 8.
GREY = np.kron(np.arange(256).reshape(16, 16), np.ones((8, 8))).astype(np.uint8)
DEEP = GREY.astype(np.uint16)
RAMP = np.arange(256, dtype=np.uint16)
# It shows DEEP + 3000 as GREY.
WINDOW = {"WindowCenter": 3128, "WindowWidth": 256}


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def table(first_input, bits, entries, vr="OW"):
    dataset = Dataset()
    dataset.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first_input % 2**16, bits])
    dataset.add_new("LUTData", vr, entries.tobytes() if vr == "OW" else entries.tolist())
    return [dataset]


@pytest.fixture
def shown(tmp_path):
    def show(pixels, interpretation="MONOCHROME2", scaling="stretch", elements=(), **tags):
        path = save_dicom(tmp_path / "image.dcm", pixels, interpretation, **tags)
        dataset = pydicom.dcmread(path)
        for element in elements:
            dataset.add_new(*element)
        dataset.save_as(path)
        picture = np.asarray(open_image(path, scaling=scaling)).astype(int)
        return picture[..., 0] if interpretation.startswith("MONO") else picture

    return show


# Each shows only the lower half of the levels, which no stretch would.
HALF = np.minimum(2 * DEEP, 255)
HALF_WINDOW = {"WindowCenter": 3064.25, "WindowWidth": 128.5}
HALF_RAMP = np.minimum(2 * RAMP, 255)
STEPS = {
    "a window": HALF_WINDOW,
    "a frame's window": {"PerFrameFunctionalGroupsSequence": item(FrameVOILUTSequence=item(**HALF_WINDOW))},
    "a shared window": {
        "SharedFunctionalGroupsSequence": item(FrameVOILUTSequence=item(**HALF_WINDOW)),
        "PerFrameFunctionalGroupsSequence": item(FrameContentSequence=item()),
    },
    "a shared rescaling": {
        "SharedFunctionalGroupsSequence": item(
            PixelValueTransformationSequence=item(RescaleSlope=2, RescaleIntercept=-3000),
            FrameVOILUTSequence=item(**WINDOW),
        )
    },
    "a frame's table": {
        "PerFrameFunctionalGroupsSequence": item(FrameVOILUTSequence=item(VOILUTSequence=table(3000, 8, HALF_RAMP)))
    },
    "8-bit entries in words": {"VOILUTSequence": table(2000, 8, np.pad(HALF_RAMP, (1000, 0)), "US")},
    "packed 8-bit entries": {"VOILUTSequence": table(2000, 8, np.pad(HALF_RAMP, (1000, 0)).astype(np.uint8))},
    "12 of 16 bits": {"VOILUTSequence": table(3000, 16, HALF_RAMP * 16)},
    "65,536 entries": {"VOILUTSequence": table(0, 16, np.pad(HALF_RAMP * 257, (3000, 62280), "edge"))},
    "a table from below zero": {
        "VOILUTSequence": table(-1000, 16, HALF_RAMP * 257),
        "RescaleSlope": 1,
        "RescaleIntercept": -4000,
    },
    "a 12-bit modality table": {"ModalityLUTSequence": table(3000, 12, 3000 + 2 * RAMP), **WINDOW},
    "an empty table": {"VOILUTSequence": item(LUTExplanation=""), "ModalityLUTSequence": [], **HALF_WINDOW},
    "an empty rescaling": {"RescaleSlope": None, "RescaleIntercept": None, **HALF_WINDOW},
    "a slope of zero": {"RescaleSlope": 0, "RescaleIntercept": 0, **HALF_WINDOW},
    "an intercept alone": {"RescaleIntercept": -3000, "WindowCenter": 64.25, "WindowWidth": 128.5},
    "empty codes": {"VOILUTFunction": "", "PresentationLUTShape": "", "NumberOfFrames": None, **HALF_WINDOW},
}


@pytest.mark.parametrize("name", STEPS)
def test_the_files_own_window_or_table_is_applied(shown, name):
    assert np.abs(shown(DEEP + 3000, **STEPS[name]) - HALF).max() <= 1


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_a_window_function_is_pydicoms(shown, function):
    tags = {"WindowCenter": 100, "WindowWidth": 20, "VOILUTFunction": function}
    (dataset,) = item(PhotometricInterpretation="MONOCHROME2", BitsStored=8, PixelRepresentation=0, **tags)
    assert np.abs(shown(GREY, **tags) - apply_windowing(GREY, dataset)).max() <= 0.51


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("width", [("DS", None), ("DS", 0), ("DS", -5), ("LO", "wide")])
def test_a_window_with_no_usable_width_is_no_window(shown, width):
    assert (shown(DEEP + 3000, WindowCenter=0, elements=[("WindowWidth", *width)]) == GREY).all()


@pytest.mark.parametrize(
    ("interpretation", "tags", "is_inverted"),
    [
        ("MONOCHROME2", {"PresentationLUTShape": "IDENTITY"}, False),
        ("MONOCHROME2", {"PresentationLUTShape": "INVERSE"}, True),
        ("MONOCHROME1", {"PresentationLUTShape": "INVERSE"}, True),
        ("MONOCHROME1", {}, True),
        ("MONOCHROME2", {"RescaleSlope": -1, "RescaleIntercept": 0}, True),
    ],
)
def test_a_picture_is_inverted_once_or_not_at_all(shown, interpretation, tags, is_inverted):
    assert (shown(DEEP + 3000, interpretation, **tags) == (255 - GREY if is_inverted else GREY)).all()


@pytest.mark.parametrize("interpretation", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("fill", "elements"),
    [
        (-2000, [("PixelPaddingValue", "SS", -2000)]),
        (-32768, [("PixelPaddingValue", "US", 32768)]),
        (30000, [("PixelPaddingValue", "SS", 30000)]),
        (-1500, [("PixelPaddingValue", "SS", -1200), ("PixelPaddingRangeLimit", "SS", -2000)]),
    ],
)
def test_padding_is_black_and_has_no_say_in_the_stretch(shown, fill, elements, interpretation):
    pixels = np.pad(GREY.astype(np.int16) * 8 - 1000, 20, constant_values=fill)
    expected = GREY if interpretation == "MONOCHROME2" else 255 - GREY
    assert (shown(pixels, interpretation, elements=elements) == np.pad(expected, 20)).all()


def test_a_padding_value_in_the_midst_of_the_tissue_makes_no_holes(shown):
    assert (shown(DEEP + 3000, elements=[("PixelPaddingValue", "US", 3100)]) == GREY).all()


@pytest.mark.parametrize(("bits", "dtype", "factor"), [(16, "u2", 257), (16, "u2", 1), (8, "u2", 1), (8, "u1", 1)])
def test_a_palette_gives_its_own_colours_however_dark_the_picture(shown, bits, dtype, factor):
    colours = np.stack([RAMP, RAMP // 2, RAMP // 4], axis=1)
    elements = []
    for name, entries in zip(("Red", "Green", "Blue"), np.pad(colours, [(300, 0), (0, 0)]).T, strict=True):
        elements.append((f"{name}PaletteColorLookupTableDescriptor", "US", [556, 0, bits]))
        elements.append((f"{name}PaletteColorLookupTableData", "OW", (entries * factor).astype(dtype).tobytes()))
    assert (shown(300 + DEEP // 8, "PALETTE COLOR", elements=elements) == colours[DEEP // 8]).all()


def test_colour_that_fills_12_of_its_16_bits_is_not_dark(shown):
    assert (shown(np.dstack([DEEP * 16] * 3), "RGB", PlanarConfiguration=None) == GREY[..., None]).all()


def test_bit_depth_takes_pydicoms_levels_and_still_reads_what_pydicom_refuses(shown):
    levels = shown(DEEP + 3000, scaling=BIT_DEPTH, PresentationLUTShape="INVERSE", **STEPS["a frame's window"])
    assert (levels == np.rint((DEEP + 3000) / 4095 * 255)).all()
    assert np.abs(shown(DEEP + 3000, scaling=BIT_DEPTH, **STEPS["an empty rescaling"]) - HALF).max() <= 1


def compress(path, syntax):
    import gdcm

    reader = gdcm.ImageReader()
    reader.SetFileName(str(path))
    assert reader.Read()
    change = gdcm.ImageChangeTransferSyntax()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str.__str__(syntax))))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax
    return path


JPEG_SYNTAXES = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]


@pytest.mark.parametrize("syntax", [*JPEG_SYNTAXES, uid.RLELossless])
def test_lossless_compression_changes_no_pixel(tmp_path, syntax):
    path = compress(save_dicom(tmp_path / "image.dcm", DEEP + 3000, **WINDOW), syntax)
    assert (np.asarray(open_image(path)) == GREY[..., None]).all()


@pytest.mark.parametrize("name", ["report.dcm", "IM0002"])
def test_a_file_with_no_pixels_is_no_image_but_a_damaged_one_is_reported(tmp_path, name):
    path = save_dicom(tmp_path / name, GREY)
    report = pydicom.dcmread(path)
    path.write_bytes(path.read_bytes()[: -GREY.size - 12])
    assert is_image(path)
    with pytest.raises(UnreadableImage, match="incomplete"):
        open_image(path)

    del report[0x00280000:]
    report.SOPClassUID = uid.BasicTextSRStorage
    report.save_as(path)
    assert not is_image(path)


def change_stream(path, change):
    dataset = pydicom.dcmread(path)
    (stream,) = generate_frames(dataset.PixelData, number_of_frames=1)
    dataset.PixelData = encapsulate([change(stream)], fragments_per_frame=2)
    dataset.save_as(path)
    return path


@pytest.mark.parametrize("syntax", [*JPEG_SYNTAXES, uid.RLELossless])
def test_a_compressed_stream_that_stops_early_is_incomplete(tmp_path, syntax):
    path = compress(save_dicom(tmp_path / "image.dcm", DEEP + 3000, **WINDOW), syntax)
    with pytest.raises(UnreadableImage, match="incomplete"):
        open_image(change_stream(path, lambda stream: stream[:-100]))


@pytest.mark.parametrize("comment", [b"", b"\xff\xfe\x00\x04\xff\xd9"], ids=["plain", "an end marker in a comment"])
def test_a_lossless_jpeg_whose_end_was_never_written_is_not_made_up(tmp_path, comment):
    path = compress(save_dicom(tmp_path / "image.dcm", DEEP + 3000, **WINDOW), uid.JPEGLosslessSV1)
    with pytest.raises(UnreadableImage, match="incomplete"):
        open_image(change_stream(path, lambda stream: stream[:2] + comment + stream[2:-1000] + bytes(1000)))


@pytest.mark.parametrize("syntax", JPEG_SYNTAXES)
@pytest.mark.parametrize("padding", [bytes(64), b"\xff\xff", b"end "], ids=["zeros", "ones", "text"])
def test_padding_after_a_whole_stream_changes_no_pixel(tmp_path, syntax, padding):
    path = compress(save_dicom(tmp_path / "image.dcm", DEEP + 3000, **WINDOW), syntax)
    assert (np.asarray(open_image(change_stream(path, lambda stream: stream + padding))) == GREY[..., None]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.JPEGLosslessSV1]
)
def test_an_image_is_incomplete_wherever_it_was_cut(tmp_path, syntax):
    path = save_dicom(tmp_path / "IM0001", GREY[:16, :16], ReferencedImageSequence=item(ReferencedFrameNumber=1))
    if syntax.is_compressed:
        compress(path, syntax)
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset["ReferencedImageSequence"].is_undefined_length = True
    dataset.save_as(path)
    whole = path.read_bytes()
    for length in range(whole.index(b"DICM") + 4, len(whole) - 8, 5):
        path.write_bytes(whole[:length])
        assert is_image(path)
        with pytest.raises(UnreadableImage, match="incomplete"):
            open_image(path)
