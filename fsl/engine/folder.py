"""A run's folder: its name, and the guard on what it already holds."""

import re
from pathlib import Path
from typing import Any

from fsl import __version__
from fsl.engine.backbones import source_checkpoint
from fsl.engine.checkpoint import MODEL_FILE, checkpoint_file
from fsl.engine.settings import DATA_PATHS, Settings
from fsl.errors import UserError
from fsl.evaluation.results import EPISODES, RESULTS, SCORES, Results, read_results
from fsl.storage.atomic import require_writable
from fsl.storage.cache import digest_file, digest_json

HISTORY = "history.csv"
NO_BEARING_ON_RESULTS = ("out", "overwrite", "logger", "checkpoint")


def source_of(settings: Settings) -> Path | None:
    """The checkpoint that the run's weights come from, by `checkpoint=` or by `backbone=`."""
    return checkpoint_file(settings.checkpoint) if settings.checkpoint else source_checkpoint(settings.backbone)


def identify_run(settings: Settings, train: bool, data_fingerprint: str, weights_digest: str) -> str:
    """Equal for two runs with the same settings on the same images and weights."""
    config: dict[str, Any] = {
        key: value for key, value in settings.to_config().items() if key not in NO_BEARING_ON_RESULTS
    }
    for place in DATA_PATHS:
        config["data"].pop(place, None)
    if not train:
        del config["train"]
    checkpoint = settings.checkpoint and digest_file(checkpoint_file(settings.checkpoint))
    return digest_json([__version__, config, data_fingerprint, weights_digest, checkpoint])


class RunFolder:
    def __init__(self, settings: Settings, run_id: str) -> None:
        protocol = settings.protocol
        supports = f"{protocol.support_size}supports" if protocol.support_size else f"{protocol.shot}shot"
        shape = f"{protocol.way}way-{supports}"
        name = re.sub(r"[^\w.-]", "_", f"{settings.data.name}-{settings.model.name}-{shape}-{run_id[:8]}")
        self.path = settings.out or Path("runs") / name
        self._run_id, self._overwrite = run_id, settings.overwrite
        self._source = (source := source_of(settings)) and source.resolve()
        require_writable(self.path)

    def finished_results(self) -> Results | None:
        """This very run's results, if the folder has them. Another run's are an error, unless `overwrite` is set."""
        if self._overwrite or not (self.path / RESULTS).exists():
            return None
        results = read_results(self.path)
        if results.get("run_id") != self._run_id:
            raise UserError(
                f"{self.path} holds a finished run with other settings or data. "
                "Choose another out=, or replace it with overwrite=true."
            )
        return results

    def clear_finished_run(self) -> None:
        """Called only when the new results are in hand, so that a run which fails costs the old one nothing."""
        if not (self.path / RESULTS).exists():
            return
        keeps_model = self._source == (self.path / MODEL_FILE).resolve()
        for name in (RESULTS, SCORES, EPISODES, *(() if keeps_model else (MODEL_FILE, HISTORY))):
            (self.path / name).unlink(missing_ok=True)
