"""The k-nearest-neighbour vote that ends every head of the subspace paper."""

import torch
from torch import Tensor


def vote(support: Tensor, members: Tensor, query: Tensor, neighbours: int) -> Tensor:
    """Scores [B, Q, C] from support [B, N, D], members [B, C, N] and query [B, Q, D].

    A class scores its votes, plus up to half a vote for how near its nearest support is. That breaks ties and gives
    AUC a continuous score. No more neighbours vote than the episode's smallest class has supports.
    """
    origin = support.mean(dim=1, keepdim=True)
    distances = torch.cdist(query - origin, support - origin, compute_mode="use_mm_for_euclid_dist")
    labels = members.max(dim=1, keepdim=True).indices.expand_as(distances)
    nearest = distances.topk(min(neighbours, support.shape[1]), dim=2, largest=False).indices
    smallest_class = members.sum(dim=2).amin(dim=1).view(-1, 1, 1)
    counts = (torch.arange(nearest.shape[2], device=query.device) < smallest_class).to(query.dtype)

    votes = query.new_zeros(*query.shape[:2], members.shape[1])
    closest = votes.scatter_reduce(2, labels, distances, "amin", include_self=False)
    votes.scatter_add_(2, labels.gather(2, nearest), counts.expand_as(nearest))
    return votes + (1 - closest / closest.sum(dim=2, keepdim=True).clamp_min(torch.finfo(query.dtype).tiny)) / 2
