from pathlib import Path

import numpy as np
import pytest

from tests.clinic import read

COLUMNS = ["probability_<b>wart", "probability_=mole", "probability_cancer"]


@pytest.fixture
def fit_keys(tiny_backbone):
    return ("fit", f"backbone={tiny_backbone}", "image_size=24", "out=fitted")


def test_the_folder_has_a_report_and_no_name(classifier):
    page = (classifier / "report.html").read_text()
    for expected in ("Methods", "Fingerprint", "By skin", "&lt;b&gt;wart", "72 images of 36 patients"):
        assert expected in page
    assert "data:image/jpeg" not in page
    assert not any(b"Surname" in path.read_bytes() for path in classifier.glob("[!p]*"))


def test_a_fit_leaves_out_the_test_split_and_says_so(medfsl, fit_keys, clinic):
    finished = medfsl(*fit_keys, *clinic.keys())
    assert "72 images" in finished.out
    assert "Using the 72 images of the split train" in finished.err


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("positive=[cancr]", "cancer"),
        ("sensitivity=0.9", "positive="),
        ("data.extra_columns=[aeg]", "age"),
        ("subgroups=[skinn]", "skin"),
        ("use=trian", "train"),
    ],
)
def test_a_mistaken_key_gets_advice(refused, fit_keys, clinic, key, advice):
    assert advice in refused(*fit_keys, *clinic.keys(), key)
    assert not Path("fitted").exists()


def test_too_few_patients_cannot_promise_a_sensitivity(medfsl, fit_keys, clinic):
    finished = medfsl(*fit_keys, *clinic.keys(), "use=train", "positive=[cancer]", "sensitivity=0.95")
    assert "that takes 19 positive patients" in finished.out + finished.err


def test_a_swapped_label_is_among_the_first_suspects(medfsl, fit_keys, clinic):
    assert medfsl(*fit_keys, *clinic.keys(), "suspects=sound").status == 0
    sound = clinic.sheet[~clinic.sheet["image"].isin(read("sound/suspects.csv")["image"])]
    swapped = sound[sound["label"] == "cancer"].index[:6]
    sheet = clinic.sheet.copy()
    sheet.loc[swapped, "label"] = "=mole"
    assert medfsl(*fit_keys, *clinic.keys(sheet), "suspects=doubts", "overwrite=true").status == 0
    suspects = read("doubts/suspects.csv")
    assert sheet.loc[swapped, "image"].isin(suspects["image"]).sum() >= 4
    assert (suspects["likeliest_probability"] / suspects["label_probability"]).is_monotonic_decreasing
    assert "&lt;b&gt;wart" in Path("doubts/suspects.html").read_text()


def test_predict_keeps_a_tables_columns_and_decides(medfsl, clinic, classifier):
    sheet = clinic.of_split("test").assign(note="=1+1")
    assert medfsl("predict", f"classifier={classifier}", *clinic.keys(sheet), "out=new").status == 0
    rows = read("new/predictions.csv").set_index("image").loc[sheet["image"]]
    assert rows["input_label"].tolist() == sheet["label"].tolist()
    assert "'=1+1" in Path("new/predictions.csv").read_text()
    assert rows["label"].tolist() == rows[COLUMNS].idxmax(axis=1).str.removeprefix("probability_").tolist()
    assert rows["positive_probability"].tolist() == pytest.approx(rows["probability_cancer"].tolist())
    by_decision = rows.groupby("decision")["positive_probability"]
    assert by_decision.max()["negative"] < by_decision.min()["positive"]

    groups = read("new/groups.csv").set_index("group")
    assert groups["images_disagree"].to_dict() == (rows.groupby("patient")["label"].nunique() > 1).to_dict()
    assert groups["images_disagree"].any()


def test_predict_warns_of_fitted_images(medfsl, clinic, classifier):
    finished = medfsl("predict", f"classifier={classifier}", f"images={clinic.photos}", "out=new")
    assert "72 " in finished.err
    assert "fit" in finished.err


def test_facts_move_the_probabilities_and_may_be_blank_or_unseen(medfsl, clinic, with_facts):
    def probabilities(**facts):
        sheet = clinic.of_split("test").assign(**facts)
        finished = medfsl("predict", f"classifier={with_facts}", *clinic.keys(sheet), "out=new", "overwrite=true")
        assert finished.status == 0, finished.err
        return read("new/predictions.csv")["probability_cancer"].to_numpy()

    young, blank, old = (probabilities(age=age, skin="green") for age in ("30", "", "80"))
    assert np.all(young < blank)
    assert np.all(blank < old)


def test_a_classifier_with_facts_says_which_it_needs(refused, clinic, with_facts):
    assert "age, skin" in refused("predict", f"classifier={with_facts}", f"images={clinic.photos}")
    assert "age" in refused("predict", f"classifier={with_facts}", *clinic.keys(clinic.sheet.drop(columns="age")))


def test_a_fit_by_lesion_holds_out_patients_and_names_no_patient(medfsl, clinic, tiny_backbone):
    sheet = clinic.sheet.head(12).assign(lesion_id=range(12))
    keys = ("data.group_column=lesion_id", "subgroups=[patient]", "data.extra_columns=[patient]", "out=fitted")
    finished = medfsl("fit", f"backbone={tiny_backbone}", "image_size=24", *clinic.keys(sheet), *keys)
    assert "12 images of 6 patients" in finished.out
    assert not any(b"surname" in path.read_bytes().lower() for path in Path("fitted").glob("[!p]*"))
