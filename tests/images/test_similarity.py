import numpy as np

from fsl.images.similarity import look_alikes


def test_near_duplicates_are_found_across_blocks_of_a_large_set():
    rng = np.random.default_rng(0)
    signatures = rng.normal(size=(6000, 256)).astype(np.float32)
    signatures[5000:] = signatures[:1000] + 0.25 * signatures[5000:]
    sets = look_alikes(signatures / np.linalg.norm(signatures, axis=1, keepdims=True))
    assert (sets[:1000] == sets[5000:]).all()
    assert len(set(sets)) == 5000
