"""What a report holds, and writing it: one self-contained page, with each table and figure also as files."""

import base64
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from fsl.reports import citations
from fsl.reports.citations import Sentence
from fsl.reports.exports import Table, as_latex, as_markdown
from fsl.reports.pages import write_page
from fsl.reports.style import styled
from fsl.storage.atomic import atomic_write, write_text
from fsl.storage.file_names import REPORT_BIBTEX, REPORT_METHODS, REPORT_PAGE
from fsl.storage.spreadsheets import write_csv

MAX_SLUG_LENGTH = 80
DOTS_PER_INCH = 160


class Picture(NamedTuple):
    """A figure in a report. Its title also names its files."""

    title: str
    figure: Figure
    caption: str = ""


@dataclass
class Report:
    """The contents of a report.

    Attributes:
        title: The page's heading.
        subtitle: A line under it, which says what was measured.
        verdict: The findings, in plain sentences. The page starts with them.
        notes: What a reader should know before trusting the findings.
        tables: The tables, in order.
        pictures: The figures, in order.
        commands: The commands that would make the report again.
        methods: A paragraph for a paper's methods section. The page ends with it, and the BibTeX that it cites.
    """

    title: str
    subtitle: str
    verdict: list[str]
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    methods: list[Sentence] = field(default_factory=list)


def slug(title: str) -> str:
    """Turn a title into a safe file name, as "ROC curves" becomes `roc-curves`."""
    hyphenated = re.sub(r"[^a-z0-9]+", "-", title.lower())
    return hyphenated.strip("-")[:MAX_SLUG_LENGTH]


def write_report(folder: Path, report: Report) -> Path:
    """Write the page, its methods and BibTeX, `tables/` and `figures/` into a folder, and return the page's path."""
    for table in report.tables:
        _write_table(folder / "tables", table)

    embedded_images = []
    for picture in report.pictures:
        png = _write_picture(folder / "figures", picture, "png")
        _write_picture(folder / "figures", picture, "pdf")
        embedded_images.append(base64.b64encode(png).decode())

    methods = citations.as_text(report.methods)
    bibtex = citations.as_bibtex(report.methods)
    write_text(folder / REPORT_METHODS, citations.as_latex(report.methods))
    write_text(folder / REPORT_BIBTEX, bibtex)

    write_page(
        folder / REPORT_PAGE, "report.html.jinja", report=report, images=embedded_images, methods=methods, bibtex=bibtex
    )
    return folder / REPORT_PAGE


def _write_table(folder: Path, table: Table) -> None:
    name = slug(table.title)
    write_csv(folder / f"{name}.csv", [table.columns, *table.rows])
    write_text(folder / f"{name}.md", as_markdown(table))
    write_text(folder / f"{name}.tex", as_latex(table))


@styled
def _write_picture(folder: Path, picture: Picture, file_format: str) -> bytes:
    """Write a picture's file, and return its contents."""
    buffer = io.BytesIO()
    picture.figure.savefig(buffer, format=file_format, dpi=DOTS_PER_INCH)
    content = buffer.getvalue()
    with atomic_write(folder / f"{slug(picture.title)}.{file_format}") as file:
        file.write(content)
    return content
