"""What must be remembered but not shared goes beside the shared file: `private-model.json` is `model.ckpt`'s."""

import json
from pathlib import Path

from fsl.storage.atomic import write_text
from fsl.storage.cache import digest_file
from fsl.storage.migrations import Stored, format_stamp, read_json


def private_name(shared_name: str) -> str:
    return f"private-{Path(shared_name).stem}.json"


def write_private_entries(shared_file: Path, whole: Stored, shared: Stored) -> None:
    """Keep the entries of `whole` that differ in `shared`, which has just been written to `shared_file`."""
    entries = {key: value for key, value in whole.items() if value is not shared[key] and value != shared[key]}
    content = format_stamp("private") | {"belongs_to": digest_file(shared_file), "entries": entries}
    write_text(shared_file.with_name(private_name(shared_file.name)), json.dumps(content, indent=2) + "\n")


def read_private_entries(shared_file: Path) -> Stored:
    """Return the entries that complete a shared file. There are none once it has been sent elsewhere."""
    shared_file = shared_file.resolve()
    try:
        content = read_json("private", shared_file.with_name(private_name(shared_file.name)))
    except OSError:  # It is absent, or only its owner may read it.
        return {}
    if content["belongs_to"] != digest_file(shared_file):
        return {}
    return content["entries"]
