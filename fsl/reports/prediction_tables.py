"""The CSV files that `predict` and `validate` write: a row for each image, and one for each patient or lesion."""

from pathlib import Path

import numpy as np
import pandas as pd

from fsl.classifier.calibrated import Answers
from fsl.classifier.fitted import FittedClassifier, Predictions
from fsl.classifier.verdicts import Verdicts
from fsl.data.tables.reading import fold_name
from fsl.metrics.calibration import Floats, Mask
from fsl.storage.spreadsheets import write_csv

SIX_DECIMALS = "{:.6f}"
EVERY_DIGIT = "{:.17g}"

# A column is a cell for each row, or one text for them all.
Columns = dict[str, list[str] | str]


def image_table(
    classifier: FittedClassifier, predictions: Predictions, coverage: float, number_format: str = SIX_DECIMALS
) -> pd.DataFrame:
    """Tabulate the answers as text, indexed by the images' ids. An unreadable image has only its `problem`."""
    answers = predictions.answers
    flags: Columns = {"unfamiliar": _true_or_false(answers.unfamiliar), "problem": ""}
    columns = {"image": predictions.ids, **_answer_columns(classifier, answers, flags, coverage, number_format)}
    table = pd.DataFrame(columns, index=pd.Index(predictions.ids, dtype=object), dtype=object)
    table = table.reindex(pd.Index([*predictions.ids, *predictions.faults], dtype=object), fill_value="")
    for image_id, fault in predictions.faults.items():
        table.loc[image_id, ["image", "problem"]] = [image_id, f"unreadable: {fault}"]
    return table


def group_table(
    classifier: FittedClassifier, verdicts: Verdicts, coverage: float, number_format: str = SIX_DECIMALS
) -> pd.DataFrame:
    """Tabulate the verdicts as text."""
    flags: Columns = {"images_disagree": _true_or_false(verdicts.disagree)}
    answers = _answer_columns(classifier, verdicts, flags, coverage, number_format)
    return pd.DataFrame({"group": verdicts.groups.tolist(), "images": verdicts.sizes.tolist(), **answers}, dtype=object)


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


def likeliest_first(probabilities: Floats) -> list[int]:
    """Return the class numbers in order of their probabilities [C]."""
    return np.argsort(-probabilities, kind="stable").tolist()


def plausible_labels(answers: Answers | Verdicts, row: int, class_names: list[str]) -> list[str]:
    in_order = likeliest_first(answers.probabilities[row])
    return [class_names[number] for number in in_order if answers.plausible[row, number]]


def decision_word(is_positive: bool) -> str:
    return "positive" if is_positive else "negative"


def _answer_columns(
    classifier: FittedClassifier, answers: Answers | Verdicts, flags: Columns, coverage: float, number_format: str
) -> Columns:
    """Return the columns that images and groups share, with `flags` in their place after the plausible labels."""
    class_names = classifier.class_names
    plausible = [plausible_labels(answers, row, class_names) for row in range(len(answers.probabilities))]
    columns: Columns = {"label": [labels[0] for labels in plausible]}
    for name, probabilities in zip(class_names, answers.probabilities.T, strict=True):
        columns[f"probability_{name}"] = [number_format.format(probability) for probability in probabilities]
    columns["plausible_labels"] = [" | ".join(labels) for labels in plausible]
    columns |= flags
    columns["not_ruled_out"] = " | ".join(map(str, classifier.not_ruled_out(coverage)))
    if (decisions := classifier.decisions(answers.probabilities)) is not None:
        columns["positive_probability"] = [number_format.format(probability) for probability in decisions.probabilities]
        columns["decision"] = [decision_word(is_positive) for is_positive in decisions.is_positive]
    return columns


def _true_or_false(flags: Mask) -> list[str]:
    return ["true" if flag else "false" for flag in flags]
