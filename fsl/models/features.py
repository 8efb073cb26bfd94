"""Embedding each image once, and keeping the features for later runs."""

from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fsl import pools
from fsl.backbones import Backbone
from fsl.backbones.module import ModuleBackbone
from fsl.data.case import Picture
from fsl.data.catalog import Catalog, Rows
from fsl.data.decoded import DecodedPictures, decode, decoding_recipe
from fsl.errors import UserError
from fsl.heads.calling import full_float32
from fsl.images.resize import Resize
from fsl.images.sources import ImageSource, read_each
from fsl.models.augment import as_images, crop_warps, warp
from fsl.models.digests import attributes_digest, code_digest, is_library_class, weights_digest
from fsl.progress import forecast_progress
from fsl.storage.cache import RowCache, digest_json
from fsl.storage.optional_cache import IMAGES_PER_SHARD, OptionalCache

# A batch is small on a CPU, where the activations should stay in the processor's cache.
PIXELS_PER_BATCH_ON_A_CPU = 2**18
PIXELS_PER_BATCH_ON_AN_ACCELERATOR = 2**23
BATCHES_PER_CHUNK = 8
AUTOCAST_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


class Chunk(NamedTuple):
    """A few images of a stream, embedded.

    Attributes:
        ids: The Q images that could be read, in the order in which they were given. There may be none.
        features: Their features [Q, D], or maps [Q, D, h, w] if the embedder gives those.
        digests: The digests of their contents. Without the cache they are not needed, and the list is empty.
        faults: Why each of the other images couldn't be read, by its id.
    """

    ids: list[str]
    features: Tensor
    digests: list[str]
    faults: dict[str, str]


