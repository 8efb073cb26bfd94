import csv
import shutil
from pathlib import Path

import pytest

from fsl.reports.exports import Table, as_latex, as_markdown
from fsl.results.files import read_results
from tests import generated
from tests.browser import opened_offline

AWKWARD = ["<script>", "=1+1", "a_b & 5%", "$x^$"]


def table(folder, name):
    with Path(folder, "tables", f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_awkward_text_stays_text_in_latex_and_markdown():
    awkward = Table("", ["a_b & 5%", "<script>"], [["[x] \\input{y}", "a|b\n±1"]])
    latex = as_latex(awkward).splitlines()
    markdown = as_markdown(awkward).splitlines()
    assert latex[2] == r"a\_b \& 5\% & \ensuremath{<}script\ensuremath{>} \\"
    assert latex[4] == r"{[}x] {\textbackslash}input\{y\} & a\textbar{}b \ensuremath{\pm}1 \\"
    assert markdown[0] == r"| a\_b \& 5% | \<script\> |"
    assert markdown[2] == r"| \[x\] \\input{y} | a\|b ±1 |"


@pytest.fixture
def awkward_sweep(medfsl, tiny_backbone):
    rows = [[f"patient {number}.png", AWKWARD[number % 4]] for number in range(48)]
    for name, label in [*rows, ["unlisted patient.png", ""]]:
        generated.save_picture(Path("photos", name), label)
    generated.write_csv(Path("photos/labels.csv"), [["image", "label"], *rows])
    keys = ("data=table", "data.root=photos", f"backbone={tiny_backbone}", "split=random", "episodes=100", "out=sweep")
    assert medfsl("evaluate", "-m", "model=knn,pnet", "support_noise=0,0.4", *keys).status == 0
    return "sweep"


def test_a_sweep_is_ranked_with_every_pair_and_no_file_name(medfsl, awkward_sweep):
    status, out, _ = medfsl("compare", f"runs={awkward_sweep}", "out=report")
    ranking, page = table("report", "ranking"), Path("report/report.html").read_text(encoding="utf-8")
    assert status == 0
    assert len(table("report", "paired-differences")) == 6
    assert {row["Method"] for row in ranking} == {f"{m} (support_noise={n})" for m in ("knn", "pnet") for n in (0, 0.4)}
    accuracies = sorted(
        (100 * read_results(each)["accuracy"]["mean"] for each in Path("sweep").iterdir()), reverse=True
    )
    assert [float(row["Accuracy"]) for row in ranking] == pytest.approx(accuracies, abs=0.051)
    assert "It is better than" in out
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert ".png" not in page
    assert "Not using 1 image" in page  # The note on the unlisted file is there, so its name had the chance to leak.
    assert "medfsl evaluate model=knn support_noise=0 " in page
    assert "'=1+1" in {row["Class"] for row in table("report", "classes")}
    assert Path("report/figures/roc-curves.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_report_opens_in_a_browser_with_no_error_and_no_request(medfsl, awkward_sweep):
    medfsl("compare", f"runs={awkward_sweep}", "out=report")
    for width in (1280, 375):
        with opened_offline("report/report.html", width) as page:
            assert page.locator("table").count() == 3
            assert set(AWKWARD) <= set(page.locator("td").all_inner_texts())
            assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


@pytest.mark.slow
def test_runs_that_differ_only_in_training_seed_are_pooled(medfsl):
    keys = ("backbone=conv4", "train.episodes=5", "train.validation_episodes=5", "episodes=100")
    medfsl("train", "-m", "model=pnet", "train.seed=0,1", *keys, "out=sweep")
    medfsl("train", "model=pnet", "train.optimizer=adam", *keys, "out=other")
    checkpoints = ",".join(map(str, [*Path("sweep").iterdir(), "other"]))
    medfsl("evaluate", "-m", "shot=1", "episodes=100", f"checkpoint={checkpoints}", "out=again")
    for runs, out in (("[sweep, other]", "report"), ("again", "second_report")):
        assert medfsl("compare", f"runs={runs}", f"out={out}").status == 0
        seeds = {row["Method"]: row["Seeds"][:2] for row in table(out, "ranking")}
        assert seeds == {"pnet (train.optimizer=adamw)": "2:", "pnet (train.optimizer=adam)": "1"}
    assert Path("report/figures/learning-curves.png").exists()


def test_other_episodes_and_unfinished_runs_are_refused_by_name(medfsl, refused, isic_run):
    medfsl("evaluate", f"checkpoint={isic_run}", "episodes=200", "seed=1", "out=sweep/reseeded")
    assert "different episodes (seed=0 against 1)" in refused("compare", f"runs=[{isic_run},sweep/reseeded]")
    Path(shutil.copytree(isic_run, "sweep/killed"), "results.json").unlink()
    Path(shutil.copytree(isic_run, "sweep/damaged"), "scores.npz").write_bytes(b"PK")
    message = refused("compare", "runs=[sweep,absent]")
    assert "killed holds no finished run" in message
    assert "damaged/scores.npz" in message
    assert "absent does not exist" in message
    assert "Did you mean runs?" in refused("compare", "run=sweep")
