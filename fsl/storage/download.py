"""Downloads that reach the cache whole and verified, or not at all."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from fsl.errors import DownloadError
from fsl.progress import progress
from fsl.storage.access import make_folder
from fsl.storage.cache import cache_folder

TIMEOUT_SECONDS = 10
CHUNK_BYTES = 2**20

_reason_to_refuse: ContextVar[str | None] = ContextVar("reason_to_refuse", default=None)


@contextmanager
def downloads_refused(reason: str) -> Iterator[None]:
    """Within this block, a data set that is not in the cache raises a DownloadError whose `summary` is `reason`."""
    token = _reason_to_refuse.set(reason)
    try:
        yield
    finally:
        _reason_to_refuse.reset(token)


def md5_of(path: Path) -> str:
    """Return a file's MD5 checksum, the kind that the data sets' publishers give."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def download_folder(url: str, md5: str, folder: Path) -> None:
    """Unpack a zip archive that holds one folder, named as `folder` is, unless that is already there."""
    if folder.is_dir():
        return
    archive = download(url, f"{folder.name}.zip", md5)
    make_folder(folder.parent)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as partial, ZipFile(archive) as packed:
        try:
            packed.extractall(partial)
        except OSError as error:
            error.filename = str(folder)
            raise
        if not folder.is_dir():  # Another job may have finished first.
            Path(partial, folder.name).rename(folder)


def download(url: str, name: str, md5: str) -> Path:
    """Return the path of the cached file `name`, fetching it first unless a good copy is there."""
    path = cache_folder() / "downloads" / name
    if path.is_file() and md5_of(path) == md5:
        return path
    reason = _reason_to_refuse.get()
    if reason:
        raise DownloadError(f"{name} is not in the cache: {reason}.", summary=reason)
    # The Hugging Face hub's offline switch turns off our other downloads too.
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise DownloadError(
            f"{name} is not in the cache, and HF_HUB_OFFLINE is set. Fetch {url} by hand and save it as {path}"
        )

    make_folder(path.parent)
    _fetch(url, md5, path)
    return path


def _fetch(url: str, md5: str, path: Path) -> None:
    import pooch
    from requests import HTTPError, RequestException

    pooch.get_logger().setLevel(logging.WARNING)
    remedy = f"Try again, or fetch it by hand and save it as {path}"
    # pooch sets the bar's real total once the server has answered.
    with progress(f"Downloading {path.name}", 1, "B", unit_scale=True, leave=False) as bar:
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(url, f"md5:{md5}", path.name, path.parent, downloader=downloader)
        except RequestException as error:
            cause = "the connection failed"
            if isinstance(error, HTTPError) and error.response is not None:
                cause = error.response.reason
            raise DownloadError(f"Can't download {url} ({cause}). {remedy}") from None
        except OSError as error:
            error.filename = error.filename or str(path.parent)
            raise
        except ValueError:
            raise DownloadError(f"The download of {url} was altered: its checksum is wrong. {remedy}") from None
    # pooch's files are private to their owner, but a team may share the cache's folder.
    path.chmod(path.parent.stat().st_mode & 0o666)
