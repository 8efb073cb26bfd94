"""How large an episode the classes can give."""

from dataclasses import replace

import pandas as pd

from fsl.data.catalog import SPLITS, Catalog
from fsl.episodes.planning import groups_of_each_class
from fsl.episodes.protocol import Protocol
from fsl.episodes.splits import partition
from fsl.errors import in_a_line

NO_EPISODE = "no episode can be drawn, as fewer than 2 classes have a support and a query"


def class_table(catalog: Catalog, protocol: Protocol) -> pd.DataFrame:
    """Tabulate each class's images, groups and official splits, and its largest `shot` if it is tested."""
    images = catalog.table
    by_class = images.groupby("label")
    table = pd.DataFrame({"images": by_class.size(), "groups": by_class["group"].nunique()})
    for split in SPLITS:
        if (images["split"] == split).any():
            table[split] = (images["split"] == split).groupby(images["label"]).sum()
    shots = _largest_shots(catalog, protocol)
    table["largest shot"] = [shots.get(label, "-") for label in table.index]
    return table.rename_axis("class").reset_index()


def capacity(catalog: Catalog, protocol: Protocol) -> tuple[list[str], bool]:
    """Return sentences on the largest `way` and `shot`, and whether any episode can be drawn at all.

    For the official split, they also say what a random split would allow.
    """
    protocols = [protocol]
    if protocol.classes == "all" and protocol.split == "official":
        protocols.append(replace(protocol, split="random"))

    lines = []
    can_draw = False
    for option in protocols:
        setting = "classes=novel" if option.classes == "novel" else f"split={option.split}"
        shots = _largest_shots(catalog, option)
        usable = sorted(shot for shot in shots.values() if shot > 0)
        if len(usable) < 2:
            lines.append(f"With {setting}: {NO_EPISODE}.")
            continue
        can_draw = True
        line = f"With {setting}: the largest way is {len(usable)}, up to shot={usable[0]}"
        if usable[-2] > usable[0]:
            line += f"; way=2 goes up to shot={usable[-2]}"
        if too_small := [label for label, shot in shots.items() if shot == 0]:
            line += f". Too small for any: {in_a_line(too_small)}"
        lines.append(f"{line}.")
    return lines, can_draw


def _largest_shots(catalog: Catalog, protocol: Protocol) -> dict[str, int]:
    """Return the largest shot of each test class, by name. It is 0 if a split leaves the class no query."""
    classes = groups_of_each_class(catalog, partition(catalog, protocol).test)
    return {each.name: 0 if each.query_groups == [] else each.max_supports for each in classes}
