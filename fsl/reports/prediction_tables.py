"""The CSV files that `predict` and `validate` write: a row for each image, and one for each patient or lesion."""

from pathlib import Path

import pandas as pd

from fsl.classifier.calibrated import Answers
from fsl.classifier.fitted import FittedClassifier, Predictions
from fsl.classifier.verdicts import Verdicts
from fsl.data.tables.reading import fold_name
from fsl.reports.answers import decision_word, plausible_labels
from fsl.reports.held_out import class_names_of
from fsl.storage.spreadsheets import write_csv

SIX_DECIMALS = "{:.6f}"
EVERY_DIGIT = "{:.17g}"


def image_table(
    classifier: FittedClassifier, predictions: Predictions, coverage: float, number_format: str = SIX_DECIMALS
) -> pd.DataFrame:
    """Tabulate the answers as text, indexed by the images' ids. An unreadable image has only its `problem`."""
    answers = predictions.answers
    columns = {
        "image": predictions.ids,
        **_label_columns(classifier, answers, number_format),
        "unfamiliar": [_true_or_false(flag) for flag in answers.unfamiliar],
        "problem": "",
        "not_ruled_out": _not_ruled_out(classifier, coverage),
        **_decision_columns(classifier, answers, number_format),
    }
    table = pd.DataFrame(columns, index=pd.Index(predictions.ids, dtype=object), dtype=object)
    table = table.reindex(pd.Index([*predictions.ids, *predictions.faults], dtype=object), fill_value="")
    for image_id, fault in predictions.faults.items():
        table.loc[image_id, ["image", "problem"]] = [image_id, f"unreadable: {fault}"]
    return table


def group_table(
    classifier: FittedClassifier, verdicts: Verdicts, coverage: float, number_format: str = SIX_DECIMALS
) -> pd.DataFrame:
    """Tabulate the verdicts as text."""
    columns = {
        "group": verdicts.groups.tolist(),
        "images": verdicts.sizes.tolist(),
        **_label_columns(classifier, verdicts, number_format),
        "images_disagree": [_true_or_false(flag) for flag in verdicts.disagree],
        "not_ruled_out": _not_ruled_out(classifier, coverage),
        **_decision_columns(classifier, verdicts, number_format),
    }
    return pd.DataFrame(columns, dtype=object)


def with_input_columns(table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Add the columns of the user's own table, which is indexed alike. A name that is taken gets `input_` before it."""
    table = table.copy()
    ours = {fold_name(name) for name in table.columns}
    taken = ours | {fold_name(name) for name in cells.columns}
    for name, column in cells.loc[table.index].items():
        name = str(name)
        if fold_name(name) == "image" and column.equals(table["image"]):
            continue
        if fold_name(name) in ours:
            while fold_name(name) in taken:
                name = f"input_{name}"
        ours.add(fold_name(name))
        taken.add(fold_name(name))
        table[name] = column
    return table


def write_table(path: Path, table: pd.DataFrame, keep_numbers: bool = False) -> None:
    write_csv(path, [table.columns.tolist(), *table.to_numpy().tolist()], keep_numbers)


def _label_columns(
    classifier: FittedClassifier, answers: Answers | Verdicts, number_format: str
) -> dict[str, list[str]]:
    class_names = class_names_of(classifier)
    plausible = [plausible_labels(answers, row, class_names) for row in range(len(answers.probabilities))]
    columns = {"label": [labels[0] for labels in plausible]}
    for name, probabilities in zip(class_names, answers.probabilities.T, strict=True):
        columns[f"probability_{name}"] = [number_format.format(probability) for probability in probabilities]
    columns["plausible_labels"] = [" | ".join(labels) for labels in plausible]
    return columns


def _decision_columns(
    classifier: FittedClassifier, answers: Answers | Verdicts, number_format: str
) -> dict[str, list[str]]:
    decisions = classifier.decisions(answers.probabilities)
    if decisions is None:
        return {}
    return {
        "positive_probability": [number_format.format(probability) for probability in decisions.probabilities],
        "decision": [decision_word(is_positive) for is_positive in decisions.is_positive],
    }


def _not_ruled_out(classifier: FittedClassifier, coverage: float) -> str:
    return " | ".join(str(name) for name in classifier.not_ruled_out(coverage))


def _true_or_false(flag: bool) -> str:
    return "true" if flag else "false"
