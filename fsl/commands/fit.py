"""`fit`: making a classifier from labelled images, and saving it. `fsl.Classifier` and `label` fit through this too."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands import command
from fsl.config.commands import DEFAULT_COVERAGE, FitOptions
from fsl.config.request import Request
from fsl.errors import UserError
from fsl.notes import announce
from fsl.progress import log
from fsl.storage.atomic import write_text
from fsl.storage.file_names import CLASSIFIER_FILE, REPORT_PAGE, SUMMARY
from fsl.storage.output_folder import OutputFolder

if TYPE_CHECKING:
    from fsl.classifier.cross_validation import CrossValidation
    from fsl.classifier.unlabelled import Unlabelled
    from fsl.data.catalog import Catalog
    from fsl.models.model import Model

SUSPECTS_FILES = ("suspects.csv", "suspects.html")
SUSPECTS_REMEDY = "Move that, choose another suspects=, or replace it with overwrite=true."


@dataclass(frozen=True)
class FitResult:
    """A classifier that `fit` has saved. `fsl.Classifier.load(result.folder)` opens it.

    Attributes:
        folder: Where it is.
        report: The page that gives its figures, methods and settings.
        summary: Its figures as text, as `summary.txt` holds them.
        keeps_examples: Whether the file holds small copies of the images, and their names.
        suspects: The images whose held-out scores speak against their label, worst first.
        held_out: Its figures on patients who were held out in turn. The result has each of them as an attribute too:
            `accuracy`, `sensitivities`, `balanced_accuracy`, `warnings`, `operating_point`, `predictive_values`,
            `subgroups`, `balanced_accuracy_by_evidence`, `unlabelled_images` and
            `balanced_accuracy_without_unlabelled`.
    """

    folder: Path
    report: Path
    summary: str
    keeps_examples: bool
    suspects: list[str]
    held_out: "CrossValidation"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying asks for such names before `held_out` is set.
            raise AttributeError(name)
        return getattr(self.held_out, name)


@command(FitOptions)
def fit(options: FitOptions) -> FitResult:
    """For images that are already in Python, `fsl.Classifier` does the same with scikit-learn's conventions.

    Example:
        >>> print(fsl.fit(data={"name": "folder", "root": "photos"}, out="classifier").summary)
    """
    request = classifier_request(options, has_unlabelled=options.unlabelled is not None)
    from fsl.classifier.file import require_storable
    from fsl.classifier.unlabelled import Unlabelled
    from fsl.reports.fit_report import summarise
    from fsl.reports.suspects import write_suspects_of

    settings = request.settings()
    require_storable(settings.model, settings.backbone)
    with ExitStack() as stack:
        out = OutputFolder(options.out, "classifier", options.overwrite)
        stack.enter_context(out.claimed([CLASSIFIER_FILE, SUMMARY]))
        if options.suspects:
            suspects_out = OutputFolder(
                options.suspects, "suspects", options.overwrite, renews=True, remedy=SUSPECTS_REMEDY
            )
            stack.enter_context(suspects_out.claimed(SUSPECTS_FILES))
        unlabelled = None if options.unlabelled is None else Unlabelled.in_folder(options.unlabelled)
        catalog, held_out = fit_classifier(request, options, unlabelled)

        page = name_for_report(out)
        with out.replacing() as staged:
            write_classifier(staged, held_out, page)
        if options.suspects:
            with suspects_out.replacing() as staged:
                write_suspects_of(staged, held_out, catalog)
    ids = catalog.column("id")
    suspects = [ids[suspect.row] for suspect in held_out.suspects]
    return FitResult(out.path, out.path / page, summarise(held_out), options.keep_examples, suspects, held_out)


def classifier_request(options: FitOptions, has_unlabelled: bool = False) -> Request:
    """Check a fit's keys, and add its defaults. This reads no image and downloads no weights.

    The model is `auto` unless one is named. Nothing is trained, so a head that usually trains Conv-6 gets DINOv2.
    """
    request = Request.of(options.keys)
    if "data" not in request.keys:
        raise UserError(f"Name the labelled images, as in: {options.example()}")
    if not request.checkpoint:
        request = request.with_defaults({"model": "auto"})
    settings = request.settings()
    from fsl.classifier.fitted import require_inductive
    from fsl.classifier.self_training import require_self_trainable
    from fsl.config.building import head_of, require_trained_head
    from fsl.data.subsets import splits_to_use
    from fsl.heads.meta.adapting import AdaptingLearner

    splits_to_use(options.use)
    name = settings.model.name
    head = head_of(request, settings)
    require_inductive(head, name)
    if has_unlabelled:
        require_self_trainable(head, name)
    require_trained_head(request, settings)
    if request.checkpoint or "backbone" in request.keys:
        return request

    # Other heads fall back on DINOv2, but an inner loop would move all its weights, at a rate that is meant for Conv-6.
    if isinstance(head, AdaptingLearner):
        raise UserError(
            f"model={name} adapts a backbone that was trained for it. "
            "Run medfsl train, and give checkpoint=<run>/model.ckpt."
        )
    if settings.backbone.name == "conv6":
        log.warning("model=%s gets frozen backbone=dinov2. For a network that you trained, give checkpoint=.", name)
        return request.with_defaults({"backbone": "dinov2"})
    return request


def fit_classifier(
    request: Request, options: FitOptions, unlabelled: "Unlabelled | None" = None
) -> tuple["Catalog", "CrossValidation"]:
    """Return the images that were used, and the held-out figures of the classifier that was fitted to them."""
    from fsl.audit.shortcuts import find_shortcuts
    from fsl.classifier.cross_validation import CrossValidation
    from fsl.classifier.fitted import FittedClassifier, require_fittable
    from fsl.classifier.operating_point import positive_class_numbers
    from fsl.config.building import load_data
    from fsl.data.patients import patient_numbers
    from fsl.data.subsets import only_split
    from fsl.data.tables.extra_columns import named_columns, require_no_labels
    from fsl.metrics.subgroups import notes_on_subgroups
    from fsl.models.hardware import find_device

    settings = request.settings()
    device = find_device(settings.trainer["accelerator"])
    catalog = only_split(load_data(request, settings), options.use)
    facts = named_columns(catalog, options.extra_columns, "data.extra_columns")
    subgroups = named_columns(catalog, options.subgroups, "subgroups")
    require_no_labels(facts, catalog.column("label"))
    if options.positive is not None:
        positive_class_numbers(catalog.class_names, options.positive)
    require_fittable(catalog)

    classifier = FittedClassifier.fit(
        frozen_model(request, catalog),
        catalog,
        device,
        keep_examples=options.keep_examples,
        data_name=settings.data.name,
        unlabelled=unlabelled,
        facts=facts,
        positive=options.positive,
        sensitivity=options.sensitivity,
    )
    announce(notes_on_subgroups(subgroups))
    shortcuts = find_shortcuts(catalog, [*facts.columns, *subgroups.columns])
    data = {} if settings.data.is_object else {"data": settings.data.name}
    record = classifier.record | {"settings": data | options.recorded()}
    classifier = replace(classifier, warnings=[*classifier.warnings, *shortcuts], record=record)
    patients = patient_numbers(catalog)
    return catalog, CrossValidation.of(classifier, DEFAULT_COVERAGE, subgroups, options.prevalence, patients)


def frozen_model(request: Request, catalog: "Catalog") -> "Model":
    """Build the model at the size that suits a catalog's images. This may download weights."""
    from fsl.config.building import build_model, choose_image_size, keep_given_layers, require_trained
    from fsl.models.model import Model

    settings = request.settings()
    model = build_model(request, settings, Model)
    require_trained(model, request)
    choose_image_size(model, settings, catalog)
    keep_given_layers(model, request)
    return model


def write_classifier(folder: Path, held_out: "CrossValidation", page: str = REPORT_PAGE) -> None:
    """Write a classifier with its summary, and its report by the name `page`."""
    from fsl.classifier.file import save_classifier
    from fsl.reports.fit_report import summarise, write_fit_page

    save_classifier(held_out.classifier, folder)
    write_text(folder / SUMMARY, summarise(held_out) + "\n")
    write_fit_page(folder / page, held_out)


def name_for_report(out: OutputFolder) -> str:
    """Return a name that nobody else's file has. Another report in the folder is no reason to refuse a fit."""
    ours = out.unedited_files()
    name = REPORT_PAGE
    number = 1
    while os.path.lexists(out.path / name) and name not in ours:
        number += 1
        name = f"report-{number}.html"
    return name
