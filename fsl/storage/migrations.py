"""What it takes to read the settings and names in files that earlier releases stored.

A file that lacks a newer key must behave as it did in the release that wrote it, whatever today's default is.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from fsl.dotted import flatten, parent_and_name

# Each config key that release 0.1.0 lacked, with the value that gives that release's behaviour. Keys of a head,
# backbone or reader are not here: their constructor's default keeps the old behaviour, and their YAML file the new.
ADDED_KEYS: dict[str, Any] = {
    "train.strategy": "episodic",
    "train.weight_decay": 0,
    "train.schedule": "constant",
    "train.label_smoothing": 0,
    "train.balance_classes": True,
    "train.hidden_size": 0,
    "train.contrastive": 0,
    "train.pretrain_share": 0.75,
    "train.augment.shift": 0,
    "train.augment.colour": 0,
    "benchmark": None,
    "query_dirichlet": None,
}
# A head's added keys are listed too, so that `compare` takes an earlier run and a new one for the same method.
ADDED_HEAD_KEYS: dict[str, dict[str, Any]] = {
    "auto": {"centre": "supports", "adapt": False},
    "ipnet": {"distance": "squared"},
    "nmf": {"unit_codes": False},
    "dnmf": {"unit_codes": False},
}
# The exceptions: a reader whose old behaviour was wrong has the right one as its default, and the old one here.
ADDED_READER_KEYS: dict[str, dict[str, Any]] = {"covid_ct": {"groups": False}}

_MEDMNIST = ("blood", "breast", "derma", "oct", "organa", "organc", "organs", "path", "pneumonia", "retina", "tissue")
# Release 0.1.0 didn't record which names were plug-ins'. It refused to share these, so any other name was one.
FIRST_BUILT_IN_NAMES = {
    "head": {
        *("pnet", "rrpnet", "ipnet", "knn", "svd", "nmf", "dnmf", "scnmfs"),
        *("ridge", "logistic", "simpleshot", "auto"),
    },
    "backbone": {"conv4", "conv6", "resnet18", "resnet50", "dinov2", "dinov2_pooled", "pretrained"},
    "data": {
        *("brain_tumor", "breast_cancer", "busi", "covid_ct", "deepdrid", "derm7pt", "digits", "folder", "isic2018"),
        *("omniglot", "pad_ufes_20", "sd198", "table"),
        *(f"{name}mnist" for name in _MEDMNIST),
    },
}


def with_added_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a stored config in which each key that it predates has the value that it implied."""
    upgraded = deepcopy(dict(config))
    for key, implied in ADDED_KEYS.items():
        section, name = parent_and_name(upgraded, key)
        section.setdefault(name, implied)
    return upgraded


def without_implied_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `with_added_keys`, so that a config's digest stays the same when a key is added."""
    reduced = deepcopy(dict(config))
    values = flatten(config)
    for key, implied in ADDED_KEYS.items():
        if key in values and values[key] == implied:
            section, name = parent_and_name(reduced, key)
            del section[name]
    return reduced


def came_from_plug_in(stored: Mapping[str, Any], part: str, name: str) -> bool:
    """Whether a plug-in held `name` when a file was written. `part` is `head`, `backbone` or `data`."""
    if "plug_ins" in stored:
        return part in stored["plug_ins"]
    return name not in FIRST_BUILT_IN_NAMES[part]
