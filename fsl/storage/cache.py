"""A memory-mapped store of equal-shaped rows, each found by the digest of the image that it came from."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsl.storage.atomic import atomic_write, remove_abandoned, write_text

DIGEST_LENGTH = 32


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "medfsl"
    return Path(os.environ.get("MEDFSL_CACHE") or default).expanduser()


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def digest_json(value: Any) -> str:
    return digest_bytes(json.dumps(value, sort_keys=True, default=str).encode())


class RowCache:
    """The rows made by one recipe, such as "84 px, bicubic".

    Rows are added in shards that never change. A shard's `.keys` file is written after its `.npy` file, and only keys
    are looked for, so jobs can share the folder without locks and a killed job leaves nothing that is read.
    """

    def __init__(self, kind: str, recipe: dict[str, Any]) -> None:
        self.folder = cache_folder() / kind / digest_json(recipe)
        self._places: dict[str, tuple[Path, int]] = {}
        remove_abandoned(self.folder)
        for keys_file in sorted(self.folder.glob("*.keys")):
            shard = keys_file.with_suffix(".npy")
            try:
                keys = keys_file.read_text().split()
                whole = len(np.load(shard, mmap_mode="r")) == len(keys)
            except (OSError, ValueError, EOFError):
                whole = False  # For example, a copy of the cache that was cut short: its rows are made again.
            if whole:
                self._remember(keys, shard)

    def missing(self, keys: Sequence[str]) -> list[int]:
        """The positions of the keys that have no row yet; a repeated key counts once."""
        return list({key: position for position, key in enumerate(keys) if key not in self._places}.values())

    def add(self, keys: Sequence[str], rows: NDArray[Any]) -> None:
        listing = "\n".join(keys)
        shard = self.folder / f"{digest_bytes(listing.encode())}.npy"
        with atomic_write(shard) as file:
            np.save(file, rows)
        write_text(shard.with_suffix(".keys"), listing)
        self._remember(keys, shard)

    def read(self, keys: Sequence[str]) -> NDArray[Any]:
        """Rows [len(keys), ...], copied out. Shards are mapped for this call only, which keeps memory flat."""
        wanted: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        for position, key in enumerate(keys):
            shard, row = self._places[key]
            wanted[shard].append((position, row))
        result = np.empty(0)
        for shard, pairs in wanted.items():
            stored = np.load(shard, mmap_mode="r")
            if not result.size:
                result = np.empty((len(keys), *stored.shape[1:]), stored.dtype)
            positions, rows = np.array(pairs).T
            result[positions] = stored[rows]
        return result

    def _remember(self, keys: Sequence[str], shard: Path) -> None:
        self._places.update((key, (shard, row)) for row, key in enumerate(keys))
