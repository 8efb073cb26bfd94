"""Training strategies: what a step's images are, and what its loss is. Importing this registers the built-in ones."""

from fsl.training.strategies.adapt import Adapt
from fsl.training.strategies.base import STRATEGIES, Strategy, build_strategy
from fsl.training.strategies.episodic import Episodic
from fsl.training.strategies.pretrain_episodic import PretrainEpisodic
from fsl.training.strategies.supervised import Supervised

__all__ = ["STRATEGIES", "Adapt", "Episodic", "PretrainEpisodic", "Strategy", "Supervised", "build_strategy"]
