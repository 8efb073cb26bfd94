"""Non-negative least squares for many right-hand sides, one row of the solution at a time (HALS)."""

import torch
from torch import Tensor


def descend(
    factor: Tensor, gram: Tensor, target: Tensor, sweeps: int = 1, relaxation: float = 1, floor: Tensor | None = None
) -> Tensor:
    """Lower ½ tr(Fᵀ gram F) − tr(Fᵀ target) in place over factor F [B, k, n] ≥ 0, or ≥ floor [n].

    Each row moves `relaxation` times as far as its exact minimum; between 0 and 2 that never raises the objective.
    """
    diagonal = gram.diagonal(dim1=1, dim2=2).unsqueeze(2)
    # A row that the objective doesn't depend on stays as it is.
    step = torch.where(diagonal > torch.finfo(gram.dtype).tiny ** 0.5, relaxation / diagonal, 0)
    mixing = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device) - step * gram
    # Row by row in memory, because batched BLAS wants each product's output in one piece.
    pulls = torch.mul(target.transpose(0, 1), step.transpose(0, 1), out=target.new_empty(target.transpose(0, 1).shape))
    weights, rows = mixing.unsqueeze(2).unbind(1), factor.unsqueeze(2).unbind(1)
    least = factor.new_zeros(()) if floor is None else floor
    for sweep in range(sweeps):
        sums = pulls if sweep == sweeps - 1 else pulls.clone()
        for row, weight, total in zip(rows, weights, sums.unsqueeze(2).unbind(0), strict=True):
            torch.maximum(total.baddbmm_(weight, factor), least, out=row)
    return factor
