"""Who may read what medfsl writes: its owner alone, and the group that its folder has been opened to, if there is one.

A file system without owners, such as FAT, refuses these changes. Files are written there all the same.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

OWNERS_FILE = stat.S_IRUSR | stat.S_IWUSR
NEW_FILE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)  # Windows has the last.
DEFAULT_ACL = "system.posix_acl_default"


def create_file(path: Path) -> BinaryIO:
    """Open a new file for writing. It is never readable by others, even for an instant."""
    descriptor = os.open(path, NEW_FILE_FLAGS, OWNERS_FILE)
    _share_as_its_folder_is(path)
    return os.fdopen(descriptor, "wb")


def make_folder(folder: Path) -> None:
    """Make a folder and the ones above it. Any that is there already stays as it is."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    folder.mkdir(stat.S_IRWXU, exist_ok=True)
    _share_as_its_folder_is(folder)


def close_to_others(folder: Path) -> None:
    """Shut everyone else out of a folder of medfsl's own, and so out of all that it holds."""
    with suppress(OSError):  # It may be absent, or a colleague's.
        if not folder.stat().st_mode & stat.S_IRWXO:
            return
        if group_access := _group_access(folder):
            folder.chmod(stat.S_IRWXU | stat.S_ISGID | group_access)
        else:
            folder.chmod(stat.S_IRWXU)
            _share_as_its_folder_is(folder)


def _share_as_its_folder_is(path: Path) -> None:
    """Give a private file or folder to the group that the folder above it is open to."""
    with suppress(OSError):
        group_access = _group_access(path.parent)
        if not group_access:
            return
        # A new file may belong to the writer's own group, and that is not the one to let in.
        group = path.parent.stat().st_gid
        if path.stat().st_gid != group:
            os.chown(path, -1, group)
        if path.is_dir():
            path.chmod(stat.S_IRWXU | stat.S_ISGID | group_access)
        else:
            path.chmod(OWNERS_FILE | (group_access & ~stat.S_IXGRP))


def _group_access(folder: Path) -> int:
    """Return the group's bits of a folder's mode if someone has opened it to that group, and otherwise 0.

    The usual mode of 755 is nobody's choice, and nor is that of /tmp or of a home folder.
    """
    home = os.environ.get("HOME", "/")
    if os.name != "posix" or folder.resolve() == Path(home).resolve():
        return 0
    mode = folder.stat().st_mode
    group_may_write = mode & stat.S_IWGRP and not mode & stat.S_ISVTX
    others_are_shut_out = not mode & stat.S_IROTH
    if group_may_write or others_are_shut_out or mode & stat.S_ISGID or _has_default_acl(folder):
        return mode & stat.S_IRWXG
    return 0


def _has_default_acl(folder: Path) -> bool:
    """With an access control list, the group's bits are the most that anyone on the list may do."""
    try:
        return DEFAULT_ACL in os.listxattr(folder)
    except (AttributeError, OSError):  # Only Linux has the function, and not every file system the attributes.
        return False
