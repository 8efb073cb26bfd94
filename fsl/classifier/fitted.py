"""A classifier to keep: a model, and what it learned from every labelled image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from fsl.classifier.adapting import Adapter
from fsl.classifier.calibrated import DEFAULT_TASK, Answers, Calibrated
from fsl.classifier.facts import Facts
from fsl.classifier.fit_record import OVERLAP_UNKNOWN, FitRecord
from fsl.classifier.operating_point import OperatingPoint
from fsl.classifier.self_training import require_self_trainable
from fsl.classifier.unlabelled import Unlabelled, embed_unlabelled
from fsl.data.catalog import Catalog
from fsl.data.decoded import thumbnail
from fsl.data.patients import patient_numbers
from fsl.data.tables.extra_columns import select_columns
from fsl.data.tables.reading import fold_name
from fsl.errors import UserError, counted, in_a_line
from fsl.heads import Head
from fsl.heads.calling import adapts_backbone, float32_with_gradients
from fsl.images.sources import ImageSource, read_each
from fsl.metrics.assessment import Assessment, Decisions, LabelledPredictions
from fsl.metrics.calibration import Floats, Numbers, groups_needed
from fsl.metrics.estimates import MIN_PATIENTS_TO_JUDGE
from fsl.metrics.subgroups import subgroup_masks
from fsl.models.model import Model
from fsl.models.pretraining import overlap_warnings
from fsl.models.provenance import count_trained_on
from fsl.notes import Note, announce
from fsl.percentages import exact_percent
from fsl.progress import log
from fsl.results.files import versions
from fsl.tasks.base import Label, Task

# Fitting compares every image with every other.
MAX_IMAGES = 50_000
CPU = torch.device("cpu")
NEEDS_A_TABLE = "List the images in a table with those columns, and give data=table."


class Example(NamedTuple):
    """A labelled image that the user asked to keep."""

    name: str
    jpeg: bytes


class Predictions(NamedTuple):
    """The answers for some new images."""

    ids: list[str]  # The images that could be read.
    answers: Answers
    faults: dict[str, str]  # Why each of the others couldn't be, by its id.
    digests: list[str]  # Of the contents of `ids`, if the cache was used. Otherwise it is empty.


@dataclass(frozen=True)
class FittedClassifier:
    """A model with its calibrated head.

    Images are embedded in float32 and the head runs on the CPU, so that answers don't depend on the machine.

    Attributes:
        unlabelled_notes: What `fit` left out of the unlabelled images. They name files, so they are never stored.
        facts: What it learned from columns of the user's table, if it was given any.
        operating_point: Its threshold between positive and negative, if it was asked for one.
        fit_record: Digests of the images and patients that it was fitted on, if it keeps them.
        record: The data's fingerprint, the settings and the versions, as plain values that name no file.
    """

    model: Model
    classes: list[Label]
    calibrated: Calibrated
    has_groups: bool
    warnings: list[Note]
    examples: list[Example]
    unlabelled_notes: list[Note] = field(default_factory=list)
    facts: Facts | None = None
    operating_point: OperatingPoint | None = None
    fit_record: FitRecord | None = None
    record: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        model: Model,
        catalog: Catalog,
        device: torch.device,
        keep_examples: bool = False,
        data_name: str = "",
        unlabelled: Unlabelled | None = None,
        facts: pd.DataFrame | None = None,
        positive: Sequence[object] | None = None,
        sensitivity: float | None = None,
    ) -> Self:
        """Fit the model's head to every image of a loaded catalog, whatever its split, and to any `unlabelled` ones.

        If the head adapts a backbone, the model is left with the adapted one. `facts` holds columns of text to use
        beside the images. With `positive` classes, it also sets a threshold that finds the share `sensitivity` of them.
        """
        require_inductive(model.head, model.head_spec.name)
        if unlabelled is not None:
            require_self_trainable(model.head, model.head_spec.name)
        announce(catalog.warnings)  # These are shown and not kept, as they may name files.
        task = DEFAULT_TASK
        classes, targets = task.find_classes(catalog.column("label"))
        calibrated, unlabelled_notes = _fit_and_calibrate(model, task, catalog, targets, device, unlabelled)
        announce(unlabelled_notes)

        learnt_facts = None
        if facts is not None and not facts.columns.empty:
            learnt_facts = Facts.fit(facts, calibrated, patient_numbers(catalog))
            announce(learnt_facts.notes_on(facts))
            calibrated = learnt_facts.added_to(calibrated)
        point = None if positive is None else OperatingPoint.fit(calibrated, classes, positive, sensitivity)
        return cls(
            model=model,
            classes=classes,
            calibrated=calibrated,
            has_groups=catalog.has_groups,
            warnings=[*_data_warnings(model, catalog), *overlap_warnings(model.backbone_spec, data_name, catalog)],
            examples=_examples(catalog) if keep_examples else [],
            unlabelled_notes=unlabelled_notes,
            facts=learnt_facts,
            operating_point=point,
            fit_record=FitRecord.of(catalog),
            record={"fingerprint": catalog.fingerprint, "versions": versions()},
        )

    @property
    def class_names(self) -> list[str]:
        """The labels as text, in the order of the probabilities."""
        return [str(name) for name in self.classes]

    @property
    def unit(self) -> str:
        """What was held out at a time: `patient`, or `image` if the data named no patients."""
        return "patient" if self.has_groups else "image"

    def facts_in(self, cells: pd.DataFrame, remedy: str = NEEDS_A_TABLE) -> pd.DataFrame | None:
        """Return the columns of a table that this classifier uses beside the image, or None if it uses none.

        The `remedy` is what to tell a user who gave no columns at all.
        """
        if self.facts is None:
            return None
        present = {fold_name(name) for name in cells.columns}
        if absent := [name for name in self.facts.names if fold_name(name) not in present]:
            needs = f"This classifier uses {in_a_line(self.facts.names)} beside each image"
            if cells.columns.empty:
                raise UserError(f"{needs}. {remedy}")
            raise UserError(f"{needs}, and the table lacks {in_a_line(absent)}. Add that, even if it stays blank.")
        return select_columns(cells, self.facts.names, "The classifier")

    def notes_on_facts(self, facts: pd.DataFrame | None, ids: Sequence[str]) -> list[Note]:
        """Say which facts of some images the classifier can make nothing of. Give what `facts_in` returns."""
        if self.facts is None or facts is None:
            return []
        return self.facts.notes_on(facts.loc[list(ids)])

    def predict(
        self,
        source: ImageSource,
        ids: Sequence[str],
        device: torch.device,
        coverage: float,
        *,
        use_cache: bool = True,
        facts: pd.DataFrame | None = None,
    ) -> Predictions:
        """Classify a few images at a time, so that memory stays flat. Without `use_cache`, nothing is left behind.

        A classifier that uses facts needs what `facts_in` returns, indexed by the images' ids.
        """
        parts = [self.calibrated.no_answers()]
        faults: dict[str, str] = {}
        digests: list[str] = []
        for chunk in self.model.embedder(device).stream(source, ids, use_cache):
            faults |= chunk.faults
            digests += chunk.digests
            if chunk.ids:
                parts.append(self._answer(chunk.features, coverage, None if facts is None else facts.loc[chunk.ids]))
        answers = Answers._make(np.concatenate(column) for column in zip(*parts, strict=True))
        return Predictions([name for name in ids if name not in faults], answers, faults, digests)

    def decisions(self, probabilities: Floats) -> Decisions | None:
        """Return the decisions for probabilities [Q, C], or None if there is no operating point."""
        point = self.operating_point
        if point is None:
            return None
        return Decisions(point.positive, point.positive_probability(probabilities), point.is_positive(probabilities))

    def assess(
        self,
        predictions: LabelledPredictions,
        coverage: float,
        prevalence: float | None = None,
        subgroup_cells: pd.DataFrame | None = None,
    ) -> Assessment:
        """Measure N probabilities against the truth, with the sets and decisions that the classifier makes of them.

        `subgroup_cells` has N rows of the columns to give the figures by.
        """
        task = self.calibrated.task
        plausible = self.calibrated.plausible(predictions.probabilities, coverage)
        predictions = replace(predictions, plausible=plausible, decisions=self.decisions(predictions.probabilities))
        assessment = task.assess(predictions, prevalence)
        if subgroup_cells is not None and assessment.images:
            for column in subgroup_cells.columns:
                masks = subgroup_masks(subgroup_cells[column].tolist(), predictions.groups)
                assessment.subgroups[column] = {name: task.assess(predictions.take(masks[name])) for name in masks}
        return assessment

    def not_ruled_out(self, coverage: float) -> list[Label]:
        """Return the classes that have too few patients for `coverage`, and so can't be ruled out for any image."""
        numbers = self.calibrated.task.not_ruled_out(self.calibrated.held_out, coverage)
        return [self.classes[number] for number in numbers]

    def cautions(self, coverage: float) -> list[Note]:
        """Return the warnings about the labelled images, and what they are too few for."""
        held_out = self.calibrated.held_out
        notes = list(self.warnings)
        if len(held_out.labels) == 0:
            message = "No patient could be held out, so the accuracy is unknown and nothing is calibrated."
            notes.append(Note("nothing_held_out", message))
        notes += too_few_to_judge(dict(zip(self.class_names, held_out.patients_per_class, strict=True)), self.unit)
        if not_ruled_out := self.not_ruled_out(coverage):
            # They are all named, however many: one that was left out would look ruled out.
            names = ", ".join(map(str, not_ruled_out))
            message = (
                f"Too few examples for {exact_percent(coverage)} coverage, which takes {groups_needed(coverage)} "
                f"{self.unit}s per class. The plausible labels carry no guarantee for these, so no image rules them "
                f"out: {names}."
            )
            notes.append(Note("too_few_for_coverage", message))
        if not self.calibrated.flags_unfamiliar:
            message = "The labelled images are all of one patient, so the flag for unfamiliar images is off."
            notes.append(Note("unfamiliar_flag_off", message))
        if self.operating_point is not None:
            notes += self.operating_point.notes(self.classes, self.unit)
        return notes

    def notes_on_overlap(self, predictions: Predictions, patients: Sequence[str]) -> list[Note]:
        """Warn of the images, of these patients' ids, whose predictions will look better than new patients' would."""
        if self.fit_record is None:
            return [OVERLAP_UNKNOWN]
        overlap = self.fit_record.overlap(predictions.digests, patients)
        notes = []
        if fitted := list(compress(predictions.ids, overlap.same_image)):
            images = counted(len(fitted), "image")
            message = f"The classifier was fitted on {images} among these, so those are no test of it."
            notes.append(Note("overlap", message, fitted))
        if overlap.patient_ids:
            message = (
                f"The fitted data had {counted(len(overlap.patient_ids), 'patient id')} among these too. If they are "
                "the same people, their images are no test of the classifier."
            )
            notes.append(Note("matching_patients", message, overlap.patient_ids))
        return notes

    def _answer(self, features: torch.Tensor, coverage: float, facts: pd.DataFrame | None) -> Answers:
        added_scores = None
        if self.facts is not None:
            assert facts is not None
            added_scores = self.facts.scores(facts)
        with float32_with_gradients(CPU):
            return self.calibrated.answer(self.model.head, features, coverage, added_scores)


