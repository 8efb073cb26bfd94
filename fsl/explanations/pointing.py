"""The pointing game (Zhang et al., 2016, https://arxiv.org/abs/1608.00507): does a map's peak fall on the lesion?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fsl.data.readers.busi import lesion_mask
from fsl.episodes.sampler import Episodes
from fsl.explanations.activation import MAP_SIZE, activation_maps, peaks_inside
from fsl.explanations.context import EpisodeContext
from fsl.heads.subspace import SubspaceHead
from fsl.images.resize import to_square
from fsl.percentages import percent
from fsl.progress import progress
from fsl.reports.exports import Table

BASELINE = "Always the centre"


def play_pointing_game(
    context: EpisodeContext, episodes: Episodes, heads: Mapping[str, SubspaceHead | None], root: Path
) -> Table:
    """Measure how often each head's activation map peaks inside the lesion, on the BUSI images under `root`.

    1. In each episode, fit each head on the supports, and draw the map of every query that has a lesion.
    2. Count a hit where the map's highest point is inside the lesion's mask.
    3. As a baseline, count how often the image's centre is inside it.
    """
    rows = np.unique(episodes.query)
    masks = lesion_masks(root, context.catalog.column("id", rows), context.resize.framing)
    feature_maps = context.feature_maps(rows)
    features = context.channel_features(rows)
    has_lesion = masks.flatten(1).any(dim=1).numpy()
    centre_is_inside = masks[:, MAP_SIZE // 2, MAP_SIZE // 2]

    hits: dict[str, list[Tensor]] = defaultdict(list)
    with progress("Pointing", len(episodes.indices), "episodes") as bar:
        for number in range(len(episodes.indices)):
            support = context.channel_features(episodes.support[number])
            labels = torch.from_numpy(episodes.support_labels[number])
            queries = np.searchsorted(rows, episodes.query[number])  # As positions in `rows`.
            queries = queries[has_lesion[queries]]
            if len(queries) > 0:
                for name, head in heads.items():
                    _, maps = activation_maps(head, support, labels, features[queries], feature_maps[queries])
                    hits[name].append(peaks_inside(maps, masks[queries]))
            hits[BASELINE].append(centre_is_inside[queries])
            bar.update()

    rates = [[name, percent(float(torch.cat(by_episode).float().mean()))] for name, by_episode in hits.items()]
    caption = (
        f"Over the queries of {len(episodes.indices)} episodes, which are {has_lesion.sum()} images with a lesion."
    )
    return Table("Peaks inside the lesion", ["Method", "%"], rates, caption)


def lesion_masks(root: Path, image_ids: Iterable[str], framing: str) -> Tensor:
    """Return the masks [R, S, S] of R BUSI images, at the size S of an activation map. With no mask, it is empty."""
    masks = []
    for image_id in image_ids:
        mask = lesion_mask(root / image_id)
        if mask is None:
            masks.append(np.zeros((MAP_SIZE, MAP_SIZE), dtype=bool))
        else:
            picture = Image.fromarray(mask).convert("L")
            masks.append(to_square(picture, MAP_SIZE, framing, Image.Resampling.NEAREST) > 0)
    return torch.from_numpy(np.stack(masks))
