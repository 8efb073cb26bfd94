"""`train`: one run, from keys to a folder of results."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fsl.commands import command
from fsl.config.commands import TrainOptions
from fsl.config.options import Options
from fsl.config.request import Request
from fsl.runs.starting import prepare_run
from fsl.storage.claiming import claimed

if TYPE_CHECKING:
    from fsl.notes import Note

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


@command(TrainOptions)
def train(options: TrainOptions) -> Outcome:
    """Called again with the same keys, it resumes a run that was interrupted, and reads back one that finished.

    `train` is a dictionary of `train.*` keys, or a `Training`. A head or module that is passed as an object is copied,
    so the trained weights are in the folder's `model.ckpt` and not in that object.

    Example:
        >>> folder, results = fsl.train(model="pnet", data="digits", train={"episodes": 200})
        >>> model = fsl.load_model(folder)
    """
    return execute_run(options)


def execute_run(options: Options) -> Outcome:
    request = Request.of(options.keys)
    # A folder that the user named is claimed now, before the data is read. Any other has no name until then.
    out = request.keys.get("out")
    is_first_rank = all(os.environ.get(name, "0") == "0" for name in RANK_VARIABLES)
    with claimed(Path(out).expanduser()) if out and is_first_rank else nullcontext():
        run = prepare_run(options.command, request)
        return Outcome(run.folder.path, run.execute())
