"""Starting a run. Torch and Lightning take seconds to import, so its keys are checked first."""

import logging
import warnings
from typing import TYPE_CHECKING

from fsl.config.arguments import as_command
from fsl.config.request import Request
from fsl.errors import DownloadError

if TYPE_CHECKING:
    from fsl.data.catalog import Catalog
    from fsl.runs.run import Run

# The data sets that have been read, by the `repr` of their spec. A run adds its own, so that the next needn't read it.
Catalogs = dict[str, "Catalog"]


def prepare_run(command: str, request: Request, catalogs: Catalogs | None = None) -> "Run":
    """Do every quick check of `train` or `evaluate`, and return the run."""
    settings = request.settings()
    prepare_lightning()
    from fsl.runs.opening import open_run

    try:
        return open_run(command, request, settings, {} if catalogs is None else catalogs)
    except DownloadError as error:
        fetch = as_command("download", request.keys)
        remedy = f"Or, on a machine with a network and the same MEDFSL_CACHE, run: {fetch}"
        raise DownloadError(f"{error}\n{remedy}") from None


def prepare_lightning() -> None:
    """Import Lightning, and silence its banners and tips, which would bury the notes that matter."""
    import lightning  # noqa: F401  (it sets its loggers' levels as it loads)

    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.pytorch\.utilities\._pytree")
    warnings.filterwarnings("ignore", message=".*(smaller than the logging interval|`srun` command is available).*")
