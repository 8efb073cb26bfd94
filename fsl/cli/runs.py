"""The `train` and `evaluate` commands."""

import logging
import warnings
from collections.abc import Sequence

from fsl.cli.config import compose_config
from fsl.cli.summary import summary
from fsl.engine.settings import Settings


def train(arguments: Sequence[str]) -> int:
    return _run(arguments, with_training=True)


def evaluate(arguments: Sequence[str]) -> int:
    return _run(arguments, with_training=False)


def _run(arguments: Sequence[str], with_training: bool) -> int:
    settings = Settings.from_config(compose_config(arguments))
    from fsl.engine.run import run  # Lightning takes seconds to import, so the settings are checked first.

    _quieten_lightning()
    folder, results = run(settings, with_training)
    print(f"\n{summary(results, folder)}")
    return 0


def _quieten_lightning() -> None:
    """Its banners and tips would bury the notes that matter."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module=r"lightning\.pytorch\.utilities\._pytree")
