"""What a classifier is, and how it fared on the labelled images when they were held out, in words and in a table."""

import math

from fsl.classifier.fitted import FittedClassifier, coverage_in_percent
from fsl.errors import counted, in_a_line
from fsl.percentages import whole_percent
from fsl.reports.exports import Table


def describe(classifier: FittedClassifier) -> str:
    """Say in one line what a classifier is and what it was fitted on."""
    model = classifier.model
    examples = examples_in_words(classifier)
    if unlabelled_images := classifier.calibrated.unlabelled_images:
        examples += f", with {counted(unlabelled_images, 'unlabelled image')},"
    backbone = model.backbone_spec.name
    if "quality" in model.backbone_spec.kwargs:
        backbone += f", quality={model.backbone_spec.kwargs['quality']}"
    return (
        f"{model.head_spec.name} ({backbone}, {model.image_size} px), "
        f"fitted on {examples} in {len(classifier.classes)} classes"
    )


def examples_in_words(classifier: FittedClassifier) -> str:
    """Count the labelled images and, if the data named any, their patients."""
    examples = counted(len(classifier.calibrated.labels), "image")
    if classifier.has_groups:
        examples += f" of {counted(_count_groups(classifier), 'patient')}"
    return examples


def held_out_headline(classifier: FittedClassifier) -> str:
    """Give the cross-validated balanced accuracy, beside the sensitivity of the class that fares worst."""
    sensitivities = dict(zip(class_names_of(classifier), classifier.sensitivities(), strict=True))
    if unjudged := [name for name, rate in sensitivities.items() if rate.images == 0]:
        unit = unit_of(classifier)
        return f"Balanced accuracy is unknown, because no {unit} of {in_a_line(unjudged)} could be held out."
    balanced = classifier.balanced_accuracy()
    # Of classes that fare alike, the one with the least evidence is named.
    worst = min(sensitivities, key=lambda name: (sensitivities[name].share, sensitivities[name].low))
    rate = sensitivities[worst]
    headline = (
        f"Balanced accuracy {whole_percent(balanced.share)} "
        f"(95% interval {whole_percent(balanced.low)} to {whole_percent(balanced.high)}). "
        f"The lowest sensitivity is {whole_percent(rate.share)}, for {worst} ({rate.right:,} of {rate.images:,})."
    )
    without = classifier.balanced_accuracy_without_unlabelled()
    if without is None:
        return headline
    return f"{headline} Without the unlabelled images, balanced accuracy is {whole_percent(without.share)}."


def held_out_table(classifier: FittedClassifier, coverage: float) -> Table:
    """Tabulate the cross-validated rates. The caption gives the mean size of the sets of plausible labels."""
    unit = unit_of(classifier)
    if classifier.calibrated.holds_out_singly:
        title = f"The labelled images, leaving one {unit} out at a time"
    else:
        title = f"The labelled images, leaving out each of {classifier.calibrated.n_folds} folds of {unit}s in turn"

    columns = ["", "Rate", "95% interval", "Images right", f"{unit.capitalize()}s"]
    rows = [["Balanced accuracy", *classifier.balanced_accuracy().cells()]]
    without = classifier.balanced_accuracy_without_unlabelled()
    if without is not None:
        rows.append(["The same without unlabelled images", *without.cells()])
    for name, sensitivity in zip(classifier.classes, classifier.sensitivities(), strict=True):
        rows.append([f"Sensitivity for {name}", *sensitivity.cells()])
    rows.append(["Accuracy", *classifier.accuracy().cells()])

    caption = f"An interval shows how far the rate could be from that on new {unit}s from the same source."
    set_size = classifier.calibrated.mean_set_size(coverage)
    if not math.isnan(set_size):
        caption += (
            f" At {coverage_in_percent(coverage)} coverage, a held-out image has {set_size:.2f} plausible labels on "
            f"average, of {len(classifier.classes)}."
        )
    return Table(title, columns, rows, caption)


def unit_of(classifier: FittedClassifier) -> str:
    """Return what was held out at a time: `patient`, or `image` if the data named no patients."""
    return "patient" if classifier.has_groups else "image"


def _count_groups(classifier: FittedClassifier) -> int:
    return len(classifier.calibrated.groups.unique())


def class_names_of(classifier: FittedClassifier) -> list[str]:
    """Return the classifier's labels as text, in the order of its probabilities."""
    return [str(name) for name in classifier.classes]
