"""Lightning callbacks: choosing the checkpoint, and showing progress."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from fsl.engine.batches import EvaluationBatches, IndexBatch, TrainingBatch
from fsl.engine.settings import Training
from fsl.progress import progress

RECORDED = ("train/loss", "train/accuracy", "val/accuracy", "val/auc")


class BestOnValidation(Callback):
    """Keeps the learning curve, and the weights of the epoch with the highest validation accuracy."""

    def __init__(self, training: Training) -> None:
        self.training = training
        self.history: list[dict[str, float]] = []
        self.best: dict[str, float] | None = None
        self.weights: dict[str, Tensor] | None = None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        episodes = min(
            trainer.global_step * self.training.batch_size * trainer.accumulate_grad_batches, self.training.episodes
        )
        metrics = {name: float(trainer.callback_metrics[name]) for name in RECORDED if name in trainer.callback_metrics}
        row = {"episodes": episodes, **metrics}
        self.history.append(row)
        if "val/accuracy" in row and (self.best is None or row["val/accuracy"] > self.best["val/accuracy"]):
            self.best = row
            self.weights = {name: value.detach().cpu().clone() for name, value in pl_module.state_dict().items()}


class EpisodeProgress(Callback):
    """One bar for all of training and one for the test, both counted in episodes."""

    def __init__(self, training_episodes: int) -> None:
        self.training_episodes = training_episodes

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar = progress("Training", self.training_episodes, "episodes")

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: TrainingBatch, batch_idx: int
    ) -> None:
        self._bar.update(len(batch.pixels))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (accuracy := trainer.callback_metrics.get("val/accuracy")) is not None:
            self._bar.set_postfix_str(f"validation {float(accuracy):.1%}", refresh=False)

    def on_test_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if batch_idx == 0 and isinstance(batches := trainer.test_dataloaders, EvaluationBatches):
            self._bar = progress("Scoring", len(batches.episodes.indices), "episodes")

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: IndexBatch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._bar.update(len(batch.indices))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._close()

    def _close(self) -> None:
        if (bar := self.__dict__.pop("_bar", None)) is not None:
            bar.close()
