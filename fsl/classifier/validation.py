"""A saved classifier's figures on labelled images that it has never seen, by image and by patient or lesion."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fsl.classifier.fitted import FittedClassifier, Predictions, too_few_to_judge
from fsl.classifier.held_out_images import HeldOutImages
from fsl.classifier.verdicts import Verdicts, group_verdicts
from fsl.data.patients import patient_numbers, verdict_names
from fsl.errors import counted
from fsl.metrics.assessment import Assessment, LabelledPredictions
from fsl.metrics.calibration import Numbers
from fsl.notes import Note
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
    """All that `validate` finds. `prevalence` is the share of positives to give predictive values for, if any."""

    classifier: FittedClassifier
    held_out: HeldOutImages
    predictions: Predictions
    assessment: Assessment
    group_level: GroupLevel | None
    coverage: float
    prevalence: float | None

    @classmethod
    def of(
        cls,
        classifier: FittedClassifier,
        held_out: HeldOutImages,
        predictions: Predictions,
        subgroup_cells: pd.DataFrame,
        coverage: float,
        prevalence: float | None,
    ) -> Self:
        """Assess the predictions for every image of `held_out`. `subgroup_cells` has a row for each too."""
        catalog = held_out.catalog
        calibrated = classifier.calibrated
        # Lesions may group the verdicts, but one patient's lesions are not independent evidence.
        images = LabelledPredictions(predictions.answers.probabilities, held_out.labels, patient_numbers(catalog))
        assessment = classifier.assess(images, coverage, prevalence, subgroup_cells)

        level = None
        if catalog.has_groups:
            verdicts = group_verdicts(calibrated, images.probabilities, verdict_names(catalog), coverage)
            labels = calibrated.task.group_targets(images.labels, verdicts.group_of_image)
            _, first_images = np.unique(verdicts.group_of_image, return_index=True)
            groups = LabelledPredictions(verdicts.probabilities, labels, images.groups[first_images])
            scored = groups.take(labels != NO_TARGET)
            level = GroupLevel(verdicts, labels, classifier.assess(scored, coverage, prevalence))
        return cls(classifier, held_out, predictions, assessment, level, coverage, prevalence)

    @property
    def unit(self) -> str:
        """What the intervals count: `patient`, or `image` if the data names no patients."""
        return "patient" if self.held_out.catalog.has_groups else "image"

    def notes(self) -> list[Note]:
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
        """Return the contents of `validation.json`, apart from its warnings. They name no file or patient."""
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
                "prevalence": self.prevalence,
                "threshold": None if point is None else point.threshold,
                "target_sensitivity": None if point is None else point.target,
            },
            "fingerprint": self.held_out.catalog.fingerprint,
            "fitted_fingerprint": self.classifier.record.get("fingerprint"),
            "versions": versions(),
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
