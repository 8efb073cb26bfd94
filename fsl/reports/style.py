"""One look for every figure."""

import io
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

from fsl.fonts import MISSING_FONT, font_of, has_code_points, legible

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers and dashes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P")
DASHES = ("-", "--", "-.", ":")
SETTINGS: Any = {
    "text.parse_math": False,  # A class's name may hold dollar signs.
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType, because many journals refuse the default, Type 3.
}

DOTS_PER_INCH = 160
# Sizes are in inches.
MIN_FIGURE_WIDTH = 5
LEGEND_ROW_HEIGHT = 0.22
LEGEND_CHARACTERS_PER_INCH = 9
# A legend entry's line and padding take about as much room as this many characters.
LEGEND_HANDLE_CHARACTERS = 7

# This decorates a function that draws, and leaves the user's Matplotlib settings as they were.
styled = matplotlib.rc_context(SETTINGS)


@styled
def rendered(figure: Figure, file_format: str) -> bytes:
    _choose_fonts(figure)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=DOTS_PER_INCH)
    return buffer.getvalue()


def _choose_fonts(figure: Figure) -> None:
    """Let each text fall back on the fonts that have its characters. If any was spelt out, say why above the figure."""
    texts = figure.findobj(Text)
    for text in texts:
        files = [font_of(character) for character in text.get_text() if not character.isascii()]
        families = [_family_of(file) for file in dict.fromkeys(files) if file is not None]
        text.set_fontfamily([*matplotlib.rcParams["font.family"], *families])
    if any(has_code_points(text.get_text()) for text in texts):
        figure.suptitle(MISSING_FONT, fontsize=7)


@cache
def _family_of(file: str) -> str:
    """Return the name by which Matplotlib finds a font's file, which may be newer than its own list of fonts."""
    fontManager.addfont(file)
    return get_font(file).family_name


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def line_style(number: int) -> dict[str, Any]:
    """Return the keywords of `Axes.plot` for the series with this number."""
    dashes = DASHES[number % len(DASHES)]
    return {"color": colour(number), "linestyle": dashes, "marker": marker(number), "markersize": 4}


def panels(count: int, across: int = 3, width: float = 3.2, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    """Make a figure of `count` panels, at most `across` to a row, each `width` by `height` inches."""
    columns = min(across, count)
    rows = math.ceil(count / columns)
    figure_width = max(MIN_FIGURE_WIDTH, columns * width)
    figure_height = rows * height + 0.4
    figure = Figure((figure_width, figure_height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, position + 1) for position in range(count)]


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend under the panels, in as many columns as fit, and make the figure taller to hold it."""
    names = [legible(name) for name in names]
    characters_per_row = figure.get_figwidth() * LEGEND_CHARACTERS_PER_INCH
    characters_per_entry = max(len(name) for name in names) + LEGEND_HANDLE_CHARACTERS
    columns_that_fit = int(characters_per_row / characters_per_entry)
    columns = max(1, min(len(names), columns_that_fit))
    full_rows = len(names) // columns
    figure.set_figheight(figure.get_figheight() + LEGEND_ROW_HEIGHT * full_rows)
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def shortened(name: str, length: int = 24) -> str:
    """Put a name on one line in characters that can be drawn, and cut it to `length` with an ellipsis."""
    name = legible(name)
    if has_code_points(name):
        length *= 2  # A code point is six characters long, and names must still be told apart.
    if len(name) <= length:
        return name
    return name[: length - 1] + "…"
