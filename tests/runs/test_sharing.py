"""What people share of a run names no folder, file or patient, and works without the private files beside it."""

import base64
import hashlib
import shutil
import zipfile
from contextlib import chdir
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

import fsl
from fsl.config.arguments import command_without_paths
from tests import generated

EPISODES = {"shot": 1, "query": 1, "episodes": 3, "image_size": 32}
PRIVATE_FILES = ("private-*", "episodes.csv", "scores.npz")
STUDY = """
keys: {{data: folder, model: knn, shot: 1, query: 1, episodes: 3, image_size: 32}}
rows: {{data.root: {name}_photos}}
columns: {{backbone: [{name}_network, {name}_run]}}
"""


def work_in(folder, name):
    """Run each command that makes something to share, with `name` in every folder, file and patient id."""
    photos = folder / f"{name}_photos"
    for number in range(48):
        file = photos / "ab"[number // 2 % 2] / f"{name}{number // 2:02}" / f"{name}_{number:02}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        generated.pattern(number).save(file)
    file.with_suffix(".txt").write_text("A letter, which a note will name.")
    (folder / f"{name}.yaml").write_text(STUDY.format(name=name))

    with chdir(folder):
        data = {"name": "folder", "root": photos}
        train = {"episodes": 2, "validation_episodes": 2, "shot": 1, "query": 1}
        run = fsl.train(model="pnet", backbone=f"{name}_network", data=data, train=train, **EPISODES, out=f"{name}_run")
        tests = [fsl.evaluate(checkpoint=run, episodes=3, out=f"{name}_test{number}") for number in range(2)]
        comparison = fsl.compare(tests, out=f"{name}_comparison")
        study = fsl.study(f"{name}.yaml", runs_folder=f"{name}_runs", out=f"{name}_study")
    of_the_study = [path for (path,) in study.folders.values()]
    return [
        folder / path for path in (run.folder, tests[0].folder, *of_the_study, comparison.folder, study.report.folder)
    ]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The output folders of two clinics whose images and network are the same, and whose names differ."""
    network = generated.timm_folder(tmp_path_factory.mktemp("network"))
    by_name = {}
    for name in ("Müller", "Okafor"):
        folder = tmp_path_factory.mktemp("clinic") / name
        shutil.copytree(network, folder / f"{name}_network")
        by_name[name] = work_in(folder, name)
    return by_name


def shared_files(folders):
    files = [path for folder in folders for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    return [path for path in files if not any(map(path.match, PRIVATE_FILES))]


def content_of(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


def spellings(name):
    encoded = [name.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    digests = [hashlib.new(kind, name.encode()).hexdigest()[:12].encode() for kind in ("md5", "sha1", "sha256")]
    return [*encoded, *digests, quote(name).encode(), base64.b64encode(name.encode()), name.encode().hex().encode()]


def test_no_shared_file_holds_a_planted_name(outputs):
    files = shared_files(outputs["Okafor"])
    assert {"model.ckpt", "results.json", "report.html", "report-methods.tex"} <= {path.name for path in files}
    for path in files:
        assert [spelling for spelling in spellings("Okafor") if spelling in content_of(path)] == [], path


def test_other_names_give_the_same_shared_files_so_that_no_digest_depends_on_them(outputs):
    for ours, theirs in zip(*map(shared_files, outputs.values()), strict=True):
        if ours.suffix != ".pdf":  # It holds the time at which it was drawn.
            assert ours.read_bytes() == theirs.read_bytes(), ours


def test_the_owner_still_gets_the_paths_and_the_names(outputs):
    results = fsl.read_results(outputs["Müller"][0])
    assert results["config"]["data"]["root"].endswith("Müller_photos")
    assert "Müller_47.txt" in " ".join(results["warnings"])


def test_a_checkpoint_that_was_sent_alone_asks_for_its_data_and_repeats_its_test(outputs, refused):
    run = outputs["Okafor"][0]
    shutil.copy(run / "model.ckpt", ".")
    assert "Give data.root=" in refused("evaluate", "checkpoint=model.ckpt")

    fsl.evaluate(checkpoint="model.ckpt", **{"data.root": run.with_name("Okafor_photos")}, episodes=3, out="again")
    np.testing.assert_array_equal(
        fsl.Scores.load("again/scores.npz").scores, fsl.Scores.load(run / "scores.npz").scores
    )


def test_another_runs_private_file_is_not_used(outputs):
    run, test, *_ = outputs["Okafor"]
    shutil.copy(test / "results.json", ".")
    shutil.copy(run / "private-results.json", ".")
    assert fsl.read_results(Path())["config"]["data"]["root"] == "<private>"


@pytest.mark.parametrize(
    ("word", "is_hidden"),
    [
        ("data.root=jane", True),
        ("roots.busi=jane", True),
        ("backbone=/home/jane/network", True),
        ("backbone=jane/model.ckpt", True),
        ("+data.listing=jane.csv", True),
        ("+trainer.default_root_dir=home/jane", True),
        ("backbone=facebook/dinov2-base", False),
        ("backbone.weights=resnet18.tv_in1k", False),
        ("data.label_column=benign/malignant", False),
        ("model.penalty=0.5", False),
    ],
)
def test_a_command_is_shown_without_its_paths(word, is_hidden):
    assert (word not in command_without_paths(f"medfsl train {word}")) is is_hidden
