"""Tables, and their Markdown and LaTeX forms. A user's text stays text in both."""

import re
from typing import NamedTuple

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


def percent(value: float | None, sign: str = "") -> str:
    return "n/a" if value is None or value != value else f"{sign}{100 * value:.1f}"


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return (
            "| "
            + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.split())) for cell in cells)
            + " |\n"
        )

    return line(table.columns) + "|---" + "|--:" * (len(table.columns) - 1) + "|\n" + "".join(map(line, table.rows))


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""

    def line(cells: list[str]) -> str:
        return " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in cells) + " \\\\\n"

    body = "\\hline\n".join(["", line(table.columns), "".join(map(line, table.rows)), ""])
    return f"\\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}\n{body}\\end{{tabular}}\n"
