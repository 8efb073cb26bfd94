"""Images decoded once, in parallel, into the cache."""

import io
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fsl.data.case import Picture
from fsl.data.catalog import Catalog, Rows
from fsl.errors import UserError, bullets, counted
from fsl.images.decoding import DECODER_VERSION
from fsl.images.framings import CROP, PAD
from fsl.images.resize import Resize
from fsl.images.sources import ImageSource, described, for_each_image, read_each
from fsl.progress import progress
from fsl.storage.cache import SHARD_BYTES, RowCache

THUMBNAIL_SIDE = 224
SMALL_SIDE = 64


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


class DecodedPictures:
    """The pixels of some pictures. Making one decodes whichever of them the cache lacks."""

    def __init__(self, source: ImageSource, pictures: Sequence[Picture], resize: Resize) -> None:
        self._cache = RowCache("images", decoding_recipe(resize))
        uncached = self._cache.missing([picture.digest for picture in pictures])
        self._decode_into_cache(source, [pictures[position] for position in uncached], resize)

    def read(self, pictures: Sequence[Picture]) -> NDArray[np.uint8]:
        """Return the pixels [len(pictures), size, size, 3]."""
        return self._cache.read([picture.digest for picture in pictures])

    def _decode_into_cache(self, source: ImageSource, pictures: list[Picture], resize: Resize) -> None:
        """Cache every readable picture, a shard at a time, and then report all the unreadable ones together."""
        decode_one = partial(decode, source, resize=resize)
        per_shard = SHARD_BYTES // (3 * resize.size**2)
        faults = []
        with progress("Decoding", len(pictures), "images") as bar:
            for start in range(0, len(pictures), per_shard):
                digests = {picture.id: picture.digest for picture in pictures[start : start + per_shard]}
                pixels, new_faults = read_each(decode_one, list(digests), advance=bar.update)
                faults += described(new_faults)
                if pixels:
                    self._cache.add([digests[image_id] for image_id in pixels], np.stack(list(pixels.values())))
        if faults:
            count = counted(len(faults), "image")
            raise UserError(f"Can't read {count}. Replace each with a good copy:{bullets(faults)}")


class DecodedImages(DecodedPictures):
    """The same for some of a catalog's rows, as training asks for them."""

    def __init__(self, catalog: Catalog, rows: Rows, resize: Resize) -> None:
        super().__init__(catalog.source, catalog.pictures(rows), resize)
        self._catalog = catalog

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        """Return the pixels [P, size, size, 3] of the rows' pictures, one case after another."""
        return self.read(self._catalog.pictures(rows))


def framing_of(catalog: Catalog) -> str:
    """Return the framing that suits a data set. Only where its subjects are known to be centred is anything cut off."""
    return CROP if catalog.is_centred else PAD


def has_small_images(catalog: Catalog) -> bool:
    """Tell whether most images are thumbnails, judging by a few that are spread through the catalog."""
    rows = np.linspace(0, len(catalog) - 1, 9).astype(np.int64)
    ids = [picture.id for picture in catalog.pictures(rows)]
    are_small = for_each_image(lambda image: max(catalog.source.open(image, SMALL_SIDE + 1).size) <= SMALL_SIDE, ids)
    return list(are_small).count(True) > len(ids) / 2
