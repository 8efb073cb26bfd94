from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fsl.audit.shortcuts import find_shortcuts
from fsl.data.case import Case
from fsl.data.catalog import Catalog
from fsl.data.loading import add_digests_and_groups, load_catalog
from fsl.images.sources import ListSource


@pytest.fixture
def sized_by_class(tmp_path):
    random = np.random.default_rng(0)
    for label, side in (("mole", 20), ("wart", 40)):
        (tmp_path / "sized" / label).mkdir(parents=True)
        for number in range(15):
            pixels = random.integers(0, 256, (side + number, side + number, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / "sized" / label / f"{number}.png")
    return tmp_path / "sized"


def test_check_warns_when_the_classes_differ_in_size(medfsl, sized_by_class):
    finished = medfsl("check", "data=folder", f"data.root={sized_by_class}")
    assert "told without the picture, from the image's size" in " ".join((finished.out + finished.err).split())


@pytest.mark.slow
def test_shuffled_labels_are_seldom_warned_of(clinic):
    clinic.sheet.to_csv("sheet.csv", index=False)
    catalog = load_catalog("table", file="sheet.csv", root=clinic.photos)
    assert "age" in find_shortcuts(catalog, ["age", "skin"])[0].message
    random = np.random.default_rng(0)
    by_patient = catalog.table.groupby("group")["label"].first()
    warned = 0
    for _ in range(30):
        by_patient[:] = random.permutation(by_patient)
        shuffled = tuple(case._replace(label=by_patient[case.group]) for case in catalog.cases)
        warned += bool(find_shortcuts(replace(catalog, cases=shuffled), ["age", "skin"]))
    assert warned < 3


def clues_in(images, labels):
    source = ListSource.of(images)
    catalog = add_digests_and_groups(Catalog.of(source, map(Case.of, source.images, labels)))
    return [note.message.split(".")[0].split(", from ")[1] for note in find_shortcuts(catalog)]


def test_a_programs_own_images_are_checked_too(sized_by_class):
    paths = sorted(sized_by_class.glob("*/*.png"))
    numbers = [0] * 15 + [1] * 15
    assert clues_in(paths, [path.parent.name for path in paths]) == ["the image's size"]
    assert clues_in(paths, numbers) == ["the image's size", "the folder"]
    assert clues_in([np.asarray(Image.open(path)) for path in paths], numbers) == ["the image's size"]
