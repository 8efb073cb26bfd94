import errno
import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from fsl.data.decoded import DecodedImages
from fsl.data.loading import load_catalog
from fsl.images import sources
from fsl.images.resize import Resize
from fsl.storage.atomic import atomic_write
from fsl.storage.cache import RowCache
from tests import generated

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def decodes(monkeypatch):
    opened, original = [], sources.open_image
    monkeypatch.setattr(sources, "open_image", lambda path, *rest: opened.append(path.name) or original(path, *rest))
    return opened


def decode(root, rows=(0, 1, 2), resize=None):
    rows = np.array(rows)
    return DecodedImages(load_catalog("isic2018", root=root), rows, resize or Resize(28))[rows]


def test_only_the_images_asked_for_are_decoded_and_only_once(tmp_path, decodes, empty_cache, monkeypatch):
    root = generated.isic2018(tmp_path / "data", 2)
    first = decode(root)
    assert len(decodes) == 3
    monkeypatch.setenv("MEDFSL_CACHE", str(shutil.move(empty_cache, tmp_path / "moved cache")))
    again = decode(root.rename(tmp_path / "moved data"), (2, 5, 0))
    assert len(decodes) == 4
    assert np.array_equal(again[[2, 0]], first[[0, 2]])


def test_new_content_or_preprocessing_under_the_same_path_misses(tmp_path, decodes):
    root = generated.isic2018(tmp_path / "data", 2)
    before = decode(root)
    path = root / "ISIC2018_Task3_Training_Input" / "ISIC_0024306.jpg"
    stat = path.stat()
    generated.save_picture(path, "another class")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (decode(root) != before).any(axis=(1, 2, 3)).tolist() == [True, False, False]
    assert decode(root, resize=Resize(32)).shape == (3, 32, 32, 3)
    decode(root, resize=Resize(28, "bilinear"))
    assert len(decodes) == 3 + 1 + 3 + 3


def fill_and_read(start):
    for first in range(start, start + 40, 5):
        cache, numbers = RowCache("test", {}), np.arange(first, first + 8)
        keys = [f"key{number}" for number in numbers]
        if missing := cache.missing(keys):
            cache.add([keys[position] for position in missing], numbers[missing, None].repeat(999, axis=1))
        assert (cache.read(keys) == numbers[:, None]).all()


def test_jobs_that_fill_one_cache_at_once_all_read_the_right_rows():
    # Not threads: in Python 3.11, two of them that parse an array's header at once can raise a SystemError.
    with ProcessPoolExecutor(4, mp_context=multiprocessing.get_context("fork")) as pool:
        list(pool.map(fill_and_read, [0, 0, 3, 7]))


@pytest.mark.parametrize("failing_write", [1, 2])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_no_entry(monkeypatch, failing_write, error):
    writes = iter(range(1, 3))

    def fsync(descriptor):
        if next(writes) == failing_write:
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    cache = RowCache("test", {})
    with pytest.raises(type(error)):
        cache.add(["key"], np.ones((1, 4)))
    assert RowCache("test", {}).missing(["key"]) == [0]
    assert not list(cache.folder.glob(".*"))


def test_a_shard_that_was_cut_short_is_made_again():
    cache = RowCache("test", {})
    cache.add(["a", "b"], np.ones((2, 1000)))
    (shard,) = cache.folder.glob("*.npy")
    os.truncate(shard, 9000)
    cache = RowCache("test", {})
    assert cache.missing(["a", "b"]) == [0, 1]
    cache.add(["a", "b"], np.ones((2, 1000)))
    assert RowCache("test", {}).read(["b"]).sum() == 1000


def test_an_old_file_stays_whole_until_its_replacement_is(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_text() == "new"
