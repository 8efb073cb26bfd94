"""The optimiser, and its learning rate at each point of training."""

import math

import torch
from torch import nn

from fsl.config.settings import Training

WARM_UP_SHARE = 0.1
# The share of the full learning rate at which the cosine schedule starts and ends.
LOWEST_SHARE = 0.01


def build_optimizer(model: nn.Module, settings: Training) -> torch.optim.Optimizer:
    parameters = list(model.parameters())
    groups = [{"params": parameters, "weight_decay": 0.0}]
    decay = settings.resolved_weight_decay
    if decay:
        # Biases and batch norm's scales are few, and decaying them only makes the network fit worse.
        groups = [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": decay},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]

    rate = settings.resolved_learning_rate
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(groups, lr=rate)
    if settings.optimizer == "adam":
        return torch.optim.Adam(groups, lr=rate)
    return torch.optim.SGD(groups, lr=rate, momentum=settings.momentum)


def follow_schedule(optimizer: torch.optim.Optimizer, settings: Training, progress: float) -> None:
    """Set the learning rate for the point at which `progress`, from 0 to 1, of training is done.

    The cosine schedule rises in a straight line, and then falls along half a cosine. It has no state to resume.
    """
    if settings.schedule == "constant":
        return
    if progress < WARM_UP_SHARE:
        height = progress / WARM_UP_SHARE
    else:
        fallen = min(1, (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))
        height = (1 + math.cos(math.pi * fallen)) / 2
    for group in optimizer.param_groups:
        group["lr"] = settings.resolved_learning_rate * (LOWEST_SHARE + (1 - LOWEST_SHARE) * height)
