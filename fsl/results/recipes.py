"""Naming how a network was trained, so that one recipe's figures are never taken for another's."""

from collections.abc import Mapping, Sequence
from typing import Any

from fsl.dotted import flatten

PAPERS_RECIPE = "paper"
# What the IPNet paper states of its training, and that it has none of what our recipe adds.
PAPERS_SETTINGS = {
    "strategy": "episodic",
    "shot": 10,
    "batch_size": 5,
    "optimizer": "sgd",
    "momentum": 0.9,
    "weight_decay": 0,
    "schedule": "constant",
    "label_smoothing": 0,
    "augment.shift": 0,
    "augment.colour": 0,
}


def recipe_of(training: Mapping[str, Any] | None, trained_on: Sequence[str]) -> str | None:
    """Return `paper` for the IPNet paper's recipe, the strategy's name for any other, or None for no training.

    Args:
        training: The `train.*` keys of the network's last training.
        trained_on: The data set of each of its trainings. The paper trains once.
    """
    if not training or not training["episodes"]:
        return None
    settings = flatten(training)
    if len(trained_on) <= 1 and _is_the_papers(settings):
        return PAPERS_RECIPE
    return settings["strategy"]


def describe_recipe(recipe: str) -> str:
    if recipe == PAPERS_RECIPE:
        return "the IPNet paper's recipe"
    return f"the {recipe} recipe (not the IPNet paper's)"


def _is_the_papers(settings: Mapping[str, Any]) -> bool:
    has_its_rate = settings["learning_rate"] in ("auto", 0.01)
    rotates_and_scales = settings["augment.rotation"] > 0 and settings["augment.scale"] > 0
    has_its_settings = all(settings[key] == value for key, value in PAPERS_SETTINGS.items())
    return has_its_rate and rotates_and_scales and has_its_settings
