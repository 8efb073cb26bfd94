"""Getting jobs done on a cluster: each run is submitted once, and followed until it ends."""

import shutil
import time
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from fsl.config.launcher import Launcher
from fsl.errors import UserError, counted
from fsl.launching.jobs import Job, Submission
from fsl.progress import log, progress
from fsl.storage.access import make_folder
from fsl.storage.atomic import require_writable

MAX_SECONDS_BETWEEN_LOOKS = 5


def require_launcher(launcher: Launcher) -> None:
    """Check that this machine can submit jobs."""
    if find_spec("submitit") is None:
        raise UserError('launcher=submitit needs the submitit package. In the clone, run: pip install ".[submitit]"')
    for command in ("sbatch", "srun", "squeue"):
        if launcher.cluster == "slurm" and shutil.which(command) is None:
            raise UserError(
                f"launcher=submitit needs SLURM's {command}, which is not on this machine. Run this on the "
                "cluster's login node, or try it here with launcher.cluster=local."
            )


class Queue:
    """Submits jobs and waits for them. Their scripts and logs go into a folder of `runs_folder`."""

    def __init__(self, launcher: Launcher, runs_folder: Path) -> None:
        from fsl.launching.clusters import Slurm, ThisMachine

        self._launcher = launcher
        self._folder = runs_folder / "launcher"
        require_writable(self._folder)
        if "%" in str(self._folder.absolute()):
            raise UserError(f"SLURM can't write logs to {self._folder.absolute()}. Choose a folder with no % in it.")
        kind = Slurm if launcher.cluster == "slurm" else ThisMachine
        self._cluster: Slurm | ThisMachine = kind(launcher, self._folder)

    def run(self, jobs: Iterable[Job]) -> dict[Path, str]:
        """Finish the jobs' runs. Return what went wrong with each that failed, by its folder."""
        runs = {job.folder: job for job in jobs}
        submissions = [Submission(job, self._folder) for job in runs.values() if not job.is_finished]
        if len(submissions) < len(runs):
            log.warning("Already finished: %d of %s.", len(runs) - len(submissions), counted(len(runs), "run"))

        followed = self._still_queued(submissions)
        if followed:
            log.warning("Waiting for %s that an earlier command submitted.", counted(len(followed), "job"))
        unsent = [submission for submission in submissions if submission not in followed]
        try:
            while unsent or followed:
                batch = unsent[: self._cluster.batch_size]
                del unsent[: len(batch)]
                if batch:
                    self._submit(batch)
                    followed += batch
                self._wait(followed)
                followed = []
        except BaseException:
            if followed:
                log.warning("\n%s", self._cluster.leave([str(submission.job_id) for submission in followed]))
            raise
        return {each.job.folder: each.describe_failure() for each in submissions if not each.succeeded}

    def _still_queued(self, submissions: list[Submission]) -> list[Submission]:
        """Return those that an earlier command submitted, and that must not be submitted a second time."""
        unresolved = [submission for submission in submissions if submission.job_id and submission.status is None]
        if not unresolved:
            return []
        queued = self._cluster.queued()
        if queued is None:
            raise UserError("These runs may still be in the queue, and squeue doesn't answer. Try again when it does.")
        return [submission for submission in unresolved if submission.job_id in queued]

    def _submit(self, batch: list[Submission]) -> None:
        from fsl.launching.task import Task

        make_folder(self._folder)  # The jobs' logs may name files.
        for submission in batch:
            submission.forget()
        job_ids = self._cluster.submit([Task(each.job.arguments, each.status_file) for each in batch])
        for submission, job_id in zip(batch, job_ids, strict=True):
            submission.record(job_id)

        launcher = self._launcher
        id_range = job_ids[0] if len(batch) == 1 else f"{job_ids[0]} to {job_ids[-1]}"
        log.warning(
            "Submitted %s (%s), each with %s and %d minutes. The logs are in %s",
            *(counted(len(batch), "job"), id_range, counted(launcher.gpus, "GPU"), launcher.minutes, self._folder),
        )

    def _wait(self, submissions: list[Submission]) -> None:
        """Return when each job has written how it ended, or has left the queue without doing so."""
        interval = self._cluster.seconds_between_queries
        last_query = time.monotonic()
        waiting = submissions
        absent: set[str | None] = set()
        with progress("Jobs", len(submissions), "jobs") as bar:
            while waiting:
                time.sleep(min(interval / 2, MAX_SECONDS_BETWEEN_LOOKS))
                gone: set[str | None] = set()
                if time.monotonic() - last_query >= interval:
                    queued = self._cluster.queued()
                    absent_now = set() if queued is None else {each.job_id for each in waiting} - queued
                    last_query = time.monotonic()
                    # A job must be missed twice, because a shared disk may be slow to show its last files.
                    gone = absent & absent_now
                    absent = absent_now

                ended = [each for each in waiting if each.has_ended or each.job_id in gone]
                waiting = [each for each in waiting if each not in ended]
                for submission in ended:
                    if not submission.succeeded:
                        bar.clear()
                        log.error("Failed: %s: %s", submission.job.name, submission.describe_failure())
                bar.update(len(ended))
