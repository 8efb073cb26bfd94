"""Near duplicates: pictures with the same fine structure, whatever their size, brightness or compression."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SIDE, FREQUENCIES = 32, 16
# Smoothly resized and recompressed copies of skin photographs score 0.98 or more.
SAME_PICTURE = 0.95
BLOCK, ROUNDS, HASH_BITS = 1024, 16, 16
FAINTEST = 50

Signatures = NDArray[np.float32]


def signature(image: Image.Image) -> Signatures:
    """A unit vector [256] of the picture's low frequencies; zero for a blank picture.

    Each is weighted by its frequency. Otherwise the broadest shapes dominate, and all dark spots on pale skin match.
    """
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC), dtype=np.float32)
    weights = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES), dtype=np.float32))
    vector = (dctn(grey, norm="ortho")[:FREQUENCIES, :FREQUENCIES] * weights).ravel()
    length = np.linalg.norm(vector)
    return vector / length if length > FAINTEST else np.zeros_like(vector)


def look_alikes(signatures: Signatures) -> NDArray[np.int32]:
    """A set number [N] for each of signatures [N, D]; near duplicates share one.

    To keep the time linear, each round sorts by a random hash that close pictures tend to share and compares within
    blocks. A pair is missed only if every round parts it.
    """
    count, rng = len(signatures), np.random.default_rng(0)
    links = [np.empty((2, 0), dtype=np.int64)]
    for _ in range(ROUNDS if count > BLOCK else 1):
        planes = rng.standard_normal((signatures.shape[1], HASH_BITS), dtype=np.float32)
        order = np.lexsort((signatures @ planes > 0).T)
        for block in np.array_split(order, -(-count // BLOCK)):
            members = signatures[block]
            close = np.tril(members @ members.T >= SAME_PICTURE, k=-1)
            # One link a picture is enough to join a set, and keeps a thousand copies from making a million pairs.
            matched = close.any(axis=1)
            links.append(np.stack([block[matched], block[close.argmax(axis=1)[matched]]]))
    first, second = np.hstack(links)
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]
