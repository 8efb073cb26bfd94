import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score, roc_curve

from fsl.episodes.mislabelling import mislabel
from fsl.metrics.clinical import class_metrics
from fsl.metrics.episodes import mean_roc
from fsl.metrics.paired import holm, paired_differences
from fsl.reports.exports import Table, as_latex, as_markdown
from fsl.results.files import read_results
from tests import generated
from tests.browser import opened_offline
from tests.generated import catalog_of_sizes
from tests.metrics.test_episodes import batches_of, gaussian_study

AWKWARD = ["<script>", "=1+1", "a_b & 5%", "$x^$"]


def table(folder, name):
    with Path(folder, "tables", f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_holm_matches_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(228, 98, 73), (17, 16, 13)], ids=str)
def test_equally_good_models_seldom_get_a_winner_and_a_large_difference_is_found(sizes):
    batches, winners = batches_of(catalog_of_sizes(dict(zip("abc", sizes, strict=True))), 2000), []
    for study in range(100):
        first, second = (gaussian_study(batches, seed=2 * study + model) for model in range(2))
        (pair,) = paired_differences(first, {"first": 1.0 * first.correct, "second": 1.0 * second.correct})
        winners.append([pair.is_clear, pair.mean > pair.ci95])
    over_groups, over_episodes = np.mean(winners, axis=0)
    print(f"{sizes}: false winners {over_groups:.0%} over groups, {over_episodes:.0%} over episodes")
    assert over_groups <= 0.1 < over_episodes
    better = gaussian_study(batches, seed=0, separation=3.5)
    (pair,) = paired_differences(first, {"first": 1.0 * first.correct, "better": 1.0 * better.correct})
    assert (pair.first, pair.is_clear) == ("better", True)


def test_class_metrics_and_roc_match_scikit_learn():
    scores = gaussian_study(batches_of(catalog_of_sizes({"a": 40, "b": 40, "c": 40}), 60), seed=0)
    true, predicted = (scores.class_numbers(each) for each in (scores.query_labels, scores.predictions))
    ours, rates, curves = class_metrics([scores]), np.linspace(0.05, 0.95, 10), []
    np.testing.assert_allclose(ours["sensitivity"], recall_score(true.ravel(), predicted.ravel(), average=None))
    np.testing.assert_allclose(ours["F1"], f1_score(true.ravel(), predicted.ravel(), average=None))
    for number in range(3):
        offered, label = np.nonzero(scores.classes == number)
        specificity = recall_score(true[offered].ravel() != number, predicted[offered].ravel() != number)
        assert ours["specificity"].iloc[number] == pytest.approx(specificity)
        margin = scores.scores[offered, :, label] - scores.scores[offered, :, 1 - label]
        curves.append(np.interp(rates, *roc_curve(true[offered].ravel() == number, margin.ravel())[:2]))
    np.testing.assert_allclose(mean_roc(scores, rates), np.mean(curves, axis=0), atol=0.01)


def test_mislabelling_spoils_a_share_of_each_class_and_keeps_images_and_sizes():
    clean = batches_of(catalog_of_sizes({"a": 40, "b": 40, "c": 40}), 30, way=3).episodes
    some, more = mislabel(clean, 0.2, seed=0), mislabel(clean, 0.4, seed=0)
    wrong = [each.support_labels != clean.support_labels for each in (some, more)]
    assert [set(each.reshape(-1, 5).sum(axis=1)) for each in wrong] == [{1}, {2}]
    assert (wrong[0] <= wrong[1]).all()
    assert (np.sort(more.support_labels) == clean.support_labels).all()
    assert np.array_equal(mislabel(clean.select(slice(7, 8)), 0.4, seed=0).support_labels[0], more.support_labels[7])


