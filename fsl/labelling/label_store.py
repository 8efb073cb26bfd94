"""A person's answers, kept on disk: labels in `labels.csv`, and the classes and skipped images in `labelling.json`."""

import json
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from fsl.data.names import folded
from fsl.errors import UserError
from fsl.labelling.collection import Collection
from fsl.labelling.label_table import PATIENT_COLUMN, LabelTable, class_name
from fsl.storage.atomic import atomic_write, write_text
from fsl.storage.cache import digest_bytes
from fsl.storage.migrations import damaged, format_stamp, read_json

LABELS_FILE = "labels.csv"
PROGRESS_FILE = "labelling.json"
MAX_CLASSES = 100
SKIPPED: Literal["skipped"] = "skipped"

# A class's number, or that the image was skipped, or no answer yet.
Answer = int | Literal["skipped"] | None


class Conflict(UserError):
    """A change that rests on something that has changed meanwhile, as it may in another tab."""


@dataclass(frozen=True)
class Answers:
    """Everything that has been answered, at one moment.

    Attributes:
        classes: Their names, in the order of the page. A class keeps its number when it is renamed.
        labels: The class's number for each labelled image, by its id, oldest first.
        skipped: The ids of the images that were passed over.
        patients: The patients that the user's own rows name, by the image's id.
        other_cells: What the user has added in further columns.
        patient_column: What the user calls the column of patients.
    """

    classes: dict[int, str] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    skipped: frozenset[str] = frozenset()
    patients: dict[str, str] = field(default_factory=dict)
    other_cells: dict[str, dict[str, str]] = field(default_factory=dict)
    patient_column: str = PATIENT_COLUMN

    def of(self, image_id: str) -> Answer:
        return self.labels.get(image_id, SKIPPED if image_id in self.skipped else None)


