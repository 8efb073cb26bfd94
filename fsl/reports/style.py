"""One look for every figure."""

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers and dashes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS, DASHES = "os^DvP", ("-", "--", "-.", ":")
SETTINGS: Any = {
    "text.parse_math": False,  # A class's name may hold dollar signs.
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(draw)
    def wrapped(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            return draw(*arguments, **options)

    return wrapped


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line(number: int) -> dict[str, Any]:
    return {
        "color": colour(number),
        "linestyle": DASHES[number % len(DASHES)],
        "marker": MARKERS[number % len(MARKERS)],
        "markersize": 4,
    }


def panels(count: int, across: int = 3, width: float = 3.2, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((max(5, across * width), down * height + 0.4), layout="constrained")
    return figure, [figure.add_subplot(down, across, position + 1) for position in range(count)]


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    columns = max(1, min(len(names), int(figure.get_figwidth() * 9 / (max(map(len, names)) + 7))))
    figure.set_figheight(figure.get_figheight() + 0.22 * (len(names) // columns))
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def short(name: str, length: int = 24) -> str:
    name = " ".join(name.split())
    return name if len(name) <= length else name[: length - 1] + "…"
