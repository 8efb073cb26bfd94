"""Images decoded once, in parallel, into the cache."""

import io
from dataclasses import asdict
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fsl.data.catalog import Catalog, Rows
from fsl.errors import UserError, bullets, counted
from fsl.images.decoding import DECODER_VERSION
from fsl.images.levels import UnreadableImage
from fsl.images.resize import Resize
from fsl.images.sources import ImageSource, for_each_image
from fsl.progress import progress
from fsl.storage.cache import RowCache

SHARD_BYTES = 64 * 2**20
THUMBNAIL_SIDE = 224


def decoding_recipe(resize: Resize) -> dict[str, object]:
    """Return all that decides an image's decoded pixels, apart from its content, for use in cache keys."""
    return {"decoder": DECODER_VERSION, **asdict(resize)}


def decode(source: ImageSource, image_id: str, resize: Resize) -> NDArray[np.uint8]:
    """Return one image's resized pixels, of shape [size, size, 3]."""
    # At twice the final size, a JPEG's reduced decoding is close to a full one.
    image = source.open(image_id, 2 * resize.size, resize.scaling)
    return resize(image)


def thumbnail(source: ImageSource, image_id: str) -> bytes:
    """Return a small JPEG of an image, with none of the file's tags."""
    image = source.open(image_id, least_side=THUMBNAIL_SIDE)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.info.clear()
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()


class DecodedImages:
    """The pixels of some of a catalog's rows. Making one decodes whichever of them the cache lacks."""

    def __init__(self, catalog: Catalog, rows: Rows, resize: Resize) -> None:
        self._catalog = catalog
        self._cache = RowCache("images", decoding_recipe(resize))
        uncached = self._cache.missing(catalog.column("digest", rows))
        self._decode_into_cache(rows[uncached], resize)

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        """Return the rows' pixels, of shape [len(rows), size, size, 3]."""
        return self._cache.read(self._catalog.column("digest", rows))

    def _decode_into_cache(self, rows: Rows, resize: Resize) -> None:
        """Cache every readable image, a shard at a time, and then report all the unreadable ones together."""
        decode_one = partial(decode, self._catalog.source, resize=resize)
        images_per_shard = SHARD_BYTES // (3 * resize.size**2)
        faults = []
        with progress("Decoding", len(rows), "images") as bar:
            for start in range(0, len(rows), images_per_shard):
                shard = rows[start : start + images_per_shard]
                ids = self._catalog.column("id", shard)
                digests = self._catalog.column("digest", shard)
                pixels_by_digest = {}
                for image_id, digest, result in zip(ids, digests, for_each_image(decode_one, ids), strict=True):
                    if isinstance(result, UnreadableImage):
                        faults.append(f"{image_id}: {result}")
                    else:
                        pixels_by_digest[digest] = result
                    bar.update()
                if pixels_by_digest:
                    pixels = np.stack(list(pixels_by_digest.values()))
                    self._cache.add(list(pixels_by_digest), pixels)
        if faults:
            count = counted(len(faults), "image")
            raise UserError(f"Can't read {count}. Replace each with a good copy:{bullets(faults)}")


def has_small_images(catalog: Catalog, longest_side: int = 64, samples: int = 9) -> bool:
    """Tell whether most images are thumbnails, judging by a few that are spread through the catalog."""

    def is_small(image_id: str) -> bool:
        image = catalog.source.open(image_id, longest_side + 1)
        return max(image.size) <= longest_side

    rows = np.linspace(0, len(catalog) - 1, samples).astype(np.int64)
    answers = list(for_each_image(is_small, catalog.column("id", rows)))
    return answers.count(True) > samples / 2
