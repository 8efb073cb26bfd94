"""An assessment as tables and charts, for the terminal and for the pages of `fit` and `validate`."""

from fsl.metrics.assessment import Assessment, Detection, Sets
from fsl.metrics.estimates import MIN_PATIENTS_TO_JUDGE, Estimate
from fsl.metrics.reliability import Reliability
from fsl.percentages import exact_percent, whole_percent
from fsl.reports.document import Chart, Charts, Confusion, Folded, Heading, Paragraph, Part
from fsl.reports.exports import Table

# With more classes than this, a confusion matrix or a curve for each could not be read.
MAX_CLASSES_DRAWN = 30
INTERVALS = "Brackets hold 95% intervals."
CONFUSION = Heading(
    "Confusion matrix",
    "Each row is a true class, and counts the labels that its images were given. Right answers are in bold. A darker "
    "cell holds more of its row.",
)
ROC_CURVES = Heading(
    "ROC curves",
    "A curve shows what every possible threshold would give: more of a class found, for more false alarms. The dot is "
    "where this classifier works, with the 95% interval of its sensitivity. The dashed line is chance.",
)
CALIBRATION = Heading(
    "Calibration",
    "Of the labels that were given a probability of 70%, about 70% should be right, which puts the dots on the dashed "
    "line. Above it the classifier is too modest, and below it too sure. Bars are 95% intervals. The probabilities "
    "take the classes to be equally common, as the second chart does. The Brier score is their mean squared error, so "
    "lower is better.",
)


def details(assessment: Assessment, class_names: list[str], coverage: float) -> list[Part]:
    """Lay out what follows a page's main tables: subgroups, confusions, ROC curves, calibration and coverage."""
    parts: list[Part] = []
    for column, subgroups in assessment.subgroups.items():
        parts.append(_subgroup_table(column, subgroups))
        parts.append(Folded(_subgroup_class_table(column, subgroups, class_names)))

    detections = [] if assessment.decision is None else [("Positive or negative", assessment.decision)]
    if len(class_names) <= MAX_CLASSES_DRAWN:
        parts += [CONFUSION, Confusion(class_names, assessment.confusion.tolist())]
        detections += zip(class_names, assessment.classes, strict=True)
    else:
        parts.append(Paragraph("There are too many classes to draw a confusion matrix, or a curve for each.", "quiet"))
    if curves := [_roc_chart(name, detection) for name, detection in detections if detection.roc.auc.is_known]:
        parts += [ROC_CURVES, Charts(curves, "100 − specificity, %", "Sensitivity, %")]

    charts = [
        _calibration_chart("The images as they are", assessment.calibration),
        _calibration_chart("Every class weighted equally", assessment.balanced_calibration),
    ]
    parts += [CALIBRATION, Charts(charts, "Probability given, %", "Labels right, %")]
    if assessment.sets is not None:
        parts.append(_coverage_table(assessment.sets, class_names, coverage))
    return parts


def class_table(title: str, assessment: Assessment, class_names: list[str], counted_as: str = "Images") -> Table:
    """Tabulate how well each class was told from the others. `counted_as` names what was classified."""
    rows = [[name, *_detection_cells(each)] for name, each in zip(class_names, assessment.classes, strict=True)]
    caption = (
        "Sensitivity is the share of a class that was given its own label. Specificity is the share of all the rest "
        f"that was not given that label. AUC is the area under the ROC curve: 0.5 is chance, and 1 perfect. {INTERVALS}"
    )
    return Table(title, ["Class", counted_as, "Patients", "Sensitivity", "Specificity", "AUC"], rows, caption)