def too_few_to_judge(patients_per_class: dict[str, int], unit: str) -> list[Note]:
    """Name the classes that have too few patients for their figures to mean much, if there are any."""
    few = in_a_line(name for name, count in patients_per_class.items() if count < MIN_PATIENTS_TO_JUDGE)
    if not few:
        return []
    return [Note("too_few_to_judge", f"Too few {unit}s to judge (under {MIN_PATIENTS_TO_JUDGE}): {few}.")]


def require_fittable(catalog: Catalog) -> None:
    if catalog.empty_classes:
        raise UserError(f"No images of {in_a_line(catalog.empty_classes)}. Add some, or remove the class.")
    if len(catalog.class_names) < 2:
        raise UserError(f"The data has only one class, {catalog.class_names[0]}. Add images of at least one other.")
    if len(catalog) > MAX_IMAGES:
        raise UserError(f"{len(catalog):,} images are past the limit of {MAX_IMAGES:,} for fitting. Give a sample.")


def require_inductive(head: Head, name: str) -> None:
    if head.transductive:
        raise UserError(
            f"model={name} is transductive, but a classifier labels each image alone. Choose another model."
        )


def _fit_and_calibrate(
    model: Model, task: Task, catalog: Catalog, targets: Numbers, device: torch.device, unlabelled: Unlabelled | None
) -> tuple[Calibrated, list[Note]]:
    """Return the head's calibrated fit, and notes on the unlabelled images."""
    labels = torch.from_numpy(targets)
    groups = torch.from_numpy(pd.factorize(catalog.table["group"])[0])
    embedder = model.eval().embedder(device)
    rows = np.arange(len(catalog))
    if adapts_backbone(model.head):
        adapter = Adapter(model, embedder, catalog, labels, groups)
        log.info("Adapting the backbone to the labelled images, and then again for each fold that is held out.")
        model.backbone = adapter.tuned_to(rows)
        features = adapter.features(model.backbone)
        tuned_features = adapter.features_tuned_to
    else:
        features = embedder.cached(catalog, rows)
        tuned_features = None
    embedded = None if unlabelled is None else embed_unlabelled(unlabelled, catalog, embedder)
    with float32_with_gradients(CPU):
        if embedded is None:
            return Calibrated.fit(model.head, features, labels, groups, tuned_features, task=task), []
        notes = [*embedded.notes, *embedded.notes_on_use(features, labels, groups)]
        return Calibrated.fit(model.head, features, labels, groups, pool=embedded.pool, task=task), notes


