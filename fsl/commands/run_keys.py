"""The types of a run's keys, for editors and type checkers. docs/configuration.md says what each one means."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from torch import nn

    from fsl.config.settings import Training
    from fsl.data.catalog import Catalog
    from fsl.heads import Head
    from fsl.registry import Spec


class RunKeys(TypedDict, total=False):
    """A dotted key of the command line is a dictionary here: `train={"episodes": 500}`. None means "not given"."""

    model: str | Spec | Mapping[str, Any] | Head | None
    backbone: str | Path | Spec | Mapping[str, Any] | nn.Module | None
    data: str | Spec | Mapping[str, Any] | Catalog | None
    experiment: str | None
    checkpoint: str | Path | None
    plugins: str | Path | None
    image_size: int | Literal["auto"] | None
    quality: Literal["fast", "default", "best"] | None

    classes: Literal["novel", "all"] | None
    split: Literal["official", "random"] | None
    stage: Literal["test", "val"] | None
    way: int | Literal["all"] | None
    shot: int | None
    query: int | Literal["auto"] | None
    query_dirichlet: float | None
    support_size: int | None
    query_size: int | None
    support_augment: int | None
    support_noise: float | None
    episodes: int | None
    seed: int | None
    group_disjoint: bool | None
    benchmark: Literal["bscd_isic"] | None

    train: Training | Mapping[str, Any] | None
    trainer: Mapping[str, Any] | None
    logger: Literal["csv", "wandb"] | None
    wandb: Mapping[str, Any] | None
    out: str | Path | None
    runs_folder: str | Path | None
    overwrite: bool | None
