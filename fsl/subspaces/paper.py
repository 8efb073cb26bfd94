"""The multiplicative updates of Fan, Cai and Niranjan (2024), as published."""

import torch
from torch import Tensor

from fsl.subspaces.factors import Factors

ITERATIONS = 3000


def nmf(x: Tensor, start: Factors, iterations: int = ITERATIONS) -> Factors:
    """U ← U ⊙ XV / UVᵀV, then V ← V ⊙ XᵀU / VUᵀU."""
    basis, codes, _ = start
    for _ in range(iterations):
        basis = _scaled(basis, codes @ x, codes @ codes.mT @ basis)
        codes = _scaled(codes, basis @ x.mT, basis @ basis.mT @ codes)
    return Factors(basis, codes)


def dnmf(x: Tensor, members: Tensor, start: Factors, alpha: float, iterations: int = ITERATIONS) -> Factors:
    """U as in NMF; V with the label term's positive and negative parts on opposite sides; then A ← QV(VᵀV)†.

    The objective may rise at a step. The negative part is a magnitude: read otherwise, the update turns V negative.
    """
    basis, codes, _ = start
    label_basis = _least_squares(codes, members)
    for _ in range(iterations):
        basis = _scaled(basis, codes @ x, codes @ codes.mT @ basis)
        wanted, fitted = alpha * label_basis @ members, alpha * label_basis @ label_basis.mT @ codes
        codes = _scaled(
            codes,
            basis @ x.mT + (-fitted).relu() + wanted.relu(),
            basis @ basis.mT @ codes + fitted.relu() + (-wanted).relu(),
        )
        label_basis = _least_squares(codes, members)
    return Factors(basis, codes, label_basis)


def scnmfs(x: Tensor, members: Tensor, start: Factors, beta: float, iterations: int = ITERATIONS) -> Factors:
    """U ← U ⊙ XQᵀZ / (UZᵀQQᵀZ + βU), then Z ← Z ⊙ QXᵀU / QQᵀZUᵀU. `start.codes` is Zᵀ, [B, k, C].

    X appears only in the class sums QXᵀ, and QQᵀ is the diagonal of class sizes.
    """
    basis, class_codes, _ = start
    sums, sizes = members @ x, members.sum(dim=2).unsqueeze(1)
    for _ in range(iterations):
        weighted = class_codes * sizes
        basis = _scaled(basis, class_codes @ sums, torch.baddbmm(basis, class_codes, weighted.mT @ basis, beta=beta))
        class_codes = _scaled(class_codes, basis @ sums.mT, basis @ basis.mT @ weighted)
    return Factors(basis, class_codes @ members)


def project(basis: Tensor, x: Tensor, iterations: int = ITERATIONS) -> Tensor:
    """Non-negative codes [B, k, Q] for x [B, Q, M]: NMF's V update with U fixed."""
    gram, target = basis @ basis.mT, basis @ x.mT
    codes = torch.ones_like(target)
    for _ in range(iterations):
        codes = _scaled(codes, target, gram @ codes)
    return codes


def _scaled(factor: Tensor, numerator: Tensor, denominator: Tensor) -> Tensor:
    """factor ⊙ numerator / denominator. A feature that is zero throughout would otherwise give 0 / 0."""
    limits = torch.finfo(factor.dtype)
    # The floor keeps products of two entries clear of subnormal numbers, which are very slow on many processors.
    return (factor * numerator).div_(denominator.add_(limits.eps**2)).clamp_min_(limits.tiny**0.4)


def _least_squares(codes: Tensor, members: Tensor) -> Tensor:
    """Aᵀ = (VᵀV)† VᵀQᵀ, [B, k, C]. Squaring V's condition number needs float64, which an Apple GPU lacks."""
    device = "cpu" if codes.device.type == "mps" else codes.device
    wide_codes, wide_members = codes.to(device).double(), members.to(device).double()
    inverse = torch.linalg.pinv(wide_codes @ wide_codes.mT, rtol=1e-12, hermitian=True)
    return (inverse @ (wide_codes @ wide_members.mT)).to(codes.dtype).to(codes.device)