def _data_warnings(model: Model, catalog: Catalog) -> list[Note]:
    notes = []
    if not catalog.has_groups:
        message = "The data names no patients. If one gave several images, the held-out figures are too high."
        notes.append(Note("no_groups", message))
    if len(np.unique(patient_numbers(catalog))) < catalog.table["group"].nunique():
        message = (
            "The fit held out lesions, and counted each as a patient. Some patients have several, so its figures may "
            "be too high. Fit with the patients' column as data.group_column."
        )
        notes.append(Note("lesions_as_patients", message))
    labels_per_image = catalog.table.groupby("digest")["label"].nunique()
    if disputed := int((labels_per_image > 1).sum()):
        message = f"The data gives more than one label to {counted(disputed, 'image')}. medfsl check lists them."
        notes.append(Note("disputed_labels", message))
    if model.source and (seen := count_trained_on(model.source.trained_on, catalog)):
        message = (
            f"The network was trained on {counted(seen, 'labelled image')}, so the held-out figures, the probabilities "
            "and the sets are too confident."
        )
        notes.append(Note("trained_on_examples", message))
    return notes


def _examples(catalog: Catalog) -> list[Example]:
    thumbnails, faults = read_each(partial(thumbnail, catalog.source), catalog.column("id"), "Keeping examples")
    for name, fault in faults.items():
        raise UserError(f"Can't read {name}: {fault}. Replace it with a good copy.")
    return [Example(name, jpeg) for name, jpeg in thumbnails.items()]
