"""A study's figures as tables, for the terminal and for the pages of `fit` and `validate`."""

from collections.abc import Sequence

from fsl.metrics.assessment import Assessment
from fsl.metrics.estimates import Estimate
from fsl.metrics.held_out import MIN_PATIENTS_TO_JUDGE, BalancedRate, Rate
from fsl.metrics.predictive_values import predictive_values
from fsl.metrics.subgroups import Subgroups
from fsl.percentages import percent, whole_percent
from fsl.reports.exports import Table

INTERVALS = "Brackets hold 95% intervals."


def share_cell(figure: Rate | BalancedRate | Estimate) -> str:
    """Format a share with its interval, as in "72% (61 to 81)"."""
    estimate = Estimate.of(figure)
    if not estimate.is_known:
        return "n/a"
    value, low, high = estimate
    return f"{whole_percent(value)} ({percent(low, decimals=0)} to {percent(high, decimals=0)})"


def number_cell(figure: Estimate) -> str:
    """Format a number with its interval, as in "0.87 (0.81 to 0.92)"."""
    if not figure.is_known:
        return "n/a"
    return f"{figure.value:.2f} ({figure.low:.2f} to {figure.high:.2f})"


def class_table(title: str, assessment: Assessment, class_names: Sequence[str], counted_as: str = "Images") -> Table:
    """Tabulate how well each class was told from the others. `counted_as` names what was classified."""
    rows = []
    for name, (sensitivity, specificity, roc) in zip(class_names, assessment.classes, strict=True):
        counts = [f"{sensitivity.images:,}", f"{sensitivity.patients:,}"]
        rows.append([name, *counts, share_cell(sensitivity), share_cell(specificity), number_cell(roc.auc)])
    caption = (
        "Sensitivity is the share of a class that was given its own label. Specificity is the share of all the rest "
        f"that was not given that label. AUC is the area under the ROC curve: 0.5 is chance, and 1 perfect. {INTERVALS}"
    )
    return Table(title, ["Class", counted_as, "Patients", "Sensitivity", "Specificity", "AUC"], rows, caption)


def decision_table(
    title: str, assessment: Assessment, class_names: Sequence[str], prevalence: float | None
) -> Table | None:
    """Tabulate the decisions between positive and negative, or return None if there were none."""
    if assessment.decision is None:
        return None
    sensitivity, specificity, _ = assessment.decision
    positive = [class_names[label] for label in assessment.positive]
    rows = [["Sensitivity", *_rate_cells(sensitivity)]]
    if len(positive) > 1:
        for name, rate in zip(positive, assessment.found, strict=True):
            rows.append([f"Sensitivity within {name}", *_rate_cells(rate)])
    rows.append(["Specificity", *_rate_cells(specificity)])
    caption = (
        f"Positive means {' or '.join(positive)}. Sensitivity is the share of those that was called positive, and "
        "specificity the share of the rest that was called negative."
    )
    if prevalence is not None:
        values = predictive_values(sensitivity, specificity, prevalence)
        rows.append(["Positive predictive value", share_cell(values.positive), ""])
        rows.append(["Negative predictive value", share_cell(values.negative), ""])
        caption += f" A predictive value is how often that call is right, where {100 * prevalence:.10g}% are positive."
    return Table(title, ["", "Rate (95% interval)", "Right"], rows, caption)


def coverage_table(assessment: Assessment, class_names: Sequence[str], aim: str) -> Table | None:
    """Tabulate how often the plausible labels held the true one. `aim` is the coverage that was asked for."""
    sets = assessment.sets
    if sets is None:
        return None
    rows = [["All images", *_rate_cells(sets.coverage)]]
    rows += [[name, *_rate_cells(rate)] for name, rate in zip(class_names, sets.class_coverages, strict=True)]
    caption = (
        f"Besides its likeliest label, each image gets a set of plausible labels, which should hold the true one {aim} "
        f"of the time. On average a set held {number_cell(sets.size)} of the {len(class_names)} classes."
    )
    return Table("Coverage of the plausible labels", ["", "Coverage (95% interval)", "Covered"], rows, caption)


def subgroup_table(subgroups: Subgroups, class_names: Sequence[str]) -> Table:
    """Tabulate the main figures of each subgroup."""
    has_decisions = any(assessment.decision for assessment in subgroups.assessments.values())
    columns = [subgroups.column, "Patients", "Images", "Classes", "Balanced accuracy", "Accuracy"]
    if has_decisions:
        columns += ["Sensitivity", "Specificity"]
    rows = []
    for name, assessment in subgroups.assessments.items():
        counts = [
            f"{assessment.patients:,}",
            f"{assessment.images:,}",
            f"{len(assessment.present)} of {len(class_names)}",
        ]
        figures: list[Rate | BalancedRate] = [assessment.balanced_accuracy, assessment.accuracy]
        if assessment.decision is not None:
            figures += [assessment.decision.sensitivity, assessment.decision.specificity]
        rows.append([_subgroup_name(name, assessment), *counts, *map(share_cell, figures)])
    caption = (
        "Balanced accuracy is over the classes that a subgroup has, so compare only subgroups with the same classes. "
        f"{INTERVALS} Under {MIN_PATIENTS_TO_JUDGE} patients are too few to judge."
    )
    if has_decisions:
        caption += " Sensitivity and specificity are those of the decision between positive and negative."
    return Table(f"By {subgroups.column}", columns, rows, caption)


def subgroup_class_table(subgroups: Subgroups, class_names: Sequence[str]) -> Table:
    """Tabulate each class's figures within each subgroup."""
    rows = []
    for name, assessment in subgroups.assessments.items():
        by_class = class_table("", assessment, class_names).rows
        for label in assessment.present:
            coverage = "n/a" if assessment.sets is None else share_cell(assessment.sets.class_coverages[label])
            rows.append([_subgroup_name(name, assessment), *by_class[label], coverage])
    columns = [subgroups.column, "Class", "Images", "Patients", "Sensitivity", "Specificity", "AUC", "Coverage"]
    return Table(f"Each class by {subgroups.column}", columns, rows)


def _subgroup_name(name: str, assessment: Assessment) -> str:
    return f"{name}: too few patients" if assessment.has_too_few_patients else name


def _rate_cells(rate: Rate) -> list[str]:
    return [share_cell(rate), f"{rate.right:,} of {rate.images:,}"]
