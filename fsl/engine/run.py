"""One run, from settings to a folder of results: check everything, train if asked, test, write."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import lightning
import pandas as pd

from fsl.data.catalog import Catalog
from fsl.data.decoded import has_small_images
from fsl.data.loading import load_catalog
from fsl.engine.backbones import feature_size
from fsl.engine.building import build_model
from fsl.engine.callbacks import BestOnValidation, EpisodeProgress
from fsl.engine.checkpoint import MODEL_FILE, Checkpoint, read_checkpoint, write_checkpoint
from fsl.engine.datamodule import EpisodeDataModule
from fsl.engine.features import backbone_digest
from fsl.engine.folder import HISTORY, RunFolder, identify_run, source_of
from fsl.engine.hardware import reuse_freed_memory
from fsl.engine.model import FewShotModel
from fsl.engine.provenance import Provenance, leak_warnings, record_training
from fsl.engine.settings import DATA_PATHS, Settings
from fsl.engine.trainer import build_trainer, interruptible
from fsl.evaluation.results import Results, write_results
from fsl.progress import log
from fsl.registry import Spec
from fsl.storage.atomic import write_text


class Outcome(NamedTuple):
    folder: Path
    results: Results


def run(settings: Settings, train: bool) -> Outcome:
    """A run that is already finished in its folder is read back, not repeated."""
    reuse_freed_memory()
    best = BestOnValidation(settings.train)
    trainer = build_trainer(settings, [best, EpisodeProgress(settings.train.episodes)])
    model = build_model(settings, train)
    if train and not model.head.trainable:
        log.warning("model=%s has nothing to train, so it is evaluated on frozen features.", settings.model.name)
        train = False
    fits = train and settings.train.episodes > 0
    catalog = load_catalog(settings.data.name, **settings.data.kwargs)
    data = EpisodeDataModule(catalog, settings.protocol, settings.train if fits else None)
    settings = _resolved(settings, model, catalog)

    model.head.check_feature_size(feature_size(model.backbone, model.image_size))

    run_id = identify_run(settings, train, catalog.fingerprint, backbone_digest(model.backbone))
    folder = RunFolder(settings, run_id)
    if (finished := folder.finished_results()) is not None:
        log.warning("This run is already finished, so here are its results. To repeat it, add overwrite=true.")
        return Outcome(folder.path, finished)

    provenance: Provenance = read_checkpoint(source).get("trained_on", []) if (source := source_of(settings)) else []
    warnings = [*data.warnings, *leak_warnings(provenance, settings.data.name, data)]
    for warning in warnings:
        log.warning("Note: %s", warning)
    with interruptible(trainer):
        if fits:
            trainer.fit(model.train(), data)
            model.load_state_dict(best.weights or model.state_dict())
            provenance = [*provenance, record_training(settings.data.name, data)]
        trainer.test(model, data, verbose=False)
    assert model.scores is not None

    folder.clear_finished_run()
    if train:
        write_checkpoint(folder.path / MODEL_FILE, _checkpoint(model, settings, provenance))
    if best.history:
        write_text(folder.path / HISTORY, pd.DataFrame(best.history).to_csv(index=False, lineterminator="\n"))
    details = {
        **data.test_sampler.shape,
        "warnings": warnings,
        "data": {"fingerprint": catalog.fingerprint, "images": len(catalog), "has_groups": catalog.has_groups}
        | catalog.facts,
        "weights": model.backbone_spec.kwargs.get("weights"),
        "trained_on": [stage["data"] for stage in provenance],
        "chosen_checkpoint": best.best,
        "precision": trainer.precision,
        "run_id": run_id,
        "config": settings.to_config(),
    }
    return Outcome(folder.path, write_results(folder.path, model.scores, details))


def _resolved(settings: Settings, model: FewShotModel, catalog: Catalog) -> Settings:
    """Fix the model's image size, and return the settings with nothing left that depends on the working folder."""
    if settings.image_size != "auto":
        model.image_size = settings.image_size
    elif not settings.checkpoint and has_small_images(catalog):
        model.image_size = model.backbone.small_image_size
    data = dict(settings.data.kwargs)
    for key in DATA_PATHS:
        if data.get(key) and (path := Path(data[key]).expanduser()).exists():
            data[key] = str(path.absolute())
    return replace(settings, model=model.head_spec, data=Spec(settings.data.name, data), image_size=model.resize.size)


def _checkpoint(model: FewShotModel, settings: Settings, provenance: Provenance) -> Checkpoint:
    checkpoint = {
        "state_dict": {name: value.cpu() for name, value in model.state_dict().items()},
        "config": settings.to_config(),
        "trained_on": provenance,
        "pytorch-lightning_version": lightning.__version__,
    }
    model.on_save_checkpoint(checkpoint)
    return checkpoint
