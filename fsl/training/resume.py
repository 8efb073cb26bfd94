"""Going on from where a killed run stopped."""

from pathlib import Path
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from fsl.models.checkpoint import read_checkpoint, write_checkpoint


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer stages a checkpoint on another disk, so a kill can leave half of one."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        write_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: str | Path, *args: Any, **options: Any) -> dict[str, Any]:
        return read_checkpoint(path).content


class ResumePoint(Checkpoint):
    """Saves all of training's state, the best weights so far among it, in one file after every validation.

    Attributes:
        path: The file. Nothing is saved until it is set.
        identity: Entries that are added to the file, to say which run it belongs to.
    """

    def __init__(self) -> None:
        self.path: Path | None = None
        self.identity: dict[str, Any] = {}

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.identity)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.path is not None:
            trainer.save_checkpoint(self.path, weights_only=False)
