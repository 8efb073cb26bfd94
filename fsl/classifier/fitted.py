"""A classifier to keep: a model, and what it learned from every labelled image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from fsl.classifier.adapting import Adapter
from fsl.classifier.calibrated import Answers, Calibrated
from fsl.classifier.facts import Facts
from fsl.classifier.fit_record import FitRecord
from fsl.classifier.operating_point import OperatingPoint
from fsl.classifier.self_training import require_self_trainable
from fsl.classifier.unlabelled import Unlabelled, embed_unlabelled
from fsl.data.cases import patient_numbers
from fsl.data.catalog import Catalog
from fsl.data.decoded import thumbnail
from fsl.data.tables.extra_columns import select_columns
from fsl.data.tables.reading import fold_name
from fsl.errors import UserError, counted, in_a_line
from fsl.heads import Head
from fsl.heads.calling import adapts_backbone, float32_with_gradients
from fsl.images.levels import UnreadableImage
from fsl.images.sources import ImageSource, for_each_image
from fsl.metrics.assessment import Decisions, LabelledPredictions
from fsl.metrics.calibration import Floats, Numbers, groups_needed
from fsl.metrics.held_out import MIN_PATIENTS_TO_JUDGE, BalancedRate, Rate
from fsl.models.features import Embedder
from fsl.models.model import Model
from fsl.models.new_images import embed_new_images
from fsl.models.pretraining import overlap_warnings
from fsl.models.provenance import count_trained_on
from fsl.notes import Note, announce
from fsl.progress import log, progress
from fsl.results.files import versions

# Fitting compares every image with every other.
MAX_IMAGES = 50_000
CPU = torch.device("cpu")
NEEDS_A_TABLE = "List the images in a table with those columns, and give data=table."

Label = str | int | float | bool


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
        seen: Digests of the images and patients that it was fitted on. Files before format 3 have none.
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
    seen: FitRecord | None = None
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
    ) -> Self:
        """Fit the model's head to every image of a loaded catalog, whatever its split, and to any `unlabelled` ones.

        If the head adapts a backbone, the model is left with the adapted one.
        """
        require_inductive(model.head, model.head_spec.name)
        if unlabelled is not None:
            require_self_trainable(model.head, model.head_spec.name)
        announce(catalog.warnings)  # These are shown and not kept, as they may name files.
        labels, classes = pd.factorize(catalog.table["label"], sort=True)
        groups, _ = pd.factorize(catalog.table["group"])
        calibrated, unlabelled_notes = _fit_and_calibrate(
            model, catalog, torch.from_numpy(labels), torch.from_numpy(groups), device, unlabelled
        )
        announce(unlabelled_notes)
        examples = _examples(catalog) if keep_examples else []
        warnings = [*_data_warnings(model, catalog), *overlap_warnings(model.backbone_spec, data_name, catalog)]
        return cls(
            model=model,
            classes=classes.tolist(),
            calibrated=calibrated,
            has_groups=catalog.has_groups,
            warnings=warnings,
            examples=examples,
            unlabelled_notes=unlabelled_notes,
            seen=FitRecord.of(catalog),
            record={"fingerprint": catalog.fingerprint, "versions": versions()},
        )

    def with_facts(self, cells: pd.DataFrame, patients: Numbers | None = None) -> Self:
        """Return a classifier that also uses some columns of text, which have a row for each labelled image."""
        if cells.columns.empty:
            return self
        facts = Facts.fit(cells, self.calibrated, patients)
        announce(facts.notes_on(cells))
        return replace(self, facts=facts, calibrated=facts.added_to(self.calibrated))

    def with_operating_point(self, positive: Sequence[object] | None, sensitivity: float | None) -> Self:
        """Return a classifier that also decides whether an image is of one of the `positive` classes, if any."""
        if positive is None:
            return self
        return replace(self, operating_point=OperatingPoint.fit(self.calibrated, self.classes, positive, sensitivity))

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
        for chunk in embed_new_images(_embedder(self.model, device), source, ids, use_cache):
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

    def held_out_predictions(self, coverage: float) -> LabelledPredictions:
        """Return what was said of each `judged` labelled image while its patient was held out."""
        judged = self.calibrated.judged
        probabilities = self.calibrated.held_out_probabilities[judged]
        return LabelledPredictions(
            probabilities=probabilities,
            labels=self.calibrated.labels.numpy()[judged],
            groups=self.calibrated.groups.numpy()[judged],
            plausible=self.calibrated.plausible(probabilities, coverage),
            decisions=self.decisions(probabilities),
        )

    def accuracy(self) -> Rate:
        """Return the accuracy on patients who were held out in turn."""
        return self.calibrated.accuracy()

    def sensitivities(self) -> list[Rate]:
        """Return the same for each class alone."""
        return self.calibrated.sensitivities()

    def balanced_accuracy(self) -> BalancedRate:
        """Return the mean of the sensitivities."""
        return BalancedRate.of(self.sensitivities())

    def balanced_accuracy_without_unlabelled(self) -> BalancedRate | None:
        """Return the same for a head that learns from the labelled images alone, or None if this one did."""
        scores = self.calibrated.scores_without_unlabelled
        if scores is None:
            return None
        return self._balanced_accuracy_of(scores)

    def balanced_accuracy_by_evidence(self) -> dict[str, BalancedRate]:
        """Return the same from the `image`, the `facts` and `both`. It is empty if the classifier uses no facts."""
        if self.facts is None:
            return {}
        return {
            "image": self._balanced_accuracy_of(self.facts.image_scores),
            "facts": self._balanced_accuracy_of(self.facts.fact_scores),
            "both": self.balanced_accuracy(),
        }

    def not_ruled_out(self, coverage: float) -> list[Label]:
        """Return the classes that have too few patients for `coverage`, and so can't be ruled out for any image."""
        return [self.classes[number] for number in self.calibrated.not_ruled_out(coverage)]

    def cautions(self, coverage: float) -> list[Note]:
        """Return the warnings about the labelled images, and what they are too few for."""
        unit = "patients" if self.has_groups else "images"
        needed = groups_needed(coverage)
        notes = list(self.warnings)
        if not self.calibrated.judged.any():
            message = "No patient could be held out, so the accuracy is unknown and nothing is calibrated."
            notes.append(Note("nothing_held_out", message))
        if few := self._classes_with_fewer_than(MIN_PATIENTS_TO_JUDGE):
            notes.append(Note("too_few_to_judge", f"Too few {unit} to judge (under {MIN_PATIENTS_TO_JUDGE}): {few}."))
        if not_ruled_out := self.not_ruled_out(coverage):
            # They are all named, however many: one that was left out would look ruled out.
            names = ", ".join(map(str, not_ruled_out))
            message = (
                f"Too few examples for {coverage_in_percent(coverage)} coverage, which takes {needed} {unit} per "
                f"class. The plausible labels carry no guarantee for these, so no image rules them out: {names}."
            )
            notes.append(Note("too_few_for_coverage", message))
        if not self.calibrated.flags_unfamiliar:
            message = "The labelled images are all of one patient, so the flag for unfamiliar images is off."
            notes.append(Note("unfamiliar_flag_off", message))
        if self.operating_point is not None:
            notes += self.operating_point.notes(self.classes, unit.removesuffix("s"))
        return notes

    def _answer(self, features: torch.Tensor, coverage: float, facts: pd.DataFrame | None) -> Answers:
        added_scores = None
        if self.facts is not None:
            assert facts is not None
            added_scores = self.facts.scores(facts)
        with float32_with_gradients(CPU):
            return self.calibrated.answer(self.model.head, features, coverage, added_scores)

    def _balanced_accuracy_of(self, scores: torch.Tensor) -> BalancedRate:
        return replace(self, calibrated=replace(self.calibrated, held_out_scores=scores)).balanced_accuracy()

    def _classes_with_fewer_than(self, patients: int) -> str:
        counts = zip(self.classes, self.calibrated.judged_patients, strict=True)
        return in_a_line(str(name) for name, count in counts if count < patients)


