"""How `stored/` was made. It runs only on the release, and the fixtures are never made again with later code.

git worktree add /tmp/release d82c6b1
cp -r tests/release/d82c6b1 /tmp/release/tests/release/
cd /tmp/release && python -m tests.release.d82c6b1.make_fixtures /tmp/medfsl
"""

import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from fsl.workflows.labelling import open_sitting

import fsl
from fsl.cli.main import main
from tests import generated
from tests.labelling.conftest import Tab, wait_until, working
from tests.release.commands import unpack_images
from tests.release.d82c6b1.commands import CLASSIFIERS, LABEL, REPORTS, RUNS, STORED, TEST_SPLIT, VALIDATE

CLASSES = ["red", "green", "blue"]


def write_inputs():
    unpack_images(".")
    network = {"embed_dim": 16, "num_heads": 1, "depth": 4, "img_size": 56, "init_values": 1.0}
    generated.timm_folder("tiny_dinov2", "vit_small_patch14_dinov2", **network)

    rng = np.random.default_rng(0)
    rows = [
        {
            "image": f"{label}/{label}{number}/image.png",
            "label": label,
            "patient": f"{label}{number // 2 if number >= 8 else number + 10}",
            "split": "train" if number < 10 else "test",
            "age": 30 + 10 * position + rng.integers(25),
            "site": rng.choice(["arm", "back"]),
        }
        for position, label in enumerate(CLASSES)
        for number in range(16)
    ]
    sheet = pd.DataFrame(rows)
    sheet.to_csv("sheet.csv", index=False)
    sheet.iloc[13:][["image", "label", "patient"]].to_csv("unequal.csv", index=False)


def stop_in_the_last_epoch(command):
    training_step = fsl.EpisodicModel.training_step

    def interrupt(model, batch):
        if model.global_step == 2:
            raise KeyboardInterrupt
        return training_step(model, batch)

    with patch.object(fsl.EpisodicModel, "training_step", interrupt):
        assert main(command) == 130


def label_and_save():
    with open_sitting("new_photos", out="labelled", **LABEL) as sitting, working(sitting):
        tab = Tab(sitting)
        tab.add_classes([*CLASSES, "not yet seen"])
        for number, label in enumerate(CLASSES):
            for image in range(3):
                assert tab.answer(f"{label}{image}.png", number).status_code == 200
        assert tab.answer("red3.png", "skipped").status_code == 200
        sitting.ask_to_save()
        wait_until(lambda: sitting.save.stage == "done")


def make_fixtures():
    write_inputs()
    stop_in_the_last_epoch(RUNS["unfinished"])
    shutil.copytree("unfinished", STORED / "unfinished")
    for command in RUNS.values():
        assert main(command) == 0
    for name, command in CLASSIFIERS.items():
        assert main([*command, f"out={name}"]) == 0
    for command in (VALIDATE, *REPORTS.values()):
        assert main(command) == 0
    label_and_save()

    runs = ("finished", "adapted", "auto", "auto_v1", "runs")
    for folder in (*runs, *CLASSIFIERS, *REPORTS, "suspects", "validation", "labelled", "tiny_dinov2"):
        shutil.copytree(folder, STORED / folder)
    for sheet in ("sheet.csv", "unequal.csv"):
        shutil.copy(sheet, STORED)

    expected = STORED / "expected"
    expected.mkdir()
    for name in ("scores.npz", "history.csv"):
        shutil.copy(Path("unfinished", name), expected / f"resumed_{name}")
    for name in CLASSIFIERS:
        assert main(["predict", f"classifier={name}", *TEST_SPLIT, f"out=answers/{name}"]) == 0
        shutil.copy(f"answers/{name}/predictions.csv", expected / f"{name}.csv")
        shutil.copy(f"answers/{name}/groups.csv", expected / f"{name}_groups.csv")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    make_fixtures()
