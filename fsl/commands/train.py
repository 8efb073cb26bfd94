"""`train` and `evaluate`: one run, from keys to a folder of results."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from fsl.commands.environment import prepare_lightning
from fsl.commands.run_keys import RunKeys
from fsl.config.arguments import as_command
from fsl.config.request import Request
from fsl.errors import DownloadError
from fsl.storage.claiming import claimed

if TYPE_CHECKING:
    from fsl.notes import Note
    from fsl.runs.opening import Catalogs
    from fsl.runs.run import Run

# Launchers number a run's processes in these. Only the first one writes.
RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "SLURM_PROCID")


class Outcome(NamedTuple):
    """A finished run. It unpacks as `folder, results`.

    Attributes:
        folder: Where its files are.
        results: The contents of its `results.json`.
    """

    folder: Path
    results: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def warnings(self) -> "list[Note]":
        """What the run warned of, each with its `kind` and `message`."""
        from fsl.results.files import notes_in

        return notes_in(self.results)


def train(**keys: Unpack[RunKeys]) -> Outcome:
    """Train a model, keep the weights that do best on validation data, and test them. This is `medfsl train`.

    Called again with the same keys, it resumes a run that was interrupted, and reads back one that finished.

    Args:
        **keys: The keys of `evaluate`, and `train`: a dictionary of `train.*` keys, or a `Training`. A head or module
            that is passed as an object is copied, so the trained weights are in the folder's `model.ckpt` and not in
            that object.

    Raises:
        UserError: For a mistake in the keys or the data, before the slow work starts.

    Example:
        >>> folder, results = fsl.train(model="pnet", data="digits", train={"episodes": 200})
        >>> model = fsl.load_model(folder)
    """
    return _run("train", Request.of(keys))


def evaluate(**keys: Unpack[RunKeys]) -> Outcome:
    """Test a checkpoint, or a head on a frozen backbone, and write a folder of results. This is `medfsl evaluate`.

    Args:
        **keys: The command's keys, such as `shot`, `episodes`, `checkpoint` and `out`. `model`, `backbone` and `data`
            each take a name, a `Spec`, or a dictionary such as `{"name": "nmf", "rank": 20}`, and then get that name's
            defaults. They also take a `Head`, a torch module and a `Catalog`, which are used as they are.

    Raises:
        UserError: For a mistake in the keys or the data, before the slow work starts.

    Example:
        >>> outcome = fsl.evaluate(model=fsl.Spec("nmf", {"rank": 20}), data="digits", shot=10, episodes=200)
        >>> outcome.results["accuracy"]["mean"], [note.kind for note in outcome.warnings]
    """
    return _run("evaluate", Request.of(keys))


def prepare_run(command: str, request: Request, catalogs: "Catalogs | None" = None) -> "Run":
    """Do every quick check of `train` or `evaluate`, and return the run. `catalogs` saves reading data again."""
    settings = request.settings()
    prepare_lightning()
    from fsl.runs.opening import open_run

    try:
        return open_run(command, request, settings, catalogs)
    except DownloadError as error:
        fetch = as_command("download", request.keys)
        remedy = f"Or, on a machine with a network and the same MEDFSL_CACHE, run: {fetch}"
        raise DownloadError(f"{error}\n{remedy}") from None


def execute(run: "Run") -> Outcome:
    return Outcome(run.folder.path, run.execute())


def _run(command: str, request: Request) -> Outcome:
    # A folder that the user named is claimed now, before the data is read. Any other has no name until then.
    out = request.keys.get("out")
    is_first_rank = all(os.environ.get(name, "0") == "0" for name in RANK_VARIABLES)
    with claimed(Path(out).expanduser()) if out and is_first_rank else nullcontext():
        return execute(prepare_run(command, request))
