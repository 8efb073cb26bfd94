from pathlib import Path
from types import SimpleNamespace

import pytest

from fsl.config.choices import CONFIGS, choices
from fsl.notes import Note
from fsl.reports.comparison import notes_of
from fsl.results.files import read_results
from fsl.studies.grid import read_study
from fsl.training.episodic import EpisodicModel
from tests.reports.test_comparison import table

STUDY = """
title: Mine
keys: {episodes: 100}
rows:
  - {label: "{data} {shot}-shot", data: digits, shot: [1, 999]}
  - {data: derm7pt}
columns:
  - {label: Frozen, model: knn, backbone: "%s"}
  - label: Trained
    model: pnet
    backbone: conv4
    trained_on.data: "{data}"
    trained_on.episodes: 2
    train.episodes: 2
    train.validation_episodes: 2
seeds: [0, 1]
"""


def test_a_study_plans_runs_what_it_can_survives_failures_and_resumes(medfsl, tiny_backbone, monkeypatch):
    Path("mine.yaml").write_text(STUDY % tiny_backbone)
    status, out, _ = medfsl("study", "study=mine.yaml", "plan_only=true")
    assert status == 0
    assert "4 of 6 cells can run" in out
    assert "derm7pt: data.root" in out
    assert not Path("runs").exists()

    assert medfsl("study", "study=mine.yaml", "out=report").status == 1
    first, *rest = table("report", "accuracy")
    assert [list(row.values()) for row in rest] == [
        ["digits 999-shot", "failed", "failed"],
        ["derm7pt", "not run", "not run"],
    ]
    (frozen,) = Path("runs").glob("digits-knn-*")
    assert first["Frozen"].startswith(f"{100 * read_results(frozen)['accuracy']['mean']:.1f} ±")
    assert len(table("report", "training-seeds")[0]["Accuracy of each"].split(",")) == 2
    assert len(list(Path("runs").glob("*/model.ckpt"))) == 2

    monkeypatch.setattr(EpisodicModel, "training_step", lambda self, batch: pytest.fail("trained again"))
    medfsl("study", "study=mine.yaml", "out=again")
    assert table("again", "accuracy")[0] == first


@pytest.mark.slow
@pytest.mark.parametrize("name", choices("study"))
def test_our_studies_have_valid_keys_and_quote_figures_for_their_own_rows(medfsl, name, empty_cache):
    study = read_study(CONFIGS / "study" / f"{name}.yaml")
    assert study.published.keys() <= {row.label for row in study.rows}
    status, out, _ = medfsl("study", f"study={name}", "plan_only=true")
    assert status == 0
    assert " 0 of " in out


def test_a_study_against_a_key_draws_lines(medfsl, tiny_backbone):
    Path("mine.yaml").write_text("rows: {model.rank: [2, 5]}\ncolumns: {model: [svd, nmf]}\nx: model.rank")
    status, out, _ = medfsl("study", "study=mine.yaml", f"backbone={tiny_backbone}", "episodes=5", "out=report")
    assert status == 0
    assert "no winner can be named" in out
    assert Path("report/figures/accuracy-against-model-rank.png").exists()


def test_notes_say_which_data_set_they_are_about_when_there_are_several():
    def run(name, *notes):
        stored = [{"kind": note.kind, "message": note.message} for note in notes]
        return SimpleNamespace(data_name=name, results={"warnings": notes, "notes": stored})

    no_groups = Note("no_groups", "No groups.")
    first = run("a", no_groups, Note("files_left_out", "Left out 1 image.", ["jane_doe.png"]))
    assert notes_of([first, first]) == ["No groups.", "Left out 1 image."]
    assert notes_of([first, first, run("b"), run("c", no_groups)]) == ["a, c: No groups.", "a: Left out 1 image."]


def test_a_report_shows_a_notes_whole_message_and_none_of_its_files():
    results = {
        "warnings": ["Too small for shot=5: nevus.", "One fault: an image has no row: jane_doe.png."],
        "notes": [
            {"kind": "small_classes", "message": "Too small for shot=5: nevus."},
            {"kind": "unlisted_images", "message": "One fault: an image has no row."},
        ],
    }
    shown = notes_of([SimpleNamespace(data_name="a", results=results)])
    assert shown == ["Too small for shot=5: nevus.", "One fault: an image has no row."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs rows and columns"),
        ("rows: [", "not valid YAML"),
        ("rows: {shot: [1]}\ncolumns: [knn]", "must hold keys and their values"),
        ("rows: {shot: [1, 1]}\ncolumns: {model: knn}", "a different label for each"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nseed: [1]", "Did you mean seeds?"),
        ("rows: {shots: [1]}\ncolumns: {model: knn}", "Did you mean shot?"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nleave_out: [knn]", "must hold `row: [columns]` pairs"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nleave_out: {shot=2: knn}", "Did you mean shot=1?"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nleave_out: {shot=1: [KNN]}", "names the column KNN"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nleave_out: {shot=1: knn}", "nothing to run"),
        ("rows: {shot: 1}\ncolumns: {model: knn, model: svd}", "line 2 gives model again"),
        ("rows: {shot: 1}\ncolumns: {model: knn}\nleave_out:\n  shot=1: knn\n  shot=1: []", "line 5 gives shot=1"),
        ("rows: !!python/object/apply:os.getcwd []\ncolumns: {model: knn}", "not valid YAML"),
    ],
)
def test_a_faulty_study_is_refused_before_it_runs(refused, content, message):
    Path("mine.yaml").write_text(content)
    assert message in refused("study", "study=mine.yaml")


def test_cells_can_test_other_heads_on_one_trained_network(medfsl):
    Path("mine.yaml").write_text(
        "keys: {episodes: 2, backbone: conv4, train.episodes: 0, trained_on.model: pnet, trained_on.episodes: 2}\n"
        "rows: {shot: 3}\n"
        "columns: [{model: pnet}, {model: knn, model.neighbours: 1}]"
    )
    assert medfsl("study", "study=mine.yaml").status == 0
    assert len(list(Path("runs").glob("*/model.ckpt"))) == 1
    (with_knn,) = Path("runs").glob("digits-knn-*")
    assert read_results(with_knn)["config"]["model"]["neighbours"] == 1


def test_a_row_can_leave_columns_out(medfsl, tiny_backbone):
    Path("mine.yaml").write_text(
        f"keys: {{episodes: 20, backbone: '{tiny_backbone}'}}\n"
        "rows: {shot: [1, 2]}\n"
        "columns: {model: [knn, ridge]}\n"
        "leave_out: {shot=1: , shot=2: [knn]}"
    )
    assert medfsl("study", "study=mine.yaml", "out=report").status == 0
    assert len(list(Path("runs").glob("digits-*"))) == 3
    assert [row["knn"] == "left out" for row in table("report", "accuracy")] == [False, True]
