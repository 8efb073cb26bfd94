"""The report on a study: its grid of figures, and a paired comparison within each row."""

from collections.abc import Mapping

import pandas as pd

from fsl.errors import counted, in_a_line
from fsl.evaluation.methods import FinishedRun, Method, meet_same_episodes
from fsl.reports import figures
from fsl.reports.comparison import (
    DIFFERENCE_COLUMNS,
    INTERVALS,
    difference_rows,
    notes_of,
    over_groups,
    ranked,
    verdict,
)
from fsl.reports.document import Picture, Report
from fsl.reports.exports import Table, percent
from fsl.studies.grid import Study

NOT_RUN, FAILED = "not run", "failed"
# A cell's runs, one for each seed, or why it has none.
Outcomes = Mapping[tuple[str, str], list[FinishedRun] | str]


def study_report(study: Study, outcomes: Outcomes, command: str) -> Report:
    methods = {place: Method(place[1], runs) for place, runs in outcomes.items() if isinstance(runs, list)}
    widths = {place: over_groups(method) for place, method in methods.items()}
    runs = [run for method in methods.values() for run in method.runs]
    columns = [column.label for column in study.columns]
    rows = [row.label for row in study.rows if any((row.label, column) in methods for column in columns)]
    counts = {state: list(outcomes.values()).count(state) for state in (NOT_RUN, FAILED)}

    report = Report(study.title, study.description, [], notes_of(runs))
    report.commands = [command, *dict.fromkeys(run.results["command"] for run in runs)]
    pair_rows = _compare_rows(
        report, {row: [methods[row, each] for each in columns if (row, each) in methods] for row in rows}
    )
    report.verdict.append(
        f"{len(methods)} of {counted(len(outcomes), 'cell')} ran; "
        f"{counts[NOT_RUN]} had no data, and {counts[FAILED]} failed."
    )

    def text(place: tuple[str, str]) -> str:
        if place not in methods:
            return str(outcomes[place])
        method, width = methods[place], widths[place]
        spread = f"± {percent(width)}" if width is not None else f"sd {percent(method.correct.mean(axis=1).std())}"
        return f"{percent(method.correct.mean())} {spread} ({method.auc:.2f})"

    caption = "In percent, ± ci95_groups (or else the standard deviation over episodes), with AUC in brackets."
    grid = [[row.label, *(text((row.label, column)) for column in columns)] for row in study.rows]
    report.tables.append(Table("Accuracy", ["", *columns], grid, caption))
    if study.published:
        names = list(dict.fromkeys(name for row in study.published.values() for name in row))
        quoted = [[str(label), *(str(row.get(name, "")) for name in names)] for label, row in study.published.items()]
        report.tables.append(
            Table("As published", ["", *map(str, names)], quoted, "Quoted from the paper, not measured here.")
        )
    if seeds := [
        [*place, ", ".join(map(percent, each.accuracies))] for place, each in methods.items() if len(each.runs) > 1
    ]:
        report.tables.append(
            Table("Training seeds", ["", "Method", "Accuracy of each"], seeds, "The accuracy table pools these.")
        )
    if pair_rows:
        report.tables.append(
            Table("Paired differences", ["", *DIFFERENCE_COLUMNS], pair_rows, f"Corrected within each row. {INTERVALS}")
        )
    if methods:
        means = pd.Series({place: 100 * each.correct.mean() for place, each in methods.items()})
        report.pictures.append(_picture(study, rows, means, 100 * pd.Series(widths, dtype=float)))
    return report


def _compare_rows(report: Report, methods_by_row: Mapping[str, list[Method]]) -> list[list[str]]:
    """Add each row's verdict to the report, and return the rows of the table of pairs."""
    pair_rows, undecidable, unpaired = [], 0, []
    for row, methods in methods_by_row.items():
        if not all(meet_same_episodes(methods[0].runs[0], run) for method in methods for run in method.runs):
            unpaired.append(row)
            continue
        methods, pairs = ranked(methods)
        pair_rows += [[row, *cells] for cells in difference_rows(pairs)]
        if pairs and pairs[0].p is None:
            undecidable += 1
        else:
            report.verdict.append(f"{row}: {' '.join(verdict(methods, pairs))}")
    if undecidable:
        report.verdict.append(
            f"In {counted(undecidable, 'row')} no winner can be named: "
            "there are too few episodes or groups for an interval over groups."
        )
    if unpaired:
        report.verdict.append(
            f"These rows are not compared, as their cells met different episodes: {in_a_line(unpaired)}."
        )
    return pair_rows


def _picture(study: Study, rows: list[str], means: "pd.Series[float]", widths: "pd.Series[float]") -> Picture:
    order = [column.label for column in study.columns]
    table, spread = (each.unstack().reindex(index=rows, columns=order) for each in (means, widths))
    table = table.dropna(axis="columns", how="all")
    if study.x is None:
        return Picture("Accuracy by row", figures.dots(table, spread), "Bars are ci95_groups, where there is one.")
    panels: dict[str, dict[float, str]] = {}
    for row in (row for row in study.rows if row.label in rows):
        title = " ".join(str(value) for key, value in row.keys.items() if key != study.x)
        panels.setdefault(title, {})[row.keys[study.x]] = row.label
    series = {title: table.loc[list(points.values())].set_axis(list(points)) for title, points in panels.items()}
    return Picture(f"Accuracy against {study.x}", figures.lines(series, study.x, "Accuracy, %"))
