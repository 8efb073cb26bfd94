"""Embedding each image once."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fsl.backbones import Backbone
from fsl.data.catalog import Rows
from fsl.data.decoded import DecodedImages
from fsl.engine.augment import as_images

# Small on a CPU, where the activations should stay in its cache.
PIXELS_A_BATCH = {"cpu": 2**18}
PIXELS_A_BATCH_ON_ACCELERATORS = 2**23


def embed(backbone: Backbone, images: DecodedImages, rows: Rows, size: int, device: torch.device) -> Iterator[Tensor]:
    """Float32 features [n, D] on the CPU, a batch of `rows` at a time. The caller sets eval mode and the precision."""
    batch_size = max(1, PIXELS_A_BATCH.get(device.type, PIXELS_A_BATCH_ON_ACCELERATORS) // size**2)
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        # Kernels are picked by shape, so the last batch is filled up: an image's features can't depend on its place.
        pixels = torch.from_numpy(images[np.resize(batch, batch_size)]).to(device)
        with torch.no_grad():
            features = backbone(as_images(pixels))
        yield features[: len(batch)].float().cpu()
