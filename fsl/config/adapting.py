"""`recipe=adapt` and `model.adapt=true`, which are one request: it sets the head, the backbone and the training."""

from collections.abc import Mapping

from fsl.config.defaults import Config, ConfigFiles
from fsl.config.keys import Keys
from fsl.config.plugins import plug_in_names
from fsl.errors import UserError

IDLE_KEYS = ("train.augment", "train.pretrain_share", "train.freeze_batch_norm")


def asks_to_adapt(keys: Keys, defaults: Config) -> bool:
    if keys.get("recipe") == "adapt":
        return True
    by_files = defaults["model"].get("adapt") or defaults["train"]["strategy"] == "adapt"
    return _is_our_auto(defaults) and keys.get("model.adapt", by_files) is True


def adapting_defaults(keys: Keys, files: ConfigFiles, selected: Mapping[str, str]) -> Config:
    """Return the defaults of a run that adapts, whose backbone is `dinov2_salient` with blocks to tune."""
    defaults = files.defaults({"recipe": "adapt", **selected})
    _refuse_conflicts(keys, defaults)
    return defaults | {
        "model": defaults["model"] | {"adapt": True},
        "backbone": defaults["backbone"] | {"name": "dinov2_adapted"},
        # A data set's file may name an augmentation that is meant for other networks.
        "train": defaults["train"] | {"strategy": "adapt", "augment": False},
    }


def _refuse_conflicts(keys: Keys, defaults: Config) -> None:
    asked = "recipe=adapt" if keys.get("recipe") == "adapt" else "model.adapt=true"
    if not _is_our_auto(defaults):
        raise UserError(f"{asked} tunes the network of model=auto. Give that model, or another recipe.")
    if keys.get("model.adapt") is False:
        raise UserError(f"{asked} sets model.adapt=true. Leave one of the two out.")
    if defaults["backbone"]["name"] not in ("dinov2_salient", "dinov2_adapted"):
        raise UserError(
            f"{asked} tunes auto's own backbone, dinov2_salient, from DINOv2's weights. Leave backbone= out, "
            "or train that network with: model=ridge recipe=medfsl"
        )
    if keys.get("train.strategy", "adapt") != "adapt":
        raise UserError(f"{asked} has a strategy of its own. Leave train.strategy out.")
    if "recipe" in keys and defaults["train"]["strategy"] != "adapt":
        raise UserError(f"{asked} has a recipe of its own. Leave recipe={keys['recipe']} out.")
    for key in keys:
        if key.startswith(IDLE_KEYS):
            raise UserError(f"{key} does nothing with {asked}, which keeps each image's views. Leave it out.")


def _is_our_auto(defaults: Config) -> bool:
    return defaults["model"]["name"] == "auto" and "auto" not in plug_in_names("model")
