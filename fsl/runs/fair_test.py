"""Keeping what a model has learned from out of its test, on data whose split isn't fixed.

A user's own data is split by its groups, which shift when images are added or more patients are recognised.
"""

from fsl.data.catalog import Catalog
from fsl.episodes.splits import Mask
from fsl.errors import UserError
from fsl.models.checkpoint import Checkpoint, Source
from fsl.models.provenance import learned_from


def rows_to_keep_out(source: Source | None, catalog: Catalog, stage: str) -> Mask | None:
    """Return the rows that the model has learned from, or None if the split is to stay as it is."""
    if source is None or catalog.grouping.is_published:
        return None
    if source.is_unrecorded_run:
        raise UserError(
            f"{source.path} doesn't record which images it was trained on, so they can't be kept out of the test. "
            "Finish its run, and give its model.ckpt."
        )
    return learned_from(source.trained_on, catalog, stage)


def require_groups_as_named(last: Checkpoint, catalog: Catalog) -> None:
    """Refuse to resume a run that has no record of its data, if its groups may not have been these."""
    if catalog.grouping.is_published:
        return
    pairs = {(case.group, case.named_group or case.digest) for case in catalog.cases}
    groups, names = map(set, zip(*pairs, strict=True))
    if not len(pairs) == len(groups) == len(names):
        raise UserError(
            f"{last.path} doesn't record how its data was split, and may have been trained on this test's patients. "
            "Train again, with another out=."
        )
