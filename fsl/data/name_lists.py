"""A list of class or column names as one piece of text, such as `[a,b (c)]`."""

import csv
import io
from collections.abc import Iterable


def is_bracketed(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


def split_names(text: str) -> list[str]:
    """Read `[a, b (c)]` or `a,b`. A name with a comma in it goes in double quotes."""
    if is_bracketed(text):
        text = text[1:-1]
    cells = next(csv.reader([text], skipinitialspace=True), [])
    return [_without_single_quotes(cell.strip()) for cell in cells if cell.strip()]


def join_names(names: Iterable[str]) -> str:
    """Return the text that `split_names` reads as these names."""
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return "[" + line.getvalue().removesuffix("\r\n") + "]"


def _without_single_quotes(name: str) -> str:
    if len(name) > 1 and name.startswith("'") and name.endswith("'"):
        return name[1:-1]
    return name
