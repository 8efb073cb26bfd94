"""Our images and episodes as plain tensors, for training loops of other kinds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from fsl.data.catalog import Catalog, Rows
from fsl.data.decoded import DecodedImages, framing_of
from fsl.episodes.sampler import EpisodeSampler
from fsl.images.resize import Resize
from fsl.models.augment import as_images


class EpisodeTensors(NamedTuple):
    """One episode of N supports and Q queries. Pixel values are in 0..1."""

    support: Tensor  # [N, 3, S, S]
    support_labels: Tensor  # [N]
    query: Tensor  # [Q, 3, S, S]
    query_labels: Tensor  # [Q]


class ImageDataset(Dataset[tuple[Tensor, int]]):
    """Pairs of an image [3, S, S] in 0..1 and its class's position in `catalog.class_names`."""

    def __init__(self, catalog: Catalog, rows: Rows, image_size: int) -> None:
        numbers = {name: number for number, name in enumerate(catalog.class_names)}
        self.labels = [numbers[name] for name in catalog.column("label", rows)]
        self._rows = rows
        self._images = DecodedImages(catalog, rows, Resize(image_size, framing=framing_of(catalog)))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = _read(self._images, self._rows[[index]])[0]
        return image, self.labels[index]


def episode_tensors(catalog: Catalog, sampler: EpisodeSampler, count: int, image_size: int) -> Iterator[EpisodeTensors]:
    """Yield a sampler's first episodes as tensors, with no augmentation.

    Args:
        catalog: The catalog that the sampler draws from.
        sampler: A data module's `train_sampler`, `val_sampler` or `test_sampler`.
        count: How many episodes to yield.
        image_size: The side S that images are resized to.

    Example:
        >>> data = fsl.EpisodeDataModule(fsl.load_catalog("digits"), fsl.Protocol(way=5, shot=1))
        >>> next(episode_tensors(data.catalog, data.test_sampler, count=10, image_size=28)).support.shape
        torch.Size([5, 3, 28, 28])
    """
    episodes = sampler.draw(range(count))
    images = DecodedImages(
        catalog, np.union1d(episodes.support, episodes.query), Resize(image_size, framing=framing_of(catalog))
    )
    for place in range(count):
        yield EpisodeTensors(
            support=_read(images, episodes.support[place]),
            support_labels=torch.from_numpy(episodes.support_labels[place]),
            query=_read(images, episodes.query[place]),
            query_labels=torch.from_numpy(episodes.query_labels[place]),
        )


def _read(images: DecodedImages, rows: Rows) -> Tensor:
    return as_images(torch.from_numpy(images[rows])).contiguous()
