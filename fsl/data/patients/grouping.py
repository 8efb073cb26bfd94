"""Who is who: which cases stay on one side of an episode or a fold, and which share a verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.names import as_text, folded
from fsl.images.decoding import PICTURE_SUFFIXES
from fsl.images.formats import dicom
from fsl.images.sources import ImageSource, file_of, for_each_image


def dicom_patients(source: ImageSource, ids: Sequence[str]) -> list[str]:
    """Return the patient id that each picture's file holds, or "" if it holds none."""

    def patient_of(image_id: str) -> str:
        file = file_of(source, image_id)
        return dicom.patient_id(file) if file else ""

    # DICOM files often have no extension, so only the files that are named as pictures are passed over.
    candidates = [image_id for image_id in ids if not image_id.lower().endswith(PICTURE_SUFFIXES)]
    by_id = dict(zip(candidates, map(str, for_each_image(patient_of, candidates)), strict=True))
    return [by_id.get(image_id, "") for image_id in ids]


def groups_with_lesions(groups: Sequence[str], lesions: Sequence[str]) -> list[str]:
    """Fill in the groups of a table's rows: one with a lesion id but no patient stays with its lesion."""
    lesions = [folded(lesion) for lesion in lesions]
    owners = defaultdict(set)
    for group, lesion in zip(groups, lesions, strict=True):
        if group:
            owners[lesion].add(group)
    filled = list(groups)
    for row, lesion in enumerate(lesions):
        if lesion and not groups[row]:
            has_one_owner = len(owners[lesion]) == 1
            filled[row] = min(owners[lesion]) if has_one_owner else f"lesion {lesion}"
    return filled


def with_joined_groups(catalog: Catalog) -> Catalog:
    """Make a case with no group its own, and join the groups that hold identical cases. It needs their digests."""
    names = [as_text(case.id) if case.group == "" else case.group for case in catalog.cases]
    contents, distinct_contents = pd.factorize(np.array(catalog.column("digest"), dtype=object))
    if len(distinct_contents) < len(catalog):
        names = _joined(pd.Series(names, dtype=object), contents)
    cases = [case.in_group(name) for case, name in zip(catalog.cases, names, strict=True)]
    return replace(catalog, cases=tuple(cases))


def _joined(names: "pd.Series[str]", contents: NDArray[np.intp]) -> list[str]:
    """Return each case's group once those that share a content [N] are one, which is named after its first case's."""
    from scipy.sparse import coo_array, csgraph

    # Each case links its group to its content. The graph's first N nodes are for groups, and the next N for contents.
    count = len(names)
    groups, _ = names.factorize()
    links = coo_array((np.ones(count), (groups, count + contents)), shape=(2 * count, 2 * count))
    _, components = csgraph.connected_components(links, directed=False)
    return names.groupby(components[groups]).transform("first").tolist()


def patient_ids(catalog: Catalog) -> list[str]:
    """Return each case's patient as the data names it, or else its group. It is empty where the data names neither."""
    if catalog.groups_are_lesions:
        return [case.patient or case.named_group for case in catalog.cases]
    return catalog.column("named_group")


def patient_numbers(catalog: Catalog) -> NDArray[np.int64]:
    """Number the patients [N] of a loaded catalog. They are its groups, unless those are lesions of named patients."""
    names = catalog.column("group")
    if catalog.groups_are_lesions:
        names = [folded(patient) or group for patient, group in zip(patient_ids(catalog), names, strict=True)]
    return pd.factorize(pd.Series(names, dtype=object))[0].astype(np.int64)


def verdict_names(catalog: Catalog) -> list[str]:
    """Name the patient or lesion whose verdict each case counts towards. A case with no group gets its own."""
    names = _lesion_names(catalog.cases) if catalog.groups_are_lesions else patient_ids(catalog)
    return [name or as_text(case.id) for name, case in zip(names, catalog.cases, strict=True)]


def lesion_name(case: Case) -> str:
    """Return a name for a case's lesion that no other patient's lesion has, or "" if the data names none."""
    if case.lesion and case.patient:
        return f"{case.lesion} of {case.patient}"
    return case.lesion


def _lesion_names(cases: Sequence[Case]) -> list[str]:
    """Name each lesion by its id. Where several patients have a lesion of that id, add whose it is."""
    full_names = _in_one_spelling([lesion_name(case) for case in cases])
    short_names = _in_one_spelling([case.lesion for case in cases])
    is_unambiguous = full_names.groupby(short_names).transform("nunique") == 1
    return short_names.where(is_unambiguous, full_names).tolist()


def _in_one_spelling(names: list[str]) -> "pd.Series[str]":
    series = pd.Series(names, dtype=object)
    return series.groupby(series.map(folded)).transform("first")