def test_awkward_text_stays_text_in_latex_and_markdown():
    awkward = Table("", ["a_b & 5%", "<script>"], [["[x] \\input{y}", "a|b\n±1"]])
    assert as_latex(awkward).splitlines()[2:5:2] == [
        r"a\_b \& 5\% & \textless{}script\textgreater{} \\",
        r"{[}x] \textbackslash{}input\{y\} & a\textbar{}b $\pm$1 \\",
    ]
    assert as_markdown(awkward).splitlines()[::2] == [r"| a\_b \& 5% | \<script\> |", r"| \[x\] \\input{y} | a\|b ±1 |"]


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
    assert (status, len(table("report", "paired-differences"))) == (0, 6)
    assert {row["Method"] for row in ranking} == {f"{m} (support_noise={n})" for m in ("knn", "pnet") for n in (0, 0.4)}
    accuracies = sorted(
        (100 * read_results(each)["accuracy"]["mean"] for each in Path("sweep").iterdir()), reverse=True
    )
    assert [float(row["Accuracy"]) for row in ranking] == pytest.approx(accuracies, abs=0.051)
    assert "It is better than" in out
    assert ("&lt;script&gt;" in page, "<script" in page, ".png" in page) == (True, False, False)
    assert "Not using 1 image" in page  # The note on the unlisted file is there, so its name had the chance to leak.
    assert "medfsl evaluate model=knn support_noise=0 " in page
    assert "'=1+1" in {row["Class"] for row in table("report", "classes")}
    assert Path("report/figures/roc-curves.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_opens_in_a_browser_with_no_error_and_no_request(medfsl, awkward_sweep, width):
    medfsl("compare", f"runs={awkward_sweep}", "out=report")
    with opened_offline("report/report.html", width) as page:
        assert page.locator("table").count() == 3
        assert set(AWKWARD) <= set(page.locator("td").all_inner_texts())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


@pytest.mark.slow
def test_runs_that_differ_only_in_training_seed_are_pooled(medfsl):
    keys = ("backbone=conv4", "train.episodes=5", "train.validation_episodes=5", "episodes=100")
    medfsl("train", "-m", "model=pnet", "train.seed=0,1", "train.strategy=episodic", *keys, "out=sweep")
    medfsl("train", "model=pnet", "train.optimizer=adam", *keys, "out=other")
    medfsl(
        "evaluate",
        "-m",
        "shot=1",
        "episodes=100",
        f"checkpoint={','.join(map(str, [*Path('sweep').iterdir(), 'other']))}",
        "out=again",
    )
    for runs, out in (("[sweep, other]", "report"), ("again", "second_report")):
        assert medfsl("compare", f"runs={runs}", f"out={out}").status == 0
        seeds = {row["Method"]: row["Seeds"][:2] for row in table(out, "ranking")}
        assert seeds == {"pnet (train.optimizer=sgd)": "2:", "pnet (train.optimizer=adam)": "1"}
    assert Path("report/figures/learning-curves.png").exists()


def test_one_run_gets_its_own_report(medfsl, isic_run):
    status, out, _ = medfsl("compare", f"runs={isic_run}", "out=report")
    assert (status, f"ipnet scores {100 * read_results(isic_run)['accuracy']['mean']:.1f}%" in out) == (0, True)


def test_other_episodes_and_unfinished_runs_are_refused_by_name(medfsl, refused, isic_run):
    medfsl("evaluate", f"checkpoint={isic_run}", "episodes=200", "seed=1", "out=sweep/reseeded")
    assert "different episodes (seed=0 against 1)" in refused("compare", f"runs=[{isic_run},sweep/reseeded]")
    Path(shutil.copytree(isic_run, "sweep/killed"), "results.json").unlink()
    Path(shutil.copytree(isic_run, "sweep/damaged"), "scores.npz").write_bytes(b"PK")
    message = refused("compare", "runs=[sweep,absent]")
    assert all(
        part in message for part in ("killed holds no finished run", "damaged/scores.npz", "absent does not exist")
    )
    assert "Did you mean runs?" in refused("compare", "run=sweep")
