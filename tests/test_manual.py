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
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_python(examples):
    """Run the examples in a fresh process, each with its own variables."""
    assert examples
    Path("examples.py").write_text("\n".join(f"exec({example!r}, {{}})" for example in examples))
    return run(program=["examples.py"])


@pytest.mark.slow
def test_the_api_examples():
    run_python([example for example in blocks("python.md", "python") if "learn2learn" not in example])
    accuracies = [read_results(folder)["accuracy"]["mean"] for folder in Path("runs").iterdir()]
    assert len(accuracies) == 2
    assert min(accuracies) > 0.5


@pytest.mark.slow
def test_the_new_head_example():
    Path("my_methods/model").mkdir(parents=True)
    Path("my_methods/linear.py").write_text(*blocks("extending.md", "python"))
    Path("my_methods/model/linear.yaml").write_text(*blocks("extending.md", "yaml"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["bash", "-ec", *blocks("extending.md", "sh")], env=os.environ | {"PATH": path}, check=True)
    results = read_results("runs/linear")
    assert results["config"]["model"]["steps"] == 30
    assert results["accuracy"]["mean"] > 0.7


@pytest.mark.slow
def test_the_learn2learn_examples():
    pytest.importorskip("learn2learn")
    printed = run_python([example for example in blocks("python.md", "python") if "learn2learn" in example])
    assert float(re.search(r"MAML: ([\d.]+)%", printed)[1]) > 60


@pytest.mark.real_data
def test_the_walkthrough(medfsl, real_data):
    Path("photos").symlink_to(real_data / "pad_ufes_20/images")
    Path("metadata.csv").symlink_to(real_data / "pad_ufes_20/metadata.csv")
    run_python(blocks("walkthrough.md", "python"))
    for command in blocks("walkthrough.md", "sh"):
        assert medfsl(*shlex.split(command.replace("\\\n", ""))[1:]).status == 0
    assert Path("validation/report.html").exists()
    assert Path("predictions/groups.csv").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme = prose(REPOSITORY / "README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_page_that_the_code_names_exists():
    for source in (*REPOSITORY.glob("fsl/**/*.py"), *REPOSITORY.glob("configs/**/*.yaml")):
        for page in re.findall(r"docs/[\w-]+\.md", source.read_text(encoding="utf-8")):
            assert (REPOSITORY / page).exists(), source


def test_every_key_is_in_the_manual():
    def keys(config, prefix=""):
        for key, value in config.items():
            yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    manual = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    choices = (["model=dnmf", "data=table"], ["model=scnmfs", "data=derm7pt"], ["data=folder"], ["data=octmnist"])
    for key in {key for choice in choices for key in keys(config_of(choice)) if not key.endswith(".name")}:
        last = key.rpartition(".")[2]
        assert f"`{key}" in manual or f"`.{last}`" in manual or f"`{last}=" in manual, key
