"""Replacing several files of a folder at once, so that it shows all the old ones or all the new ones at every moment.

A file system changes only one name in one step, and the folder itself can't be swapped: it may hold the user's own
files, or be a mount point. So for an instant every name is a link that leads through one switch:

1. The new files are written into `new/`, inside a hidden work folder.
2. Each old file gets a second name in `old/`, and the switch is made as a link to `old/`.
3. Each name in the folder becomes a link through the switch. It still reads as the old file.
4. The switch is pointed at `new/`. This one step changes what every name reads as.
5. Each file that the switch shows is moved over its link, and the work folder is removed.

After a kill or an error at any step, doing step 5 puts the folder right. Where there are no links, as on Windows
without the privilege, `new/` itself becomes the switch: a kill in step 5 then leaves a mix until step 5 is done again.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fsl.errors import UserError
from fsl.storage.access import make_folder
from fsl.storage.atomic import require_writable

WORK_FOLDER = ".medfsl-work"
OLD = "old"
NEW = "new"
SWITCH = "current"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for new files, which are thrown away unless the block calls `switch_over`.

    The caller must have claimed `folder`.
    """
    work = folder / WORK_FOLDER
    try:
        make_folder(work / NEW)
        yield work / NEW
    except OSError as error:
        if str(error.filename).startswith(str(work)):
            error.filename = str(folder)  # The user knows nothing of the work folder.
        raise
    finally:
        finish_replacing(folder)


def require_switchable(folder: Path, subfolder: str) -> None:
    """Check that the files in a subfolder can be switched along with the rest. `folder` must exist."""
    path = folder / subfolder
    require_writable(path)
    # A file can be moved in one step only within a disk.
    if path.exists() and path.stat().st_dev != folder.stat().st_dev:
        raise UserError(
            f"{path} is on another disk than {folder}, so they can't be replaced together. "
            "Make it an ordinary folder, or choose another out=."
        )


def finish_replacing(folder: Path) -> None:
    """Do step 5, if a replacement was started in `folder`."""
    work = folder / WORK_FOLDER
    if not work.is_dir():
        return
    shown = work / SWITCH
    names_in_either = {*files_below(work / OLD), *files_below(work / NEW)}
    for name in files_below(shown):
        path = folder / name
        if _leads_through_switch(path) or not shown.is_symlink():
            make_folder(path.parent)
            (shown / name).replace(path)
    # What only the other result has is left as a link to nothing.
    for name in names_in_either:
        if _leads_through_switch(folder / name):
            (folder / name).unlink()
    shutil.rmtree(work)


def files_below(folder: Path) -> list[str]:
    """Return the relative path of every file below a folder, or none if there is no such folder."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _leads_through_switch(path: Path) -> bool:
    return path.is_symlink() and WORK_FOLDER in path.readlink().parts


def switch_over(folder: Path, stale: Iterable[str]) -> None:
    """Do steps 2 to 4. The `stale` files of the old result go, unless the new one has them too."""
    work = folder / WORK_FOLDER
    new_names = files_below(work / NEW)
    going = [name for name in stale if name not in new_names and (folder / name).is_file()]
    make_folder(work / OLD)
    try:
        (work / SWITCH).symlink_to(OLD, target_is_directory=True)
    except OSError:
        (work / NEW).rename(work / SWITCH)
        for name in going:
            with suppress(OSError):  # The new result is whole without this.
                (folder / name).unlink()
        return

    for name in (*new_names, *going):
        if (folder / name).is_file():
            _give_second_name(folder / name, work / OLD / name, work)
    for name in (*new_names, *going):
        path = folder / name
        make_folder(path.parent)
        _become_link(path, os.path.relpath(work.resolve() / SWITCH / name, path.parent.resolve()), work)
    _become_link(work / SWITCH, NEW, work)


def _give_second_name(file: Path, second_name: Path, work: Path) -> None:
    make_folder(second_name.parent)
    try:
        second_name.hardlink_to(file.resolve())
    except OSError:  # Some file systems have no hard links.
        partial = work / "copy"
        shutil.copy2(file, partial)
        partial.replace(second_name)


def _become_link(path: Path, target: str, work: Path) -> None:
    """Put a link in the place of `path`, in one step."""
    link = work / "link"
    link.symlink_to(target)
    link.replace(path)
