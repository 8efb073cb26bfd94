"""No percentage rounds a mistake, or a lone success, away."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from fsl.percentages import percent
from fsl.reports.figures import _label_matrix


@pytest.mark.parametrize(
    ("share", "text"),
    [(1, "100.0"), (1 - 6e-8, "100.0"), (29_999 / 30_000, ">99.9"), (0.999, "99.9"), (1 / 30_000, "<0.1"), (0, "0.0")],
)
def test_only_all_and_none_are_printed_as_all_and_none(share, text):
    assert percent(share) == text


def test_a_margin_and_a_negative_difference_are_simply_rounded():
    assert percent(0.0001, "±") == "±0.0"
    assert percent(-0.123) == "-12.3"
    assert percent(None, "±") == "n/a"


def test_a_confusion_matrix_shows_one_mistake_in_200():
    axes = Figure().subplots()
    _label_matrix(axes, np.array([[99.5, 0.5], [0, 100]]), ["benign", "malignant"])
    assert [text.get_text() for text in axes.texts] == [">99", "<1", "0", "100"]
