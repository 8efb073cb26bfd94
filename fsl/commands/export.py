"""`export`: a saved classifier as an ONNX file, for programs that have neither medfsl nor torch."""

from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fsl.commands import command
from fsl.config.commands import ExportOptions
from fsl.config.plugins import load_plugins
from fsl.errors import UserError
from fsl.storage.atomic import atomic_write, write_text
from fsl.storage.output_folder import OutputFolder

ONNX_FILE = "classifier.onnx"
EXAMPLE_FILE = "example.py"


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
        from fsl.classifier.file import load_classifier
        from fsl.classifier.onnx_file import images_to_check, to_onnx

        catalog = images_to_check(options.images)
        fitted = load_classifier(options.classifier)
        content, difference = to_onnx(fitted, catalog)
        size = fitted.model.image_size
        example = files("fsl.classifier").joinpath("onnx_example.py").read_text(encoding="utf-8")
        with out.replacing() as staged:
            with atomic_write(staged / ONNX_FILE) as file:
                file.write(content)
            write_text(staged / EXAMPLE_FILE, example)
    return ExportResult(out.path / ONNX_FILE, out.path / EXAMPLE_FILE, fitted.classes, size, len(catalog), difference)
