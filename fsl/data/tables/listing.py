"""Joining a table's rows to image files, and collecting what is wrong with them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.folders.other_files import notes_on_other_files
from fsl.data.names import folded, is_rounded_number
from fsl.data.tables.finder import ImageFinder
from fsl.data.tables.reading import Table
from fsl.errors import in_a_line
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
        self._missing: list[str] = []
        self._labels: set[str] = set()
        self._mentioned_ids: set[str] = set()
        self._cases: dict[str, Case] = {}
        self._first_places: dict[str, str] = {}
        self._differing_repeats: list[str] = []
        # For each image that was found by leaving off a path's leading folders: those folders, and its row.
        self._foreign_paths: list[tuple[str, str, str]] = []

    def add(
        self, place: str, image: str, label: str, group: str = "", split: str = "", lesion: str = "", patient: str = ""
    ) -> None:
        """List the image that a row names. `place` says where the row is, for messages."""
        matches, left_off = self.finder.match(image)
        self._mentioned_ids.update(matches)
        self._labels.add(label)
        if not matches:
            self._missing.append(f"{place}: {_why_missing(image)}")
        elif len(matches) > 1:
            self.problems.append(f"{place}: {image} could be any of {in_a_line(matches)}")
        elif not label:
            self.problems.append(f"{place}: {image} has no label")
        else:
            row = {"cells": self._cells.get(place, ()), "position": len(self._cases)}
            case = Case.of(matches[0], label, group, split, lesion=lesion, patient=patient, **row)
            self._add_case(place, image, case)
            if left_off:
                self._foreign_paths.append((case.id, left_off, f"{place}: {image}"))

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
        if self._differing_repeats:
            message = "Some rows name one image, but differ elsewhere. The first is used."
            warnings.append(Note("repeats_differ", message, self._differing_repeats))
        problems = [*self.problems, *self._doubtful_paths()]

        source = FileSource(root, border)
        catalog = Catalog.of(source, self._cases.values(), train_classes, test_classes, problems, warnings)
        with_images = {folded(name) for name in catalog.class_names}
        empty = sorted(label for label in self._labels if label and folded(label) not in with_images)
        return replace(catalog, missing=self._missing, unlisted=unlisted, empty_classes=empty, header=self._header)

    def _add_case(self, place: str, image: str, case: Case) -> None:
        """A row that repeats an earlier one adds at most a lesion, and one that contradicts it is a problem."""
        first = self._cases.setdefault(case.id, case)
        first_place = self._first_places.setdefault(case.id, place)
        if first is case:
            return
        if _meaning(first) != _meaning(case):
            self.problems.append(f"{place}: {image} has another label, group or split in {first_place}")
        elif any(new != image and folded(new) != folded(old) for new, old in zip(case.cells, first.cells, strict=True)):
            self._differing_repeats.append(f"{place} and {first_place}")
        if case.lesion:
            self._cases[case.id] = first._replace(lesion=case.lesion, patient=case.patient)

    def _doubtful_paths(self) -> list[str]:
        """Report the paths that were found by their file name alone, though other rows' images lie in folders.

        The folder that such a path names may be absent, and the file that was found an unrelated one of that name.
        There is no doubt if the folder is known to be the root: it has the root's name, or holds other rows' folders.
        """
        in_subfolders = {image_id for image_id in self._cases if self.finder.is_in_a_subfolder(image_id)}
        if not in_subfolders:
            return []
        known_roots = {left_off for image_id, left_off, _ in self._foreign_paths if image_id in in_subfolders}
        return [
            f"{row} is doubtful: only its file name matches {image_id}, and other rows' images lie in folders; "
            f"write {image_id} if that is the image"
            for image_id, left_off, row in self._foreign_paths
            if left_off not in known_roots and not self.finder.is_named_like_the_root(left_off)
        ]


def _why_missing(image: str) -> str:
    if not image:
        return "names no image"
    if is_rounded_number(image):
        return f"no image {image}, which is {ROUNDED}"
    return f"no image {image}"


def _meaning(case: Case) -> tuple[str, str, str]:
    return folded(case.label), folded(case.group), case.split
