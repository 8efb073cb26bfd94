"""What a folder from before the one manifest says about its own files."""

import json
from collections.abc import Collection
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from fsl.storage.cache import digest_file
from fsl.storage.file_names import CLASSIFIER_FILE, EPISODES, RESULTS, SCORES, SUMMARY


def implied_manifest(folder: Path, names: Collection[str]) -> dict[str, dict[str, str | None]]:
    """Return the manifest of a folder that has none. Earlier releases kept digests in three other places."""
    manifest = {}
    for name in matching(names, ".medfsl-*.json"):
        record = _json_object(folder / name)
        kind = name.removeprefix(".medfsl-").removesuffix(".json")
        manifest[kind] = dict.fromkeys(record.get("kept", [])) | record.get("files", {})

    results = _json_object(folder / RESULTS) if RESULTS in names else {}
    if "run_id" in results and "format_version" in results:
        manifest["run"] = dict.fromkeys((RESULTS, SCORES, EPISODES)) | results.get("files", {})

    if CLASSIFIER_FILE in names:
        from fsl.storage.torch_files import load_plain_values

        stored = load_plain_values(folder / CLASSIFIER_FILE) or {}
        if stored.get("format") == "medfsl-classifier":
            digests = {CLASSIFIER_FILE: digest_file(folder / CLASSIFIER_FILE), SUMMARY: stored.get("summary_digest")}
            manifest["classifier"] = manifest.get("classifier", {}) | digests
    return manifest


def _json_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
