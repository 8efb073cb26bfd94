"""What medfsl writes is its owner's alone, unless its folder has been opened to a group."""

import os
from pathlib import Path

import numpy as np
import pytest

from fsl.storage.atomic import write_text
from fsl.storage.cache import RowCache
from fsl.storage.output_folder import OutputFolder


@pytest.fixture(autouse=True, params=[0o022, 0o000, 0o077])
def any_umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


def folder_with(mode, name="given"):
    Path(name).mkdir()
    Path(name).chmod(mode)
    return Path(name)


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("given", "of_a_folder", "of_a_file"),
    [
        (0o700, 0o700, 0o600),
        (0o755, 0o700, 0o600),
        (0o1777, 0o700, 0o600),
        (0o750, 0o750, 0o640),
        (0o2755, 0o750, 0o640),
        (0o770, 0o770, 0o660),
        (0o2775, 0o770, 0o660),
    ],
)
def test_a_result_is_open_to_the_group_of_its_folder_at_most(given, of_a_folder, of_a_file):
    folder = folder_with(given)
    with OutputFolder(folder, "report", overwrite=False).claimed() as out, out.replacing() as staged:
        write_text(staged / "page.html", "")
        write_text(staged / "tables/names.csv", "")
    assert mode_of(folder) == given & 0o777
    assert mode_of(folder / "page.html") == of_a_file
    assert mode_of(folder / "tables") == of_a_folder
    assert mode_of(folder / "tables/names.csv") == of_a_file


def test_a_home_folder_is_opened_to_nobody(monkeypatch):
    home = folder_with(0o750)
    monkeypatch.setenv("HOME", str(home.absolute()))
    write_text(home / "names.csv", "")
    assert mode_of(home / "names.csv") == 0o600


def test_a_file_goes_to_the_folders_group_and_not_to_the_writers():
    others = [4242] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not others:
        pytest.skip("needs an account that is in two groups")
    folder = folder_with(0o770)
    os.chown(folder, -1, others[0])
    write_text(folder / "run/names.csv", "")
    assert (folder / "run/names.csv").stat().st_gid == others[0]


@pytest.mark.parametrize(("of_the_cache", "expected"), [(0o755, 0o700), (0o770, 0o770)])
def test_a_cache_that_anyone_can_read_is_closed_when_it_is_used(empty_cache, of_the_cache, expected):
    folder_with(of_the_cache, empty_cache)
    images = folder_with(0o755, empty_cache / "images")
    RowCache("images", {}).add(["key"], np.zeros((1, 2)))
    assert mode_of(images) == expected
