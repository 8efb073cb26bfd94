"""The report on one run, or on several that met the same episodes."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fsl.errors import counted, in_a_line
from fsl.metrics.episodes import class_metrics
from fsl.metrics.intervals import episode_interval, group_interval
from fsl.metrics.paired import Difference, paired_differences
from fsl.percentages import percent
from fsl.reports import figures, marks
from fsl.reports.document import Picture, Report
from fsl.reports.exports import Table
from fsl.reports.methods import FinishedRun, Method, deviation
from fsl.reports.paragraph import methods_paragraph
from fsl.results.files import notes_in
from fsl.results.recipes import describe_recipe

MAX_METHODS_IN_TITLE = 3
MAX_METHODS_PLOTTED = 12
MAX_PAIRS_PLOTTED = 24
DIFFERENCE_COLUMNS = ["Pair", "Difference", "ci95", "ci95_groups", "p (Holm)", "Verdict", "Saw", "Seed sd"]
CLASS_METRICS = ("Sensitivity", "Specificity", "F1")
INTERVALS = (
    "ci95 is the usual interval over episodes, which reuse the same images. ci95_groups allows for new lesions or "
    "patients; it holds the trained networks fixed."
)


def comparison_report(methods: Sequence[Method], command: str) -> Report:
    """Build the report on methods that met the same episodes. `command` is the one that asked for it."""
    methods, pairs = ranked(methods)
    runs = [run for method in methods for run in method.runs]
    return Report(
        title=_title(methods),
        subtitle=_subtitle(runs),
        verdict=verdict(methods, pairs),
        notes=notes_on(methods),
        parts=[*_tables(methods, pairs), *_pictures(methods, pairs)],
        commands=[*(run.results["command"] for run in runs), command],
        methods=methods_paragraph(methods),
    )


def ranked(methods: Sequence[Method]) -> tuple[list[Method], list[Difference]]:
    """Return the methods with the most accurate first, and the difference between each pair of them."""
    methods = sorted(methods, key=lambda method: method.correct.mean(), reverse=True)
    episodes = methods[0].runs[0].scores
    correct = {method.name: method.correct for method in methods}
    return methods, paired_differences(episodes, correct)


def over_groups(method: Method) -> float | None:
    """Return the half-width of the 95% interval over groups for a method's accuracy, if there is one."""
    return group_interval(method.runs[0].scores, method.correct).half_width


def over_episodes(method: Method) -> float | None:
    """Return the half-width of the usual 95% interval for a method's accuracy, if it met more than one episode."""
    return episode_interval(method.correct.mean(axis=1))


def leaders(methods: Sequence[Method], pairs: Sequence[Difference]) -> set[str]:
    """Name the best of the ranked methods and those that it doesn't clearly beat. A lone method is no leader."""
    if not pairs:
        return set()
    best = methods[0].name
    return {best} | {pair.second for pair in pairs if pair.first == best and not pair.is_clear}


def verdict(methods: Sequence[Method], pairs: Sequence[Difference]) -> list[str]:
    """Say in plain sentences which of the ranked methods is best, as far as the interval over groups can tell."""
    best = methods[0]
    half_width, why_not = group_interval(best.runs[0].scores, best.correct)
    accuracy = f"{percent(best.correct.mean())}%"
    if half_width is None:
        if not pairs:
            return [f"{best.name} scores {accuracy}. There is no interval over groups: {why_not}."]
        return [
            f"{best.name} scores highest, at {accuracy}, but no winner can be named: "
            f"for an interval over groups, {why_not}."
        ]

    accuracy += f" ± {percent(half_width)}"
    if not pairs:
        return [f"{best.name} scores {accuracy}."]

    leads = [pair for pair in pairs if pair.first == best.name]
    clear_leads = [pair for pair in leads if pair.is_clear]
    beaten = [pair.second for pair in clear_leads]
    not_beaten = [pair.second for pair in leads if not pair.is_clear]
    within_seed_range = [pair.second for pair in clear_leads if _seeds_differ_more(pair, methods)]

    sentences = [f"{best.name} scores highest, at {accuracy}."]
    if beaten:
        sentences.append(f"It is better than {in_a_line(beaten)}.")
    if not_beaten:
        sentences.append(f"This data can't tell it apart from {in_a_line(not_beaten)}.")
    if within_seed_range:
        sentences.append(f"But training seeds differ by more than its lead over {in_a_line(within_seed_range)}.")
    sentences += marks.advantages(best, [method for method in methods if method.name in beaten])
    return sentences