def decision_tables(title: str, assessment: Assessment, class_names: list[str]) -> list[Table]:
    """Return a table of the decisions between positive and negative, if there were any."""
    if assessment.decision is None:
        return []
    sensitivity, specificity, _ = assessment.decision
    positive = [class_names[label] for label in assessment.positive]
    rows = [["Sensitivity", *rate_cells(sensitivity)]]
    if len(positive) > 1:
        for name, rate in zip(positive, assessment.found, strict=True):
            rows.append([f"Sensitivity within {name}", *rate_cells(rate)])
    rows.append(["Specificity", *rate_cells(specificity)])
    caption = (
        f"Positive means {' or '.join(positive)}. Sensitivity is the share of those that was not cleared, and "
        "specificity the share of the rest that was."
    )
    if (values := assessment.predictive_values) is not None:
        rows.append(["Positive predictive value", str(values.positive), ""])
        rows.append(["Negative predictive value", str(values.negative), ""])
        prevalence = exact_percent(values.prevalence)
        caption += f" A predictive value is how often that call is right, where {prevalence} are positive."
    return [Table(title, ["", "Rate (95% interval)", "Right"], rows, caption)]


def subgroup_tables(assessment: Assessment) -> list[Table]:
    return [_subgroup_table(column, subgroups) for column, subgroups in assessment.subgroups.items()]


def rate_cells(rate: Estimate) -> list[str]:
    return [str(rate), f"{rate.right:,} of {rate.images:,}"]


def _coverage_table(sets: Sets, class_names: list[str], coverage: float) -> Table:
    rows = [["All images", *rate_cells(sets.coverage)]]
    rows += [[name, *rate_cells(rate)] for name, rate in zip(class_names, sets.class_coverages, strict=True)]
    caption = (
        "Besides its likeliest label, each image gets a set of plausible labels, which should hold the true one "
        f"{exact_percent(coverage)} of the time. On average a set held {sets.size:.2f} of the {len(class_names)} "
        "classes."
    )
    return Table("Coverage of the plausible labels", ["", "Coverage (95% interval)", "Covered"], rows, caption)


def _subgroup_table(column: str, subgroups: dict[str, Assessment]) -> Table:
    rows = []
    for name, each in subgroups.items():
        counts = [f"{each.patients:,}", f"{each.images:,}", f"{len(each.present)} of {len(each.classes)}"]
        figures = [each.balanced_accuracy, each.accuracy]
        if each.decision is not None:
            figures += [each.decision.sensitivity, each.decision.specificity]
        rows.append([_subgroup_name(name, each), *counts, *map(str, figures)])
    columns = [column, "Patients", "Images", "Classes", "Balanced accuracy", "Accuracy"]
    caption = (
        "Balanced accuracy is over the classes that a subgroup has, so compare only subgroups with the same classes. "
        f"{INTERVALS} Under {MIN_PATIENTS_TO_JUDGE} patients are too few to judge."
    )
    if any(each.decision for each in subgroups.values()):
        columns += ["Sensitivity", "Specificity"]
        caption += " Sensitivity and specificity are those of the decision between positive and negative."
    return Table(f"By {column}", columns, rows, caption)


def _subgroup_class_table(column: str, subgroups: dict[str, Assessment], class_names: list[str]) -> Table:
    rows = []
    for name, each in subgroups.items():
        assert each.sets is not None
        for label in each.present:
            figures = [*_detection_cells(each.classes[label]), str(each.sets.class_coverages[label])]
            rows.append([_subgroup_name(name, each), class_names[label], *figures])
    columns = [column, "Class", "Images", "Patients", "Sensitivity", "Specificity", "AUC", "Coverage"]
    return Table(f"Each class by {column}", columns, rows)


def _subgroup_name(name: str, assessment: Assessment) -> str:
    return f"{name}: too few patients" if assessment.has_too_few_patients else name


def _detection_cells(detection: Detection) -> list[str]:
    sensitivity, specificity, roc = detection
    return [
        f"{sensitivity.images:,}",
        f"{sensitivity.patients:,}",
        str(sensitivity),
        str(specificity),
        f"{roc.auc:.2f}",
    ]


def _roc_chart(name: str, detection: Detection) -> Chart:
    in_use = (1 - detection.specificity.value, detection.sensitivity)
    return Chart(name, f"AUC {detection.roc.auc:.2f}", detection.roc.curve.tolist(), [in_use])


def _calibration_chart(title: str, reliability: Reliability) -> Chart:
    caption = f"Mean gap {whole_percent(reliability.error)}. Brier score {reliability.brier_score:.2f}"
    return Chart(title, caption, [], reliability.bins)
