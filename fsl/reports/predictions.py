"""The pages that `medfsl predict` writes, which show the images, unsure ones first."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fsl.classifier.calibrated import Answers
from fsl.classifier.fitted import FittedClassifier, Predictions, coverage_in_percent
from fsl.classifier.verdicts import Verdicts
from fsl.errors import counted
from fsl.images.sources import ImageSource
from fsl.metrics.calibration import groups_needed
from fsl.notes import Note
from fsl.progress import progress
from fsl.reports.cards import image_cards
from fsl.reports.held_out import class_names_of, describe, held_out_headline, held_out_table, unit_of
from fsl.reports.pages import write_page

PAGE = "predictions.html"
# A browser copes with a page of this size, and memory doesn't grow with the number of images.
IMAGES_PER_PAGE = 200


def write_pages(
    folder: Path,
    classifier: FittedClassifier,
    predictions: Predictions,
    verdicts: Verdicts | None,
    source: ImageSource,
    coverage: float,
    notes: list[Note],
) -> str:
    """Write the pages into an empty folder, and return a sentence that sums them up."""
    headline = " ".join([_headline(classifier, predictions), *_further_counts(classifier, predictions, verdicts)])
    not_ruled_out = [str(name) for name in classifier.not_ruled_out(coverage)]
    rows_by_page = _rows_by_page(predictions.answers)
    files = list(rows_by_page)
    on_every_page = {
        "headline": headline,
        "subtitle": describe(classifier),
        # The page names the classes that are not ruled out once, just above the images.
        "cautions": [note for note in notes if note.kind != "too_few_for_coverage"],
        "coverage": coverage_in_percent(coverage),
        "not_ruled_out": not_ruled_out,
        "needed": counted(groups_needed(coverage), unit_of(classifier)),
        "held_out_headline": held_out_headline(classifier),
        "is_measured": all(rate.images for rate in classifier.sensitivities()),
        "held_out": held_out_table(classifier, coverage),
        "faults": predictions.faults,
        "files": files,
        **_operating_point(classifier),
    }
    with progress("Writing pages", len(predictions.ids), "images") as bar:
        for file, rows in rows_by_page.items():
            cards = image_cards(classifier, predictions, source, rows)
            write_page(folder / file, "predictions.html.jinja", cards=cards, file=file, **on_every_page)
            bar.update(len(rows))
    return headline


def _operating_point(classifier: FittedClassifier) -> dict[str, object]:
    point = classifier.operating_point
    if point is None:
        return {}
    class_names = class_names_of(classifier)
    return {"threshold": f"{100 * point.threshold:.3g}%", "positive": [class_names[label] for label in point.positive]}


def _is_unsure(answers: Answers) -> NDArray[np.bool_]:
    """Say of each image [N] whether it has more than one plausible label."""
    return answers.plausible.sum(axis=1) > 1


def _headline(classifier: FittedClassifier, predictions: Predictions) -> str:
    unsure = _is_unsure(predictions.answers).sum()
    headline = f"Classified {counted(len(predictions.ids), 'image')}: {unsure:,} with more than one plausible label"
    if not classifier.calibrated.flags_unfamiliar:
        return f"{headline}."
    return f"{headline}, and {predictions.answers.unfamiliar.sum():,} unlike the labelled examples."


def _further_counts(classifier: FittedClassifier, predictions: Predictions, verdicts: Verdicts | None) -> list[str]:
    sentences = []
    if (decisions := classifier.decisions(predictions.answers.probabilities)) is not None:
        sentences.append(f"The decision is positive for {decisions.is_positive.sum():,}.")
    if verdicts is not None:
        groups = counted(len(verdicts.groups), "patient or lesion", "patients or lesions")
        sentences.append(
            f"groups.csv has verdicts for {groups}, {verdicts.disagree.sum():,} with images that disagree."
        )
    return sentences


def _rows_by_page(answers: Answers) -> dict[str, list[int]]:
    """Share the images among pages, by file name: the unfamiliar first, then the unsure, then by rising confidence."""
    confidence = answers.probabilities.max(axis=1)
    order = np.lexsort((confidence, ~_is_unsure(answers), ~answers.unfamiliar))  # The last key sorts first.
    page_starts = range(IMAGES_PER_PAGE, len(order), IMAGES_PER_PAGE)
    pages = {}
    for number, rows in enumerate(np.split(order, page_starts), start=1):
        file = PAGE if number == 1 else f"predictions-{number}.html"
        pages[file] = rows.tolist()
    return pages
