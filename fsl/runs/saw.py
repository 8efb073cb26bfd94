"""Finding what a run's model saw besides an episode's supports: the `saw` of `results.json`."""

from collections.abc import Sequence

from fsl.heads.calling import learns_from_training_classes
from fsl.models.checkpoint import Source
from fsl.models.model import Model
from fsl.notes import Note
from fsl.results.saw import OTHER_QUERIES, PRETRAINED_WEIGHTS, TRAINING_CLASSES, in_order
from fsl.training.datamodule import EpisodeDataModule

TRANSDUCTIVE_NOTES = ("transductive", "undeclared_transductive")


def weights_saw(model: Model, data: EpisodeDataModule, trains: bool) -> list[str]:
    """Return what went into the model's weights, this run's training included. A checkpoint keeps this."""
    saw = set()
    if model.source:
        saw.update(_checkpoint_saw(model, model.source))
    # A network that is tested as it was given is an object that learned somewhere else.
    elif model.backbone.pretrained or not trains:
        saw.add(PRETRAINED_WEIGHTS)
    if data.training:
        saw.add(TRAINING_CLASSES)
    return in_order(saw)


def run_saw(model: Model, data: EpisodeDataModule, trains: bool, notes: Sequence[Note]) -> list[str]:
    """Return what went into the weights, and what the head is shown at test time."""
    saw = set(weights_saw(model, data, trains))
    if learns_from_training_classes(model.head) and data.test_batches.training_rows is not None:
        saw.add(TRAINING_CLASSES)
    # The notes also cover a plug-in that uses the other queries without declaring it.
    if any(note.kind in TRANSDUCTIVE_NOTES for note in notes):
        saw.add(OTHER_QUERIES)
    return in_order(saw)


def _checkpoint_saw(model: Model, source: Source) -> list[str]:
    if source.saw is not None:
        return source.saw
    saw = []
    # The class is asked, because any network that is loaded from a checkpoint calls itself pretrained.
    if type(model.backbone).pretrained:
        saw.append(PRETRAINED_WEIGHTS)
    # A file from a user's own Trainer has no `train.*` keys.
    if source.trained_on or source.training is None or source.training["episodes"]:
        saw.append(TRAINING_CLASSES)
    return saw
