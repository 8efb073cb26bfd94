"""`fit`: making a classifier from labelled images, and saving it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands.classifier_folder import DEFAULT_COVERAGE, write_classifier
from fsl.commands.classifier_model import frozen_model, is_key_of_a_part, with_classifier_defaults
from fsl.commands.environment import prepare_torch
from fsl.config.keys import plain_keys, require_keys
from fsl.config.request import Request
from fsl.config.settings import Settings
from fsl.errors import UserError, require_flag
from fsl.notes import Note, announce
from fsl.storage.claiming import claimed
from fsl.storage.ownership import CLASSIFIER_FILE, SUMMARY, earlier_output, require_replaceable
from fsl.storage.records import replacing_with_record

if TYPE_CHECKING:
    from fsl.classifier.operating_point import OperatingPoint
    from fsl.data.catalog import Catalog
    from fsl.metrics.assessment import Assessment
    from fsl.metrics.held_out import BalancedRate, Rate
    from fsl.metrics.predictive_values import PredictiveValues
    from fsl.reports.fit_report import FitReport

FIT_KEYS = (
    *("data", "model", "backbone", "checkpoint", "image_size", "quality", "keep_examples", "unlabelled"),
    *("use", "subgroups", "positive", "sensitivity", "prevalence", "suspects"),
    *("out", "overwrite", "plugins", "trainer.accelerator"),
)
SUSPECTS_FILES = ("suspects.csv", "suspects.html")
SWITCH_WORDS = ("true", "false", "yes", "no", "none")
SUSPECTS_REMEDY = "Move that, choose another suspects=, or replace it with overwrite=true."

earlier_suspects = earlier_output(".medfsl-suspects.json")


@dataclass(frozen=True)
class FitResult:
    """A classifier that `fit` has saved. `fsl.Classifier.load(result.folder)` opens it.

    Attributes:
        folder: Where it is.
        accuracy: How often it was right on patients who were held out in turn.
        sensitivities: The same for each class, by its name.
        balanced_accuracy: The mean of those sensitivities, which is the figure to quote for classes of unequal size.
        warnings: `Note`s on what its figures can't be trusted for.
        summary: All of that as text, as `summary.txt` holds it.
        keeps_examples: Whether the file holds small copies of the images, and their names.
        unlabelled_images: How many unlabelled images it learned from.
        balanced_accuracy_without_unlabelled: If there were any, the figure from the labelled images alone.
        report: The page that gives its figures, methods and settings.
        balanced_accuracy_by_evidence: With `data.extra_columns`, the figure from the `image`, the `facts` and `both`.
        operating_point: With `positive`, the `threshold`, and its held-out `sensitivity` and `specificity`.
        predictive_values: With `prevalence`, how often a `positive` and a `negative` decision are right.
        subgroups: For each column in `subgroups`, the held-out figures of each of its values.
        suspects: The images whose held-out scores speak against their label, worst first.
    """

    folder: Path
    accuracy: "Rate"
    sensitivities: "dict[Any, Rate]"
    balanced_accuracy: "BalancedRate"
    warnings: list[Note]
    summary: str
    keeps_examples: bool
    unlabelled_images: int = 0
    balanced_accuracy_without_unlabelled: "BalancedRate | None" = None
    report: Path | None = None
    balanced_accuracy_by_evidence: "dict[str, BalancedRate]" = field(default_factory=dict)
    operating_point: "OperatingPoint | None" = None
    predictive_values: "PredictiveValues | None" = None
    subgroups: "dict[str, dict[str, Assessment]]" = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Options:
    """The keys that `fit` reads itself, as plain values. `fit` says what each means."""

    keep_examples: bool = False
    unlabelled: str | None = None
    use: list[str] | None = None
    subgroups: list[str] | None = None
    extra_columns: list[str] | None = None
    positive: list[str] | None = None
    sensitivity: float | None = None
    prevalence: float | None = None
    suspects: str | None = None


def fit(
    *,
    keep_examples: bool = False,
    unlabelled: str | Path | None = None,
    use: str | Sequence[str] | None = None,
    subgroups: str | Sequence[str] | None = None,
    positive: str | Sequence[object] | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    suspects: str | Path | None = None,
    **keys: Any,
) -> FitResult:
    """Fit a classifier to the labelled images of a data set, and save it. This is `medfsl fit`.

    For images that are already in Python, `fsl.Classifier` does the same with scikit-learn's conventions.

    Args:
        keep_examples: Whether to store a small copy and the name of each image, for `predict` to show the nearest.
        unlabelled: A folder of images of the same kind that have no labels, to learn from too.
        use: The split to learn from, such as `train`. By default it learns from every image.
        subgroups: Columns of the data's table to give the figures by.
        positive: The classes that count as positive, for a decision between positive and negative.
        sensitivity: The share of those that the decision should find, by default 0.9.
        prevalence: The share of positives in your population, to give predictive values for.
        suspects: A folder for a table and a sheet of the images whose labels are in doubt.
        **keys: `data`, which is needed, and `model`, `backbone`, `checkpoint`, `image_size`, `quality`, `plugins`,
            `overwrite` and `trainer={"accelerator": ...}`, as for `evaluate`. `out` is the folder, by default
            `classifier`. `data={"extra_columns": [...], ...}` names columns to use beside the image.

    Example:
        >>> print(fsl.fit(data={"name": "folder", "root": "photos"}, out="classifier").summary)
    """
    own_keys = {
        "keep_examples": keep_examples,
        "unlabelled": unlabelled,
        "use": use,
        "subgroups": subgroups,
        "positive": positive,
        "sensitivity": sensitivity,
        "prevalence": prevalence,
        "suspects": suspects,
    }
    request, extra_columns = Request.of(keys).without("data.extra_columns")
    options = _Options(**plain_keys(own_keys), extra_columns=extra_columns)
    require_keys("fit", [key for key in request.keys if not is_key_of_a_part(key)], FIT_KEYS)
    if "data" not in request.keys:
        raise UserError("Name the labelled images, as in: medfsl fit data=folder data.root=photos out=classifier")
    _check_options(options)
    request, settings = with_classifier_defaults(request, has_unlabelled=options.unlabelled is not None)

    folder = settings.out or Path("classifier")
    suspects_folder = _suspects_folder(options.suspects)
    with claimed(folder), claimed(suspects_folder or folder):
        require_replaceable(folder, [CLASSIFIER_FILE, SUMMARY], ours=(), overwrite=settings.overwrite)
        if suspects_folder is not None:
            ours = earlier_suspects(suspects_folder).replaceable
            require_replaceable(suspects_folder, SUSPECTS_FILES, ours, settings.overwrite, SUSPECTS_REMEDY)
        catalog, report = _fit(request, settings, options)
        return _save(catalog, report, folder, suspects_folder, settings.overwrite)


def _check_options(options: _Options) -> None:
    from fsl.classifier.operating_point import require_operating_keys
    from fsl.data.subsets import splits_to_use

    require_flag("keep_examples", options.keep_examples)
    require_operating_keys(options.positive, options.sensitivity, options.prevalence)
    splits_to_use(options.use)


def _suspects_folder(suspects: str | None) -> Path | None:
    if suspects is None:
        return None
    # Taken as a folder's name, suspects=false would write the pictures and names that it was meant to hold back.
    if suspects.lower() in SWITCH_WORDS:
        raise UserError(f"suspects={suspects} is not valid. Name a folder, as in suspects=doubtful, or leave it out.")
    folder = Path(suspects).expanduser()
    if folder.suffix.lower() in (".csv", ".html") and not folder.is_dir():
        raise UserError(
            f"suspects= names a folder, which gets a table and a page. Give suspects={folder.with_suffix('')}."
        )
    return folder


def _fit(request: Request, settings: Settings, options: _Options) -> tuple["Catalog", "FitReport"]:
    """Return the images that were used, and the figures of the classifier that was fitted to them."""
    prepare_torch()
    from fsl.audit.shortcuts import find_shortcuts
    from fsl.classifier.file import require_storable
    from fsl.classifier.fitted import FittedClassifier
    from fsl.classifier.operating_point import positive_class_numbers
    from fsl.classifier.unlabelled import Unlabelled
    from fsl.config.building import load_data
    from fsl.data.cases import patient_numbers
    from fsl.data.subsets import only_split
    from fsl.data.tables.extra_columns import named_columns, require_no_labels
    from fsl.metrics.subgroups import notes_on_subgroups
    from fsl.models.hardware import find_device
    from fsl.reports.fit_report import FitReport

    require_storable(settings.model, settings.backbone)
    device = find_device(settings.trainer["accelerator"])
    unlabelled = None if options.unlabelled is None else Unlabelled.in_folder(options.unlabelled)
    catalog = only_split(load_data(request, settings), options.use)
    fact_cells = named_columns(catalog, options.extra_columns or [], "data.extra_columns")
    subgroup_cells = named_columns(catalog, options.subgroups or [], "subgroups")
    require_no_labels(fact_cells, catalog.column("label"))
    if options.positive is not None:
        positive_class_numbers(catalog.class_names, options.positive)
    model = frozen_model(request, settings, catalog)

    classifier = FittedClassifier.fit(model, catalog, device, options.keep_examples, settings.data.name, unlabelled)
    patients = patient_numbers(catalog)
    classifier = classifier.with_facts(fact_cells, patients)
    classifier = classifier.with_operating_point(options.positive, options.sensitivity)
    announce(notes_on_subgroups(subgroup_cells))
    shortcuts = find_shortcuts(catalog, [*fact_cells.columns, *subgroup_cells.columns])
    record = classifier.record | {"settings": _settings_to_record(settings, options)}
    classifier = replace(classifier, warnings=[*classifier.warnings, *shortcuts], record=record)
    return catalog, FitReport.of(classifier, DEFAULT_COVERAGE, subgroup_cells, options.prevalence, patients)


def _settings_to_record(settings: Settings, options: _Options) -> dict[str, Any]:
    """Return the keys that shaped the classifier, apart from its model's. Paths may hold names, so it has none."""
    keys = {
        "data": settings.data.name,
        "use": options.use or ["all"],
        "data.extra_columns": options.extra_columns,
        "positive": options.positive,
        "sensitivity": options.sensitivity,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _save(
    catalog: "Catalog", report: "FitReport", folder: Path, suspects_folder: Path | None, overwrite: bool
) -> FitResult:
    from fsl.classifier.suspects import find_suspects
    from fsl.metrics.predictive_values import predictive_values
    from fsl.reports.held_out import class_names_of
    from fsl.reports.suspects import write_suspects

    classifier = report.classifier
    page = write_classifier(classifier, folder, overwrite, report=report)
    suspects = find_suspects(classifier.calibrated)
    if suspects_folder is not None:
        with replacing_with_record(suspects_folder, earlier_suspects, overwrite, SUSPECTS_REMEDY) as staged:
            write_suspects(staged, suspects, catalog, class_names_of(classifier))

    point = classifier.operating_point
    values = None
    if point is not None and report.prevalence is not None:
        values = predictive_values(point.sensitivity, point.specificity, report.prevalence)
    ids = catalog.column("id")
    return FitResult(
        folder=folder,
        accuracy=classifier.accuracy(),
        sensitivities=dict(zip(classifier.classes, classifier.sensitivities(), strict=True)),
        balanced_accuracy=classifier.balanced_accuracy(),
        warnings=[*classifier.unlabelled_notes, *classifier.cautions(DEFAULT_COVERAGE)],
        summary=report.summary(),
        keeps_examples=bool(classifier.examples),
        unlabelled_images=classifier.calibrated.unlabelled_images,
        balanced_accuracy_without_unlabelled=classifier.balanced_accuracy_without_unlabelled(),
        report=page,
        balanced_accuracy_by_evidence=classifier.balanced_accuracy_by_evidence(),
        operating_point=point,
        predictive_values=values,
        subgroups={each.column: each.assessments for each in report.subgroups},
        suspects=[ids[suspect.row] for suspect in suspects],
    )
