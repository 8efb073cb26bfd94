"""Making the model that a run's settings or a checkpoint describe."""

from pathlib import Path

import torch

from fsl.engine.checkpoint import read_checkpoint
from fsl.engine.episodic import EpisodicModel
from fsl.engine.model import FewShotModel
from fsl.engine.settings import Settings, Training
from fsl.errors import UserError
from fsl.registry import Spec


def load_model(path: str | Path, training: Training | None = None) -> EpisodicModel:
    """The model in a checkpoint or a run's folder, in eval mode. `training` is for training it further."""
    checkpoint = read_checkpoint(path)
    head, backbone = Spec(**checkpoint["head"]), Spec(**checkpoint["backbone"])
    model = EpisodicModel(head, backbone, checkpoint["image_size"], training)
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError:
        raise UserError(f"The weights in {path} don't fit the model that it names. Train it again.") from None
    return model.eval()


def build_model(settings: Settings, train: bool) -> FewShotModel:
    if settings.checkpoint:
        model = load_model(settings.checkpoint, settings.train)
        for key, asked, stored in (
            ("model", settings.model, model.head_spec),
            ("backbone", settings.backbone, model.backbone_spec),
        ):
            if asked.name != stored.name:
                raise UserError(
                    f"{settings.checkpoint} holds {key}={stored.name}, not {key}={asked.name}. "
                    f"Leave {key}= out: it comes from the checkpoint."
                )
        return model
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.train.seed_for(settings.protocol))
        model = EpisodicModel(settings.model, settings.backbone, training=settings.train)
    if not train and not model.backbone.pretrained:
        raise UserError(
            f"backbone={settings.backbone.name} is untrained. Give checkpoint=<run>/model.ckpt, or test the untrained "
            "network with: medfsl train train.episodes=0"
        )
    return model
