"""A run that is ready to submit, and the files by which its job is followed."""

from pathlib import Path
from typing import TYPE_CHECKING

from fsl.config.arguments import as_arguments
from fsl.config.keys import Keys
from fsl.storage.atomic import write_text
from fsl.storage.cache import digest_json
from fsl.storage.file_names import RESULTS

if TYPE_CHECKING:
    from fsl.runs.run import Run


class Job:
    """A run that has passed its checks, without its model and data. Jobs with one folder are one run.

    Args:
        name: What messages call it.
        keys: The keys of the command that does it.
    """

    def __init__(self, name: str, keys: Keys, run: "Run") -> None:
        self.name = name
        self.arguments = [run.command, *as_arguments(keys)]
        self.folder = run.folder.path
        self.run_id = run.run_id
        self.trains = run.trains
        self.is_finished = run.is_finished()


class Submission:
    """A job's last submission. It is kept in two files, so that a later command can follow the same job.

    One holds the scheduler's id for the job. The job writes the other as it ends, with the run's exit status.
    """

    def __init__(self, job: Job, launcher_folder: Path) -> None:
        self.job = job
        self._launcher_folder = launcher_folder
        stem = digest_json([job.folder.resolve(), job.run_id])
        self._id_file = launcher_folder / f"{stem}.id"
        self.status_file = (launcher_folder / f"{stem}.status").absolute()
        self.job_id = _read(self._id_file)

    @property
    def log(self) -> Path:
        return self._launcher_folder / f"{self.job_id}_0_log.out"

    @property
    def status(self) -> str | None:
        return _read(self.status_file)

    @property
    def succeeded(self) -> bool:
        return self.status == "0" and (self.job.folder / RESULTS).exists()

    @property
    def has_ended(self) -> bool:
        """Whether the files show how it ended. A shared disk may show the status before the results."""
        return self.succeeded or self.status not in (None, "0")

    def forget(self) -> None:
        self._id_file.unlink(missing_ok=True)
        self.status_file.unlink(missing_ok=True)

    def record(self, job_id: str) -> None:
        self.job_id = job_id
        write_text(self._id_file, job_id)

    def describe_failure(self) -> str:
        if self.status is None:
            cause = "was cancelled, or ran out of time or memory"
        elif self.status == "0":
            cause = f"left no results in {self.job.folder}, so its node has other data, weights or code"
        else:
            cause = f"ended with status {self.status}"
        return f"job {self.job_id} {cause}. See {self.log}"


def _read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except FileNotFoundError:
        return None
