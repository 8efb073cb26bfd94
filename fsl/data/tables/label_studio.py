"""Label Studio's exports: the addresses that it gives images, and its two JSON forms.

The formats are described at https://labelstud.io/guide/export.
"""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fsl.errors import UserError

# The image classification template names its labels `choice`, and every export of it has `annotation_id`.
LABEL_COLUMN = "choice"
OWN_COLUMN = "annotation_id"

LOCAL_FILE = re.compile(r"(?:https?://.*?)?/data/local-files/?\?d=(?P<path>.+)")
UPLOAD = re.compile(r"(?:.*/)?upload/\d+/(?P<name>[^/]+)")
RANDOM_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def is_address(cell: str) -> bool:
    """Tell whether a cell names an image in the way that Label Studio does."""
    return bool(LOCAL_FILE.fullmatch(cell) or UPLOAD.fullmatch(cell))


def local_path(cell: str) -> str | None:
    """Return the path in the address of a file that Label Studio served from disk. Any other text gives None."""
    match = LOCAL_FILE.fullmatch(cell)
    if match is None:
        return None
    return unquote(match["path"]).replace("\\", "/")


def uploaded_names(cell: str) -> list[str]:
    """Return the name in the address of an uploaded file, with and without the prefix that Label Studio adds."""
    match = UPLOAD.fullmatch(cell)
    if match is None:
        return []
    stored = unquote(match["name"])
    return [stored, RANDOM_PREFIX.sub("", stored)]


def as_uploaded(name: str) -> str:
    """Return what an upload leaves of a file's name: spaces become underscores, and most punctuation is dropped."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def json_rows(path: Path, text: str) -> list[list[str]]:
    """Turn a JSON or JSON-MIN export into a header and rows, with one row for each annotation, as its CSV form has."""
    try:
        records = [record for task in json.loads(text) for record in _records_of(task)]
        header = list(dict.fromkeys(name for record in records for name in record))
        body = [[_cell_text(record.get(name)) for name in header] for record in records]
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not well-formed JSON at line {error.lineno}. Export it again.") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise UserError(f"{path} is not a Label Studio export in JSON or JSON-MIN. Give the labels as CSV.") from None
    return [header, *body]


def _records_of(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a task's annotations, each with the task's data. A task that nobody has labelled gives its data alone."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN is flat already.
        return [task]
    records = []
    for annotation in task.get("annotations", []):
        if annotation.get("was_cancelled"):
            continue
        record = task["data"] | {OWN_COLUMN: annotation.get("id")}
        for result in annotation["result"]:
            if result["type"] == "choices":
                record[str(result["from_name"])] = result["value"]
        records.append(record)
    return records or [task["data"]]


def _cell_text(value: Any) -> str:
    if isinstance(value, dict) and "choices" in value:
        return "|".join(value["choices"])
    if value is None:
        return ""
    return str(value)
