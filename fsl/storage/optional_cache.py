"""A cache for work that can go on without it."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from fsl.progress import log
from fsl.storage.cache import SHARD_BYTES, RowCache, cache_folder

# An interrupted run loses at most this many images' work.
IMAGES_PER_SHARD = 2048

Row = NDArray[np.float32]


class OptionalCache:
    """The rows of one kind and recipe. A cache that is full or read-only costs only time.

    Args:
        loss: What that costs, as the end of a note to the user. Without it, nothing is said.
    """

    def __init__(self, kind: str, recipe: dict[str, object], loss: str = "") -> None:
        self._kind = kind
        self._loss = loss
        self._rows: RowCache | None = None
        self._unwritten: dict[str, Row] = {}
        self._is_writable = True
        try:
            self._rows = RowCache(kind, recipe)
        except OSError as error:
            self._stop_writing(error)

    def find(self, digests: Mapping[str, str]) -> dict[str, Row]:
        """Return the rows that the cache has of some images, from their digests. Both are by id."""
        if self._rows is None:
            return {}
        listed = list(digests.values())
        missing = {listed[position] for position in self._rows.missing(listed)}
        stored = {image_id: digest for image_id, digest in digests.items() if digest not in missing}
        # Somebody may have emptied the cache since it was opened.
        with suppress(OSError, ValueError, EOFError):
            return dict(zip(stored, self._rows.read(list(stored.values())), strict=True))
        return {}

    def add(self, digest: str, row: Row) -> None:
        """Keep one image's row. Rows are written once they fill a shard, as many small shards are slow to open."""
        self._unwritten[digest] = row
        if len(self._unwritten) >= min(IMAGES_PER_SHARD, SHARD_BYTES // row.nbytes):
            self.flush()

    def flush(self) -> None:
        """Write the rows that have been added since the last call."""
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
        if self._loss:
            message = "Note: Can't keep %s in %s (%s), so %s. MEDFSL_CACHE names another folder."
            log.warning(message, self._kind, cache_folder(), error.strerror, self._loss)
