"""Copies: pictures with the same fine structure, whatever their size, brightness, compression or orientation."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dct

# A picture is shrunk to this many pixels a side, and this many of its frequencies are kept along each.
SIDE = 32
FREQUENCIES = 16
# A picture whose weighted frequencies have no larger a norm than this is blank.
MAX_BLANK_NORM = 50
# The cosine similarity of copies. Smoothly resized and recompressed skin photographs score 0.98 or more.
MIN_SIMILARITY = 0.95
# Pictures with one frame, such as photographs of the retina, are all similar. A copy must be within this share of the
# distance at which a tenth of all pictures lie, or else have the similarity that is always enough.
SHARE_OF_USUAL_DISTANCE = 0.15
SURE_SIMILARITY = 0.99
SAMPLE_SIZE = 128

BLOCK_SIZE = 256
ROUNDS = 16
HASH_BITS = 16

Signatures = NDArray[np.float32]
Pairs = NDArray[np.int64]

_COSINES = dct(np.eye(SIDE, dtype=np.float32), norm="ortho", axis=0)[:FREQUENCIES]
_WEIGHTS = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES), dtype=np.float32))
# Mirroring a picture changes the sign of its odd frequencies along that axis.
_MIRROR = np.where(np.arange(FREQUENCIES) % 2, -1, 1).astype(np.float32)


def signature(image: Image.Image) -> Signatures:
    """Return a unit vector [256] that describes a picture's structure, or zeros for a blank picture.

    It starts as the DCT perceptual hash does (Zauner, 2010), but keeps real numbers:

    1. Shrink the picture in grey, and keep the lowest frequencies of its discrete cosine transform.
    2. Weight each by its frequency. Otherwise the broadest shapes dominate, and all dark spots on pale skin match.
    3. Scale the result to unit length.
    """
    small = image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    spectrum = _COSINES @ np.asarray(small, dtype=np.float32) @ _COSINES.T
    vector = (spectrum * _WEIGHTS).ravel()
    norm = math.sqrt(vector @ vector)
    if norm <= MAX_BLANK_NORM:
        return np.zeros_like(vector)
    return vector / norm


def are_blank(signatures: Signatures) -> NDArray[np.bool_]:
    return np.count_nonzero(signatures, axis=1) == 0


def copies(signatures: Signatures) -> NDArray[np.int32]:
    """Return a set number [N] for each of signatures [N, 256]. Copies share one, and a blank picture is alone."""
    pairs = _candidates(signatures)
    are_copies = np.zeros(len(pairs), dtype=bool)
    sample = signatures[:: math.ceil(len(signatures) / SAMPLE_SIZE) or 1]
    for start in range(0, len(pairs), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        turned = _orientations(signatures[pairs[block, 0]])
        similarities = (turned * signatures[pairs[block, 1]]).sum(axis=2).max(axis=0)
        usual = np.quantile((turned @ sample.T).max(axis=0), 0.9, axis=1)
        needed = np.clip(1 - SHARE_OF_USUAL_DISTANCE * (1 - usual), MIN_SIMILARITY, SURE_SIMILARITY)
        are_copies[block] = similarities >= needed
    return connected_sets(len(signatures), pairs[are_copies])


def connected_sets(count: int, pairs: Pairs) -> NDArray[np.int32]:
    """Return a set number for each of `count` things, so that the two of each of pairs [P, 2] share one."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _orientations(signatures: Signatures) -> Signatures:
    """Return the signatures [8, N, 256] that the pictures would have if they were mirrored or turned."""
    spectra = signatures.reshape(-1, FREQUENCIES, FREQUENCIES)
    orientations = []
    for spectrum in (spectra, spectra.transpose(0, 2, 1)):
        upside_down = spectrum * _MIRROR[:, None]
        orientations += [spectrum, spectrum * _MIRROR, upside_down, upside_down * _MIRROR]
    return np.stack(orientations).reshape(len(orientations), *signatures.shape)


def _without_orientation(signatures: Signatures) -> Signatures:
    """Return unit vectors [N, 136] that no mirroring or turning changes.

    Each number is the joint size of a frequency and its transpose. So two such vectors are at least as similar as the
    signatures are in any orientation.
    """
    rows, columns = np.triu_indices(FREQUENCIES)
    spectra = signatures.reshape(-1, FREQUENCIES, FREQUENCIES)
    return np.hypot(spectra[:, rows, columns], spectra[:, columns, rows] * (rows != columns))


def _candidates(signatures: Signatures) -> Pairs:
    """Return pairs [P, 2] that may be copies.

    Comparing every pair would take quadratic time, so this uses locality-sensitive hashing (Charikar, 2002):

    1. Hash each picture by the side of some random hyperplanes that it lies on. Close ones tend to share a hash.
    2. Sort by hash, and cut the order into blocks. Pair each picture with the closest before it in its block. One pair
       is enough to join a set, and keeps a thousand copies from making a million.
    3. Repeat with new hyperplanes. A copy is missed only if every round parts it from the others.
    """
    pairs = [np.empty((0, 2), dtype=np.int64)]
    if len(signatures) < 2:
        return pairs[0]
    vectors = _without_orientation(signatures)
    centred = vectors - vectors.mean(axis=0)
    n_blocks = math.ceil(len(vectors) / BLOCK_SIZE)
    is_earlier = np.tri(BLOCK_SIZE, k=-1, dtype=np.float32)
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS if n_blocks > 1 else 1):
        hyperplanes = rng.standard_normal((vectors.shape[1], HASH_BITS), dtype=np.float32)
        hashes = (centred @ hyperplanes > 0) @ (1 << np.arange(HASH_BITS))
        for block in np.array_split(np.argsort(hashes, kind="stable"), n_blocks):
            members = vectors[block]
            similarities = members @ members.T
            similarities *= is_earlier[: len(block), : len(block)]
            closest = similarities.argmax(axis=1)
            is_close = similarities[np.arange(len(block)), closest] >= MIN_SIMILARITY
            pairs.append(np.stack([block[is_close], block[closest[is_close]]], axis=1))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
