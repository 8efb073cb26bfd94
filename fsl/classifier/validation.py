"""A saved classifier's figures on labelled images that it has never seen, by image and by patient or lesion."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fsl.classifier.fitted import FittedClassifier, Predictions
from fsl.classifier.held_out_images import HeldOutImages
from fsl.classifier.verdicts import Verdicts, group_verdicts
from fsl.data.cases import case_names, patient_numbers
from fsl.errors import counted, in_a_line
from fsl.metrics.assessment import Assessment, LabelledPredictions
from fsl.metrics.calibration import Numbers
from fsl.metrics.held_out import MIN_PATIENTS_TO_JUDGE
from fsl.metrics.predictive_values import PredictiveValues, predictive_values
from fsl.metrics.subgroups import Subgroups, subgroups_by
from fsl.notes import Note
from fsl.results.files import versions

FORMAT_VERSION = 1
MIXED = -1


class GroupLevel(NamedTuple):
    """The verdicts for G patients or lesions, against the truth.

    Attributes:
        verdicts: What the classifier said of each.
        labels: The number of each one's true class, or `MIXED` if its images have several, [G].
        assessment: The figures of those that are not mixed.
    """

    verdicts: Verdicts
    labels: Numbers
    assessment: Assessment

    @classmethod
    def of(cls, classifier: FittedClassifier, images: LabelledPredictions, names: list[str], coverage: float) -> Self:
        """Give a verdict for each group of images, which `names` [N] tells apart, and assess those."""
        verdicts = group_verdicts(classifier.calibrated, images.probabilities, names, coverage)
        _, first_images = np.unique(verdicts.group_of_image, return_index=True)
        labels = images.labels[first_images]
        differs_from_first = images.labels != labels[verdicts.group_of_image]
        labels[verdicts.group_of_image[differs_from_first]] = MIXED

        decisions = classifier.decisions(verdicts.probabilities)
        patients = images.groups[first_images]
        groups = LabelledPredictions(verdicts.probabilities, labels, patients, verdicts.plausible, decisions)
        return cls(verdicts, labels, Assessment.of(groups.take(labels != MIXED)))

    @property
    def mixed(self) -> int:
        """How many groups have no one true class."""
        return int((self.labels == MIXED).sum())


@dataclass(frozen=True)
class Validation:
    """All that `validate` finds. `prevalence` is the share of positives to give predictive values for, if any."""

    classifier: FittedClassifier
    unseen: HeldOutImages
    predictions: Predictions
    assessment: Assessment
    group_level: GroupLevel | None
    subgroups: list[Subgroups]
    coverage: float
    prevalence: float | None

    @classmethod
    def of(
        cls,
        classifier: FittedClassifier,
        unseen: HeldOutImages,
        predictions: Predictions,
        subgroup_cells: pd.DataFrame,
        coverage: float,
        prevalence: float | None,
    ) -> Self:
        """Assess the predictions for every image of `unseen`. `subgroup_cells` has a row for each too."""
        catalog = unseen.catalog
        answers = predictions.answers
        images = LabelledPredictions(
            probabilities=answers.probabilities,
            labels=unseen.labels,
            # Lesions may group the verdicts, but one patient's lesions are not independent evidence.
            groups=patient_numbers(catalog),
            plausible=answers.plausible,
            decisions=classifier.decisions(answers.probabilities),
        )
        group_level = GroupLevel.of(classifier, images, case_names(catalog), coverage) if catalog.has_groups else None
        subgroups = subgroups_by(subgroup_cells, images)
        return cls(classifier, unseen, predictions, Assessment.of(images), group_level, subgroups, coverage, prevalence)

    @property
    def unit(self) -> str:
        """What the intervals count: `patient`, or `image` if the data names no patients."""
        return "patient" if self.unseen.catalog.has_groups else "image"

    def predictive_values(self, assessment: Assessment) -> PredictiveValues | None:
        if assessment.decision is None or self.prevalence is None:
            return None
        return predictive_values(assessment.decision.sensitivity, assessment.decision.specificity, self.prevalence)

    def notes(self) -> list[Note]:
        """Return what the figures can't be trusted for."""
        notes = []
        if not self.unseen.catalog.has_groups:
            message = "The data names no patients. If one gave several images, the intervals are too narrow."
            notes.append(Note("no_groups", message))
        by_class = zip(self.classifier.classes, self.assessment.classes, strict=True)
        if few := [str(name) for name, each in by_class if 0 < each.sensitivity.patients < MIN_PATIENTS_TO_JUDGE]:
            message = f"Too few {self.unit}s to judge (under {MIN_PATIENTS_TO_JUDGE}): {in_a_line(few)}."
            notes.append(Note("too_few_to_judge", message))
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
        classes = self.classifier.classes
        point = self.classifier.operating_point
        groups = None
        if (level := self.group_level) is not None:
            counts = {"mixed_labels": level.mixed, "images_disagree": int(level.verdicts.disagree.sum())}
            groups = counts | self._figures(level.assessment)
        return {
            "format_version": FORMAT_VERSION,
            **self._figures(self.assessment),
            **self.unseen.to_json(),
            "unfamiliar": int(self.predictions.answers.unfamiliar.sum()),
            "groups": groups,
            "subgroups": {each.column: each.to_json(classes) for each in self.subgroups},
            "settings": {
                "coverage": self.coverage,
                "prevalence": self.prevalence,
                "threshold": None if point is None else point.threshold,
                "target_sensitivity": None if point is None else point.target,
            },
            "fingerprint": self.unseen.catalog.fingerprint,
            "fitted_fingerprint": self.classifier.record.get("fingerprint"),
            "versions": versions(),
        }

    def _figures(self, assessment: Assessment) -> dict[str, Any]:
        values = self.predictive_values(assessment)
        figures = assessment.to_json(self.classifier.classes)
        return figures | {"predictive_values": None if values is None else values.to_json()}
