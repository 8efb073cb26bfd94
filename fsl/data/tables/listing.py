"""Joining a table's rows to image files, and collecting what is wrong with them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.folders.other_files import notes_on_other_files
from fsl.data.names import folded, is_rounded_number, label_key
from fsl.data.tables.finder import ImageFinder
from fsl.data.tables.namesakes import Found, doubtful_paths, namesakes_among
from fsl.data.tables.reading import Table
from fsl.errors import counted, in_a_line
from fsl.images.decoding import is_image
from fsl.images.formats import dicom
from fsl.images.sources import FileSource
from fsl.notes import Note

ROUNDED = "a long number that a spreadsheet has rounded; export the table again with that column as text"


class Listing:
    """The cases of a catalog that is read from a table, and the rows that could not become one.

    The images lie below `folders`, in `root`. A reader may add its own `problems` and `warnings`. Given the
    `table`, the catalog keeps all its columns.
    """

    def __init__(self, root: Path, *folders: Path, table: Table | None = None) -> None:
        self.problems: list[str] = []
        self.warnings: list[Note] = []
        self.finder = ImageFinder(root, *folders)
        self._header = tuple(table.names) if table else ()
        self._cells = table.body if table else {}
        self._labels: set[str] = set()
        self._mentioned_ids: set[str] = set()
        self._found: list[Found] = []
        # Why each row has no image, with what else the row says.
        self._missing: list[tuple[str, Case]] = []

    def add(
        self, place: str, image: str, label: str, group: str = "", split: str = "", lesion: str = "", patient: str = ""
    ) -> None:
        """List the image that a row names. `place` says where the row is, for messages."""
        matches, left_off, added = self.finder.match(image)
        self._mentioned_ids.update(matches)
        self._labels.add(label)
        row = {"lesion": lesion, "patient": patient, "cells": self._cells.get(place, ()), "position": len(self._found)}
        case = Case.of(matches[0] if matches else image, label, group, split, **row)
        if not matches:
            self._missing.append((f"{place}: {_why_missing(image)}", case))
        elif len(matches) > 1:
            self.problems.append(f"{place}: {image} could be any of {in_a_line(matches)}")
        elif not label:
            self.problems.append(f"{place}: {image} has no label")
        else:
            self._found.append(Found(place, image, case, left_off, added))

    def mention(self, image: str) -> list[str]:
        """Return the ids that a name may mean, and stop counting them as images with no row."""
        matches = self.finder.matches(image)
        self._mentioned_ids.update(matches)
        return matches

    def catalog(self, train_classes: Iterable[str] = (), test_classes: Iterable[str] = (), border: int = 0) -> Catalog:
        """Make the catalog of all that has been listed. `border` pixels are cut from every side of each image."""
        root = self.finder.root
        with_no_row = set(self.finder.images) - self._mentioned_ids
        # A DICOM file that holds no picture needs no row.
        reports = {name for name in with_no_row if name.lower().endswith(dicom.SUFFIXES) and not is_image(root / name)}
        unlisted = sorted(with_no_row - reports)
        warnings = [*self.warnings, *notes_on_other_files(root, reports)]
        namesakes = namesakes_among(self._found)
        absent = [*self._missing, *((why, found.case._replace(id=found.image)) for found, why in namesakes.items())]
        found = [row for row in self._found if row not in namesakes]
        cases, contradictions, notes = _without_repeats(found)
        problems = [*self.problems, *contradictions, *doubtful_paths(found, self.finder)]

        catalog = Catalog.of(
            FileSource(root, border), cases, train_classes, test_classes, problems, [*warnings, *notes]
        )
        with_images = {folded(name) for name in catalog.class_names}
        empty = sorted(label for label in self._labels if label and folded(label) not in with_images)
        catalog = replace(catalog, missing=[why for why, _ in absent], skipped=tuple(case for _, case in absent))
        return replace(catalog, unlisted=unlisted, empty_classes=empty, header=self._header)


def _without_repeats(rows: list[Found]) -> tuple[list[Case], list[str], list[Note]]:
    """Return a case for each image, the rows that contradict an earlier one, and notes on those that repeat one."""
    firsts: dict[str, Found] = {}
    cases: dict[str, Case] = {}
    problems = []
    repeats = []
    differing = []
    for row in rows:
        case = row.case
        first = firsts.setdefault(case.id, row)
        cases.setdefault(case.id, case)
        if first is row:
            continue
        if _meaning(first.case) != _meaning(case):
            problems.append(f"{row.place}: {row.image} has another label, group or split in {first.place}")
            continue
        repeats.append(row.place)
        pairs = zip(case.cells, first.case.cells, strict=True)
        if any(new != row.image and folded(new) != folded(old) for new, old in pairs):
            differing.append(f"{row.place} and {first.place}")
        if case.lesion:
            cases[case.id] = cases[case.id]._replace(lesion=case.lesion, patient=case.patient)

    notes = []
    if repeats:
        message = f"Left out {counted(len(repeats), 'row')} whose image an earlier row names too."
        notes.append(Note("repeated_rows", message, repeats))
    if differing:
        notes.append(
            Note("repeats_differ", "Some rows name one image, but differ elsewhere. The first is used.", differing)
        )
    return list(cases.values()), problems, notes


def _why_missing(image: str) -> str:
    if not image:
        return "names no image"
    if is_rounded_number(image):
        return f"no image {image}, which is {ROUNDED}"
    return f"no image {image}"


def _meaning(case: Case) -> tuple[str, str, str]:
    return label_key(case.label), folded(case.group), case.split
