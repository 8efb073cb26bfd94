"""Checking a run before it is submitted, on a login node that may lack the devices that its job will have."""

import shlex
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import psutil

from fsl.config.arguments import as_arguments
from fsl.config.launcher import Launcher
from fsl.config.plugins import plug_in_names
from fsl.config.request import Request
from fsl.config.settings import Settings
from fsl.data.catalog import Catalog
from fsl.errors import UserError, bullets, require_choice
from fsl.launching.jobs import Job
from fsl.launching.processes import needs_own_process
from fsl.launching.queue import Queue, require_launcher
from fsl.progress import progress
from fsl.runs.starting import prepare_run

if TYPE_CHECKING:
    from fsl.runs.run import Run

DEVICE_KEYS = ("trainer.accelerator", "trainer.devices")


class JobChecker:
    """Does every quick check of a run, and finds its folder. Each data set is read once, into `catalogs`."""

    def __init__(self, launcher: Launcher, catalogs: dict[str, Catalog] | None = None) -> None:
        self._launcher = launcher
        self._catalogs = {} if catalogs is None else catalogs

    def job(self, name: str, command: str, request: Request) -> Job:
        run = self._prepare(command, request)
        is_finished = run.folder.finished_results(run.run_id) is not None
        if not is_finished:
            run.folder.resume_point(run.run_id)  # It refuses a folder in which another run is unfinished.
        return Job(name, command, request.keys, run.folder.path, run.run_id, run.trains, is_finished)

    def check_evaluation(self, training: Request, evaluation_of: Callable[[Path], Request]) -> None:
        """Check the evaluation of a checkpoint that is yet to be trained. The untrained model stands in for it."""
        run = self._prepare("train", training)
        if not run.trains:
            raise UserError(f"model={run.settings.model.name} has nothing to train, so it leaves no checkpoint.")
        from fsl.models.checkpoint import MODEL_FILE, write_checkpoint

        content = run.model.describe() | {"state_dict": run.model.weights(), "config": run.settings.to_config()}
        with TemporaryDirectory() as folder:
            stand_in = Path(folder, MODEL_FILE)
            write_checkpoint(stand_in, content)
            self._prepare("evaluate", evaluation_of(stand_in))

    def _prepare(self, command: str, request: Request) -> "Run":
        """Return the run on this machine's CPU. Devices are no part of a run's identity, so it has the job's folder."""
        settings = request.settings()
        require_submittable(settings, self._launcher)
        keys = {key: value for key, value in request.keys.items() if key.lstrip("+") not in DEVICE_KEYS}
        keys["trainer.accelerator"] = "cpu"
        keys["trainer.devices"] = min(_device_count(settings, self._launcher), psutil.cpu_count() or 1)
        if self._launcher.gpus and settings.trainer.get("sync_batchnorm"):
            keys["trainer.devices"] = 1  # Several CPU processes would be refused that.

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # They would be about this CPU.
            run = prepare_run(command, replace(request, keys=keys), self._catalogs)
        if settings.out is None:  # Otherwise the run may have kept the data settings that it was started with.
            self._catalogs.setdefault(repr(settings.data), run.data.catalog)
        return run


def submit_sweep(command: str, requests: Sequence[Request], launcher: Launcher) -> tuple[list[Job], dict[Path, str]]:
    """Return a sweep's jobs once they have ended, and what went wrong with each that failed, by its folder."""
    require_launcher(launcher)
    for request in requests:
        require_submittable(request.settings(), launcher)
    queue = Queue(launcher, requests[0].settings().runs_folder)

    checker = JobChecker(launcher)
    jobs = []
    mistakes: dict[str, str] = {}
    with progress("Checking", len(requests), "jobs") as bar:
        for request in requests:
            name = shlex.join(as_arguments(request.keys)) or command
            try:
                jobs.append(checker.job(name, command, request))
            except UserError as error:
                mistakes.setdefault(str(error), name)
            bar.update()
    if mistakes:
        lines = [f"{name}: {mistake}" for mistake, name in mistakes.items()]
        count = f"{len(requests) - len(jobs)} of {len(requests)}"
        raise UserError(f"Nothing was submitted, because {count} jobs can't run:{bullets(lines)}")
    return jobs, queue.run(jobs)


def require_submittable(settings: Settings, launcher: Launcher) -> None:
    """Refuse a run that needs what its job won't have."""
    needs_own_process(settings)  # It refuses several nodes.
    accelerator = settings.trainer.get("accelerator", "auto")
    require_choice("trainer.accelerator", accelerator, ("auto", "cpu", "gpu", "cuda"))
    devices = _device_count(settings, launcher)
    uses_gpus = accelerator in ("gpu", "cuda") or (accelerator == "auto" and launcher.gpus > 0)
    if uses_gpus and devices > launcher.gpus:
        raise UserError(f"A job has launcher.gpus={launcher.gpus}, but its run needs {devices}. Raise that key.")

    names = {
        "model": settings.model.name,
        "backbone": settings.backbone.name,
        "data": settings.data.name,
        "strategy": settings.train.strategy,
    }
    for group, name in names.items():
        if settings.plugins is None and name in plug_in_names(group):
            raise UserError(f"A job can't see {name}, which only this process has registered. Give plugins=<its file>.")


def _device_count(settings: Settings, launcher: Launcher) -> int:
    devices = settings.trainer.get("devices", 1)
    if devices in ("auto", -1):
        return max(launcher.gpus, 1)
    if isinstance(devices, int) and devices > 0:
        return devices
    raise UserError(f"trainer.devices={devices} is not valid in a job, where SLURM picks them. Give how many, or auto.")
