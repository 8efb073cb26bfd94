"""Progress bars that suit a terminal and a log file alike."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("fsl")


def progress(description: str, total: int | None, unit: str, **options: Any) -> "tqdm[Any]":
    """A bar that appears once the work has taken a second, and is silent when the `fsl` logger is."""
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        maxinterval=30,
        dynamic_ncols=True,
        disable=not log.isEnabledFor(logging.INFO),
        **options,
    )
