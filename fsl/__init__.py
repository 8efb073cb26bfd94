"""Few-shot classification of medical images. The names below load on first use, so that importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fsl.api import evaluate as evaluate
    from fsl.api import train as train
    from fsl.backbones import BACKBONES as BACKBONES
    from fsl.backbones import Backbone as Backbone
    from fsl.data.catalog import READERS as READERS
    from fsl.data.catalog import Catalog as Catalog
    from fsl.data.catalog import Entry as Entry
    from fsl.data.loading import load_catalog as load_catalog
    from fsl.data.protocol import Protocol as Protocol
    from fsl.data.sources import ArraySource as ArraySource
    from fsl.data.sources import FileSource as FileSource
    from fsl.engine.building import load_model as load_model
    from fsl.engine.datamodule import EpisodeDataModule as EpisodeDataModule
    from fsl.engine.episodic import EpisodicModel as EpisodicModel
    from fsl.engine.model import FewShotModel as FewShotModel
    from fsl.engine.settings import Augmentation as Augmentation
    from fsl.engine.settings import Training as Training
    from fsl.errors import UserError as UserError
    from fsl.estimator import Classifier as Classifier
    from fsl.evaluation.results import read_results as read_results
    from fsl.evaluation.results import summarise as summarise
    from fsl.evaluation.scores import Scores as Scores
    from fsl.heads import HEADS as HEADS
    from fsl.heads import Head as Head
    from fsl.registry import Spec as Spec

_EXPORTS = {
    "fsl.api": ("evaluate", "train"),
    "fsl.backbones": ("BACKBONES", "Backbone"),
    "fsl.data.catalog": ("READERS", "Catalog", "Entry"),
    "fsl.data.loading": ("load_catalog",),
    "fsl.data.protocol": ("Protocol",),
    "fsl.data.sources": ("ArraySource", "FileSource"),
    "fsl.engine.building": ("load_model",),
    "fsl.engine.datamodule": ("EpisodeDataModule",),
    "fsl.engine.episodic": ("EpisodicModel",),
    "fsl.engine.model": ("FewShotModel",),
    "fsl.engine.settings": ("Augmentation", "Training"),
    "fsl.errors": ("UserError",),
    "fsl.estimator": ("Classifier",),
    "fsl.evaluation.results": ("read_results", "summarise"),
    "fsl.evaluation.scores": ("Scores",),
    "fsl.heads": ("HEADS", "Head"),
    "fsl.registry": ("Spec",),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fsl' has no attribute '{name}'")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return [*_MODULE_OF, "__version__"]
