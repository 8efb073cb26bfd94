"""Unpacking learn2learn's source, which must work where `extractall` has no `filter`."""

import io
import tarfile

import pytest

from fsl.learn2learn.install import _unpack


def archive_of(path, name):
    with tarfile.open(path, "w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type = tarfile.SYMTYPE
        link.linkname = ".."
        archive.addfile(link)
        file = tarfile.TarInfo(name)
        file.size = 4
        archive.addfile(file, io.BytesIO(b"text"))
    return path


def test_only_plain_files_are_unpacked(tmp_path):
    _unpack(archive_of(tmp_path / "source.tar.gz", "package/setup.py"), tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["package"]
    assert (tmp_path / "out/package/setup.py").read_bytes() == b"text"


def test_no_file_is_written_outside_the_folder(tmp_path):
    with pytest.raises(tarfile.TarError, match="outside its folder"):
        _unpack(archive_of(tmp_path / "source.tar.gz", "../setup.py"), tmp_path / "out")
    assert not (tmp_path / "setup.py").exists()
