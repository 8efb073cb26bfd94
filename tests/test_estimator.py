from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import fsl
from fsl.classifier.file import load_classifier
from tests import generated

LABELS = np.array([10, 9, 2] * 6)
IMAGES = [generated.picture(str(label), str(number)) for number, label in enumerate(LABELS)]


@pytest.fixture
def unfitted(tiny_backbone):
    return fsl.Classifier(backbone=tiny_backbone)


@pytest.fixture
def paths():
    Path("photos").mkdir()
    for number, image in enumerate(IMAGES):
        image.save(f"photos/{number:02}.png")
    return sorted(Path("photos").iterdir())


def test_it_keeps_scikit_learns_conventions(unfitted):
    assert is_classifier(unfitted)
    with pytest.raises(NotFittedError):
        unfitted.predict(IMAGES)
    fitted = clone(unfitted).set_params(model={"name": "ridge", "penalty": 0.5}).fit(IMAGES[:12], LABELS[:12])
    assert fitted.classes_.tolist() == [2, 9, 10]
    assert fitted.predict(IMAGES[12:]).tolist() == LABELS[12:].tolist()
    np.testing.assert_allclose(fitted.predict_proba(IMAGES[12:]).sum(axis=1), np.ones(6))
    assert cross_val_score(unfitted, IMAGES, LABELS, cv=2).tolist() == [1, 1]


def test_paths_pictures_and_arrays_are_the_same_images(unfitted, paths):
    expected = unfitted.fit(IMAGES, LABELS).predict_proba(IMAGES)
    for images in (paths, pd.Series(map(str, paths), index=range(18, 0, -1)), np.stack(IMAGES)):
        np.testing.assert_array_equal(clone(unfitted).fit(images, LABELS).predict_proba(images), expected)


def test_groups_are_patients(unfitted):
    fitted = unfitted.fit(IMAGES, LABELS, groups=np.arange(18) // 3)
    assert fitted.accuracy_.images == 18
    assert fitted.accuracy_.patients == 6
    assert fitted.sensitivities_[9].patients == 6


def test_a_saved_one_answers_alike_in_python_and_on_the_command_line(medfsl, unfitted, paths):
    expected = unfitted.fit(paths, LABELS).predict_details(paths, coverage=0.8)
    unfitted.save("kept")
    for ours, theirs in zip(fsl.Classifier.load("kept").predict_details(paths, 0.8), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert medfsl("predict", "classifier=kept", "images=photos").status == 0
    table = pd.read_csv("predictions/predictions.csv")
    np.testing.assert_allclose(table.filter(like="probability_"), expected.probabilities, atol=1e-6)


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (IMAGES, LABELS[:5], "18 images and y has 5"),
        (IMAGES[:2], ["a", None], "missing values"),
        (IMAGES[:2], ["a", "a"], "only one class"),
        ([IMAGES[0], "absent.png"], ["a", "b"], "absent.png"),
    ],
)
def test_a_mistake_is_named(unfitted, images, labels, message):
    with pytest.raises(fsl.UserError, match=message):
        unfitted.fit(images, labels)


def test_an_unreadable_image_is_never_dropped_from_the_answers(unfitted):
    with pytest.raises(fsl.UserError, match=r"absent\.png"):
        unfitted.fit(IMAGES, LABELS).predict([IMAGES[0], "absent.png"])


def test_one_numeric_class_can_be_the_positive_one(unfitted):
    classifier = unfitted.set_params(positive=1).fit(IMAGES[:4], [0.0, 0.0, 1.0, 1.0])
    assert classifier.operating_point_.positive == [1]


def shortcuts_of(classifier):
    return [note for note in classifier.warnings_ if note.kind == "shortcut"]


@pytest.fixture
def two_cameras():
    """A table of 24 patients, in which every wart was photographed at another size and in another clinic."""
    sheet = pd.DataFrame({"label": ["mole", "wart"] * 12, "clinic": ["north", "south"] * 12})
    sheet["image"] = [f"{number:02}.png" for number in range(24)]
    sheet["patient"] = [f"patient {number}" for number in range(24)]
    for image, label in zip(sheet["image"], sheet["label"], strict=True):
        side = 32 if label == "mole" else 40
        generated.picture(label, image).resize((side, side)).save(image)
    sheet.to_csv("sheet.csv", index=False)
    return sheet


@pytest.mark.parametrize("as_image", [str, Image.open, lambda path: np.asarray(Image.open(path))])
def test_a_size_that_tells_the_label_is_warned_of(unfitted, two_cameras, caplog, as_image):
    [note] = shortcuts_of(unfitted.fit(map(as_image, two_cameras["image"]), two_cameras["label"]))
    assert "from the image's size" in note
    assert note in caplog.text


def test_images_that_differ_only_in_what_they_show_get_no_such_warning(unfitted, paths):
    assert shortcuts_of(unfitted.fit(paths, LABELS)) == []


def test_it_is_the_fit_of_the_command(tiny_backbone, two_cameras):
    keys = {"backbone": tiny_backbone, "positive": ["wart"], "sensitivity": 0.8}
    result = fsl.fit(data={"name": "table", "file": "sheet.csv", "extra_columns": ["clinic"]}, **keys)
    classifier = fsl.Classifier(**keys).fit(
        two_cameras["image"], two_cameras["label"], two_cameras["patient"], extra_columns=two_cameras[["clinic"]]
    )
    assert "from the column clinic" in shortcuts_of(classifier)[1]
    assert classifier.warnings_ == result.warnings
    assert classifier.balanced_accuracy_ == result.balanced_accuracy
    assert classifier.operating_point_.threshold == result.operating_point.threshold

    classifier.save("kept")
    record = load_classifier(Path("kept")).record
    commands_record = load_classifier(result.folder).record
    assert record["fingerprint"] == commands_record["fingerprint"]
    assert record["settings"] == {
        "use": ["auto"],
        "data.extra_columns": ["clinic"],
        "positive": ["wart"],
        "sensitivity": 0.8,
    }
    assert commands_record["settings"] == record["settings"] | {"data": "table"}
