"""Tables, and their Markdown and LaTeX forms. A user's text stays text in both."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from fsl.reports.latex import escape

MARKDOWN_SPECIALS = re.compile(r"([\\`*_\[\]<>|&~$])")
# A `tabular` can't break across pages, and TeX gives up on one of about 1,300 rows.
MAX_LATEX_ROWS = 36


class Table(NamedTuple):
    """A table of text cells. Its first column names each row, and its title also names its files.

    Attributes:
        bold: The row and column numbers of the cells in bold.
        footnotes: Short lines that explain the table's marks. They go wherever it goes, except into a CSV file.
    """

    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""
    bold: Collection[tuple[int, int]] = ()
    footnotes: Sequence[str] = ()


def as_markdown(table: Table) -> str:
    """Format a table as Markdown, with every column but the first aligned right."""
    alignments = "|---" + "|--:" * (len(table.columns) - 1) + "|"
    lines = [_markdown_row([_escape_markdown(column) for column in table.columns]), alignments]
    lines += [_markdown_row(cells) for cells in _formatted_rows(table, _escape_markdown, "**%s**")]
    if table.footnotes:
        lines += ["", _escape_markdown(" ".join(table.footnotes))]
    return "\n".join(lines) + "\n"


def as_latex(table: Table) -> str:
    """Format a table as a LaTeX `tabular` that needs only booktabs. A long one becomes several, of a page each."""
    rows = _formatted_rows(table, escape, r"\textbf{%s}")
    parts = [rows[start : start + MAX_LATEX_ROWS] for start in range(0, len(rows), MAX_LATEX_ROWS)]
    latex = "\n".join(_tabular(table, part) for part in parts or [[]])
    if table.caption:
        latex += f"% {escape(table.caption)}\n"
    return latex


def _formatted_rows(table: Table, escape_text: Callable[[str], str], in_bold: str) -> list[list[str]]:
    rows = [[escape_text(cell) for cell in row] for row in table.rows]
    for row, column in table.bold:
        rows[row][column] = in_bold % rows[row][column]
    return rows


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SPECIALS.sub(r"\\\1", " ".join(text.split()))


def _markdown_row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _tabular(table: Table, rows: list[list[str]]) -> str:
    """Set some rows, which are LaTeX already, under the table's header. All columns but the first are aligned right."""
    width = len(table.columns)
    footnotes = [rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {escape(line)}}}" for line in table.footnotes]
    lines = [
        r"\begin{tabular}{l" + "r" * (width - 1) + "}",
        r"\toprule",
        _latex_row([escape(column) for column in table.columns]),
        r"\midrule",
        *(_latex_row(row) for row in rows),
        r"\bottomrule",
        *(_latex_row([footnote]) for footnote in footnotes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def in_paragraphs(tables: Sequence[Table]) -> list[str]:
    """Return the lines of some tables as plain text, each with its title and its caption."""
    return [line for table in tables for line in ("", table.title, *in_columns(table), "", table.caption)]


def in_columns(table: Table) -> list[str]:
    """Return the table's lines as plain text, padded so that its columns line up."""
    lines = [table.columns, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines]
    return [*padded, *table.footnotes]
