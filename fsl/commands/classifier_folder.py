"""Putting a classifier into its folder, with what describes it."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from fsl.storage.atomic import write_text
from fsl.storage.ownership import REPORT_PAGE, SUMMARY, earlier_output, require_replaceable
from fsl.storage.records import write_record
from fsl.storage.replacing import files_below, replacing

if TYPE_CHECKING:
    from fsl.classifier.fitted import FittedClassifier
    from fsl.reports.fit_report import FitReport

DEFAULT_COVERAGE = 0.9
REPORT_RECORD = ".medfsl-classifier.json"

earlier_fit_report = earlier_output(REPORT_RECORD)


def write_classifier(
    classifier: "FittedClassifier",
    folder: Path,
    overwrite: bool,
    ours: Collection[str] = (),
    report: "FitReport | None" = None,
) -> Path | None:
    """Put a classifier into a claimed folder. Given a `report`, add its summary and its page, and return the latter.

    Without `overwrite` it replaces only `ours`. An earlier classifier's report goes, unless the user has edited it.
    """
    from fsl.classifier.file import save_classifier

    page = None
    with replacing(folder, lambda: [*earlier_fit_report(folder).deletable, REPORT_RECORD]) as staged:
        if report is not None:
            write_text(staged / SUMMARY, report.summary() + "\n")
        save_classifier(classifier, staged)
        require_replaceable(folder, files_below(staged), ours, overwrite)
        if report is not None:
            name = _name_for_report(folder)
            report.write_page(staged / name)
            write_record(staged / REPORT_RECORD, [name])
            page = folder / name
    return page


def _name_for_report(folder: Path) -> str:
    """Return a name that nobody else's file has. Another report in the folder is no reason to refuse a fit."""
    replaceable = earlier_fit_report(folder).replaceable
    name = REPORT_PAGE
    number = 1
    while os.path.lexists(folder / name) and name not in replaceable:
        number += 1
        name = f"report-{number}.html"
    return name
