"""The factors that the non-negative solvers share, and the objectives that they minimise."""

from typing import NamedTuple

import torch
from torch import Tensor


class Factors(NamedTuple):
    """x ≈ codesᵀ basis. DNMF also has members ≈ codesᵀ label_basis, where label_basis = Aᵀ is [B, k, C]."""

    basis: Tensor  # [B, k, M]
    codes: Tensor  # [B, k, N]
    label_basis: Tensor | None = None


def seeded_uniform(x: Tensor, rank: int, length: int, seed: int) -> Tensor:
    """Values [B, rank, length] in 0..1: the same for every episode, on every device, and for any longer `length`."""
    values = torch.rand(length, rank, generator=torch.Generator().manual_seed(seed)).T
    return values.to(x).repeat(len(x), 1, 1)


def random_start(x: Tensor, rank: int) -> Factors:
    return Factors(seeded_uniform(x, rank, x.shape[2], seed=0), seeded_uniform(x, rank, x.shape[1], seed=1))


def rescaled(factors: Factors, balanced: bool) -> Factors:
    """The same products, with each component's free scale fixed, as k-NN depends on it. An unused one is zeroed.

    `balanced` makes a component's mean code equal to its basis row's length. Otherwise the mean is 1, which suits
    components that each stand for one sample or class: with unequal codes, k-NN would favour the shortest.
    """
    use = factors.codes.mean(dim=2, keepdim=True)
    share = use * torch.linalg.vector_norm(factors.basis, dim=2, keepdim=True)
    use = torch.where(share > 1e-5 * share.amax(dim=1, keepdim=True), use / share.sqrt() if balanced else use, 0)
    label_basis = None if factors.label_basis is None else factors.label_basis * use
    return Factors(factors.basis * use, torch.where(use > 0, factors.codes / use, 0), label_basis)


def _squared_norm(matrices: Tensor) -> Tensor:
    return matrices.square().sum(dim=(1, 2))


def nmf_objective(x: Tensor, factors: Factors) -> Tensor:
    """‖X − UVᵀ‖², [B]."""
    return _squared_norm(x - factors.codes.mT @ factors.basis)


def dnmf_objective(x: Tensor, members: Tensor, factors: Factors, alpha: float) -> Tensor:
    """‖X − UVᵀ‖² + α‖Q − AVᵀ‖², [B]."""
    assert factors.label_basis is not None
    return nmf_objective(x, factors) + alpha * _squared_norm(members - factors.label_basis.mT @ factors.codes)


def scnmfs_objective(x: Tensor, factors: Factors, beta: float) -> Tensor:
    """‖X − UZᵀQ‖² + β‖U‖², [B], where the codes are ZᵀQ."""
    return nmf_objective(x, factors) + beta * _squared_norm(factors.basis)
