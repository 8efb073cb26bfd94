"""The k-nearest-neighbour vote that ends every head of the subspace paper."""

import torch
from torch import Tensor

SAME_DISTANCE = 1e-5


def vote(support: Tensor, members: Tensor, query: Tensor, neighbours: int) -> Tensor:
    """Scores [B, Q, C] from support [B, N, D], members [B, C, N] and query [B, Q, D].

    A class scores its votes, plus up to half a vote for how near its nearest support is. That breaks ties and gives
    AUC a continuous score. No more neighbours vote than the episode's smallest class has supports.
    """
    origin = support.mean(dim=1, keepdim=True)
    distances = torch.cdist(query - origin, support - origin, compute_mode="use_mm_for_euclid_dist")
    voters = members.sum(dim=2).amin(dim=1).clamp_max(neighbours).view(-1, 1, 1)
    nearest = distances.topk(min(neighbours, support.shape[1]), dim=2, largest=False).values
    last = nearest.gather(2, voters.long().expand(-1, query.shape[1], 1) - 1)
    # Sparse codes often put many supports equally far away. They share the last votes, or rounding would cast them.
    inside = (distances < last * (1 - SAME_DISTANCE)).to(query.dtype)
    tied = (distances <= last * (1 + SAME_DISTANCE)).to(query.dtype) - inside
    votes = (inside + tied * (voters - inside.sum(dim=2, keepdim=True)) / tied.sum(dim=2, keepdim=True)) @ members.mT

    labels = members.max(dim=1, keepdim=True).indices.expand_as(distances)
    closest = votes.scatter_reduce(2, labels, distances, "amin", include_self=False)
    return votes + (1 - closest / closest.sum(dim=2, keepdim=True).clamp_min(torch.finfo(query.dtype).tiny)) / 2
