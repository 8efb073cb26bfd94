import numpy as np

from fsl.images.similarity import copies


def test_near_duplicates_are_found_across_blocks_of_a_large_set():
    rng = np.random.default_rng(0)
    signatures = rng.normal(size=(6000, 256)).astype(np.float32)
    signatures[5000:] = signatures[:1000] + 0.25 * signatures[5000:]
    sets = copies(signatures / np.linalg.norm(signatures, axis=1, keepdims=True))
    assert (sets[:1000] == sets[5000:]).all()
    assert len(set(sets)) == 5000


def test_pictures_that_share_only_a_frame_are_no_copies():
    rng = np.random.default_rng(0)
    signatures = 6 * rng.normal(size=256) + rng.normal(size=(200, 256))
    signatures[1] = signatures[0] + 0.1 * rng.normal(size=256)
    sets = copies((signatures / np.linalg.norm(signatures, axis=1, keepdims=True)).astype(np.float32))
    assert sets[0] == sets[1]
    assert len(set(sets)) == 199
