"""The manual's examples, run as they are written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from fsl.results.files import read_results
from tests.arguments import config_of
from tests.processes import REPOSITORY, run

DOCS = REPOSITORY / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def run_python_of(page):
    """Every example on a page, each with its own variables."""
    examples = blocks(page, "python")
    assert examples
    Path("examples.py").write_text("\n".join(f"exec({example!r}, {{}})" for example in examples))
    return run(program=["examples.py"])


@pytest.mark.slow
def test_the_api_examples():
    run_python_of("python.md")
    assert [read_results(folder)["accuracy"]["mean"] > 0.5 for folder in Path("runs").iterdir()] == [True, True]


@pytest.mark.slow
def test_the_new_head_example():
    Path("my_methods/model").mkdir(parents=True)
    Path("my_methods/linear.py").write_text(*blocks("extending.md", "python"))
    Path("my_methods/model/linear.yaml").write_text(*blocks("extending.md", "yaml"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["bash", "-ec", *blocks("extending.md", "sh")], env=os.environ | {"PATH": path}, check=True)
    results = read_results("runs/linear")
    assert (results["config"]["model"]["steps"], results["accuracy"]["mean"] > 0.7) == (30, True)


@pytest.mark.slow
def test_the_learn2learn_examples():
    pytest.importorskip("learn2learn")
    assert float(re.search(r"MAML: ([\d.]+)%", run_python_of("learn2learn.md"))[1]) > 60


@pytest.mark.real_data
def test_the_walkthrough(medfsl, real_data):
    Path("photos").symlink_to(real_data / "pad_ufes_20/images")
    Path("metadata.csv").symlink_to(real_data / "pad_ufes_20/metadata.csv")
    run_python_of("walkthrough.md")
    for command in blocks("walkthrough.md", "sh"):
        assert medfsl(*shlex.split(command.replace("\\\n", ""))[1:]).status == 0
    assert Path("validation/report.html").exists()
    assert Path("predictions/groups.csv").exists()


def test_every_link_between_pages_leads_somewhere():
    for page in (REPOSITORY / "README.md", *DOCS.glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_key_is_in_the_manual():
    def keys(config, prefix=""):
        for key, value in config.items():
            yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    manual = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    choices = (["model=dnmf", "data=table"], ["model=scnmfs", "data=derm7pt"], ["data=folder"], ["data=octmnist"])
    for key in {key for choice in choices for key in keys(config_of(choice)) if not key.endswith(".name")}:
        assert f"`{key}" in manual or f"`.{key.rpartition('.')[2]}`" in manual or f" {key}=" in manual, key