class LabelStore:
    """Keeps the answers about a collection in a folder. Only one thread may use it at a time.

    A change is on disk before `answers` shows it. If it can't be written, the error is raised and it isn't made.
    """

    def __init__(self, folder: Path, collection: Collection, patient_source: str) -> None:
        self.labels_file = folder / LABELS_FILE
        self._progress_file = folder / PROGRESS_FILE
        self._collection = collection
        self._origin = {"images": str(collection.folder.resolve()), "patients": patient_source}
        self._class_numbers = count()

        progress = read_progress(folder)
        _require_same_images(progress, collection.folder, folder)
        classes = {next(self._class_numbers): name for name in progress.get("classes", [])}
        self.answers = Answers(classes, skipped=frozenset(progress.get("skipped", [])))
        self._digest_read: str | None = None
        self.take_in_edits()

    def take_in_edits(self) -> None:
        """Read the table again if it has changed, as it does when someone corrects it in a spreadsheet."""
        if not self.labels_file.exists():
            return
        digest = digest_bytes(self.labels_file.read_bytes())
        if digest == self._digest_read:
            return
        table = LabelTable.read(self.labels_file, self._collection.at_path)
        numbers = {folded(name): number for number, name in self.answers.classes.items()}
        classes = dict(self.answers.classes)
        for name in dict.fromkeys(table.labels.values()):
            if folded(name) not in numbers:
                numbers[folded(name)] = next(self._class_numbers)
            classes[numbers[folded(name)]] = name
        if len(classes) > MAX_CLASSES:
            raise UserError(f"{self.labels_file} has over {MAX_CLASSES} classes. Check its column label.")
        labels = {image_id: numbers[folded(name)] for image_id, name in table.labels.items()}
        skipped = self.answers.skipped - labels.keys()
        self.answers = Answers(classes, labels, skipped, table.patients, table.other_cells, table.patient_column)
        self._digest_read = digest

    def answer(self, image_id: str, answer: Answer, was: Answer) -> None:
        """Change an image's answer, provided that it still is what the person last saw."""
        self.take_in_edits()
        answers = self.answers
        if isinstance(answer, int):
            self._require_class(answer)
        if answers.of(image_id) not in (was, answer):
            raise Conflict("That image's answer was changed elsewhere, perhaps in another tab, so yours was not saved.")
        labels = {other: number for other, number in answers.labels.items() if other != image_id}
        skipped = answers.skipped - {image_id}
        if isinstance(answer, int):
            labels[image_id] = answer
        if answer == SKIPPED:
            skipped |= {image_id}
        self._keep(replace(answers, labels=labels, skipped=skipped))

    def add_class(self, name: str) -> None:
        self.take_in_edits()
        if len(self.answers.classes) >= MAX_CLASSES:
            raise UserError(f"There can be up to {MAX_CLASSES} classes.")
        self._name_class(next(self._class_numbers), name)

    def rename_class(self, number: int, name: str, was: str) -> None:
        self.take_in_edits()
        self._require_class(number)
        if self.answers.classes[number] != was:
            raise Conflict("That class was renamed elsewhere, perhaps in another tab, so your name was not saved.")
        self._name_class(number, name)

    def remove_class(self, number: int) -> None:
        self.take_in_edits()
        self._require_class(number)
        if number in self.answers.labels.values():
            raise UserError("That class has labelled images. Give them another label first.")
        classes = {other: name for other, name in self.answers.classes.items() if other != number}
        self._keep(replace(self.answers, classes=classes))

    def table_of(self, answers: Answers) -> LabelTable:
        """Return the answers as a table, with the labelled images' patients wherever they are known."""
        collection = self._collection
        listed = [image_id for image_id in answers.labels if image_id in collection.rows]
        patients = {image_id: collection.patients[collection.rows[image_id]] for image_id in listed}
        known = {image_id: patient for image_id, patient in patients.items() if patient}
        labels = {image_id: answers.classes[number] for image_id, number in answers.labels.items()}
        return LabelTable(labels, known | answers.patients, answers.other_cells, answers.patient_column)

    def _require_class(self, number: int) -> None:
        if number not in self.answers.classes:
            raise Conflict("That class has been removed, perhaps in another tab.")

    def _name_class(self, number: int, typed: str) -> None:
        name = class_name(typed)
        for other, other_name in self.answers.classes.items():
            if other != number and folded(other_name) == folded(name):
                raise UserError(f"There is a class named {other_name} already.")
        self._keep(replace(self.answers, classes=self.answers.classes | {number: name}))

    def _keep(self, answers: Answers) -> None:
        """Write the labels last: they alone say what was answered, so an interruption leaves at most a spare class."""
        self._copy_edited_table()
        progress = {"classes": list(answers.classes.values()), "skipped": sorted(answers.skipped)}
        write_text(self._progress_file, json.dumps(format_stamp("labelling") | self._origin | progress))
        content = self.table_of(answers).to_csv()
        with atomic_write(self.labels_file) as file:
            file.write(content)
        self._digest_read = digest_bytes(content)
        self.answers = answers

    def _copy_edited_table(self) -> None:
        """Rewriting a table keeps its columns and rows, but not a title, say, so the user's own version is kept."""
        if not self.labels_file.exists():
            return
        content = self.labels_file.read_bytes()
        if content == self.table_of(self.answers).to_csv():
            return
        with atomic_write(self.labels_file.with_name(f"labels.csv.{digest_bytes(content)[:8]}.backup")) as file:
            file.write(content)


def read_progress(folder: Path) -> dict[str, Any]:
    """Return what `labelling.json` holds, or nothing if the folder has none."""
    path = folder / PROGRESS_FILE
    if not path.exists():
        return {}
    progress = read_json("labelling", path)
    if not all(isinstance(name, str) for name in (*progress["classes"], *progress["skipped"])):
        raise damaged("labelling", path)
    return progress


def _require_same_images(progress: dict[str, Any], images: Path, folder: Path) -> None:
    """Two folders may both have an IMG_001.jpg. If the earlier one has gone, it has probably been moved."""
    earlier = Path(progress.get("images", images))
    if earlier.is_dir() and not earlier.samefile(images):
        raise UserError(f"{folder} holds the labels of the images in {earlier}. Give those images, or another out=.")
