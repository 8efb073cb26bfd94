"""Names that are not UTF-8, as an archive from an old Windows machine leaves them."""

import os
import sys
from pathlib import Path

import pytest

from fsl.data.loading import load_catalog
from fsl.results.files import read_results
from tests.generated import save_patterns

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")


def latin_1(name):
    return name.encode("latin-1").decode(errors="surrogateescape")


ROOT = Path(latin_1("fötos"))
DATA = ("data=folder", f"data.root={ROOT}")


@pytest.fixture(autouse=True)
def images():
    names = [f"{label}/Müller {number}/bä.png" for label in ("Nävus", "Növus") for number in range(4)]
    save_patterns(ROOT, [latin_1(name) for name in [*names, "Nävus/löse.png"]])


def test_names_that_differ_in_one_odd_byte_stay_different():
    catalog = load_catalog("folder", root=ROOT)
    assert catalog.class_names == [r"N\xe4vus", r"N\xf6vus"]
    assert catalog.column("group")[0] == r"M\xfcller 0"
    assert os.fsencode(catalog.column("id")[0]) == b"N\xe4vus/M\xfcller 0/b\xe4.png"
    assert catalog.warnings[0].private == (r"N\xe4vus/l\xf6se.png",)


@pytest.mark.slow
def test_every_command_takes_such_names(medfsl, tiny_backbone):
    model = ("model=ridge", f"backbone={tiny_backbone}")
    run = latin_1("rün")
    commands = [
        ("check", *DATA, "out=check"),
        ("fit", *DATA, *model, "keep_examples=true", "out=classifier"),
        ("predict", "classifier=classifier", f"images={ROOT}", "out=predictions"),
        ("train", *DATA, "shot=1", "episodes=5", "train.episodes=0", "image_size=28", f"out={run}"),
        ("explain", f"checkpoint={run}"),
    ]
    for command in commands:
        status, _, err = medfsl(*command)
        assert status == 0, err
    assert read_results(run)["data"]["images"] == 9
    assert r"N\xe4vus" in Path("predictions/predictions.csv").read_text(encoding="utf-8-sig")
