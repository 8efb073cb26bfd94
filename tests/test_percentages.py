"""No percentage rounds a mistake, or a lone success, away."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from fsl.metrics.held_out import Rate
from fsl.percentages import percent
from fsl.reports.figures import _label_matrix


def cells(right, images):
    return Rate.of(np.arange(images) < right, np.arange(images)).cells()


@pytest.mark.parametrize(("right", "text"), [(200, "100%"), (199, ">99%"), (198, "99%"), (1, "<1%"), (0, "0%")])
def test_only_all_and_none_are_printed_as_all_and_none(right, text):
    assert cells(right, 200)[0] == text


def test_an_interval_is_not_rounded_to_all_or_none():
    assert (cells(199, 200)[1], cells(1, 200)[1]) == ("97% to >99%", "<1% to 3%")


@pytest.mark.parametrize(
    ("share", "text"),
    [(1, "100.0"), (1 - 6e-8, "100.0"), (29_999 / 30_000, ">99.9"), (0.999, "99.9"), (1 / 30_000, "<0.1"), (0, "0.0")],
)
def test_the_same_holds_with_a_decimal(share, text):
    assert percent(share) == text


def test_a_margin_and_a_negative_difference_are_simply_rounded():
    assert (percent(0.0001, "±"), percent(-0.123), percent(None, "±")) == ("±0.0", "-12.3", "n/a")


def test_a_confusion_matrix_shows_one_mistake_in_200():
    axes = Figure().subplots()
    _label_matrix(axes, np.array([[99.5, 0.5], [0, 100]]), ["benign", "malignant"])
    assert [text.get_text() for text in axes.texts] == [">99", "<1", "0", "100"]
