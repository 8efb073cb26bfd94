"""How far images lie from the labelled ones, and how far is usual."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fsl.metrics.calibration import conformal_threshold

# The share of ordinary new images that should not be flagged as unfamiliar.
FAMILIAR_SHARE = 0.95
IMAGES_PER_BATCH = 512


def familiar_distance(distances: Tensor, groups: Tensor) -> float:
    """Return the distance that most new images are within, from the labelled ones' distances [N] to other patients."""
    return conformal_threshold(distances.numpy(), groups.numpy(), FAMILIAR_SHARE)


def as_vectors(features: Tensor) -> Tensor:
    """Return features [N, D] as they are, and the means [N, D] of maps [N, D, h, w]."""
    if features.ndim == 4:
        return features.mean(dim=(2, 3))
    return features


def cosine_distances(queries: Tensor, features: Tensor) -> Tensor:
    """Return the cosine distances [Q, N] between queries [Q, D] and features [N, D]."""
    lengths = features.norm(dim=1).clamp_min(1e-12)
    similarities = normalize(queries, dim=1) @ features.T / lengths
    return 1 - similarities


def distances_to_other_patients(features: Tensor, groups: Tensor) -> Tensor:
    """Return the distance from each image to the nearest of another patient, [N]. With one patient it is infinite."""
    features = as_vectors(features)
    nearest = []
    # Batches avoid holding all N x N distances at once.
    for start in range(0, len(features), IMAGES_PER_BATCH):
        batch = slice(start, start + IMAGES_PER_BATCH)
        distances = cosine_distances(features[batch], features)
        same_patient = groups[batch, None] == groups
        nearest.append(distances.masked_fill(same_patient, torch.inf).amin(dim=1))
    return torch.cat(nearest)
