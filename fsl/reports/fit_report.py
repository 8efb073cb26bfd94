"""What `fit` says of a classifier: a summary in plain text, and a page. Neither holds an image or a name."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from fsl.classifier.fitted import FittedClassifier, coverage_in_percent
from fsl.classifier.suspects import find_suspects
from fsl.errors import counted
from fsl.metrics.assessment import Assessment
from fsl.metrics.calibration import Numbers
from fsl.metrics.subgroups import Subgroups, subgroups_by
from fsl.reports import citations
from fsl.reports.assessment_page import AssessmentSections
from fsl.reports.assessment_tables import class_table, decision_table, share_cell, subgroup_table
from fsl.reports.classifier_record import interval_method, methods_of, settings_table
from fsl.reports.exports import Table, in_paragraphs
from fsl.reports.held_out import class_names_of, describe, held_out_headline, held_out_table, unit_of
from fsl.reports.pages import write_page

EVIDENCE = {"image": "The image alone", "facts": "The facts alone", "both": "Both, as the classifier uses them"}


@dataclass(frozen=True)
class FitReport:
    """A classifier's figures on its own labelled images, each held out in turn.

    Attributes:
        prevalence: The share of positives to give predictive values for, if any.
    """

    classifier: FittedClassifier
    coverage: float
    assessment: Assessment
    subgroups: list[Subgroups]
    prevalence: float | None

    @classmethod
    def of(
        cls,
        classifier: FittedClassifier,
        coverage: float,
        subgroup_cells: pd.DataFrame | None = None,
        prevalence: float | None = None,
        patients: Numbers | None = None,
    ) -> Self:
        """Assess a classifier. `subgroup_cells` holds the columns to divide by, with a row for each labelled image.

        Give those images' `patients` [N] if the fit's groups may be lesions, so that no one patient's value is shown.
        """
        predictions = classifier.held_out_predictions(coverage)
        subgroups = []
        if subgroup_cells is not None and len(predictions.labels):
            judged = classifier.calibrated.judged
            by_patient = predictions if patients is None else replace(predictions, groups=patients[judged])
            subgroups = subgroups_by(subgroup_cells[judged], by_patient)
        return cls(classifier, coverage, Assessment.of(predictions), subgroups, prevalence)

    def summary(self) -> str:
        """Return the text that `fit` prints, and that `summary.txt` holds."""
        class_names = class_names_of(self.classifier)
        tables = [*self._main_tables(), *(subgroup_table(each, class_names) for each in self.subgroups)]
        notes = [f"Note: {note}" for note in self._notes()]
        return "\n".join([describe(self.classifier), *self._headlines(), *in_paragraphs(tables), *notes])

    def write_page(self, path: Path) -> None:
        classifier = self.classifier
        class_names = class_names_of(classifier)
        tables = self._main_tables()
        sections = None
        if self.assessment.images:
            tables.append(class_table("Each class", self.assessment, class_names))
            aim = coverage_in_percent(self.coverage)
            sections = AssessmentSections.of(self.assessment, self.subgroups, class_names, aim)
        methods = [*methods_of(classifier, self.coverage), interval_method(unit_of(classifier))]
        write_page(
            path,
            "fit.html.jinja",
            subtitle=describe(classifier),
            headlines=self._headlines(),
            notes=self._notes(),
            tables=tables,
            sections=sections,
            methods=citations.as_text(methods),
            bibtex=citations.as_bibtex(methods),
            settings=settings_table(classifier),
        )

    def _headlines(self) -> list[str]:
        lines = [held_out_headline(self.classifier)]
        if (point := self.classifier.operating_point) is not None and point.sensitivity.images:
            lines.append(
                f"The threshold for {coverage_in_percent(point.target)} sensitivity gives a specificity of "
                f"{share_cell(point.specificity)}."
            )
        if suspects := find_suspects(self.classifier.calibrated):
            lines.append(
                f"Held-out scores speak against {counted(len(suspects), 'label')}, which may be the classifier's "
                "mistakes or the data's. suspects=<folder> shows them."
            )
        return lines

    def _main_tables(self) -> list[Table]:
        class_names = class_names_of(self.classifier)
        decisions = decision_table("Positive or negative, held out", self.assessment, class_names, self.prevalence)
        if decisions is not None:
            caption = f"{decisions.caption} The threshold was set on these same images, so test it with validate."
            decisions = decisions._replace(caption=caption)
        tables = [held_out_table(self.classifier, self.coverage), self._evidence_table(), decisions]
        return [table for table in tables if table is not None]

    def _evidence_table(self) -> Table | None:
        facts = self.classifier.facts
        if facts is None:
            return None
        rates = self.classifier.balanced_accuracy_by_evidence()
        rows = [[EVIDENCE[kind], share_cell(rate)] for kind, rate in rates.items()]
        caption = f"The facts are {', '.join(facts.names)}. Every other figure is for both."
        return Table("What the facts add", ["Held out, from", "Balanced accuracy (95% interval)"], rows, caption)

    def _notes(self) -> list[str]:
        # A note's message names no file, and these lie beside the classifier, which may be shared.
        left_out = [note.message for note in self.classifier.unlabelled_notes]
        return [*left_out, *self.classifier.cautions(self.coverage)]
