"""Everything that `medfsl check` looks for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsl.data.misspellings import misspellings
from fsl.data.catalog import Catalog
from fsl.data.loading import with_digests, with_groups
from fsl.data.names import as_text, folded
from fsl.data.patients.grouping import lesion_name
from fsl.errors import counted, in_a_line
from fsl.images.similarity import Signatures, look_alikes, signature
from fsl.images.sources import described, read_each

DECODED_SIDE = 128


class Finding(NamedTuple):
    """One thing that is wrong with a data set, or worth knowing about it.

    Attributes:
        kind: The heading under which it is listed.
        detail: The rows, files or patients that it is about.
        spoils: Whether it would stop a run or make its result wrong.
        images: The ids of images to show side by side.
    """

    kind: str
    detail: str
    spoils: bool
    images: tuple[str, ...] = ()


def audit(catalog: Catalog, skip_missing: bool = False) -> tuple[Catalog, list[Finding]]:
    """Decode every image of a catalog that is straight from its reader.

    Return the readable images, grouped as a run would group them, and what is wrong. With `skip_missing`, as with
    `data.missing=skip`, a row with no image spoils nothing.
    """
    findings = [Finding("Faulty rows", problem, spoils=True) for problem in catalog.problems]
    findings += [Finding("Rows with no image", row, spoils=not skip_missing) for row in catalog.missing]
    findings += [Finding("Images with no row or class", image, spoils=False) for image in catalog.unlisted]

    def signature_of(image_id: str) -> Signatures:
        return signature(catalog.source.open(image_id, DECODED_SIDE))

    ids = catalog.column("id")
    by_id, faults = read_each(signature_of, ids, "Decoding")
    findings += [Finding("Unreadable files", fault, spoils=True) for fault in described(faults)]
    readable = with_digests(catalog.only(image_id in by_id for image_id in ids))
    if len(readable) > 0:
        signatures = np.array([by_id[image_id] for image_id in readable.column("id")], dtype=np.float32)
        blank = readable.column("id", np.flatnonzero(~signatures.any(axis=1)))
        findings += [Finding("Blank images", image_id, spoils=False) for image_id in blank]
        findings += _misspelt_labels(readable.table)
        findings += _lesions_with_several_labels(readable)
        findings += _groups_across_splits(readable.table)
        findings += _duplicates(readable.table, signatures)
        readable = with_groups(readable)
    # Any file names that are not UTF-8 are spelt out.
    return readable, [finding._replace(detail=as_text(finding.detail)) for finding in findings]


def _misspelt_labels(table: pd.DataFrame) -> Iterator[Finding]:
    sizes = Counter(table["label"])
    for label, usual in misspellings(sizes):
        images = in_a_line(table["id"][table["label"] == label])
        detail = f"'{label}' ({counted(sizes[label], 'image')}) may be '{usual}' ({sizes[usual]}): {images}"
        yield Finding("Labels that differ only in spelling", detail, spoils=True)


def _lesions_with_several_labels(catalog: Catalog) -> Iterator[Finding]:
    """A patient may rightly have several diagnoses, but a lesion has one."""
    cases_by_lesion = defaultdict(list)
    for case in catalog.cases:
        if case.lesion:
            cases_by_lesion[folded(lesion_name(case))].append(case)
    for cases in cases_by_lesion.values():
        if len({case.label for case in cases}) > 1:
            labels = in_a_line(f"{case.id} ({case.label})" for case in cases)
            detail = f"lesion {lesion_name(cases[0])}: {labels}"
            yield Finding("Lesions with more than one label", detail, spoils=True)


def _groups_across_splits(table: pd.DataFrame) -> Iterator[Finding]:
    has_group = table["group"] != ""
    memberships = table.loc[has_group, ["group", "split"]].drop_duplicates()
    in_several_splits = memberships[memberships.duplicated("group", keep=False)]
    for group, splits in in_several_splits.groupby("group")["split"]:
        yield Finding("Patients in more than one split", f"{group}: {', '.join(sorted(splits))}", spoils=True)


def _duplicates(table: pd.DataFrame, signatures: Signatures) -> Iterator[Finding]:
    # Only one of each set of identical files is compared, so they always share a set, even when they are blank.
    _, first_rows, content_of_row = np.unique(table["digest"].factorize()[0], return_index=True, return_inverse=True)
    sets = look_alikes(signatures[first_rows])[content_of_row]
    has_duplicate = np.bincount(sets)[sets] > 1
    for _, copies in table[has_duplicate].groupby(sets[has_duplicate], sort=False):
        yield _finding_on_copies(copies)


def _finding_on_copies(copies: pd.DataFrame) -> Finding:
    """Describe rows that show the same picture. They spoil a run if they are in different classes or splits."""
    kind = "Exact duplicates" if copies["digest"].nunique() == 1 else "Near duplicates"
    crossed = [name for column, name in (("label", "classes"), ("split", "splits")) if copies[column].nunique() > 1]
    where = f"across {' and '.join(crossed)}" if crossed else "within a class"

    descriptions = []
    for row in copies.itertuples():
        label_and_split = [str(part) for part in (row.label, row.split) if part != ""]
        descriptions.append(f"{row.id} ({', '.join(label_and_split)})")
    return Finding(f"{kind} {where}", in_a_line(descriptions), spoils=bool(crossed), images=tuple(copies["id"]))
