"""What the heads of Fan, Cai and Niranjan (2024) share: factorise the supports, project the queries, then k-NN."""

from abc import abstractmethod

import torch
from torch import Tensor

from fsl.errors import UserError, require_choice, require_count
from fsl.heads.base import Head, State, membership
from fsl.heads.neighbours import vote
from fsl.subspaces import fast, paper
from fsl.subspaces.factors import Factors


class SubspaceHead(Head):
    """The state is `basis` [B, k, M], the supports' `codes` [B, N, k], and their one-hot `members` [B, C, N]."""

    def __init__(self, rank: int = 30, solver: str = "fast", neighbours: int = 5) -> None:
        super().__init__()
        require_count("model.rank", rank)
        require_choice("model.solver", solver, ("fast", "paper"))
        require_count("model.neighbours", neighbours)
        self.rank, self.solver, self.neighbours = rank, solver, neighbours

    @abstractmethod
    def factorise(self, support: Tensor, members: Tensor) -> Factors:
        """From support [B, N, D] and members [B, C, N]."""

    @abstractmethod
    def project(self, basis: Tensor, query: Tensor) -> Tensor:
        """Codes [B, k, Q] for query [B, Q, D]."""

    def check_feature_size(self, size: int) -> None:
        if self.rank > size:
            raise UserError(f"model.rank={self.rank} is above the backbone's {size} features. Use {size} or less.")

    def working_floats(self, images: int, size: int) -> int:
        return super().working_floats(images, size) + 8 * self.rank * (size + images)

    @torch.no_grad()
    def fit(self, support: Tensor, labels: Tensor, n_classes: int) -> State:
        self.check_feature_size(support.shape[2])
        members = membership(labels, n_classes, support.dtype)
        factors = self.factorise(_finite(support), members)
        return {"basis": factors.basis, "codes": factors.codes.mT, "members": members}

    @torch.no_grad()
    def score(self, state: State, query: Tensor) -> Tensor:
        codes = self.project(state["basis"], _finite(query))
        return vote(state["codes"], state["members"], codes.mT, self.neighbours)


class NonNegativeHead(SubspaceHead):
    """Signed features are split into positive and negative parts, so the basis may be [B, k, 2D].

    `iterations` bounds the fit; `auto` is the solver's own count.
    """

    def __init__(
        self, rank: int = 30, solver: str = "fast", neighbours: int = 5, iterations: int | str = "auto"
    ) -> None:
        super().__init__(rank, solver, neighbours)
        require_count("model.iterations", iterations, or_word="auto")
        default = paper.ITERATIONS if solver == "paper" else fast.SWEEPS
        self.iterations = iterations if isinstance(iterations, int) else default

    @abstractmethod
    def solve(self, x: Tensor, members: Tensor) -> Factors:
        """From non-negative x [B, N, M] and members [B, C, N]."""

    def factorise(self, support: Tensor, members: Tensor) -> Factors:
        # An all-zero negative part would change nothing, so it doesn't matter which episodes share the batch.
        return self.solve(_split_by_sign(support) if support.amin() < 0 else support, members)

    def project(self, basis: Tensor, query: Tensor) -> Tensor:
        x = _split_by_sign(query) if basis.shape[2] > query.shape[2] else query.relu()
        return paper.project(basis, x, self.iterations) if self.solver == "paper" else fast.project(basis, x)


def _split_by_sign(features: Tensor) -> Tensor:
    return torch.cat([features, -features], dim=2).relu_()


def _finite(features: Tensor) -> Tensor:
    if not features.sum().isfinite():
        raise UserError("Some features are NaN or infinite, so they can't be factorised. Check the backbone's weights.")
    return features
