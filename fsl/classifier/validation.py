"""A saved classifier's figures on labelled images that it has never seen, by image and by patient or lesion."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fsl.classifier.file import load_classifier
from fsl.classifier.fitted import FittedClassifier, Predictions, too_few_to_judge
from fsl.classifier.held_out_images import HeldOutImages
from fsl.classifier.verdicts import Verdicts, group_verdicts
from fsl.config.building import read_data, skips_missing_images
from fsl.config.commands import ValidateOptions
from fsl.config.request import Request
from fsl.config.settings import Settings
from fsl.data.catalog import Catalog
from fsl.data.loading import add_digests_and_groups
from fsl.data.patients.grouping import patient_numbers
from fsl.data.subsets import only_split
from fsl.data.tables.extra_columns import named_columns
from fsl.errors import UserError, counted
from fsl.metrics.assessment import Assessment, LabelledPredictions
from fsl.metrics.calibration import Numbers
from fsl.metrics.subgroups import notes_on_subgroups
from fsl.models.hardware import find_device
from fsl.notes import Note, announce
from fsl.results.files import versions
from fsl.storage.migrations import format_stamp
from fsl.tasks.base import NO_TARGET


class GroupLevel(NamedTuple):
    """The verdicts for G patients or lesions, against the truth.

    Attributes:
        verdicts: What the classifier said of each.
        labels: The number of each one's true class, or `NO_TARGET` if its images have several, [G].
        assessment: The figures of those that have one.
    """

    verdicts: Verdicts
    labels: Numbers
    assessment: Assessment

    @property
    def mixed(self) -> int:
        """How many groups have no one true class."""
        return int((self.labels == NO_TARGET).sum())


@dataclass(frozen=True)
class Validation:
    """All that `validate` finds."""

    classifier: FittedClassifier
    held_out: HeldOutImages
    predictions: Predictions
    assessment: Assessment
    group_level: GroupLevel | None
    options: ValidateOptions
    notes: list[Note]

    @classmethod
    def of(cls, request: Request, settings: Settings, options: ValidateOptions) -> Self:
        """Score the classifier that the options name, on the cases of the request's data that are a fair test of it."""
        device = find_device(settings.trainer["accelerator"])
        classifier = load_classifier(options.classifier)
        if options.prevalence is not None and classifier.operating_point is None:
            raise UserError("prevalence= is for a decision, which this classifier lacks. Fit it again with positive=.")
        # The split is picked first. Loading would drop a test image with a copy among the training ones, uncounted.
        listed = only_split(read_data(request, settings), options.use)
        classifier.facts_of(listed)  # A column that is lacking is named before any image is read.
        loaded = add_digests_and_groups(listed, skips_missing_images(settings))
        held_out = HeldOutImages.of(classifier, loaded, options.same_source)
        catalog = held_out.catalog
        cells = named_columns(catalog, options.subgroups, "subgroups")
        notes = [*catalog.warnings, *held_out.notes, *classifier.notes_on_facts(catalog), *notes_on_subgroups(cells)]
        announce(notes)

        predictions = classifier.predict(catalog, device, options.coverage)
        predictions.require_all_read()
        # Lesions may group the verdicts, but one patient's lesions are not independent evidence.
        images = LabelledPredictions(predictions.answers.probabilities, held_out.labels, patient_numbers(catalog))
        assessment = classifier.assess(images, options.coverage, options.prevalence)
        assessment.subgroups = classifier.assess_subgroups(images, options.coverage, cells)
        level = _group_level(classifier, catalog, images, options) if catalog.has_groups else None
        validation = cls(classifier, held_out, predictions, assessment, level, options, notes)
        cautions = validation._cautions()
        announce(cautions)
        return replace(validation, notes=[*notes, *cautions])

    @property
    def coverage(self) -> float:
        return self.options.coverage

    @property
    def unit(self) -> str:
        """What the intervals count: `patient`, or `image` if the data names no patients."""
        return "patient" if self.held_out.catalog.has_groups else "image"

    def _cautions(self) -> list[Note]:
        """Return what the figures can't be trusted for."""
        notes = []
        if not self.held_out.catalog.has_groups:
            message = "The data names no patients. If one gave several images, the intervals are too narrow."
            notes.append(Note("no_groups", message))
        sensitivities = zip(self.classifier.class_names, self.assessment.sensitivities, strict=True)
        notes += too_few_to_judge({name: rate.patients for name, rate in sensitivities if rate.is_known}, self.unit)
        if self.group_level is not None and self.group_level.mixed:
            groups = counted(self.group_level.mixed, "patient or lesion", "patients or lesions")
            message = (
                f"The verdicts' figures leave out {groups} whose images have different true labels. For a verdict on "
                "each lesion, name its column with data.group_column=."
            )
            notes.append(Note("mixed_groups", message))
        return notes

    def to_json(self) -> dict[str, Any]:
        """Return the contents of `validation.json`. They name no file or patient."""
        point = self.classifier.operating_point
        groups = None
        if (level := self.group_level) is not None:
            counts = {"mixed_labels": level.mixed, "images_disagree": int(level.verdicts.disagree.sum())}
            groups = counts | self._figures(level.assessment)
        return {
            **format_stamp("validation"),
            **self._figures(self.assessment),
            **self.held_out.to_json(),
            "unfamiliar": int(self.predictions.answers.unfamiliar.sum()),
            "groups": groups,
            "subgroups": {column: self._by_subgroup(each) for column, each in self.assessment.subgroups.items()},
            "settings": {
                "coverage": self.coverage,
                "prevalence": self.options.prevalence,
                "threshold": None if point is None else point.threshold,
                "target_sensitivity": None if point is None else point.target,
            },
            "fingerprint": self.held_out.catalog.fingerprint,
            "fitted_fingerprint": self.classifier.record.get("fingerprint"),
            "versions": versions(),
            "warnings": [{"kind": note.kind, "message": note.message} for note in self.notes],
        }

    def _figures(self, assessment: Assessment) -> dict[str, Any]:
        values = assessment.predictive_values
        figures = assessment.to_json(self.classifier.class_names)
        return figures | {"predictive_values": None if values is None else values.to_json()}

    def _by_subgroup(self, assessments: dict[str, Assessment]) -> dict[str, Any]:
        return {
            name: {"too_few_patients": each.has_too_few_patients, **each.to_json(self.classifier.class_names)}
            for name, each in assessments.items()
        }


def _group_level(
    classifier: FittedClassifier, catalog: Catalog, images: LabelledPredictions, options: ValidateOptions
) -> GroupLevel:
    verdicts = group_verdicts(classifier.calibrated, images.probabilities, catalog, options.coverage)
    labels = classifier.calibrated.task.group_targets(images.labels, verdicts.group_of_image)
    _, first_images = np.unique(verdicts.group_of_image, return_index=True)
    scored = LabelledPredictions(verdicts.probabilities, labels, images.groups[first_images]).take(labels != NO_TARGET)
    return GroupLevel(verdicts, labels, classifier.assess(scored, options.coverage, options.prevalence))
