"""`export`: a saved classifier as an ONNX file, for programs that have neither medfsl nor torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands import command
from fsl.commands.predict import require_all_read
from fsl.config.commands import DEFAULT_COVERAGE, ExportOptions
from fsl.config.plugins import load_plugins
from fsl.errors import UserError
from fsl.progress import log
from fsl.storage.atomic import atomic_write, write_text
from fsl.storage.output_folder import OutputFolder

if TYPE_CHECKING:
    from fsl.classifier.fitted import FittedClassifier
    from fsl.images.sources import ImageSource

ONNX_FILE = "classifier.onnx"
EXAMPLE_FILE = "example.py"
TOLERANCE = 1e-3
MAX_IMAGES_CHECKED = 32
EXAMPLE = """\
import json, pathlib, sys  # Run as: python example.py photo.jpg
import numpy, onnxruntime
from PIL import Image, ImageOps
session = onnxruntime.InferenceSession(pathlib.Path(__file__).with_name("{file}"))
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
photo = Image.open(sys.argv[1])
photo.draft("RGB", ({twice_size}, {twice_size}))  # medfsl also decodes a large JPEG at a fraction of its size.
photo = ImageOps.exif_transpose(photo).convert("RGB").resize(({size}, {size}), Image.Resampling.{interpolation})
probabilities = session.run(["probabilities"], {{"image": numpy.asarray(photo)[None]}})[0][0]
print(json.dumps(dict(zip(classes, probabilities.tolist()))))
"""


@dataclass(frozen=True)
class ExportResult:
    """An exported classifier.

    Attributes:
        file: The ONNX file.
        example: A short program that classifies a photograph with it.
        classes: The labels, in the order of its probabilities.
        image_size: The side in pixels that the caller must resize each image to.
        images_checked: How many images it was compared with `predict` on.
        largest_difference: The most that a probability differed there.
    """

    file: Path
    example: Path
    classes: list[Any]
    image_size: int
    images_checked: int
    largest_difference: float


@command(ExportOptions)
def export(options: ExportOptions) -> ExportResult:
    """The file is first checked against `predict`, on up to 32 images.

    Example:
        >>> fsl.export("classifier", out="exported").file
    """
    if not all(find_spec(package) for package in ("onnx", "onnxscript", "onnxruntime")):
        raise UserError("Exporting needs the onnx extra. In medfsl's folder, run: pip install '.[onnx]'")
    if "plugins" in options.keys:
        load_plugins(options.keys["plugins"])
    with OutputFolder(options.out, "export", options.overwrite).claimed([ONNX_FILE, EXAMPLE_FILE]) as out:
        return _export(options.classifier, options.images, out)


def _export(classifier: Path, images: Path | None, out: OutputFolder) -> ExportResult:
    from fsl.classifier.file import load_classifier
    from fsl.classifier.onnx_file import require_exportable, to_onnx

    source, ids = _images_to_check(images)
    fitted = load_classifier(classifier)
    require_exportable(fitted)
    log.info("Converting the classifier, which takes up to a minute.")
    content = to_onnx(fitted)
    difference = _largest_difference(fitted, content, source, ids)
    if not difference <= TOLERANCE:
        raise UserError(
            f"The ONNX form of model={fitted.model.head_spec.name} on backbone={fitted.model.backbone_spec.name} "
            f"differs from predict by {difference:.2g} in a probability, so it was not written. Fit model=auto, and "
            "export that."
        )

    resize = fitted.model.resize
    example = EXAMPLE.format(
        file=ONNX_FILE, size=resize.size, twice_size=2 * resize.size, interpolation=resize.interpolation.upper()
    )
    with out.replacing() as staged:
        with atomic_write(staged / ONNX_FILE) as file:
            file.write(content)
        write_text(staged / EXAMPLE_FILE, example)
    return ExportResult(
        out.path / ONNX_FILE, out.path / EXAMPLE_FILE, fitted.classes, resize.size, len(ids), difference
    )


def _images_to_check(images: Path | None) -> tuple["ImageSource", list[str]]:
    import numpy as np

    from fsl.data.folders.to_classify import list_folder
    from fsl.images.sources import ListSource

    if images is not None:
        catalog = list_folder(images)
        return catalog.source, catalog.column("id")[:MAX_IMAGES_CHECKED]
    # Enlarging these gives everything from smooth blots of colour to fine noise.
    random = np.random.default_rng(0)
    source = ListSource.of(
        [random.integers(256, size=(2**power, 2**power, 3), dtype=np.uint8) for power in range(1, 9)]
    )
    return source, list(source.images)


def _largest_difference(classifier: "FittedClassifier", content: bytes, source: "ImageSource", ids: list[str]) -> float:
    import numpy as np

    from fsl.classifier.fitted import CPU
    from fsl.classifier.onnx_file import run_onnx
    from fsl.data.decoded import decode

    expected = classifier.predict(source, ids, CPU, DEFAULT_COVERAGE, use_cache=False)
    require_all_read(expected)
    pixels = np.stack([decode(source, image_id, classifier.model.resize) for image_id in ids])
    return float(np.abs(run_onnx(content, pixels) - expected.answers.probabilities).max())
