"""The sections that the pages of `fit` and `validate` share. Their template draws the charts as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from fsl.metrics.assessment import Assessment, Detection
from fsl.metrics.estimates import Estimate
from fsl.metrics.reliability import Reliability
from fsl.metrics.subgroups import Subgroups
from fsl.percentages import whole_percent
from fsl.reports.assessment_tables import coverage_table, number_cell, subgroup_class_table, subgroup_table
from fsl.reports.exports import Table

# With more classes than this, a confusion matrix or a curve for each could not be read.
MAX_CLASSES_DRAWN = 30


class Chart(NamedTuple):
    """A square chart whose axes both run from 0 to 1.

    Attributes:
        line: The points (x, y) of a curve.
        dots: Each has an x, and a y with its interval.
    """

    title: str
    caption: str
    line: list[list[float]]
    dots: list[tuple[float, Estimate]]


class ConfusionRow(NamedTuple):
    """A true class, with the count and the share of its images that got each label."""

    name: str
    cells: list[tuple[int, float]]


@dataclass(frozen=True)
class AssessmentSections:
    """What `assessment.html.jinja` shows."""

    confusion: list[ConfusionRow]
    roc_curves: list[Chart]
    calibration: list[Chart]
    coverage: Table | None
    subgroups: list[tuple[Table, Table]]

    @classmethod
    def of(cls, assessment: Assessment, subgroups: Sequence[Subgroups], class_names: Sequence[str], aim: str) -> Self:
        """Lay out a study's figures. `aim` is the coverage that was asked for, in words."""
        confusion = []
        detections = []
        if assessment.decision is not None:
            detections.append(("Positive or negative", assessment.decision))
        if len(class_names) <= MAX_CLASSES_DRAWN:
            detections += zip(class_names, assessment.classes, strict=True)
            for name, counts in zip(class_names, assessment.confusion.tolist(), strict=True):
                confusion.append(ConfusionRow(name, [(count, count / max(sum(counts), 1)) for count in counts]))
        return cls(
            confusion=confusion,
            roc_curves=[_roc_chart(name, detection) for name, detection in detections if detection.roc.auc.is_known],
            calibration=[
                _calibration_chart("The images as they are", assessment.calibration),
                _calibration_chart("Every class weighted equally", assessment.balanced_calibration),
            ],
            coverage=coverage_table(assessment, class_names, aim),
            subgroups=[
                (subgroup_table(each, class_names), subgroup_class_table(each, class_names)) for each in subgroups
            ],
        )


def _roc_chart(name: str, detection: Detection) -> Chart:
    in_use = (1 - detection.specificity.share, Estimate.of(detection.sensitivity))
    return Chart(name, f"AUC {number_cell(detection.roc.auc)}", detection.roc.curve.tolist(), [in_use])


def _calibration_chart(title: str, reliability: Reliability) -> Chart:
    caption = f"Mean gap {whole_percent(reliability.error)}. Brier score {number_cell(reliability.brier_score)}"
    return Chart(title, caption, [], [(each.probability, each.accuracy) for each in reliability.bins])
