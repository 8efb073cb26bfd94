"""Build and install learn2learn 0.2.0, whose own archive doesn't compile on Python 3.11 or later.

The archive holds C files from an old Cython, so they are made again. Its declared dependencies would force an old
NumPy, so they are left out; the `learn2learn` extra has the few that it needs.
"""

import subprocess
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "learn2learn==0.2.0"


def install() -> None:
    def python(*arguments: str | Path) -> None:
        subprocess.run([sys.executable, "-m", *arguments], check=True)

    with TemporaryDirectory() as folder:
        python("pip", "download", "--quiet", "--no-deps", "--no-binary", "learn2learn", "--dest", folder, RELEASE)
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        source = next(Path(folder).glob("*/setup.py")).parent
        python("cython", "-3", "--force", *source.glob("learn2learn/data/*.pyx"))
        python("pip", "install", "--quiet", "--no-deps", "--no-build-isolation", source)


if __name__ == "__main__":
    if not all(map(find_spec, ("Cython", "gym", "wheel"))):
        sys.exit('Install the extra first. In the clone, run: pip install ".[learn2learn]"')
    if not find_spec("learn2learn"):
        install()
