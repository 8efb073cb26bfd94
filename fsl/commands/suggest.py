"""`suggest`: the images of a folder that are most worth an expert's label."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands.collection_model import MODEL_KEYS, CollectionModel, request_for_collection
from fsl.errors import UserError, counted, in_a_line, require_count, require_flag
from fsl.notes import Note, announce
from fsl.storage.claiming import claimed
from fsl.storage.ownership import earlier_output, require_replaceable
from fsl.storage.records import replacing_with_record
from fsl.storage.spreadsheets import write_csv

if TYPE_CHECKING:
    from fsl.labelling.collection import Collection
    from fsl.labelling.label_table import LabelTable

TABLE_KEYS = ("data.image_column", "data.label_column", "data.group_column", "data.sheet")
SUGGEST_KEYS = ("images", "count", "labels", "patients", "out", "overwrite", *TABLE_KEYS, *MODEL_KEYS)
SUGGESTIONS_FILE = "suggestions.csv"
MAX_COUNT = 1000

earlier_suggestions = earlier_output(".medfsl-suggestions.json")


@dataclass(frozen=True)
class SuggestResult:
    """The images to label next.

    Attributes:
        images: Their paths below the folder that was given, best first.
        reasons: Why each was chosen.
        unreadable: Why each image that was passed over couldn't be used, by its path.
        warnings: The `Note`s that were shown.
        table: The CSV file.
    """

    images: list[str]
    reasons: list[str]
    unreadable: dict[str, str]
    warnings: list[Note]
    table: Path


def suggest(
    images: str | Path,
    *,
    count: int = 15,
    labels: str | Path | None = None,
    patients: str = "auto",
    out: str | Path = "suggestions",
    overwrite: bool = False,
    **keys: Any,
) -> SuggestResult:
    """Choose the images whose labels would teach a classifier most, and list them. This is `medfsl suggest`.

    Args:
        images: A folder of images, which is read with its subfolders.
        count: How many to choose.
        labels: A table of the labels so far. Without it the choice covers the collection, and with it the choice is
            among the images that a classifier is least sure of.
        patients: `folders` if each folder directly inside `images` is one patient's. DICOM's ids are used otherwise.
        out: The folder for `suggestions.csv`.
        overwrite: Whether to replace a file of that name that medfsl didn't write, or that has been edited.
        **keys: `backbone`, `image_size`, `quality`, `plugins` and `trainer={"accelerator": ...}`, as for `fit`, and
            `data={"label_column": ...}` and the like for the table's columns.

    Example:
        >>> fsl.suggest("photos", count=15).images
    """
    require_count("count", count, most=MAX_COUNT)
    require_flag("overwrite", overwrite)
    request = request_for_collection("suggest", keys, SUGGEST_KEYS)
    columns = {}
    for key in TABLE_KEYS:
        request, value = request.without(key)
        if value is not None:
            columns[key.removeprefix("data.")] = value
    if columns and labels is None:
        raise UserError("Keys that start with data. name the columns of a table. Give the table too, as labels=.")
    from fsl.labelling.collection import Collection
    from fsl.labelling.label_table import LabelTable

    folder = Path(out).expanduser()
    with claimed(folder):
        require_replaceable(folder, [SUGGESTIONS_FILE], earlier_suggestions(folder).replaceable, overwrite)
        collection = Collection.of(Path(str(images)).expanduser(), patients)
        table = LabelTable() if labels is None else _read_labels(Path(str(labels)).expanduser(), collection, columns)
        warnings = [*collection.catalog.warnings, *_notes_on_labels(table, collection)]
        announce(warnings)

        reasons, faults = _choose(CollectionModel(request, collection), collection, table, count)
        late_warnings = _notes_on_choice(len(reasons), count, faults)
        announce(late_warnings)
        with replacing_with_record(folder, earlier_suggestions, overwrite) as staged:
            write_csv(staged / SUGGESTIONS_FILE, [("image", "reason"), *reasons.items()])
    return SuggestResult(
        list(reasons), list(reasons.values()), faults, warnings + late_warnings, folder / SUGGESTIONS_FILE
    )


def _read_labels(path: Path, collection: "Collection", columns: dict[str, Any]) -> "LabelTable":
    from fsl.labelling.label_table import LabelTable

    if not path.is_file():
        raise UserError(f"labels={path} is not a file. Give a table with the columns image and label.")
    table = LabelTable.read(path, collection.finder.matches, hint=" data.image_column= names another.", **columns)
    if table.labels and not table.labels.keys() & collection.rows.keys():
        examples = in_a_line(list(table.labels)[:3])
        raise UserError(f"None of the images that {path} labels, such as {examples}, is in {collection.folder}.")
    if table.labels.keys() >= collection.rows.keys():
        raise UserError(f"{path} labels every image in {collection.folder}, so there is none left to suggest.")
    return table


def _notes_on_labels(table: "LabelTable", collection: "Collection") -> list[Note]:
    notes = []
    if absent := [name for name in table.labels if name not in collection.rows]:
        notes.append(Note("missing_images", f"Left out {counted(len(absent), 'label')} with no such image.", absent))
    if len({label for name, label in table.labels.items() if name in collection.rows}) == 1:
        message = "The labels are all of one class, so there is no classifier yet. These cover the rest of the images."
        notes.append(Note("one_class", message))
    return notes


def _notes_on_choice(chosen: int, count: int, faults: dict[str, str]) -> list[Note]:
    notes = []
    if faults:
        message = f"Passed over {counted(len(faults), 'image')} that can't be used."
        notes.append(Note("unreadable_images", message, [f"{name}: {fault}" for name, fault in faults.items()]))
    if chosen < count:
        notes.append(Note("few_images", f"Only {counted(chosen, 'image')} could be suggested, as no more are left."))
    return notes


def _choose(
    model: CollectionModel, collection: "Collection", table: "LabelTable", count: int
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the reason for each chosen image, and the fault of each unusable one, by their ids."""
    import pandas as pd
    import torch

    from fsl.labelling.choosing import choose
    from fsl.labelling.current_fit import NO_LABEL, CurrentFit

    chunks = list(model.embed(collection.ids))
    faults = collection.faults | {name: fault for chunk in chunks for name, fault in chunk.faults.items()}
    ids = [image_id for chunk in chunks for image_id in chunk.ids]
    if not ids:
        raise UserError(f"No image in {collection.folder} can be read. For one: {': '.join(faults.popitem())}")
    features = torch.cat([chunk.features for chunk in chunks if chunk.ids])
    groups = collection.groups(table.patients)[[collection.rows[image_id] for image_id in ids]]
    labels, _ = pd.factorize(pd.Series([table.labels.get(image_id) for image_id in ids], dtype=object), sort=True)

    with torch.no_grad():
        lessons = CurrentFit.of(model.head, features, labels, groups)
        choices = choose(features, groups, labels != NO_LABEL, count, lessons)
    return {ids[choice.row]: choice.reason for choice in choices}, faults
