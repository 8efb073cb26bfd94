"""Build and install learn2learn 0.2.0, whose own archive doesn't compile on Python 3.11 or later.

The archive holds C files from an old Cython, so they are made again. Its declared dependencies would force an old
NumPy, so they are left out; the `learn2learn` extra has the few that it needs.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "learn2learn==0.2.0"
# Some modules of the `learn2learn` extra, by which to tell that it is installed.
EXTRA_MODULES = ("Cython", "gym", "wheel")


def install() -> None:
    """Build learn2learn, and install it for the running Python. It needs a C compiler and the `learn2learn` extra."""
    with TemporaryDirectory() as folder:
        _run_module("pip", "download", "--quiet", "--no-deps", "--no-binary", "learn2learn", "--dest", folder, RELEASE)
        # To read its metadata, pip has already unpacked this archive, checked its paths and run its setup.py.
        shutil.unpack_archive(next(Path(folder).glob("*.tar.gz")), folder)
        source = next(Path(folder).glob("*/setup.py")).parent
        _run_module("cython", "-3", "--force", *source.glob("learn2learn/data/*.pyx"))
        _run_module("pip", "install", "--quiet", "--no-deps", "--no-build-isolation", source)


def _run_module(module: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *arguments], check=True)


if __name__ == "__main__":
    if not all(find_spec(module) for module in EXTRA_MODULES):
        sys.exit('Install the extra first. In the clone, run: pip install ".[learn2learn]"')
    if not find_spec("learn2learn"):
        install()