def difference_rows(methods: Sequence[Method], pairs: Sequence[Difference]) -> list[list[str]]:
    """Return a table's row for each pair of the methods, under `DIFFERENCE_COLUMNS`."""
    saw = {method.name: marks.marks(method) for method in methods}
    seed_deviations = {method.name: percent(method.seed_deviation) for method in methods}
    return [
        [
            f"{pair.first} − {pair.second}",
            percent(pair.mean),
            percent(pair.ci95, "±"),
            percent(pair.ci95_groups, "±"),
            _p_value_cell(pair.p),
            _verdict_cell(pair),
            f"{saw[pair.first]}, {saw[pair.second]}",
            f"{seed_deviations[pair.first]}, {seed_deviations[pair.second]}",
        ]
        for pair in pairs
    ]


def notes_on(methods: Sequence[Method]) -> list[str]:
    """Return what a reader should know of how the methods were trained and run."""
    runs = [run for method in methods for run in method.runs]
    return [*_recipe_notes(methods), *notes_of(runs), *_more_episodes_note(runs)]


def _recipe_notes(methods: Sequence[Method]) -> list[str]:
    """Return a sentence for each recipe, that says which methods it trained."""
    names_by_recipe: dict[str, dict[str, None]] = {}
    for method in methods:
        if recipe := method.runs[0].recipe:
            names_by_recipe.setdefault(recipe, {})[method.name] = None
    return [f"Trained by {describe_recipe(recipe)}: {', '.join(names)}." for recipe, names in names_by_recipe.items()]


def notes_of(runs: Sequence[FinishedRun]) -> list[str]:
    """Return the message of each of the runs' notes, once. A message names no file or patient.

    When the runs used several data sets, each message starts with the names of those that it is about.
    """
    data_sets_by_message: dict[str, list[str]] = {}
    for run in runs:
        for note in notes_in(run.results):
            message = note.message
            if note.kind == "other" and note.private:
                message = f"{message.removesuffix('.')}: … (the rest may name patients, and is in results.json)."
            data_sets = data_sets_by_message.setdefault(message, [])
            if _data_name(run) not in data_sets:
                data_sets.append(_data_name(run))
    if len({_data_name(run) for run in runs}) == 1:
        return list(data_sets_by_message)
    return [f"{', '.join(data_sets)}: {message}" for message, data_sets in data_sets_by_message.items()]


def _more_episodes_note(runs: Sequence[FinishedRun]) -> list[str]:
    """Return one note on all the runs whose `ci95_groups` more episodes would narrow, if there are any."""
    improvable = [run.results for run in runs if run.results["more_episodes"]]
    if not improvable:
        return []
    widest = max(improvable, key=lambda results: results["accuracy"]["ci95_groups"])
    forecast = widest["more_episodes"]
    width_now = percent(widest["accuracy"]["ci95_groups"], "±")
    width_then = percent(forecast["ci95_groups"], "±")
    which_runs = f" in {len(improvable)} of {len(runs)} runs" if len(runs) > 1 else ""
    which_interval = "the widest of those" if len(improvable) > 1 else "it"
    return [
        f"More episodes would narrow ci95_groups{which_runs}: episodes={forecast['episodes']} should take "
        f"{which_interval} from {width_now} to about {width_then}."
    ]


def _data_name(run: FinishedRun) -> str:
    return run.results["config"]["data"]["name"]


def _title(methods: Sequence[Method]) -> str:
    if len(methods) <= MAX_METHODS_IN_TITLE:
        subject = in_a_line(method.name for method in methods)
    else:
        subject = counted(len(methods), "method")
    return f"{subject} on {_data_name(methods[0].runs[0])}"


def _subtitle(runs: Sequence[FinishedRun]) -> str:
    results = runs[0].results
    supports = f"{results['shot']}-shot" if results["shot"] else f"{results['support_size']} supports"
    stage = "test" if results["config"]["stage"] == "test" else "validation"
    return f"{results['way']}-way, {supports}, {results['episodes']} {stage} episodes; {counted(len(runs), 'run')}."


def _seeds_differ_more(pair: Difference, methods: Sequence[Method]) -> bool:
    """Say whether either method's accuracy ranges further over its training seeds than the two methods are apart."""
    in_pair = [method for method in methods if method.name in (pair.first, pair.second)]
    return any(max(method.accuracies) - min(method.accuracies) > pair.mean for method in in_pair)


def _p_value_cell(p: float | None) -> str:
    if p is None:
        return "n/a"
    if p < 0.001:
        return "<0.001"
    return f"{p:.3f}"


def _verdict_cell(pair: Difference) -> str:
    if pair.p is None:
        return "no interval"
    if pair.is_clear:
        return "better"
    return "can't tell"


