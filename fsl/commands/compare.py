"""`compare`: ranking finished runs, and saying which differences are real."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fsl.commands.publishing import Destination, PublishedReport, is_destination_key
from fsl.commands.train import Outcome
from fsl.config.arguments import as_command
from fsl.config.keys import parse_names, plain_keys, require_keys
from fsl.errors import UserError


def compare(
    runs: str | Path | Outcome | Iterable[str | Path | Outcome], *, out: str | Path | None = None, **keys: Any
) -> PublishedReport:
    """Rank runs that met the same episodes, and write a report. This is `medfsl compare`.

    Args:
        runs: The folders of runs or of sweeps, or what `train` and `evaluate` returned. One run gets its own report.
        out: The report's folder. The default is `runs/comparison`.
        **keys: `overwrite`, to replace files there that medfsl didn't write, and `logger` and `wandb`, to upload it.

    Example:
        >>> runs = [fsl.evaluate(model=name, data="digits", episodes=200) for name in ("knn", "nmf")]
        >>> print(*fsl.compare(runs, out="comparison").verdict)
    """
    given = plain_keys({**keys, "out": out})
    require_keys(
        "compare", [key for key in given if not is_destination_key(key)], ("runs", "out", "overwrite", "logger")
    )
    destination = Destination.of(given, Path("runs", "comparison"))
    folders = _folders_of(runs)
    if not folders:
        raise UserError("Name the runs, as in runs=[runs/a,runs/b], or a sweep's folder, as in runs=runs/sweep.")
    command = as_command("compare", {"runs": folders} | given)
    with destination.claimed():
        from fsl.reports.comparison import comparison_report
        from fsl.reports.methods import group_into_methods, load_runs, require_same_episodes

        finished = load_runs([Path(folder).expanduser() for folder in folders])
        require_same_episodes(finished)
        return destination.publish(comparison_report(group_into_methods(finished), command))


def _folders_of(runs: str | Path | Outcome | Iterable[str | Path | Outcome]) -> list[str]:
    # Unlike Path.exists, this doesn't raise on a list that is too long to be a file's name.
    if isinstance(runs, str) and not os.path.exists(runs):  # noqa: PTH110
        return parse_names(runs) or []
    if isinstance(runs, str | Path | Outcome):
        runs = [runs]
    return [str(run.folder if isinstance(run, Outcome) else run) for run in runs]
