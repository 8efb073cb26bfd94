"""A run's result files."""

import csv
import io
import json
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl import __version__
from fsl.errors import UserError
from fsl.evaluation.intervals import episode_interval, group_interval
from fsl.evaluation.metrics import confusion_matrix, episode_accuracy, episode_auc
from fsl.evaluation.scores import Scores
from fsl.storage.atomic import atomic_write, write_text

FORMAT_VERSION = 1
RESULTS, EPISODES, SCORES = "results.json", "episodes.csv", "scores.npz"
RECORDED_PACKAGES = ("torch", "lightning", "numpy", "pillow")

Results = dict[str, Any]


def summarise(scores: Scores) -> Results:
    """The measured part of `results.json`."""
    over_groups = group_interval(scores, scores.correct)
    confusion, names = confusion_matrix(scores), scores.class_names.tolist()
    return {
        "accuracy": _spread(episode_accuracy(scores)) | {"ci95_groups": over_groups.half_width},
        "auc": _spread(episode_auc(scores.scores, scores.query_labels)),
        "why_no_ci95_groups": over_groups.why_not,
        "episodes": len(scores.episodes),
        "per_class_recall": {
            name: float(row[number] / row.sum()) if row.any() else None
            for number, (name, row) in enumerate(zip(names, confusion, strict=True))
        },
        "confusion_matrix": {"classes": names, "counts": confusion.tolist()},
    }


def write_results(folder: Path, scores: Scores, details: Results) -> Results:
    """`results.json` goes last: a folder that has it is a finished run."""
    versions = {"medfsl": __version__, "python": python_version()} | {name: version(name) for name in RECORDED_PACKAGES}
    results = {"format_version": FORMAT_VERSION, **summarise(scores), **details, "versions": versions}
    text = json.dumps(results, indent=2, allow_nan=False)
    scores.save(folder / SCORES)
    _write_episodes(folder / EPISODES, scores)
    write_text(folder / RESULTS, text + "\n")
    return json.loads(text)


def read_results(folder: str | Path) -> Results:
    path = Path(folder) / RESULTS
    try:
        results = json.loads(path.read_bytes())
        newer = results["format_version"] > FORMAT_VERSION
    except FileNotFoundError:
        raise UserError(f"{folder} holds no finished run: it has no {RESULTS}.") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is not a medfsl result file. Move it, or use another folder.") from None
    if newer:
        raise UserError(f"{path} was written by a newer medfsl. Upgrade medfsl to read it.")
    return results


def _spread(values: NDArray[np.float64]) -> dict[str, float | None]:
    std = float(values.std(ddof=1)) if len(values) > 1 else None
    return {"mean": float(values.mean()), "std": std, "ci95": episode_interval(values)}


def _write_episodes(path: Path, scores: Scores) -> None:
    # Names appear only inside JSON lists, so no cell can start like a spreadsheet formula.
    accuracy, auc = episode_accuracy(scores), episode_auc(scores.scores, scores.query_labels)
    lists = [(scores.class_names, scores.classes), (scores.image_ids, scores.support), (scores.image_ids, scores.query)]
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding="ascii", newline="")
        writer = csv.writer(text)
        writer.writerow(["episode", "classes", "support", "query", "accuracy", "auc"])
        for row, index in enumerate(scores.episodes):
            cells = [json.dumps(names[positions[row]].tolist()) for names, positions in lists]
            writer.writerow([index, *cells, accuracy[row], auc[row]])
        text.detach()
