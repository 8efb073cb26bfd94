"""Filling in an HTML template. Every value is escaped, so a user's text stays text."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from fsl import __version__
from fsl.storage.atomic import atomic_write

TEMPLATES = Environment(loader=PackageLoader("fsl.reports", "templates"), autoescape=True)


def write_page(path: Path, template: str, **values: object) -> None:
    page = TEMPLATES.get_template(template).render(version=__version__, **values)
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
