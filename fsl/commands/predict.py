"""`predict`: labelling new images with a saved classifier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands.classifier_folder import DEFAULT_COVERAGE
from fsl.commands.classifier_model import request_for_data
from fsl.commands.environment import prepare_torch
from fsl.config.keys import plain_keys
from fsl.config.request import Request
from fsl.errors import UserError, require_coverage, require_flag
from fsl.notes import Note, announce
from fsl.storage.claiming import claimed
from fsl.storage.ownership import earlier_predictions, require_replaceable
from fsl.storage.records import replacing_with_record

if TYPE_CHECKING:
    from fsl.classifier.calibrated import Answers
    from fsl.classifier.fitted import FittedClassifier, Predictions
    from fsl.classifier.verdicts import Verdicts
    from fsl.data.catalog import Catalog
    from fsl.metrics.assessment import Decisions

PREDICT_KEYS = ("classifier", "images", "data", "use", "coverage", "out", "overwrite", "plugins", "trainer.accelerator")
TABLE = "predictions.csv"
GROUP_TABLE = "groups.csv"


@dataclass(frozen=True)
class PredictResult:
    """What `predict` answered, and where it wrote that.

    Attributes:
        images: The images that could be read, as paths below the folder that was given.
        classes: The classifier's labels, in the order of the answers' columns.
        answers: For those images, `probabilities` [Q, C], `plausible` [Q, C] and `unfamiliar` [Q].
        not_ruled_out: The labels that have too few patients for the coverage, and so remain possible for every image.
        unreadable: Why each of the other images couldn't be read, by its path.
        warnings: The `Note`s that were shown.
        headline: The answers in one sentence.
        table: The CSV file, with a row for each image.
        page: The HTML file, which shows the images.
        decisions: If the classifier has an operating point, the positives' `probabilities` [Q] and `is_positive` [Q].
        verdicts: If the data names patients or lesions, one verdict for each.
        group_table: The CSV file of those.
    """

    images: list[str]
    classes: list[Any]
    answers: "Answers"
    not_ruled_out: list[Any]
    unreadable: dict[str, str]
    warnings: list[Note]
    headline: str
    table: Path
    page: Path
    decisions: "Decisions | None" = None
    verdicts: "Verdicts | None" = None
    group_table: Path | None = None


def predict(
    classifier: str | Path,
    images: str | Path | None = None,
    *,
    coverage: float = DEFAULT_COVERAGE,
    out: str | Path = "predictions",
    use: str | Sequence[str] | None = None,
    **keys: Any,
) -> PredictResult:
    """Label images with a saved classifier, and write a table and a page. This is `medfsl predict`.

    Args:
        classifier: The folder that `fit` wrote.
        images: A folder, with all below it, or one image. Give this or `data`.
        coverage: How often an image's plausible labels should include the true one.
        out: The folder for the table and the page.
        use: With `data`, the split to label, such as `test`. By default it labels every image.
        **keys: `data`, as for `fit`, though a table needs no labels. Also `overwrite`, `plugins` and
            `trainer={"accelerator": ...}`.

    Example:
        >>> result = fsl.predict("classifier", "new_photos", out="predictions")
        >>> result.answers.probabilities.shape
        >>> fsl.predict("classifier", data={"name": "table", "file": "visits.xlsx"}, out="visits").verdicts
    """
    own_keys = plain_keys({"coverage": coverage, "use": use})
    coverage = require_coverage(own_keys.get("coverage"))
    request = request_for_data("predict", keys, PREDICT_KEYS)
    if (images is None) == ("data" not in request.keys):
        raise UserError("Name the images with either images=<folder> or data=table data.file=<table>.")
    if images is not None and use is not None:
        raise UserError("use= picks a split of a table. Give data=table in place of images=, or leave use= out.")
    overwrite = request.keys.get("overwrite", False)
    require_flag("overwrite", overwrite)
    folder = Path(out).expanduser()
    if folder.suffix.lower() in (".csv", ".html") and not folder.is_dir():
        raise UserError(f"out= names a folder, which gets a table and a page. Give out={folder.with_suffix('')}.")

    with claimed(folder):
        require_replaceable(folder, [TABLE, "predictions.html"], ours=(), overwrite=overwrite)
        prepare_torch()
        catalog = _list_images(images, request, own_keys.get("use"))
        announce(catalog.warnings)
        accelerator = request.keys.get("trainer.accelerator", "auto")
        return _predict(Path(classifier).expanduser(), catalog, folder, coverage, accelerator, overwrite)


def _list_images(images: str | Path | None, request: Request, use: list[str] | None) -> "Catalog":
    from fsl.config.building import read_data, skips_missing_images
    from fsl.data.loading import require_sound
    from fsl.data.subsets import only_split
    from fsl.data.to_classify import list_folder, list_table

    if images is not None:
        return list_folder(Path(images).expanduser())
    settings = request.settings()
    if settings.data.name == "table" and "data" not in request.objects:
        options = {key: value for key, value in settings.data.kwargs.items() if key not in ("missing", "label_column")}
        catalog = list_table(**options)
    else:
        catalog = read_data(request, settings)
    return only_split(require_sound(catalog, skips_missing_images(settings)), use)


def _predict(
    classifier: Path, catalog: "Catalog", folder: Path, coverage: float, accelerator: str, overwrite: bool
) -> PredictResult:
    from fsl.classifier.file import load_classifier
    from fsl.classifier.overlap import notes_on_overlap
    from fsl.classifier.verdicts import group_verdicts
    from fsl.data.cases import case_names, patient_ids
    from fsl.data.subsets import only_images
    from fsl.models.hardware import find_device
    from fsl.reports import predictions as pages

    page_count = math.ceil(len(catalog) / pages.IMAGES_PER_PAGE)
    other_files = [f"predictions-{number}.html" for number in range(2, page_count + 1)]
    if catalog.has_groups:
        other_files.append(GROUP_TABLE)
    require_replaceable(folder, other_files, ours=(), overwrite=overwrite)
    device = find_device(accelerator)
    fitted = load_classifier(classifier)
    facts = fitted.facts_in(catalog.cells)
    cautions = [*fitted.cautions(coverage), *fitted.notes_on_facts(facts, catalog.column("id"))]
    announce(cautions)

    predictions = fitted.predict(catalog.source, catalog.column("id"), device, coverage, facts=facts)
    readable = only_images(catalog, predictions.ids)
    overlap_notes = notes_on_overlap(fitted.seen, predictions.ids, predictions.digests, patient_ids(readable))
    announce(overlap_notes)
    verdicts = None
    if catalog.has_groups and predictions.ids:
        verdicts = group_verdicts(fitted.calibrated, predictions.answers.probabilities, case_names(readable), coverage)

    with replacing_with_record(folder, earlier_predictions, overwrite) as staged:
        notes = [*cautions, *overlap_notes]
        headline = pages.write_pages(staged, fitted, predictions, verdicts, catalog.source, coverage, notes)
        _write_tables(staged, fitted, predictions, verdicts, catalog, coverage)
    decisions = fitted.decisions(predictions.answers.probabilities)
    return PredictResult(
        images=predictions.ids,
        classes=fitted.classes,
        answers=predictions.answers,
        not_ruled_out=fitted.not_ruled_out(coverage),
        unreadable=predictions.faults,
        warnings=[*catalog.warnings, *notes],
        headline=headline,
        table=folder / TABLE,
        page=folder / pages.PAGE,
        decisions=decisions,
        verdicts=verdicts,
        group_table=None if verdicts is None else folder / GROUP_TABLE,
    )


def _write_tables(
    folder: Path,
    classifier: "FittedClassifier",
    predictions: "Predictions",
    verdicts: "Verdicts | None",
    catalog: "Catalog",
    coverage: float,
) -> None:
    from fsl.reports.prediction_tables import group_table, image_table, with_input_columns, write_table

    table = image_table(classifier, predictions, coverage)
    if catalog.cells.columns.empty:
        write_table(folder / TABLE, table.sort_index())
    else:
        in_the_users_order = table.loc[catalog.cells.index.intersection(table.index)]
        write_table(folder / TABLE, with_input_columns(in_the_users_order, catalog.cells), keep_numbers=True)
    if verdicts is not None:
        write_table(folder / GROUP_TABLE, group_table(classifier, verdicts, coverage))
