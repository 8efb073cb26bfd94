"""The paper's objectives, minimised by over-relaxed coordinate descent from a start among the samples."""

import torch
from torch import Tensor

from fsl.subspaces.coordinate_descent import descend
from fsl.subspaces.factors import Factors, rescaled

# Set on validation episodes, so that the objective is as low as after the paper's 3000 iterations.
SWEEPS = 32
RELAXATION = 1.6
# With few samples a sweep over the codes costs far less than one over the basis, so it is repeated.
CODE_SWEEPS = 3
PROJECTION_STEPS = 30
# How much of SCNMFS's objective its penalty is left to make up.
PENALTY_SHARE = 1e-6


def nmf(x: Tensor, rank: int, sweeps: int = SWEEPS) -> Factors:
    return rescaled(_factorise(x, rank, sweeps), balanced=rank < x.shape[1])


def dnmf(x: Tensor, members: Tensor, rank: int, alpha: float, sweeps: int = SWEEPS) -> Factors:
    """The objective is NMF's on X stacked over √α Q, with the basis's label part free to be negative."""
    features, classes = x.shape[2], members.shape[1]
    stacked = torch.cat([x, alpha**0.5 * members.mT], dim=2)
    floor = torch.cat([x.new_zeros(features), x.new_full((classes,), -torch.inf)])
    basis, codes, _ = _factorise(stacked, rank, sweeps, floor)
    factors = Factors(basis[..., :features], codes, basis[..., features:] / (alpha**0.5 or 1))
    return rescaled(factors, balanced=rank < x.shape[1])


def scnmfs(x: Tensor, members: Tensor, rank: int, beta: float, sweeps: int = SWEEPS) -> Factors:
    """The data term is the scatter within classes, which is fixed, plus a size-weighted NMF of the class means.

    The penalty has no minimum, since U can shrink while Z grows; it is scaled down until it is negligible.
    """
    roots = members.sum(dim=2, keepdim=True).sqrt()
    weighted_means = members @ x / roots
    basis, weighted_codes, _ = _factorise(weighted_means, rank, sweeps)
    basis, class_codes, _ = rescaled(Factors(basis, weighted_codes / roots.mT), balanced=False)
    energy, penalty = (each.square().sum(dim=(1, 2), keepdim=True) for each in (weighted_means, basis))
    scale = torch.where(beta * penalty > PENALTY_SHARE * energy, PENALTY_SHARE * energy / (beta * penalty), 1).sqrt()
    return Factors(basis * scale, class_codes @ members / scale)


def project(basis: Tensor, x: Tensor, steps: int = PROJECTION_STEPS) -> Tensor:
    """Non-negative least-squares codes [B, k, Q] for x [B, Q, M], by ADMM.

    Coordinate descent would crawl where the basis rows point much the same way, as non-negative features often do.
    """
    gram = basis @ basis.mT
    squares = gram.diagonal(dim1=1, dim2=2).unsqueeze(2)
    scale = torch.where(squares > torch.finfo(x.dtype).tiny ** 0.5, squares.rsqrt(), 0)
    cosines, target = gram * scale * scale.mT, basis @ x.mT * scale
    # About the mean of the eigenvalues that are left once the common direction is set aside.
    mean_cosine = cosines.sum(dim=(1, 2), keepdim=True) / (scale > 0).sum(dim=1, keepdim=True).clamp_min(1) ** 2
    penalty = (1 - mean_cosine).clamp_min(1e-5)
    inverse = torch.linalg.inv_ex(cosines + penalty * torch.eye(gram.shape[1], device=x.device)).inverse
    # The codes are the positive part of `state`, and the scaled multipliers its negative part.
    fitted, state = inverse @ target, torch.zeros_like(target)
    inverse *= penalty
    for _ in range(steps):
        state = state.lerp(state.clamp_max(0).add_(fitted).baddbmm_(inverse, state.abs()), RELAXATION)
    return state.relu_().mul_(scale)


def _factorise(x: Tensor, rank: int, sweeps: int, floor: Tensor | None = None) -> Factors:
    if rank >= x.shape[1]:  # The samples are their own exact factorisation.
        identity = torch.eye(rank, x.shape[1], dtype=x.dtype, device=x.device).expand(len(x), -1, -1)
        return Factors(identity @ x, identity)
    # Every sample starts with a little of every component. Sparser starts end as low, but classify a little worse.
    codes = project(_start(x, rank), x, PROJECTION_STEPS // 3)
    codes += codes.mean(dim=2, keepdim=True)
    basis = x.new_zeros(len(x), rank, x.shape[2])
    for _ in range(sweeps):
        descend(basis, codes @ codes.mT, codes @ x, 1, RELAXATION, floor)
        descend(codes, basis @ basis.mT, basis @ x.mT, CODE_SWEEPS, RELAXATION)
    return Factors(basis, codes)


def _start(x: Tensor, rank: int) -> Tensor:
    """A basis [B, rank, M] of the samples that, one after another, explain most of what is left of the others."""
    left = x @ x.mT
    noise = left.diagonal(dim1=1, dim2=2).amax(dim=1, keepdim=True) * 1e-5 + torch.finfo(x.dtype).tiny
    episodes, chosen = torch.arange(len(x), device=x.device), []
    for _ in range(rank):
        lengths = left.diagonal(dim1=1, dim2=2).maximum(noise)
        best = (torch.linalg.vector_norm(left, dim=2) / lengths.sqrt()).argmax(dim=1)
        direction = (left[episodes, best] / lengths[episodes, best, None].sqrt()).unsqueeze(1)
        left.addcmul_(direction.mT, direction, value=-1)
        chosen.append(best)
    return x[episodes.unsqueeze(1), torch.stack(chosen, dim=1)]
