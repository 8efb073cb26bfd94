"""Planning a study, and running the cells that have data."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from fsl.config.arguments import as_command
from fsl.config.choices import choices
from fsl.config.keys import Keys, as_given, plain_keys
from fsl.config.launcher import Launcher
from fsl.config.request import Request
from fsl.data.catalog import Catalog
from fsl.data.loading import load_catalog
from fsl.errors import UserError, require_choice
from fsl.launching.processes import needs_own_process, outliving_failure, run_in_own_process
from fsl.progress import log
from fsl.runs.starting import prepare_run
from fsl.storage.download import downloads_refused
from fsl.studies.grid import Cell, Study
from fsl.studies.submitting import CellSubmitter, Place, place_of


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


class StudyRunner:
    """Runs a study's cells. Each data set is read once, and each note is shown once."""

    def __init__(self, grid: Study, data_folder: Path, roots: Mapping[str, Path], keys_of_every_run: Keys) -> None:
        for name in roots:
            require_choice("roots.<name>", name, choices("data"))
        self._grid = grid
        self._data_folder = data_folder
        self._roots = roots
        self._keys_of_every_run = keys_of_every_run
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

    def run_all(self, cells: list[Cell]) -> dict[Place, list[Path]]:
        """Return the folders of each cell that finished, one for each training seed."""
        folders = {}
        for number, cell in enumerate(cells, start=1):
            log.warning("Cell %d of %d: %s, %s", number, len(cells), cell.row, cell.column)
            with outliving_failure("cell"):
                folders[place_of(cell)] = self._run_cell(cell)
        return folders

    def submit_all(self, cells: list[Cell], launcher: Launcher) -> dict[Place, list[Path]]:
        """Do as `run_all` does, on a cluster."""
        if not cells:
            return {}
        runs_folder = self._request(cells[0].keys).settings().runs_folder
        return CellSubmitter(launcher, runs_folder, self._catalogs, self._request, self._grid.seeds).run_all(cells)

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

    def _run_cell(self, cell: Cell) -> list[Path]:
        folders = []
        for seed in self._grid.seeds:
            folder, depends_on_seed = self._run_seed(cell, seed)
            folders.append(folder)
            if not depends_on_seed:
                break
        return folders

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
                run.execute()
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

    def _root_of(self, name: str) -> Path | None:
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
