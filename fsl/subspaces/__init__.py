"""Batched SVD, NMF, DNMF and SCNMFS solvers, in pure torch.

The paper factorises X ≈ UVᵀ with one sample a column. Here samples are rows, so for B episodes of N samples with M
features, `x` is [B, N, M], `basis` = Uᵀ is [B, k, M], `codes` = Vᵀ is [B, k, N] and `members` = Q is [B, C, N].
Every solver runs a fixed number of steps from a fixed start, so an episode's result never depends on its batch.
"""
