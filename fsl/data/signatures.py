"""The signatures of pictures, by which copies and blank frames are told. Each is worked out once, into the cache."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fsl.data.case import Picture
from fsl.images.decoding import DECODER_VERSION
from fsl.images.similarity import FREQUENCIES, SIDE, Signatures, signature
from fsl.images.sources import ImageSource, read_each
from fsl.storage.optional_cache import OptionalCache

DECODED_SIDE = 4 * SIDE
RECIPE: dict[str, object] = {"decoder": DECODER_VERSION, "side": SIDE, "frequencies": FREQUENCIES}


def read_signature(source: ImageSource, image_id: str) -> Signatures:
    return signature(source.open(image_id, DECODED_SIDE))


def signatures_of(source: ImageSource, pictures: Sequence[Picture]) -> Signatures:
    """Return the signatures [N, 256] of some pictures. An unreadable one's is that of a blank picture.

    Pictures that have no digests leave nothing in the cache.
    """
    digests = {picture.id: picture.digest for picture in pictures}
    cache = OptionalCache("signatures", RECIPE) if any(digests.values()) else None
    found = cache.find(digests) if cache else {}
    if wanted := [image_id for image_id in digests if image_id not in found]:
        fresh, _ = read_each(partial(read_signature, source), wanted, "Looking for copies")
        found |= fresh
        if cache:
            for image_id, row in fresh.items():
                cache.add(digests[image_id], row)
            cache.flush()
    blank = np.zeros(FREQUENCIES**2, dtype=np.float32)
    rows = [found.get(picture.id, blank) for picture in pictures]
    return np.array(rows, dtype=np.float32).reshape(len(pictures), len(blank))
