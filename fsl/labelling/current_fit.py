"""A head fitted to the labels so far, and what it says of every image of a collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fsl.classifier.calibrated import Calibrated
from fsl.classifier.suspects import odds_against
from fsl.heads import Head
from fsl.metrics.calibration import Floats, Numbers
from fsl.metrics.estimates import Estimate
from fsl.tasks.base import NO_TARGET

# A class needs this many patients before held-out figures are shown. With fewer, the interval is nearly everything.
MIN_PATIENTS_FOR_FIGURES = 3


@dataclass(frozen=True)
class CurrentFit:
    """What a head that is fitted to the labelled ones says of N images.

    Attributes:
        classes: The numbers [C] of the classes that have labels.
        label_counts: How many labels each has, [C].
        probabilities: Each image's probabilities [N, C], from the fit to all the labels.
        odds_against: For a labelled image, how many times as likely as its label another class is, once its patient
            is held out, [N]. It is 0 for the others.
        balanced_accuracy: The held-out figure, once every one of those classes has enough patients.
    """

    classes: Numbers
    label_counts: Numbers
    probabilities: Floats
    odds_against: Floats
    balanced_accuracy: Estimate | None

    @classmethod
    def of(cls, head: Head, features: Tensor, labels: Numbers, groups: Numbers) -> Self | None:
        """Fit a head, as `fit` does, to features [N, D] with labels [N] and patients' numbers [N].

        An image without a label has `NO_TARGET`. With fewer than two classes there is nothing to learn.
        """
        rows = np.flatnonzero(labels != NO_TARGET)
        classes, targets, label_counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
        if len(classes) < 2:
            return None
        _, patients = np.unique(groups[rows], return_inverse=True)
        calibrated = Calibrated.fit(head, features[rows], torch.from_numpy(targets), torch.from_numpy(patients))
        probabilities = calibrated.probabilities(calibrated.scores(head, features))

        odds = np.zeros(len(labels))
        odds[rows] = odds_against(calibrated.held_out_probabilities, targets)
        assessment = calibrated.task.assess(calibrated.held_out)
        fewest_patients = min(each.sensitivity.patients for each in assessment.classes)
        balanced_accuracy = assessment.balanced_accuracy if fewest_patients >= MIN_PATIENTS_FOR_FIGURES else None
        return cls(classes, label_counts, probabilities, odds, balanced_accuracy)

    @property
    def margins(self) -> Floats:
        """How sure it is of each image [N]: the log odds of the likeliest class against the second."""
        two_likeliest = np.log(np.sort(self.probabilities, axis=1)[:, -2:].clip(min=np.finfo(float).tiny))
        return two_likeliest[:, 1] - two_likeliest[:, 0]
