import numpy as np
import pytest

from fsl.metrics.reliability import Reliability


def test_five_images_of_four_patients_give_the_bins_worked_out_by_hand():
    positive = np.array([0.95, 0.93, 0.35, 0.62, 0.68])
    probabilities = np.column_stack([1 - positive, positive])
    labels = np.array([1, 1, 0, 0, 0])
    figures = Reliability.of(probabilities, labels, np.array([0, 0, 1, 2, 3]), weights=np.ones(5)).to_json()
    unsure, sure = figures["bins"]
    assert unsure["probability"] == pytest.approx(0.65)
    assert unsure["accuracy"]["value"] == pytest.approx(1 / 3)
    assert sure["images"] == 2
    assert sure["patients"] == 1
    assert figures["error"] == pytest.approx(0.214)
    assert figures["brier_score"]["value"] == pytest.approx(0.19534)