@dataclass(frozen=True)
class Embedder:
    """Turns cases and images into float32 features on the CPU.

    In its methods, a `copy` above 0 picks a rotated and cropped copy of each image in place of the image itself.

    Attributes:
        backbone: It must be on `device`, and in eval mode.
        precision: Lightning's name for the precision that the backbone runs in.
        as_maps: Whether to give the last spatial maps [N, D, h, w] in place of features [N, D].
        pool: What makes a case's features from those of its pictures.
    """

    backbone: Backbone
    resize: Resize
    device: torch.device
    precision: str = "32-true"
    as_maps: bool = False
    pool: pools.Pool = pools.mean

    @property
    def batch_size(self) -> int:
        pixels = PIXELS_PER_BATCH_ON_A_CPU if self.device.type == "cpu" else PIXELS_PER_BATCH_ON_AN_ACCELERATOR
        return max(1, pixels // self.resize.size**2)

    def compute(self, catalog: Catalog, rows: Rows, copy: int = 0, task: str = "") -> Tensor:
        """Embed cases without the cache of features. A progress bar shows, if there is a `task` to call it by."""
        pictures = catalog.pictures(rows)
        decoded = DecodedPictures(catalog.source, pictures, self.resize)
        with forecast_progress(task, len(pictures)) if task else nullcontext() as advance:
            features = self._of_pictures(decoded, pictures, copy, advance)
        return self._pooled(features, catalog, rows)

    def cached(self, catalog: Catalog, rows: Rows, copy: int = 0) -> Tensor:
        """Embed cases, but not a picture that an earlier run has, with these very weights and preprocessing."""
        cache = RowCache("features", self._recipe(copy))
        pictures = catalog.pictures(rows)
        digests = [picture.digest for picture in pictures]
        missing = [pictures[position] for position in cache.missing(digests)]
        if missing:
            decoded = DecodedPictures(catalog.source, missing, self.resize)
            with forecast_progress("Embedding copies of" if copy else "Embedding", len(missing)) as advance:
                for start in range(0, len(missing), IMAGES_PER_SHARD):
                    shard = missing[start : start + IMAGES_PER_SHARD]
                    features = self._of_pictures(decoded, shard, copy, advance)
                    cache.add([picture.digest for picture in shard], features.numpy())
        return self._pooled(torch.from_numpy(cache.read(digests)), catalog, rows)

    def stream(
        self, source: ImageSource, ids: Sequence[str], use_cache: bool = True, task: str = "Classifying"
    ) -> Generator[Chunk, None, None]:
        """Embed images a chunk at a time, so that memory stays flat, and pass over those that can't be read.

        Pixels are never stored. Features share the cache of `cached`; without `use_cache`, nothing is left behind.
        """
        loss = "these images will be embedded again next time"
        cache = OptionalCache("features", self._recipe(copy=0), loss) if use_cache else None
        chunk_size = BATCHES_PER_CHUNK * self.batch_size
        try:
            with forecast_progress(task, len(ids)) as advance:
                for start in range(0, len(ids), chunk_size):
                    chunk_ids = ids[start : start + chunk_size]
                    yield self._chunk(source, chunk_ids, cache)
                    advance(len(chunk_ids))
        finally:
            if cache:
                cache.flush()  # After Ctrl-C too, so that the next call takes up where this one stopped.

    def of_pixels(self, pixels: NDArray[np.uint8]) -> Tensor:
        """Return the features [N, D] of decoded images [N, S, S, 3]."""
        starts = range(0, len(pixels), self.batch_size)
        return torch.cat([self._embed(pixels[start : start + self.batch_size]) for start in starts])

    def of_images(self, images: Tensor) -> Tensor:
        """Return the features [N, D] of one batch of images [N, 3, S, S] in 0..1, which are on the device."""
        mixed_type = AUTOCAST_TYPES.get(self.precision)
        autocast = torch.autocast(self.device.type, mixed_type, enabled=mixed_type is not None)
        with torch.no_grad(), full_float32(self.device), autocast:
            features = self.backbone.feature_map(images) if self.as_maps else self.backbone(images)
        if not features.isfinite().all():
            raise UserError(
                "The backbone gave features that are NaN or infinite. If it was trained here, lower "
                "train.learning_rate; otherwise check its weights, or try trainer.precision=32."
            )
        return features.float().cpu()

    def _pooled(self, features: Tensor, catalog: Catalog, rows: Rows) -> Tensor:
        return pools.pool_cases(self.pool, features, [len(case.pictures) for case in catalog.cases_at(rows)])

    def _of_pictures(
        self, decoded: DecodedPictures, pictures: list[Picture], copy: int, advance: Callable[[int], None] | None
    ) -> Tensor:
        parts = []
        for start in range(0, len(pictures), self.batch_size):
            batch = pictures[start : start + self.batch_size]
            warps = crop_warps([picture.digest for picture in batch], copy) if copy else None
            parts.append(self._embed(decoded.read(batch), warps))
            if advance:
                advance(len(batch))
        return torch.cat(parts)

    def _chunk(self, source: ImageSource, ids: Sequence[str], cache: OptionalCache | None) -> Chunk:
        digests, faults = read_each(source.digest, ids if cache else [])
        features = cache.find(digests) if cache else {}

        wanted = [image_id for image_id in ids if image_id not in features and image_id not in faults]
        pixels, decoding_faults = read_each(partial(decode, source, resize=self.resize), wanted)
        if pixels:
            fresh = self.of_pixels(np.stack(list(pixels.values())))
            features |= zip(pixels, fresh.numpy(), strict=True)
        if cache:
            for image_id in pixels:
                cache.add(digests[image_id], features[image_id])

        readable = [image_id for image_id in ids if image_id in features]
        in_order = torch.from_numpy(np.array([features[image_id] for image_id in readable], dtype=np.float32))
        readable_digests = [digests[image_id] for image_id in readable if cache]
        return Chunk(readable, in_order, readable_digests, faults | decoding_faults)

    def _embed(self, pixels: NDArray[np.uint8], warps: Tensor | None = None) -> Tensor:
        # Kernels are picked by shape, so a CPU's short batch is filled up: features can't depend on an image's place.
        # An accelerator's batch is so large that filling it would be most of the work.
        length = self.batch_size if self.device.type == "cpu" else len(pixels)
        filled = np.arange(length) % len(pixels)
        images = as_images(torch.from_numpy(pixels[filled]).to(self.device))
        if warps is not None:
            images = warp(images, warps[filled].to(self.device))
        return self.of_images(images)[: len(pixels)]

    def _recipe(self, copy: int) -> dict[str, object]:
        return decoding_recipe(self.resize) | {
            "device": self.device.type,
            "precision": self.precision,
            "copy": copy,
            "maps": self.as_maps,
            "backbone": backbone_digest(self.backbone),
        }


def backbone_digest(backbone: Backbone) -> str:
    """Digest a backbone's weights, structure and code, so that a user who edits theirs never gets stale features."""
    parts = [
        weights_digest(backbone),
        repr(backbone),
        code_digest(backbone),
        backbone.stored_kwargs.get("architecture"),
    ]
    # Those describe our own backbones in full, whose attributes also hold the path of their weights' file.
    if isinstance(backbone, ModuleBackbone) or not is_library_class(type(backbone)):
        parts.append(attributes_digest(backbone))
    return digest_json(parts)
