"""Running a study's cells on a cluster. All are checked before the first is submitted."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fsl.config.keys import Keys
from fsl.config.launcher import Launcher
from fsl.config.request import Request
from fsl.data.catalog import Catalog
from fsl.errors import UserError
from fsl.launching.checking import JobChecker, require_submittable
from fsl.launching.jobs import Job
from fsl.launching.queue import Queue
from fsl.progress import log, progress
from fsl.studies.grid import Cell

Place = tuple[str, str]  # A cell's row and column.


class CellSubmitter:
    """Runs a study's cells in two rounds: first all that needs no other run, then the evaluations of new checkpoints.

    Args:
        runs_folder: Where the jobs' scripts and logs go.
        catalogs: The data sets that have been read already.
        request_of: Makes a run's request from a cell's keys, and from keys that override all others.
    """

    def __init__(
        self,
        launcher: Launcher,
        runs_folder: Path,
        catalogs: dict[str, Catalog],
        request_of: Callable[[Keys, Keys], Request],
        seeds: list[int],
    ) -> None:
        self._launcher = launcher
        self._queue = Queue(launcher, runs_folder)
        self._checker = JobChecker(launcher, catalogs)
        self._request_of = request_of
        self._seeds = seeds

    def run_all(self, cells: list[Cell]) -> dict[Place, list[Path]]:
        """Return the folders of each cell that finished, one for each training seed."""
        for cell in cells:
            self._require_submittable(cell)
        jobs = self._check(cells, self._first_jobs)
        jobs = self._run(jobs)

        trained = [cell for cell in cells if cell.training and place_of(cell) in jobs]
        trainings = {place_of(cell): jobs.pop(place_of(cell)) for cell in trained}
        evaluations = self._check(trained, lambda cell: self._evaluations(cell, trainings[place_of(cell)]))
        jobs |= self._run(evaluations)
        return {place: [job.folder for job in cell_jobs] for place, cell_jobs in jobs.items()}

    def _require_submittable(self, cell: Cell) -> None:
        """What a job lacks is a mistake in the command, so it stops the whole study with one message."""
        if cell.training:
            require_submittable(self._request_of(cell.training, {}).settings(), self._launcher)
        require_submittable(self._request_of(cell.keys, {}).settings(), self._launcher)

    def _check(self, cells: list[Cell], jobs_of: Callable[[Cell], list[Job]]) -> dict[Place, list[Job]]:
        """Return the jobs of each cell that has no mistake."""
        jobs = {}
        with progress("Checking", len(cells), "cells") as bar:
            for cell in cells:
                try:
                    jobs[place_of(cell)] = jobs_of(cell)
                except UserError as error:
                    bar.clear()
                    log.error("Error: %s, %s is not submitted. %s", cell.row, cell.column, error)
                bar.update()
        return jobs

    def _run(self, jobs: dict[Place, list[Job]]) -> dict[Place, list[Job]]:
        """Return the cells whose jobs all succeeded."""
        failures = self._queue.run(job for cell_jobs in jobs.values() for job in cell_jobs)
        return {
            place: cell_jobs
            for place, cell_jobs in jobs.items()
            if not any(job.folder in failures for job in cell_jobs)
        }

    def _first_jobs(self, cell: Cell) -> list[Job]:
        name = f"{cell.row}, {cell.column}"
        if not cell.training and "checkpoint" in cell.keys:
            return [self._checker.job(name, "evaluate", self._request_of(cell.keys, {}))]

        requests = [self._request_of(cell.training or cell.keys, {"train.seed": seed}) for seed in self._seeds]
        if cell.training:
            self._checker.check_evaluation(requests[0], partial(self._evaluation, cell))
        jobs = []
        for seed, request in zip(self._seeds, requests, strict=True):
            job = self._checker.job(f"{name}, seed {seed}", "train", request)
            jobs.append(job)
            if not job.trains:
                break
        return jobs

    def _evaluations(self, cell: Cell, trainings: list[Job]) -> list[Job]:
        return [self._checker.job(job.name, "evaluate", self._evaluation(cell, job.folder)) for job in trainings]

    def _evaluation(self, cell: Cell, checkpoint: Path) -> Request:
        return self._request_of(cell.keys, cell.keys_to_load(checkpoint))


def place_of(cell: Cell) -> Place:
    return cell.row, cell.column
