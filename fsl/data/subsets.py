"""Part of a catalog: the splits that `use=` names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fsl.data.catalog import SPLITS, Catalog
from fsl.data.name_lists import split_names
from fsl.data.split_names import SPLIT_WORDS
from fsl.errors import UserError, counted, suggestion
from fsl.notes import Note

Use = str | Sequence[str] | None


def splits_to_use(use: Use) -> list[str]:
    """Check the value of `use=`, and return the splits that it names. `all` and `auto` name none."""
    words = _words(use)
    if words in ([], ["all"], ["auto"]):
        return []
    for word in words:
        if word not in SPLIT_WORDS:
            raise UserError(f"use={word} is not a split.{suggestion(word, SPLITS)} Give train, val, test or all.")
    named = {SPLIT_WORDS[word] for word in words}
    return [split for split in SPLITS if split in named]


def only_split(catalog: Catalog, use: Use, usual: Sequence[str] = SPLITS) -> Catalog:
    """Return the images of the splits that `use` names, with a note that says which.

    `auto` takes those of the `usual` splits that the data has, or all the images if it has none of them.
    """
    splits = splits_to_use(use)
    sizes = Counter(catalog.column("split"))
    present = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if split in sizes)
    if splits and not present:
        raise UserError(
            "use= picks a split, but this data has none. Give the table a column named split, that holds train or test."
        )
    if absent := [split for split in splits if split not in sizes]:
        raise UserError(f"The data has no image in the split {absent[0]}. It has {present}. Change use=.")
    if not present:
        return catalog

    if _words(use) == ["auto"]:
        splits = [split for split in usual if split in sizes]
        if "test" not in usual and not splits:
            raise UserError("Every image is marked as a test image. To learn from them even so, give use=all.")
    if splits and sum(sizes[split] for split in splits) < len(catalog):
        catalog = catalog.only(case.split in splits for case in catalog.cases)
        catalog = replace(catalog, skipped=tuple(case for case in catalog.skipped if case.split in splits))
        images = counted(len(catalog), "image")
        message = f"Using the {images} of the split {' and '.join(splits)}, and no others. use=all takes every image."
    else:
        message = f"Using every image ({present})."
    # The reader's note that it "uses" the column would suggest that the test images are set aside.
    warnings = [note for note in catalog.warnings if "data.split_column=none" not in note]
    return replace(catalog, warnings=[*warnings, Note("splits_used", message)])


def _words(use: Use) -> list[str]:
    words = split_names(use) if isinstance(use, str) else use or ()
    return [word.lower() for word in words]
