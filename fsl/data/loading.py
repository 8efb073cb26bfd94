"""From a data set's name to a catalog that a run can trust."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import fsl.data.readers  # noqa: F401  (registers the built-in readers)
from fsl.data.catalog import READERS, SPLITS, Catalog
from fsl.data.images import UnreadableImage
from fsl.data.sources import for_each_image
from fsl.errors import UserError, bullets, counted, in_a_line
from fsl.progress import progress
from fsl.registry import Spec


def load_catalog(name: str, **options: Any) -> Catalog:
    """Read a registered data set, as in `load_catalog("isic2018", root="data/isic2018")`."""
    return settle(READERS.build(Spec(name, options)))


def settle(catalog: Catalog) -> Catalog:
    """Identify every image by its content and give it a group, or report all the catalog's problems together."""
    if "digest" in catalog.table:
        return catalog
    catalog = with_digests(catalog)
    if catalog.problems:
        count = counted(len(catalog.problems), "problem")
        raise UserError(f"The data has {count}. Restore the files or correct the rows:{bullets(catalog.problems)}")
    if not len(catalog):
        raise UserError("The data set lists no images. Check data.root.")
    catalog = _drop_copies_across_splits(catalog)
    return replace(catalog, table=catalog.table.assign(group=_joined_groups(catalog.table)))


def with_digests(catalog: Catalog) -> Catalog:
    ids, digests, problems = catalog.column("id"), [], list(catalog.problems)
    with progress("Reading", len(ids), "images") as bar:
        for image_id, digest in zip(ids, for_each_image(catalog.source.digest, ids), strict=True):
            if isinstance(digest, UnreadableImage):
                problems.append(f"{image_id}: {digest}")
            digests.append(digest if isinstance(digest, str) else image_id)
            bar.update()
    return replace(catalog, table=catalog.table.assign(digest=pd.Series(digests, dtype=object)), problems=problems)


def _drop_copies_across_splits(catalog: Catalog) -> Catalog:
    table = catalog.table
    rank = table["split"].map({split: position for position, split in enumerate(SPLITS)}).fillna(0)
    later_copy = rank > rank.groupby(table["digest"]).transform("min")
    if not later_copy.any():
        return catalog
    warning = (
        f"Left out {counted(int(later_copy.sum()), 'validation or test image')} with an identical copy in an earlier "
        f"split: {in_a_line(table.loc[later_copy, 'id'])}."
    )
    return replace(catalog, table=table[~later_copy].reset_index(drop=True), warnings=[*catalog.warnings, warning])


def _joined_groups(table: pd.DataFrame) -> "pd.Series[Any]":
    """An image with no group is its own, and groups that hold an identical image become one."""
    names = table["group"].where(table["group"] != "", table["id"])
    groups, group_names = pd.factorize(names)
    contents = pd.factorize(table["digest"])[0] + len(group_names)
    nodes = int(contents.max()) + 1
    links = coo_array((np.ones(len(table)), (groups, contents)), shape=(nodes, nodes))
    component = connected_components(links, directed=False)[1][groups]
    return names.groupby(component).transform("first").astype(object)
