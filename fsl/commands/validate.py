"""`validate`: scoring a saved classifier on labelled images that it hasn't seen."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands.classifier_folder import DEFAULT_COVERAGE
from fsl.commands.classifier_model import request_for_data
from fsl.commands.environment import prepare_torch
from fsl.config.keys import plain_keys
from fsl.config.request import Request
from fsl.errors import UserError, bullets, counted, require_coverage, require_flag
from fsl.notes import Note, announce
from fsl.storage.atomic import write_text
from fsl.storage.claiming import claimed
from fsl.storage.ownership import CLASSIFIER_FILE, REPORT_PAGE, earlier_output, require_replaceable
from fsl.storage.records import replacing_with_record

if TYPE_CHECKING:
    from fsl.classifier.validation import Validation
    from fsl.metrics.assessment import Assessment
    from fsl.metrics.held_out import BalancedRate

VALIDATE_KEYS = (
    *("classifier", "data", "use", "subgroups", "same_source", "coverage", "prevalence"),
    *("out", "overwrite", "plugins", "trainer.accelerator"),
)
FIGURES = "validation.json"
IMAGE_TABLE = "validation.csv"
GROUP_TABLE = "validation-groups.csv"

earlier_validation = earlier_output(".medfsl-validation.json")


@dataclass(frozen=True)
class ValidateResult:
    """What `validate` found, and where it wrote that.

    Attributes:
        balanced_accuracy: The mean sensitivity of the classes, with its interval over patients.
        classes: The classifier's labels, in the order of the assessments' classes.
        images: Every figure, with each image counted once.
        groups: The same for one verdict on each patient or lesion, if the data names those.
        subgroups: For each column in `subgroups`, the figures of each of its values.
        overlap: How many images were left out for being in the fit. It is None if the classifier can't tell.
        figures: All of it as plain values, as `validation.json` holds it.
        warnings: The `Note`s that were shown.
        summary: The main figures as text.
        folder: Where the files are.
        page: The report.
    """

    balanced_accuracy: "BalancedRate"
    classes: list[Any]
    images: "Assessment"
    groups: "Assessment | None"
    subgroups: "dict[str, dict[str, Assessment]]"
    overlap: int | None
    figures: dict[str, Any]
    warnings: list[Note]
    summary: str
    folder: Path
    page: Path


@dataclass(frozen=True)
class _Options:
    """The keys that `validate` reads itself, as plain values. `validate` says what each means."""

    use: list[str] | None = None
    subgroups: list[str] | None = None
    same_source: bool = False
    coverage: float = DEFAULT_COVERAGE
    prevalence: float | None = None


def validate(
    classifier: str | Path,
    *,
    use: str | Sequence[str] | None = None,
    subgroups: str | Sequence[str] | None = None,
    same_source: bool = False,
    coverage: float = DEFAULT_COVERAGE,
    prevalence: float | None = None,
    out: str | Path = "validation",
    **keys: Any,
) -> ValidateResult:
    """Score a saved classifier on labelled images, leaving out any that it was fitted on. This is `medfsl validate`.

    Args:
        classifier: The folder that `fit` wrote.
        use: The split to score, such as `test`. By default it scores every image.
        subgroups: Columns of the data's table to give the figures by.
        same_source: Whether a patient id that the fit had too means the same person, who is then left out.
        coverage: How often an image's plausible labels should include the true one.
        prevalence: The share of positives in your population, to give predictive values for.
        out: The folder for the figures and the report.
        **keys: `data`, which is needed, as for `fit`. Also `overwrite`, `plugins` and `trainer={"accelerator": ...}`.

    Example:
        >>> result = fsl.validate("classifier", data={"name": "table", "file": "second_clinic.xlsx"})
        >>> result.figures["per_class"]["melanoma"]["sensitivity"]
    """
    own_keys = {
        "use": use,
        "subgroups": subgroups,
        "same_source": same_source,
        "coverage": coverage,
        "prevalence": prevalence,
    }
    options = _Options(**plain_keys(own_keys))
    request = request_for_data("validate", keys, VALIDATE_KEYS)
    if "data" not in request.keys:
        raise UserError(
            "Name the labelled images, as in: medfsl validate classifier=classifier data=table data.file=a.csv"
        )
    overwrite = request.keys.get("overwrite", False)
    require_flag("overwrite", overwrite)
    _check_options(options)

    folder = Path(out).expanduser()
    if folder.suffix.lower() in (".json", ".csv", ".html") and not folder.is_dir():
        raise UserError(f"out= names a folder, which gets the figures and a report. Give out={folder.with_suffix('')}.")
    if (folder / CLASSIFIER_FILE).exists():
        raise UserError(f"{folder} holds a classifier, which has a report of its own. Choose another out=.")
    with claimed(folder):
        require_replaceable(folder, [FIGURES, IMAGE_TABLE, GROUP_TABLE, REPORT_PAGE], ours=(), overwrite=overwrite)
        validation, notes = _validate(Path(classifier).expanduser(), request, options)
        return _save(validation, notes, folder, overwrite)


def _check_options(options: _Options) -> None:
    from fsl.classifier.operating_point import require_share
    from fsl.data.subsets import splits_to_use

    require_flag("same_source", options.same_source)
    require_coverage(options.coverage)
    splits_to_use(options.use)
    if options.prevalence is not None:
        require_share("prevalence", options.prevalence)


def _validate(classifier: Path, request: Request, options: _Options) -> tuple["Validation", list[Note]]:
    settings = request.settings()
    prepare_torch()
    from fsl.classifier.file import load_classifier
    from fsl.classifier.held_out_images import HeldOutImages
    from fsl.classifier.validation import Validation
    from fsl.config.building import read_data, skips_missing_images
    from fsl.data.loading import add_digests_and_groups
    from fsl.data.subsets import only_split
    from fsl.data.tables.extra_columns import named_columns
    from fsl.metrics.subgroups import notes_on_subgroups
    from fsl.models.hardware import find_device

    device = find_device(settings.trainer["accelerator"])
    fitted = load_classifier(classifier)
    if options.prevalence is not None and fitted.operating_point is None:
        raise UserError("prevalence= is for a decision, which this classifier lacks. Fit it again with positive=.")
    # The split is picked first. Loading would drop a test image with a copy among the training ones, uncounted.
    listed = only_split(read_data(request, settings), options.use)
    facts = fitted.facts_in(listed.cells)
    unseen = HeldOutImages.of(
        fitted, add_digests_and_groups(listed, skips_missing_images(settings)), options.same_source
    )
    catalog = unseen.catalog
    ids = catalog.column("id")
    subgroup_cells = named_columns(catalog, options.subgroups or [], "subgroups")
    notes = [*unseen.notes, *fitted.notes_on_facts(facts, ids), *notes_on_subgroups(subgroup_cells)]
    announce([*catalog.warnings, *notes])

    predictions = fitted.predict(catalog.source, ids, device, options.coverage, facts=facts)
    if predictions.faults:
        faults = [f"{name}: {fault}" for name, fault in predictions.faults.items()]
        raise UserError(f"Can't read {counted(len(faults), 'image')}. Replace or remove each:{bullets(faults)}")
    validation = Validation.of(fitted, unseen, predictions, subgroup_cells, options.coverage, options.prevalence)
    announce(validation.notes())
    return validation, [*catalog.warnings, *notes, *validation.notes()]


def _save(validation: "Validation", notes: list[Note], folder: Path, overwrite: bool) -> ValidateResult:
    from fsl.reports import validation_report

    figures = validation.to_json() | {"warnings": [{"kind": note.kind, "message": note.message} for note in notes]}
    level = validation.group_level
    with replacing_with_record(folder, earlier_validation, overwrite) as staged:
        write_text(staged / FIGURES, json.dumps(figures, indent=2, allow_nan=False) + "\n")
        validation_report.write_scored_images(staged / IMAGE_TABLE, validation)
        if level is not None:
            validation_report.write_scored_groups(staged / GROUP_TABLE, validation)
        validation_report.write_validation_page(staged / REPORT_PAGE, validation, notes)
    return ValidateResult(
        balanced_accuracy=validation.assessment.balanced_accuracy,
        classes=validation.classifier.classes,
        images=validation.assessment,
        groups=None if level is None else level.assessment,
        subgroups={each.column: each.assessments for each in validation.subgroups},
        overlap=validation.unseen.overlap,
        figures=figures,
        warnings=notes,
        summary=validation_report.summarise(validation),
        folder=folder,
        page=folder / REPORT_PAGE,
    )
