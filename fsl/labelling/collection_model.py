"""The model that `suggest` and `label` look at a collection with."""

from collections.abc import Generator, Sequence

import torch

from fsl.labelling.collection import Collection
from fsl.models.features import Chunk
from fsl.models.model import Model


class CollectionModel:
    """A head, and the backbone that embeds a collection's images for it."""

    def __init__(self, model: Model, collection: Collection, device: torch.device) -> None:
        self.head = model.eval().head
        self.image_size = model.image_size
        self._embedder = model.embedder(device)
        self._source = collection.catalog.source

    def embed(self, ids: Sequence[str]) -> Generator[Chunk, None, None]:
        """Yield the images' features a few at a time, through the cache that `fit` and `predict` use."""
        return self._embedder.stream(self._source, ids, task="Embedding")
