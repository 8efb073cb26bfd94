"""What a report holds, and writing it: one self-contained page, with each table and figure also as files."""

import base64
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from fsl.reports.exports import Table, as_latex, as_markdown
from fsl.reports.pages import write_page
from fsl.reports.style import styled
from fsl.storage.atomic import atomic_write, write_text
from fsl.storage.spreadsheets import write_csv

PAGE = "report.html"


class Picture(NamedTuple):
    title: str
    figure: Figure
    caption: str = ""


@dataclass
class Report:
    title: str
    subtitle: str
    verdict: list[str]
    notes: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:80]


def write_report(folder: Path, report: Report) -> Path:
    for table in report.tables:
        stem = folder / "tables" / slug(table.title)
        write_csv(stem.with_suffix(".csv"), [table.columns, *table.rows])
        write_text(stem.with_suffix(".md"), as_markdown(table))
        write_text(stem.with_suffix(".tex"), as_latex(table))
    images = []
    for picture in report.pictures:
        files = {kind: _rendered(picture.figure, kind) for kind in ("png", "pdf")}
        images.append(base64.b64encode(files["png"]).decode())
        for kind, content in files.items():
            with atomic_write(folder / "figures" / f"{slug(picture.title)}.{kind}") as file:
                file.write(content)
    write_page(folder / PAGE, "report.html.jinja", report=report, images=images)
    return folder / PAGE


@styled
def _rendered(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=160)
    return content.getvalue()
