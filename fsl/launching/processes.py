"""Setting up the process for a command. Torch and Lightning take seconds to import, so keys are checked first."""

import logging
import os
import subprocess
import sys
import warnings

from fsl.config.arguments import as_arguments
from fsl.config.keys import Keys
from fsl.config.settings import Settings
from fsl.errors import UserError
from fsl.training.launch import find_launch


def prepare_torch() -> None:
    """Let a step that an Apple GPU lacks run on the CPU. Torch reads this setting as it is imported."""
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")


def prepare_lightning() -> None:
    """Import Lightning, and silence its banners and tips, which would bury the notes that matter."""
    prepare_torch()
    import lightning  # noqa: F401  (it sets its loggers' levels as it loads)

    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.pytorch\.utilities\._pytree")
    warnings.filterwarnings("ignore", message=".*(smaller than the logging interval|`srun` command is available).*")


def needs_own_process(settings: Settings) -> bool:
    """Whether one job of several must run in a process of its own.

    Lightning starts its other ranks by running this process's command again, which must then be that job's alone.
    """
    launch = find_launch()
    processes = launch.processes if launch else int(os.environ.get("WORLD_SIZE") or 1)
    if processes > 1 or settings.trainer.get("num_nodes", 1) != 1:
        raise UserError(
            "A sweep can't run across nodes or tasks that a scheduler started. Submit one job for each setting."
        )
    return settings.trainer.get("devices", 1) != 1


def run_in_own_process(command: str, keys: Keys) -> int:
    """Run a command in a new process, and return its exit status."""
    return subprocess.call([sys.executable, "-m", "fsl", command, *as_arguments(keys)])
