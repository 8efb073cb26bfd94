"""The hidden list of what medfsl wrote in a folder, which tells those files from a user's own of the same names."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from fsl.storage.atomic import write_text
from fsl.storage.file_names import MANIFEST
from fsl.storage.migrations import damaged, format_stamp, implied_manifest, read_json

# Each file's digest, by its relative path. A file without one was ours once, and now counts as edited.
Digests = dict[str, str | None]
# The files of each kind of result that the folder holds.
Manifest = dict[str, Digests]


def read_manifest(folder: Path, names: Collection[str] | None = None) -> Manifest:
    """Return the listed files that are still there. `names` is what the folder holds, if the caller has listed it."""
    if names is None:
        names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    manifest = _stored_manifest(folder / MANIFEST) if MANIFEST in names else implied_manifest(folder, names)
    return {kind: _still_there(folder, digests) for kind, digests in manifest.items()}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / MANIFEST, json.dumps(format_stamp("manifest") | {"results": manifest}, indent=2))


def _stored_manifest(path: Path) -> Manifest:
    manifest = read_json("manifest", path)["results"]
    if not all(isinstance(digests, dict) for digests in manifest.values()):
        raise damaged("manifest", path)
    return manifest


def _still_there(folder: Path, digests: Digests) -> Digests:
    """A manifest may come from someone else, so a path that leads out of the folder is ignored."""
    inside = [name for name in digests if not Path(name).is_absolute() and ".." not in Path(name).parts]
    return {name: digests[name] for name in inside if (folder / name).is_file()}
