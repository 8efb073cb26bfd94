"""Where jobs can be sent: to SLURM, or to processes on this machine that stand in for it."""

import getpass
import io
import os
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from fsl.config.launcher import Launcher
from fsl.errors import UserError
from fsl.launching.task import Task

JOB_NAME = "medfsl"
# SLURM's default MaxArraySize allows no more.
MAX_ARRAY_SIZE = 1000


class Slurm:
    """Takes tasks, and says which are still in its queue.

    Attributes:
        batch_size: The most tasks to submit together.
        seconds_between_queries: How long to leave the scheduler alone between calls of `queued`.
    """

    batch_size = MAX_ARRAY_SIZE
    seconds_between_queries = 30

    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self.launcher = launcher
        self.folder = folder

    def submit(self, tasks: list[Task]) -> list[str]:
        """Submit the tasks, and return the id of each one's job."""
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=self.launcher.requeues)
        executor.update_parameters(**self._parameters())
        try:
            # submitit prints sbatch's complaint as well as raising it.
            with _outside_any_job(), redirect_stderr(io.StringIO()):
                jobs = executor.submit_array(tasks)
        except (FailedJobError, FailedSubmissionError) as error:
            complaint = " ".join(str(error).split())
            raise UserError(f"SLURM refused the jobs. Change the launcher.* keys. It says: {complaint}") from None
        return [job.job_id for job in jobs]

    def queued(self) -> set[str] | None:
        """Return the ids of the jobs that are waiting or running, or None if the scheduler doesn't answer."""
        # submitit asks sacct, and so waits for ever for a killed job on a cluster that keeps no accounts.
        selection = ["--all", f"--user={getpass.getuser()}", f"--name={JOB_NAME}"]
        command = ["squeue", *selection, "--array", "--noheader", "--format=%i"]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode:
            return None
        return set(answer.stdout.split())

    def leave(self, job_ids: Collection[str]) -> str:
        """Stop following these jobs, and return a sentence that says what becomes of them."""
        arrays = sorted({job_id.partition("_")[0] for job_id in job_ids})
        return (
            "The submitted jobs go on. Run the same command again to wait for them and do the rest, "
            f"or stop them with: scancel {' '.join(arrays)}"
        )

    def _parameters(self) -> dict[str, Any]:
        launcher = self.launcher
        return {
            "job_name": JOB_NAME,
            "partition": launcher.partition,
            "account": launcher.account,
            "qos": launcher.qos,
            "constraint": launcher.constraint,
            "time": launcher.minutes,
            "gres": f"gpu:{launcher.gpus}" if launcher.gpus else None,
            "mem": launcher.memory,
            "array_parallelism": launcher.at_once or MAX_ARRAY_SIZE,
            # With one task, the run starts a process for each device itself, and Lightning leaves SLURM alone.
            "ntasks_per_node": 1,
            "cpus_per_task": launcher.cpus,
            "srun_args": [f"--cpus-per-task={launcher.cpus}"],  # In some versions, srun doesn't inherit it.
            "additional_parameters": {"requeue": True},
            "stderr_to_stdout": True,
            "wckey": None,  # submitit would give its own name, which a cluster may not know.
        }


class ThisMachine:
    """submitit's local executor. It has no queue, so it is given only as many tasks as may run at once."""

    seconds_between_queries = 1

    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self.launcher = launcher
        self.folder = folder
        self.batch_size = launcher.at_once or 1
        self._jobs: list[submitit.Job[None]] = []

    def submit(self, tasks: list[Task]) -> list[str]:
        executor = submitit.LocalExecutor(self.folder, max_num_timeout=self.launcher.requeues)
        executor.update_parameters(
            timeout_min=self.launcher.minutes, gpus_per_node=self.launcher.gpus, stderr_to_stdout=True
        )
        with _stderr_of_children_discarded():
            self._jobs = executor.submit_array(tasks)
        return [job.job_id for job in self._jobs]

    def queued(self) -> set[str]:
        return {job.job_id for job in self._jobs if not job.done()}

    def leave(self, job_ids: Collection[str]) -> str:
        for job in self._jobs:
            job.cancel()
        return "The jobs on this machine are stopped. Run the same command again to resume them."


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """Hide the variables of a job that this command runs in. New jobs would inherit them, and `srun` obey them."""
    hidden = {}
    if "SLURM_JOB_ID" in os.environ:
        names = [name for name in os.environ if name.startswith("SLURM_") and not name.startswith("SLURM_CONF")]
        hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def _stderr_of_children_discarded() -> Iterator[None]:
    """The process that submitit starts to watch a local job prints a traceback on Ctrl-C. The job has its own log."""
    stderr = 2
    original = os.dup(stderr)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stderr)
        yield
    finally:
        os.dup2(original, stderr)
        os.close(original)