def coverage_in_percent(coverage: float) -> str:
    """Format a coverage as the user gave it, with enough digits that it never rounds to 100%."""
    return f"{100 * coverage:.15g}%"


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
    model: Model,
    catalog: Catalog,
    labels: torch.Tensor,
    groups: torch.Tensor,
    device: torch.device,
    unlabelled: Unlabelled | None,
) -> tuple[Calibrated, list[Note]]:
    """Return the head's calibrated fit, and notes on the unlabelled images."""
    embedder = _embedder(model.eval(), device)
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
            return Calibrated.fit(model.head, features, labels, groups, tuned_features), []
        notes = [*embedded.notes, *embedded.notes_on_use(features, labels, groups)]
        return Calibrated.fit(model.head, features, labels, groups, pool=embedded.pool), notes


def _embedder(model: Model, device: torch.device) -> Embedder:
    return Embedder(model.backbone.to(device), model.resize, device, as_maps=model.head.uses_feature_maps)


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
    ids = catalog.column("id")
    examples = []
    with progress("Keeping examples", len(ids), "images") as bar:
        for name, jpeg in zip(ids, for_each_image(partial(thumbnail, catalog.source), ids), strict=True):
            if isinstance(jpeg, UnreadableImage):
                raise UserError(f"Can't read {name}: {jpeg}. Replace it with a good copy.")
            examples.append(Example(name, jpeg))
            bar.update()
    return examples