def _seeds_cell(method: Method) -> str:
    """Give the number of runs and, if there are several, the range of their accuracies."""
    if len(method.runs) == 1:
        return "1"
    return f"{len(method.runs)}: {percent(min(method.accuracies))} to {percent(max(method.accuracies))}"


def _tables(methods: Sequence[Method], pairs: Sequence[Difference]) -> list[Table]:
    metrics_by_method = {}
    for method in methods:
        metrics_by_method[method.name] = class_metrics([run.scores for run in method.runs])

    tables = [_ranking_table(methods, metrics_by_method, leaders(methods, pairs))]
    if pairs:
        caption = "In points, on the same queries. The verdict rests on ci95_groups, corrected for the number of pairs."
        rows = difference_rows(methods, pairs)
        footnotes = [marks.key(methods), marks.SEED_SD]
        tables.append(Table("Paired differences", DIFFERENCE_COLUMNS, rows, caption, footnotes=footnotes))
    tables.append(_class_table(methods, metrics_by_method))
    return tables


def _ranking_table(
    methods: Sequence[Method], metrics_by_method: Mapping[str, pd.DataFrame], in_bold: set[str]
) -> Table:
    columns = ["Method", "Accuracy", "ci95", "ci95_groups", "AUC", "Balanced accuracy", "Macro F1", "Seeds"]
    columns += ["Seed sd", "Saw"]
    rows = []
    for method in methods:
        by_class = metrics_by_method[method.name]
        row = [
            method.name,
            percent(method.correct.mean()),
            percent(over_episodes(method), "±"),
            percent(over_groups(method), "±"),
            percent(method.auc),
            percent(by_class["Sensitivity"].mean()),
            percent(by_class["F1"].mean()),
            _seeds_cell(method),
            percent(method.seed_deviation),
            marks.marks(method),
        ]
        rows.append(row)

    bold = {(row, columns.index("Accuracy")) for row, method in enumerate(methods) if method.name in in_bold}
    footnotes = [marks.key(methods), marks.SEED_SD]
    if bold:
        footnotes.append(marks.BOLD)
    return Table("Ranking", columns, rows, f"In percent. {INTERVALS}", bold, footnotes)


def _class_table(methods: Sequence[Method], metrics_by_method: Mapping[str, pd.DataFrame]) -> Table:
    has_seeds = any(len(method.runs) > 1 for method in methods)
    rows = []
    for method in methods:
        by_seed = [class_metrics([run.scores]) for run in method.runs] if has_seeds else []
        for class_name, metrics in metrics_by_method[method.name].iterrows():
            row = [str(class_name), method.name, *map(percent, metrics[list(CLASS_METRICS)]), marks.marks(method)]
            if has_seeds:
                values = pd.DataFrame([table.loc[str(class_name)] for table in by_seed])
                row.append(", ".join(percent(deviation(values[metric].tolist())) for metric in CLASS_METRICS))
            rows.append(row)
    rows.sort(key=lambda row: row[0])  # The sort is stable, so each class keeps its methods in rank order.

    columns = ["Class", "Method", *CLASS_METRICS, "Saw"]
    footnotes = [marks.key(methods)]
    if has_seeds:
        columns.append("Seed sd")
        footnotes.append("Seed sd: the standard deviation of each of the three over training seeds.")
    return Table("Classes", columns, rows, "In percent, over all episodes.", footnotes=footnotes)


def _pictures(all_methods: Sequence[Method], pairs: Sequence[Difference]) -> list[Picture]:
    methods = all_methods[:MAX_METHODS_PLOTTED]
    pictures = []
    if pairs:
        caption = f"Before correction for many pairs. {marks.key(all_methods)}"
        pictures.append(Picture("Differences", figures.differences(pairs[:MAX_PAIRS_PLOTTED], all_methods), caption))

    caption = (
        "One class against the rest, pooled over episodes and averaged over classes. Bars are 95% intervals over "
        f"groups, where there are any. {marks.key(methods)}"
    )
    pictures.append(Picture("ROC curves", figures.roc_curves(methods), caption))

    caption = "In percent of each true class's queries."
    pictures.append(Picture("Confusion matrices", figures.confusion_matrices(methods), caption))

    histories = {method.name: _training_histories(method) for method in methods}
    if any(histories.values()):
        caption = "One line for each training seed."
        pictures.append(Picture("Learning curves", figures.learning_curves(histories), caption))
    return pictures


def _training_histories(method: Method) -> list[pd.DataFrame]:
    """Read the history of each of a method's runs that trained."""
    paths = [run.folder / "history.csv" for run in method.runs if run.results["chosen_checkpoint"]]
    return [pd.read_csv(path) for path in paths if path.exists()]
