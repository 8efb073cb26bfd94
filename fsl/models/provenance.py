"""What a model was trained on, kept in its checkpoint so that a later test on the same images is avoided."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fsl.data.catalog import Catalog, Rows
from fsl.models.checkpoint import Provenance

# Fifteen hexadecimal digits are 60 bits, which fit an int64.
DIGITS_KEPT = 15


def record_training(data_name: str, catalog: Catalog, rows: Rows, validation_rows: Rows) -> dict[str, Any]:
    """Return one entry of a provenance. Images are recorded by part of their content's digest, never by name."""
    return {
        "data": data_name,
        "classes": sorted(set(catalog.column("label", rows))),
        # In the catalog's order they would tell how the files' names sort.
        "images": torch.from_numpy(np.sort(_short_digests(catalog, rows))),
        "validation_images": torch.from_numpy(np.sort(_short_digests(catalog, validation_rows))),
    }


def count_trained_on(provenance: Provenance, catalog: Catalog, rows: Rows | None = None) -> int:
    """Count the images among `rows`, or in the whole catalog, that the model was trained on."""
    return int(np.isin(_short_digests(catalog, rows), _recorded(provenance, "images")).sum())


def learned_from(provenance: Provenance, catalog: Catalog, stage: str) -> NDArray[np.bool_]:
    """Return which rows can't judge the model: those that trained it and, for a test, those that chose its weights."""
    digests = digests_learned_from(provenance) if stage == "test" else _recorded(provenance, "images")
    return np.isin(_short_digests(catalog, None), digests)


def digests_learned_from(provenance: Provenance) -> Rows:
    """Return the short digests of the images that trained the model, or chose its weights."""
    return np.concatenate([_recorded(provenance, "images"), _recorded(provenance, "validation_images")])


def short_digests(digests: Iterable[str]) -> Rows:
    """Cut digests to the part that is recorded. An image that has none gets -1."""
    return np.array([int(digest[:DIGITS_KEPT], 16) if digest else -1 for digest in digests], dtype=np.int64)


def _recorded(provenance: Provenance, kind: str) -> Rows:
    return np.array([digest for training in provenance for digest in training[kind].tolist()], dtype=np.int64)


def _short_digests(catalog: Catalog, rows: Rows | None) -> Rows:
    return short_digests(catalog.column("digest", rows))
