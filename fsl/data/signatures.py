"""The signatures of pictures, by which copies and blank frames are told. Each is worked out once, into the cache."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from fsl.data.case import Picture
from fsl.images.decoding import DECODER_VERSION
from fsl.images.similarity import FREQUENCIES, SIDE, Signatures, signature
from fsl.images.sources import ImageSource, read_each
from fsl.storage.cache import RowCache

DECODED_SIDE = 4 * SIDE


def read_signature(source: ImageSource, image_id: str) -> Signatures:
    return signature(source.open(image_id, DECODED_SIDE))


def signatures_of(source: ImageSource, pictures: Sequence[Picture]) -> Signatures:
    """Return the signatures [N, 256] of some pictures. An unreadable one's is that of a blank picture.

    Pictures that have no digests leave nothing in the cache.
    """
    digests = [picture.digest for picture in pictures]
    signatures = np.zeros((len(pictures), FREQUENCIES**2), dtype=np.float32)
    is_stored = np.zeros(len(pictures), dtype=bool)
    cache = None
    if any(digests):
        # A cache that is full or read-only costs only time.
        with suppress(OSError, ValueError, EOFError):
            cache = RowCache("signatures", {"decoder": DECODER_VERSION, "side": SIDE, "frequencies": FREQUENCIES})
            missing = {digests[position] for position in cache.missing(digests)}
            stored = [row for row, digest in enumerate(digests) if digest not in missing]
            if stored:
                signatures[stored] = cache.read([digests[row] for row in stored])
                is_stored[stored] = True

    rows = np.flatnonzero(~is_stored).tolist()
    if not rows:
        return signatures
    fresh, _ = read_each(partial(read_signature, source), [pictures[row].id for row in rows], "Looking for copies")
    read_rows = [row for row in rows if pictures[row].id in fresh]
    for row in read_rows:
        signatures[row] = fresh[pictures[row].id]
    if cache and read_rows:
        with suppress(OSError):
            cache.add([digests[row] for row in read_rows], signatures[read_rows])
    return signatures
