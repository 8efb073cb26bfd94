"""Near duplicates: pictures with the same fine structure, whatever their size, brightness or compression."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# A picture is shrunk to this many pixels a side, and this many of its frequencies are kept along each.
SIDE = 32
FREQUENCIES = 16
# A picture whose weighted frequencies have no larger a norm than this is blank.
MAX_BLANK_NORM = 50
# The cosine similarity of near duplicates. Smoothly resized and recompressed skin photographs score 0.98 or more.
MIN_SIMILARITY = 0.95

BLOCK_SIZE = 1024
ROUNDS = 16
HASH_BITS = 16

Signatures = NDArray[np.float32]


def signature(image: Image.Image) -> Signatures:
    """Return a unit vector [256] that describes a picture's structure, or zeros for a blank picture.

    It starts as the DCT perceptual hash does (Zauner, 2010), but keeps real numbers:

    1. Shrink the picture in grey, and keep the lowest frequencies of its discrete cosine transform.
    2. Weight each by its frequency. Otherwise the broadest shapes dominate, and all dark spots on pale skin match.
    3. Scale the result to unit length.
    """
    small = image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    spectrum = dctn(np.asarray(small, dtype=np.float32), norm="ortho")
    lowest = spectrum[:FREQUENCIES, :FREQUENCIES]
    vertical, horizontal = np.indices(lowest.shape, dtype=np.float32)
    vector = (lowest * np.hypot(vertical, horizontal)).ravel()
    norm = np.linalg.norm(vector)
    if norm <= MAX_BLANK_NORM:
        return np.zeros_like(vector)
    return vector / norm


def look_alikes(signatures: Signatures) -> NDArray[np.int32]:
    """Return a set number [N] for each of signatures [N, D]. Near duplicates share one.

    Comparing every pair would take quadratic time, so this uses locality-sensitive hashing (Charikar, 2002):

    1. Hash each signature by the side of some random hyperplanes that it lies on. Close ones tend to share a hash.
    2. Sort by hash, cut the order into blocks, and link the similar signatures within each block.
    3. Repeat with new hyperplanes. A pair is missed only if every round parts it.
    4. The sets are the connected components of the links.
    """
    count, length = signatures.shape
    n_blocks = math.ceil(count / BLOCK_SIZE)
    rounds = ROUNDS if n_blocks > 1 else 1
    rng = np.random.default_rng(0)
    links = []
    for _ in range(rounds):
        hyperplanes = rng.standard_normal((length, HASH_BITS), dtype=np.float32)
        hashes = signatures @ hyperplanes > 0
        order = np.lexsort(hashes.T)
        for block in np.array_split(order, n_blocks):
            links.append(_links_within(block, signatures))

    sources, targets = np.hstack(links)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(count, count))
    _, sets = connected_components(graph, directed=False)
    return sets


def _links_within(block: NDArray[np.int64], signatures: Signatures) -> NDArray[np.int64]:
    """Return links [2, L] from each of the rows in block [B] to the first earlier one that is similar, if any.

    One link is enough to join a set, and keeps a thousand copies from making a million pairs.
    """
    members = signatures[block]
    is_similar = members @ members.T >= MIN_SIMILARITY
    is_similar_and_earlier = np.tril(is_similar, k=-1)
    has_match = is_similar_and_earlier.any(axis=1)
    first_match = is_similar_and_earlier.argmax(axis=1)
    return np.stack([block[has_match], block[first_match[has_match]]])
