"""Part of a catalog: the splits that `use=` names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fsl.data.catalog import SPLITS, Catalog
from fsl.data.name_lists import split_names
from fsl.data.own_data import SPLIT_WORDS
from fsl.errors import UserError, counted, suggestion
from fsl.notes import Note

Use = str | Sequence[str] | None


def splits_to_use(use: Use) -> list[str]:
    """Check the value of `use=`, and return the splits that it names. None of them means all the images."""
    if use is None:
        return []
    words = split_names(use) if isinstance(use, str) else use
    if [word.lower() for word in words] == ["all"]:
        return []
    for word in words:
        if word.lower() not in SPLIT_WORDS:
            raise UserError(f"use={word} is not a split.{suggestion(word, SPLITS)} Give train, val, test or all.")
    named = {SPLIT_WORDS[word.lower()] for word in words}
    return [split for split in SPLITS if split in named]


def only_split(catalog: Catalog, use: Use) -> Catalog:
    """Return the images of the splits that `use` names, or else all of them, with a note that says which."""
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

    if splits:
        catalog = catalog.only(case.split in splits for case in catalog.cases)
        message = f"Using the {counted(len(catalog), 'image')} of the split {' and '.join(splits)}, and no others."
    else:
        message = f"Using every image, whatever its split ({present}). To use one split alone, name it with use=."
    # The reader's note that it "uses" the column would suggest that the test images are set aside.
    warnings = [note for note in catalog.warnings if "data.split_column=none" not in note]
    return replace(catalog, warnings=[*warnings, Note("splits_used", message)])
