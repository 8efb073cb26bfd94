"""What `validate` says of a classifier: a summary in plain text, a page, and the tables behind their figures."""

from pathlib import Path

from fsl.classifier.suspects import Suspect, worst_first
from fsl.classifier.validation import Validation
from fsl.data.patients.grouping import verdict_names
from fsl.errors import counted
from fsl.percentages import exact_percent
from fsl.reports.assessment import class_table, decision_tables, details, subgroup_tables
from fsl.reports.cards import disputed_cards
from fsl.reports.citations import Sentence
from fsl.reports.classifier_record import describe, interval_method, methods_of, settings_table
from fsl.reports.document import Heading, Paragraph, Part, Report, write_page
from fsl.reports.exports import Table, in_paragraphs
from fsl.reports.prediction_tables import EVERY_DIGIT, group_table, image_table, write_table
from fsl.tasks.base import NO_TARGET

MISTAKES_SHOWN = 12
# A spreadsheet numbers its rows from 1, and the header takes the first.
FIRST_ROW = 2


def summarise(validation: Validation) -> str:
    """Return the text that `validate` prints."""
    tables = [*_tables(validation), *subgroup_tables(validation.assessment)]
    return "\n".join([describe(validation.classifier), *_headlines(validation), *in_paragraphs(tables)])


def write_validation_page(path: Path, validation: Validation) -> None:
    classifier = validation.classifier
    settings = settings_table(classifier)
    settings.rows.append(["Fingerprint of the scored data", validation.held_out.catalog.fingerprint])
    mistakes = worst_first(validation.predictions.answers.probabilities, validation.held_out.labels)
    footer = "This page names no file or patient."
    if mistakes:
        footer += " It holds some of the images, so keep it as private as they are."
    report = Report(
        title="Validation",
        subtitle=describe(classifier),
        verdict=_headlines(validation),
        notes=[note.message for note in validation.notes],
        parts=[
            *_tables(validation),
            *details(validation.assessment, classifier.class_names, validation.coverage),
            *_worst_mistakes(validation, mistakes[:MISTAKES_SHOWN]),
            settings,
        ],
        methods=[*methods_of(classifier, validation.coverage), *_methods(validation), interval_method(validation.unit)],
        footer=footer,
    )
    write_page(path, report)


def write_scored_images(path: Path, validation: Validation) -> None:
    """Write each image's answer beside its true label, with every digit, so that any figure can be worked out again."""
    class_names = validation.classifier.class_names
    table = image_table(validation.classifier, validation.predictions, validation.coverage, EVERY_DIGIT)
    table.insert(1, "true_label", [class_names[label] for label in validation.held_out.labels])
    if validation.group_level is not None:
        table["group"] = verdict_names(validation.held_out.catalog)
    write_table(path, table.drop(columns="problem"))


def write_scored_groups(path: Path, validation: Validation) -> None:
    """Do the same for each patient or lesion. One whose images have different true labels gets none."""
    assert validation.group_level is not None
    class_names = validation.classifier.class_names
    verdicts, labels, _ = validation.group_level
    table = group_table(validation.classifier, verdicts, validation.coverage, EVERY_DIGIT)
    table.insert(2, "true_label", ["" if label == NO_TARGET else class_names[label] for label in labels])
    write_table(path, table)


def _headlines(validation: Validation) -> list[str]:
    assessment = validation.assessment
    lines = [f"On {_scored(validation)}, balanced accuracy is {assessment.balanced_accuracy}."]
    point = validation.classifier.operating_point
    if point is not None and assessment.decision is not None:
        lines.append(
            f"The threshold that was set for {exact_percent(point.target)} sensitivity gives "
            f"{assessment.decision.sensitivity}, at a specificity of {assessment.decision.specificity}."
        )
    level = validation.group_level
    if level is not None and level.assessment.images:
        lines.append(
            "With one verdict for each of "
            f"{counted(level.assessment.images, 'patient or lesion', 'patients or lesions')}, "
            f"balanced accuracy is {level.assessment.balanced_accuracy}."
        )
    if unfamiliar := int(validation.predictions.answers.unfamiliar.sum()):
        lines.append(f"The figures include {counted(unfamiliar, 'image')} flagged as unlike the fitted examples.")
    return lines


def _scored(validation: Validation) -> str:
    images = counted(validation.assessment.images, "image")
    if validation.unit == "image":
        return images
    return f"{images} of {counted(validation.assessment.patients, 'patient')}"


def _tables(validation: Validation) -> list[Table]:
    class_names = validation.classifier.class_names
    tables = [
        class_table("Each class, by image", validation.assessment, class_names),
        *decision_tables("Positive or negative, by image", validation.assessment, class_names),
    ]
    level = validation.group_level
    if level is not None and level.assessment.images:
        by_class = class_table("Each class, by patient or lesion", level.assessment, class_names, "Verdicts")
        caption = (
            "The images of each patient or lesion are joined into one verdict. Their likeliest labels disagreed for "
            f"{level.verdicts.disagree.sum():,} of the {(level.verdicts.sizes > 1).sum():,} that have several."
        )
        tables.append(by_class._replace(caption=caption))
        for table in decision_tables("Positive or negative, by patient or lesion", level.assessment, class_names):
            tables.append(table._replace(caption="The threshold is the same as for an image."))
    return tables


def _worst_mistakes(validation: Validation, mistakes: list[Suspect]) -> list[Part]:
    title = "The worst mistakes"
    if not mistakes:
        return [Heading(title), Paragraph("No image got a wrong label.")]
    caption = (
        "The images for which a wrong label was likeliest, compared with the true one. Each is known by its row in "
        "validation.csv, which names its file."
    )
    ids = [validation.predictions.ids[mistake.row] for mistake in mistakes]
    names = [f"Row {mistake.row + FIRST_ROW}" for mistake in mistakes]
    source = validation.held_out.catalog.source
    return [Heading(title, caption), disputed_cards(mistakes, ids, names, source, validation.classifier.class_names)]


def _methods(validation: Validation) -> list[Sentence]:
    text = f"It was then scored, unchanged, on {_scored(validation)}"
    if validation.held_out.overlap is not None:
        text += ", with no image that was identical to one in the fit"
    sentences = [Sentence(text)]
    if validation.group_level is not None:
        text = (
            "The verdict for a patient or lesion averaged its images' log-probabilities, and scaled them by the "
            "effective number of independent images"
        )
        sentences.append(Sentence(text))
    return sentences
