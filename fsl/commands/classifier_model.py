"""The model that a classifier is fitted with: its defaults, and what it can't be."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from fsl.commands.environment import prepare_torch
from fsl.config.keys import require_keys
from fsl.config.request import Request
from fsl.config.settings import PROTOCOL_KEYS_UNDER_DATA, Settings
from fsl.errors import UserError
from fsl.progress import log

if TYPE_CHECKING:
    from fsl.data.catalog import Catalog
    from fsl.models.model import Model


def with_classifier_defaults(request: Request, has_unlabelled: bool = False) -> tuple[Request, Settings]:
    """The model is `auto` unless one is named. Nothing is trained, so a head that usually trains Conv-6 gets DINOv2."""
    if not request.checkpoint:
        request = request.with_defaults({"model": "auto"})
    _require_suitable_head(request, has_unlabelled)
    if request.checkpoint:
        return request, request.settings()
    if "backbone" not in request.keys and request.settings().backbone.name == "conv6":
        name = request.keys["model"]
        log.warning("model=%s gets frozen backbone=dinov2. For a network that you trained, give checkpoint=.", name)
        request = request.with_defaults({"backbone": "dinov2"})
    return request, request.settings()


def frozen_model(request: Request, settings: Settings, catalog: "Catalog") -> "Model":
    """Check that a classifier can be fitted to `catalog`, and then build its model, which may download weights."""
    from fsl.classifier.fitted import require_fittable

    require_fittable(catalog)
    return model_for(request, settings, catalog)


def model_for(request: Request, settings: Settings, catalog: "Catalog") -> "Model":
    """Build the model at the size that suits a catalog's images, whether or not they are labelled."""
    from fsl.config.building import build_model, choose_image_size, keep_given_layers, require_trained
    from fsl.models.model import Model

    model = build_model(request, settings, Model)
    require_trained(model, request)
    choose_image_size(model, settings, catalog)
    keep_given_layers(model, request)
    return model


def request_for_data(command: str, keys: Mapping[str, Any], known: Collection[str]) -> Request:
    """Read the keys of a command that takes a saved classifier and a data set."""
    # The classifier knows its own columns, so `fit`'s data keys can be given again as they are.
    request, _ = Request.of(keys).without("data.extra_columns")
    parts = ["data"] if "data" in request.keys else []
    if not parts and any(is_key_of_a_part(key, ["data"]) for key in request.keys):
        raise UserError("Keys that start with data. describe a data set. Name its kind too, as in data=table.")
    require_keys(command, [key for key in request.keys if not is_key_of_a_part(key, parts)], known)
    return request


def is_key_of_a_part(key: str, parts: Collection[str] = ("data", "model", "backbone")) -> bool:
    """Whether a key is the data set's, the head's or the backbone's own. The keys that split the data are not."""
    group, dot, name = key.lstrip("+").partition(".")
    if group == "data" and name in PROTOCOL_KEYS_UNDER_DATA:
        return False
    return bool(dot) and group in parts


def _require_suitable_head(request: Request, has_unlabelled: bool) -> None:
    """Refuse a head that can't make a classifier, before any image is read or any weights are downloaded."""
    settings = request.settings()
    prepare_torch()
    from fsl.classifier.fitted import require_inductive
    from fsl.classifier.self_training import require_self_trainable
    from fsl.config.building import head_of, require_trained_head
    from fsl.heads.meta.adapting import AdaptingLearner

    head = head_of(request, settings)
    require_inductive(head, settings.model.name)
    if has_unlabelled:
        require_self_trainable(head, settings.model.name)
    require_trained_head(request, settings)
    # Other heads fall back on DINOv2, but an inner loop would move all its weights, at a rate that is meant for Conv-6.
    if isinstance(head, AdaptingLearner) and not request.checkpoint and "backbone" not in request.keys:
        raise UserError(
            f"model={settings.model.name} adapts a backbone that was trained for it. "
            "Run medfsl train, and give checkpoint=<run>/model.ckpt."
        )
