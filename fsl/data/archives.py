"""Arrays from a `.npz` archive, unpacked once into the cache and memory-mapped: some are far larger than memory."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fsl.errors import UserError
from fsl.progress import progress
from fsl.storage.atomic import atomic_write
from fsl.storage.cache import private_cache

# The largest MedMNIST archive, PathMNIST at 224 px, unpacks to 16 GB.
MAX_UNPACKED_BYTES = 64 * 10**9
CHUNK_BYTES = 2**22


class Header(NamedTuple):
    """The shape and type of a stored array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Archive:
    """A `.npz` file, which is a zip archive of arrays.

    Attributes:
        path: The file.
        headers: Each array's shape and type by its name, known before any array is unpacked.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._damage_refused(), ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES / 1e9:.0f} GB"
                raise UserError(f"{path} unpacks to {size / 1e9:,.0f} GB; the limit is {limit}.")
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            self.headers = {name.removesuffix(".npy"): _read_header(archive, name) for name in names}

    def read(self, key: str) -> NDArray[Any]:
        """Read a small array into memory."""
        with self._damage_refused(), np.load(self.path, allow_pickle=False) as arrays:
            return arrays[key]

    def map(self, key: str, checksum: str) -> NDArray[Any]:
        """Memory-map an array, unpacking it first if need be. `checksum` names the archive's folder in the cache."""
        path = private_cache("arrays") / checksum / f"{key}.npy"
        if not path.is_file() or path.stat().st_size < self.headers[key].bytes:
            with (
                self._damage_refused(),
                ZipFile(self.path) as archive,
                archive.open(f"{key}.npy") as member,
                atomic_write(path) as file,
                progress(f"Unpacking {key}", self.headers[key].bytes, "B", unit_scale=True) as bar,
            ):
                while chunk := member.read(CHUNK_BYTES):
                    file.write(chunk)
                    bar.update(len(chunk))
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))

    @contextmanager
    def _damage_refused(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, EOFError, ValueError, zlib.error):
            message = f"{self.path} is cut short, damaged, or not a .npz archive of numbers. Fetch it again."
            raise UserError(message) from None


def _read_header(archive: ZipFile, name: str) -> Header:
    """Read a member's header. Raise ValueError if it holds Python objects, or is not as long as the header says."""
    with archive.open(name) as member:
        if npy.read_magic(member) == (1, 0):
            shape, _, dtype = npy.read_array_header_1_0(member)
        else:
            shape, _, dtype = npy.read_array_header_2_0(member)
        header = Header(shape, dtype)
        expected_size = member.tell() + header.bytes
    if dtype.hasobject or expected_size != archive.getinfo(name).file_size:
        raise ValueError(name)
    return header
