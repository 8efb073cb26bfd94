"""The uncentred SVD subspace. Rows of the basis beyond the rank of X are zero."""

import torch
from torch import Tensor


def by_svd(x: Tensor, rank: int) -> Tensor:
    """The leading right singular vectors [B, min(rank, N, M), M] of x [B, N, M]."""
    _, values, vectors = torch.linalg.svd(_off_apple_gpu(x), full_matrices=False)
    return (vectors * _significant(values, x))[:, :rank].to(x.device)


def by_gram_matrix(x: Tensor, rank: int) -> Tensor:
    """The same subspace from the smaller of XXᵀ and XᵀX. Squaring costs half the digits, so it is done in float64."""
    wide = _off_apple_gpu(x).double()
    few_samples = x.shape[1] < x.shape[2]
    squares, vectors = torch.linalg.eigh(wide @ wide.mT if few_samples else wide.mT @ wide)
    values, vectors = squares.flip(1)[:, :rank].clamp_min(0).sqrt(), vectors.mT.flip(1)[:, :rank]
    kept = _significant(values, x)
    if few_samples:
        vectors = vectors @ wide / torch.where(kept, values.unsqueeze(2), 1)
    return (vectors * kept).to(x.dtype).to(x.device)


def _significant(singular_values: Tensor, x: Tensor) -> Tensor:
    """[B, r, 1]: NumPy's rule for a matrix's rank, at the precision that features have."""
    noise = singular_values[:, :1] * max(x.shape[1:]) * torch.finfo(torch.float32).eps
    return (singular_values > noise).unsqueeze(2)


def _off_apple_gpu(x: Tensor) -> Tensor:
    return x.cpu() if x.device.type == "mps" else x
