"""Finding a data set's files, whatever their letter case."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fsl.errors import UserError, bullets

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILES


def children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not is_system_file(child.name))


def walk(folder: Path) -> Iterator[str]:
    """Every file below `folder`, as a relative path with forward slashes. Links are followed, but not in circles."""
    pending = [("", str(folder), frozenset[str]())]
    while pending:
        prefix, path, above = pending.pop()
        if (real := os.path.realpath(path)) in above:
            continue
        with os.scandir(path) as entries:
            for entry in entries:
                if is_system_file(entry.name):
                    continue
                if entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", entry.path, above | {real}))
                else:
                    yield prefix + entry.name


def find(folder: Path, *names: str, depth: int = 2) -> Path | None:
    """The shallowest file or folder with one of `names`, at most `depth` levels down; earlier names come first."""
    level = [folder]
    for _ in range(depth):
        level = [
            child for parent in level if os.access(parent, os.R_OK) and parent.is_dir() for child in children(parent)
        ]
        for name in names:
            found = [path for path in level if path.name.lower() == name.lower()]
            if len({path.parent for path in found}) > 1:
                places = bullets([str(path) for path in found])
                raise UserError(f"{folder} holds more than one {name}. Set data.root to one copy's folder:{places}")
            if found:
                return next((path for path in found if path.name == name), found[0])
    return None


@dataclass(frozen=True)
class Layout:
    """How a publisher ships a data set, for finding its parts and for saying what to fetch."""

    title: str
    origin: str
    contents: tuple[str, ...]

    def root(self, root: str | Path) -> Path:
        folder = Path(root).expanduser().absolute()
        if not folder.is_dir():
            raise self.error(f"data.root={root} {'is not a folder' if folder.exists() else 'does not exist'}.")
        if not children(folder):
            raise self.error(f"data.root={root} is empty.")
        return folder

    def require(self, folder: Path, *names: str, depth: int = 2) -> Path:
        found = find(folder, *names, depth=depth)
        if found is None:
            raise self.error(f"{folder} holds no {' or '.join(names)}.")
        return found

    def error(self, cause: str) -> UserError:
        return UserError(
            f"{cause} Get {self.title} from {self.origin} and set data.root to a folder that holds:"
            + bullets(self.contents)
        )


class ImageFinder:
    """Turns the names in a table into the ids of files below `folders`.

    A name is relative to one of the folders. It may have backslashes, another letter case, or no extension.
    """

    def __init__(self, root: Path, *folders: Path) -> None:
        self._ids: dict[str, dict[str, str]] = defaultdict(dict)
        for folder in folders:
            prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
            for name in walk(folder):
                self._ids[_folded(name)][prefix + name] = name
                if name.lower().endswith(IMAGE_SUFFIXES):
                    self._ids[_folded(name.rpartition(".")[0])][prefix + name] = name.rpartition(".")[0]

    def matches(self, name: str) -> list[str]:
        """The ids that `name` may mean. An exact spelling rules out the others."""
        name = name.replace("\\", "/").removeprefix("./")
        found = self._ids.get(_folded(name), {})
        return sorted([image_id for image_id, spelling in found.items() if spelling == name] or found)


def _folded(name: str) -> str:
    # macOS stores accents apart from their letters.
    return unicodedata.normalize("NFC", name).casefold()
