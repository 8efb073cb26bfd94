"""How sparse the factors of the supports are, and how alike DNMF's and SCNMFS's are (Fan, Cai and Niranjan, 2024)."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles
from torch import Tensor

from fsl.heads import DNMF, NMF, SCNMFS
from fsl.reports.document import Picture
from fsl.reports.figures import lines

RANKS = (2, 5, 10, 20, 30, 50, 70)
PAIR = "DNMF with SCNMFS"


def sparsity(vectors: Tensor) -> float:
    """Return the mean sparseness of the non-zero rows of vectors [n, d]: 0 for equal entries, and 1 for a single one.

    The measure is Hoyer's (2004, https://arxiv.org/abs/cs/0408058):

    1. Divide a row's L1 norm by its L2 norm. The ratio runs from 1, for a single entry, to √d, for equal entries.
    2. Rescale it as (√d - ratio) / (√d - 1).
    """
    non_zero = vectors[vectors.any(dim=1)].double()
    ratios = non_zero.norm(p=1, dim=1) / non_zero.norm(p=2, dim=1)
    largest_ratio = vectors.shape[1] ** 0.5
    sparseness = (largest_ratio - ratios) / (largest_ratio - 1)
    return float(sparseness.mean())


def canonical_correlation(first: Tensor, second: Tensor) -> float:
    """Return the mean canonical correlation of the columns of first [n, a] and second [n, b]; NaN if one is constant.

    The method is Björck and Golub's (1973):

    1. Centre each column.
    2. Find the principal angles between the two column spaces. Their cosines are the canonical correlations.
    """
    first = first - first.mean(dim=0)
    second = second - second.mean(dim=0)
    if not first.any() or not second.any():
        return np.nan
    angles = subspace_angles(first.numpy(), second.numpy())
    return float(np.cos(angles).mean())


def pictures(support: Tensor, labels: Tensor, solver: str) -> list[Picture]:
    """Plot the sparsity and the canonical correlation against the rank, for support [N, D] with labels [N]."""
    sparsities: dict[str, pd.DataFrame] = defaultdict(pd.DataFrame)
    correlations: dict[str, pd.DataFrame] = defaultdict(pd.DataFrame)
    n_classes = int(labels.max()) + 1
    for rank in (rank for rank in RANKS if rank <= support.shape[1]):
        bases = {}  # Each is [K, D].
        codes = {}  # Each is [N, K].
        for head in (DNMF, NMF, SCNMFS):
            name = head.__name__
            state = head(rank, solver).fit(support[None], labels[None], n_classes)
            bases[name] = state["basis"][0]
            codes[name] = state["codes"][0]
            sparsities["Basis"].loc[rank, name] = sparsity(bases[name])
            sparsities["Codes"].loc[rank, name] = sparsity(codes[name])
        correlations["Basis"].loc[rank, PAIR] = canonical_correlation(bases["DNMF"].T, bases["SCNMFS"].T)
        correlations["Codes"].loc[rank, PAIR] = canonical_correlation(codes["DNMF"], codes["SCNMFS"])

    of_sparsity = f"Of the factors of these supports, by the {solver} solvers."
    of_correlation = "It nears 1 by construction as the rank nears the number of supports."
    return [
        Picture("Sparsity", lines(sparsities, "Rank", "Hoyer sparsity"), of_sparsity),
        Picture("Canonical correlation", lines(correlations, "Rank", "Mean correlation"), of_correlation),
    ]
