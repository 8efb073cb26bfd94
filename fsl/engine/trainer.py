"""Lightning's Trainer, set up from the `trainer.*` keys."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from fsl.engine.hardware import has_bfloat16
from fsl.engine.settings import Settings
from fsl.errors import UserError, require_choice, suggestion

# Half-precision weights are not offered: heads and metrics stay in float32.
PRECISIONS = ("auto", "32", "32-true", "bf16-mixed", "16-mixed")
MANAGED = {
    "logger": "Use logger= instead.",
    "default_root_dir": "Use out= instead.",
    "enable_checkpointing": "The best model is always saved.",
    "callbacks": "Use the Python API with your own Trainer.",
    "max_epochs": "Set the length with train.episodes.",
    "val_check_interval": "Use train.validate_every instead.",
    "check_val_every_n_epoch": "Use train.validate_every instead.",
    "reload_dataloaders_every_n_epochs": "Use train.validate_every instead.",
}


def build_trainer(settings: Settings, callbacks: list[Callback]) -> Trainer:
    known = inspect.signature(Trainer).parameters
    for key in settings.trainer:
        if key not in known:
            raise UserError(f"trainer.{key} is not an argument of Lightning's Trainer.{suggestion(key, known)}")
        if key in MANAGED:
            raise UserError(f"trainer.{key} is set by medfsl. {MANAGED[key]}")
    options: dict[str, Any] = {
        "devices": 1,
        "precision": "auto",
        "max_epochs": settings.train.epochs,
        "reload_dataloaders_every_n_epochs": 1,  # The last epoch may be shorter.
        "num_sanity_val_steps": 0,
        "inference_mode": False,  # A head may use gradients at test time.
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    } | settings.trainer
    require_choice("trainer.precision", str(options["precision"]), PRECISIONS)
    try:
        if options["precision"] == "auto":
            options["precision"] = "32-true"
            if has_bfloat16(Trainer(**options).strategy.root_device.type):
                options["precision"] = "bf16-mixed"
        return Trainer(**options, callbacks=callbacks)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise UserError(f"Lightning refuses the trainer.* settings: {error}") from None


@contextmanager
def interruptible(trainer: Trainer) -> Iterator[None]:
    """Lightning turns Ctrl-C into an exit; callers should see it for what it is."""
    try:
        yield
    except SystemExit as stop:
        if trainer.interrupted and isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
