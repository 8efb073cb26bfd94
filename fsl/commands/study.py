"""`study`: planning a grid of runs, running the cells that have data, and reporting on them."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsl.commands.environment import needs_own_process, run_in_own_process
from fsl.commands.publishing import Destination, PublishedReport, is_destination_key
from fsl.commands.submitting import CellSubmitter, Place
from fsl.commands.train import execute, prepare_run
from fsl.config.arguments import as_command
from fsl.config.choices import CONFIGS, choices
from fsl.config.keys import Keys, as_given, is_launcher_key, plain_keys
from fsl.config.launcher import Launcher, launcher_of
from fsl.config.request import Request
from fsl.data.catalog import Catalog
from fsl.data.loading import load_catalog
from fsl.errors import UserError, describe_failure, require_choice, require_flag, suggestion
from fsl.launching.queue import require_launcher
from fsl.progress import log
from fsl.storage.download import downloads_refused
from fsl.studies.grid import Cell, Study, read_study

if TYPE_CHECKING:
    from fsl.reports.methods import FinishedRun

REMEDY = "Move that, or choose another out=. Don't use overwrite=true for this: it would repeat every run."


@dataclass(frozen=True)
class StudyPlan:
    """What a study would run.

    Attributes:
        study: The grid, with its `title`, `rows` and `columns`.
        ready: The cells that have all their data.
        lacking: For each data set that can't be read, its name and the reason.
        data_folder: Where data sets were looked for.
    """

    study: Study
    ready: list[Cell]
    lacking: list[str]
    data_folder: Path


@dataclass(frozen=True)
class StudyResult:
    """What a study did.

    Attributes:
        plan: What it set out to run.
        folders: The runs of each cell that finished, one for each training seed, by the cell's row and column.
        failed: The row and column of each cell that failed.
        report: Its report, or None with `plan_only`.
    """

    plan: StudyPlan
    folders: dict[Place, list[Path]]
    failed: list[Place]
    report: PublishedReport | None


def study(
    study: str | Path,
    *,
    data_folder: str | Path = "data",
    roots: Mapping[str, str | Path] | None = None,
    download: bool = False,
    plan_only: bool = False,
    on_plan: Callable[[StudyPlan], None] | None = None,
    launcher: str | Mapping[str, Any] | None = None,
    **keys: Any,
) -> StudyResult:
    """Run a grid of runs from a YAML file, and write a report on it. This is `medfsl study`.

    A cell with no data is left out, and one that fails doesn't stop the others. Called again, it resumes.

    Args:
        study: The name of one of our studies, or the path of your file.
        data_folder: Holds a folder for each data set, by its name.
        roots: The folders of data sets that are elsewhere, by name.
        download: Whether to fetch the MedMNIST sets and Omniglot where they are lacking.
        plan_only: Whether to stop after the plan.
        on_plan: Called with the plan, before any run starts.
        launcher: `"submitit"` sends the runs to a SLURM cluster, and waits for them. A dictionary also gives its keys,
            as in `{"name": "submitit", "partition": "gpu", "gpus": 1}`.
        **keys: `out`, `logger` and `wandb` are for the report. Any other key of `evaluate` goes to every run.
            `overwrite` does both: it repeats the runs, and replaces files in `out` that medfsl didn't write.

    Example:
        >>> result = fsl.study("subspace_table3", data_folder="data", episodes=200)
        >>> print(*result.report.verdict)
    """
    given = plain_keys({"roots": roots, "download": download, "plan_only": plan_only, "launcher": launcher, **keys})
    cluster = launcher_of(given)
    given = {key: value for key, value in given.items() if not is_launcher_key(key)}
    command = as_command("study", {"study": str(study), "data_folder": str(data_folder)} | given)
    path = _find_study(str(study))
    grid = read_study(path)
    destination = Destination.of(given, Path("runs", f"study-{path.stem}"), REMEDY)
    plan_only = _pop_flag(given, "plan_only")
    download = _pop_flag(given, "download")
    if cluster and not plan_only:
        require_launcher(cluster)

    runner = _Runner(grid, Path(data_folder).expanduser(), given)
    with nullcontext() if plan_only else destination.claimed():
        plan = runner.plan(download)
        if on_plan:
            on_plan(plan)
        if plan_only:
            return StudyResult(plan, {}, [], None)

        finished, failed = runner.submit_all(plan.ready, cluster) if cluster else runner.run_all(plan.ready)
        from fsl.studies.report import FAILED, NOT_RUN, study_report

        outcomes: dict[Place, list[FinishedRun] | str] = {(cell.row, cell.column): NOT_RUN for cell in grid.cells()}
        outcomes.update(dict.fromkeys(failed, FAILED))
        outcomes.update(finished)
        report = destination.publish(study_report(grid, outcomes, command))
    folders = {place: [run.folder for run in runs] for place, runs in finished.items()}
    return StudyResult(plan, folders, failed, report)


def _find_study(name: str) -> Path:
    ours = choices("study")
    if name in ours:
        return CONFIGS / "study" / f"{name}.yaml"
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"Give study=<your YAML file>, or one of ours: {', '.join(ours)}.{suggestion(name, ours)}")
    return path


def _pop_flag(keys: Keys, key: str) -> bool:
    value = keys.pop(key, False)
    require_flag(key, value)
    return value


class _Runner:
    """Runs a study's cells. Each data set is read once, and each note is shown once."""

    def __init__(self, grid: Study, data_folder: Path, given: Keys) -> None:
        self._grid = grid
        self._data_folder = data_folder
        self._roots = {}
        self._keys_of_every_run = {}
        for key, value in given.items():
            if key.startswith("roots."):
                name = key.removeprefix("roots.")
                require_choice("roots.<name>", name, choices("data"))
                self._roots[name] = value
            elif not is_destination_key(key):
                self._keys_of_every_run[key] = value
        self._catalogs: dict[str, Catalog] = {}
        self._lacking: dict[str, str] = {}
        self._notes_shown: set[str] = set()

    def plan(self, download: bool) -> StudyPlan:
        """Check every cell's keys, and read every data set."""
        ready = []
        with nullcontext() if download else downloads_refused("download=true would fetch it"):
            for cell in self._grid.cells():
                runs_keys = [cell.training, cell.keys] if cell.training else [cell.keys]
                have_data = [self._read_data(self._request(keys)) for keys in runs_keys]
                if all(have_data):
                    ready.append(cell)
        return StudyPlan(self._grid, ready, list(self._lacking.values()), self._data_folder)

    def run_all(self, cells: list[Cell]) -> "tuple[dict[Place, list[FinishedRun]], list[Place]]":
        """Return the runs of the cells that finished, and the places of those that failed."""
        finished = {}
        failed = []
        for number, cell in enumerate(cells, start=1):
            log.warning("Cell %d of %d: %s, %s", number, len(cells), cell.row, cell.column)
            place = (cell.row, cell.column)
            try:
                finished[place] = self._run_cell(cell)
            except UserError as error:
                log.error("Error: %s", error)
                failed.append(place)
            except OSError as error:
                log.error("Error: %s", describe_failure(error))
                failed.append(place)
            except Exception:
                log.exception("This cell failed:")
                failed.append(place)
        return finished, failed

    def submit_all(self, cells: list[Cell], launcher: Launcher) -> "tuple[dict[Place, list[FinishedRun]], list[Place]]":
        """Do as `run_all` does, on a cluster."""
        from fsl.reports.methods import FinishedRun

        if not cells:
            return {}, []
        runs_folder = self._request(cells[0].keys).settings().runs_folder
        submitter = CellSubmitter(launcher, runs_folder, self._catalogs, self._request, self._grid.seeds)
        folders = submitter.run_all(cells)
        places = [(cell.row, cell.column) for cell in cells]
        finished = {place: list(map(FinishedRun.load, folders[place])) for place in places if place in folders}
        return finished, [place for place in places if place not in finished]

    def _read_data(self, request: Request) -> bool:
        """Read a run's data set unless that has been tried, and return whether it can be read."""
        data = request.settings().data
        key = repr(data)
        if key not in self._catalogs and key not in self._lacking:
            try:
                self._catalogs[key] = load_catalog(data.name, **data.kwargs)
            except UserError as error:
                self._lacking[key] = f"{data.name}: {error.summary}"
        return key in self._catalogs

    def _run_cell(self, cell: Cell) -> "list[FinishedRun]":
        from fsl.reports.methods import FinishedRun

        runs = []
        for seed in self._grid.seeds:
            folder, depends_on_seed = self._run_seed(cell, seed)
            runs.append(FinishedRun.load(folder))
            if not depends_on_seed:
                break
        return runs

    def _run_seed(self, cell: Cell, seed: int) -> tuple[Path, bool]:
        """Return the folder of a cell's run, and whether another training seed would give another result."""
        if cell.training:
            trained, _ = self._execute("train", self._request(cell.training, {"train.seed": seed}))
            folder, _ = self._execute("evaluate", self._request(cell.keys, cell.keys_to_load(trained)))
            return folder, True
        if "checkpoint" in cell.keys:
            return self._execute("evaluate", self._request(cell.keys))
        return self._execute("train", self._request(cell.keys, {"train.seed": seed}))

    def _execute(self, command: str, request: Request) -> tuple[Path, bool]:
        """Return the run's folder, and whether it trained."""
        with self._each_note_once():
            run = prepare_run(command, request, self._catalogs)
            if not needs_own_process(run.settings):
                execute(run)
            elif run_in_own_process(command, request.keys):
                raise UserError(f"This failed: {as_command(command, request.keys)}")
        return run.folder.path, run.trains

    def _request(self, cell_keys: Keys, last_keys: Keys | None = None) -> Request:
        """The command's keys win over the file's, and `last_keys` over both."""
        keys = plain_keys(cell_keys)
        name = cell_keys.get("data")
        if isinstance(name, str) and "data.root" not in keys and (root := self._root_of(name)):
            keys["data.root"] = str(root)
        return Request.of(as_given(keys | self._keys_of_every_run) | (last_keys or {}))

    def _root_of(self, name: str) -> str | Path | None:
        """Return a data set's folder, or None for one that needs none or can be downloaded."""
        if name == "digits":
            return None
        if name in self._roots:
            return self._roots[name]
        own_folder = self._data_folder / name
        if own_folder.is_dir():
            return own_folder
        if name.endswith("mnist"):
            shared_folder = self._data_folder / "medmnist"
            return shared_folder if any(shared_folder.glob(f"{name}*.npz")) else None
        return None if name in ("omniglot", "table") else own_folder

    @contextmanager
    def _each_note_once(self) -> Iterator[None]:
        def is_new(record: logging.LogRecord) -> bool:
            message = record.getMessage()
            if message in self._notes_shown:
                return False
            self._notes_shown.add(message)
            return True

        log.addFilter(is_new)
        try:
            yield
        finally:
            log.removeFilter(is_new)
