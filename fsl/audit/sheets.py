"""Contact sheets: titled rows of images."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from fsl.data.catalog import Catalog
from fsl.data.decoded import decode
from fsl.episodes.randomness import sample, stream
from fsl.fonts import MISSING_FONT, font_of, has_code_points, legible
from fsl.images.resize import Resize
from fsl.storage.atomic import atomic_write

# Sizes are in pixels.
TILE = 112
GAP = 6
TEXT_HEIGHT = 18
FONT_SIZE = 13
HEADING_HEIGHT = TEXT_HEIGHT + 2 * GAP
STRIP_HEIGHT = TEXT_HEIGHT + TILE + 2 * GAP

TILES_PER_ROW = 10
MAX_ROWS = 60


class Strip(NamedTuple):
    """The ids of some images, to be shown side by side under a title."""

    title: str
    images: Sequence[str]


def class_strips(catalog: Catalog) -> list[Strip]:
    """Return a strip for each class, with a random sample of its images that is the same every time."""
    classes = catalog.table.groupby("label")["id"]
    return [Strip(f"{label} ({len(ids)})", sample(list(ids), TILES_PER_ROW, stream("sheet"))) for label, ids in classes]


def write_sheet(
    path: Path, catalog: Catalog, strips: Sequence[Strip], resize: Resize, heading: str, across: int = 1
) -> None:
    """Write strips as one PNG, `across` to a row. Rows past `MAX_ROWS` are left off, and the heading says so."""
    shown = strips[: MAX_ROWS * across]
    if len(shown) < len(strips):
        heading += f" The first {len(shown)} of {len(strips)}."
    titles = [legible(strip.title) for strip in shown]
    if any(has_code_points(title) for title in titles):
        heading += f" {MISSING_FONT}"

    tiles_per_strip = TILES_PER_ROW // across
    strip_width = tiles_per_strip * (TILE + GAP) + GAP
    column_width = strip_width + GAP
    rows = math.ceil(len(shown) / across)
    sheet = Image.new("RGB", (across * column_width, HEADING_HEIGHT + rows * STRIP_HEIGHT), "white")
    _write_line(sheet, legible(heading), top=GAP)

    for position, strip in enumerate(shown):
        # Each strip is drawn on its own canvas, which cuts off a long title before it reaches the next strip.
        canvas = Image.new("RGB", (strip_width, STRIP_HEIGHT), "white")
        _write_line(canvas, titles[position], top=0)
        for number, image_id in enumerate(strip.images[:tiles_per_strip]):
            canvas.paste(_tile(catalog, image_id, resize), (GAP + number * (TILE + GAP), TEXT_HEIGHT))
        row, column = divmod(position, across)
        sheet.paste(canvas, (column * column_width, HEADING_HEIGHT + row * STRIP_HEIGHT))

    with atomic_write(path) as file:
        sheet.save(file, "PNG")


def _write_line(canvas: Image.Image, text: str, top: int) -> None:
    """Write legible text in runs of one font each, because Pillow doesn't fall back from one font to another."""
    left: float = GAP
    for file, characters in groupby(text, font_of):
        assert file is not None
        font = ImageFont.truetype(file, FONT_SIZE)
        run = "".join(characters)
        # The anchor is the left end of the baseline, which all fonts share.
        ImageDraw.Draw(canvas).text((left, top + FONT_SIZE), run, "black", font, anchor="ls")
        left += font.getlength(run)


def _tile(catalog: Catalog, image_id: str, resize: Resize) -> Image.Image:
    """Return an image as the model gets it, scaled to a tile."""
    image = Image.fromarray(decode(catalog.source, image_id, resize))
    # It is enlarged without smoothing, so that it shows no more detail than the model gets.
    resampling = Image.Resampling.NEAREST if resize.size < TILE else Image.Resampling.LANCZOS
    return image.resize((TILE, TILE), resampling)
