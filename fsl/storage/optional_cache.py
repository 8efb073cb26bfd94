"""The cache of features, for work that can go on without it."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from fsl.progress import log
from fsl.storage.cache import SHARD_BYTES, RowCache, cache_folder

# An interrupted run loses at most this many images' work.
IMAGES_PER_SHARD = 2048

Features = NDArray[np.float32]


class OptionalCache:
    """The features of one recipe. A cache that is full or read-only costs only time."""

    def __init__(self, recipe: dict[str, object]) -> None:
        self._rows: RowCache | None = None
        self._unwritten: dict[str, Features] = {}
        self._is_writable = True
        try:
            self._rows = RowCache("features", recipe)
        except OSError as error:
            self._stop_writing(error)

    def find(self, digests: Mapping[str, str]) -> dict[str, Features]:
        """Return the features that the cache has of some images, from their digests. Both are by id."""
        if self._rows is None:
            return {}
        listed = list(digests.values())
        missing = {listed[position] for position in self._rows.missing(listed)}
        stored = {image_id: digest for image_id, digest in digests.items() if digest not in missing}
        # Somebody may have emptied the cache since it was opened.
        with suppress(OSError, ValueError, EOFError):
            return dict(zip(stored, self._rows.read(list(stored.values())), strict=True))
        return {}

    def add(self, digest: str, features: Features) -> None:
        """Keep one image's features. They are written once they fill a shard, as many small shards are slow to open."""
        self._unwritten[digest] = features
        if len(self._unwritten) >= min(IMAGES_PER_SHARD, SHARD_BYTES // features.nbytes):
            self.flush()

    def flush(self) -> None:
        """Write the features that have been added since the last call."""
        unwritten = self._unwritten
        self._unwritten = {}
        if self._rows is None or not self._is_writable or not unwritten:
            return
        try:
            self._rows.add(list(unwritten), np.stack(list(unwritten.values())))
        except OSError as error:
            self._stop_writing(error)

    def _stop_writing(self, error: OSError) -> None:
        self._is_writable = False
        log.warning(
            "Note: Can't keep features in %s (%s), so these images will be embedded again next time. "
            "MEDFSL_CACHE names another folder.",
            cache_folder(),
            error.strerror,
        )
