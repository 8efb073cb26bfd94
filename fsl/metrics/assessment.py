"""The figures of a clinical study, from a classifier's predictions for N labelled images of C classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fsl.metrics.calibration import Floats, Numbers
from fsl.metrics.estimates import Estimate
from fsl.metrics.held_out import MIN_PATIENTS_TO_JUDGE, BalancedRate, Rate
from fsl.metrics.reliability import Reliability
from fsl.metrics.roc import Roc

Mask = NDArray[np.bool_]


class Decisions(NamedTuple):
    """A decision between positive and negative for each image.

    Attributes:
        positive: The numbers of the classes that count as positive.
        probabilities: The probability that each image is of one of them, [N].
        is_positive: Which images were called positive, [N].
    """

    positive: Sequence[int]
    probabilities: Floats
    is_positive: Mask


@dataclass(frozen=True)
class LabelledPredictions:
    """What a classifier said of some images, beside the truth. A row may also be a lesion or a patient.

    Attributes:
        probabilities: The probability of each class, [N, C]. The predicted label is the likeliest.
        labels: The numbers of the true classes, [N].
        groups: Numbers that stand for the patients, [N].
        plausible: Which classes are in each image's set of plausible labels, [N, C], if there are sets.
        decisions: The decisions, if the classifier has an operating point.
    """

    probabilities: Floats
    labels: Numbers
    groups: Numbers
    plausible: Mask | None = None
    decisions: Decisions | None = None

    def take(self, rows: Mask | Numbers) -> "LabelledPredictions":
        """Return the same for the images in a mask [N], or at some positions."""
        plausible = None if self.plausible is None else self.plausible[rows]
        decisions = self.decisions
        if decisions is not None:
            decisions = Decisions(decisions.positive, decisions.probabilities[rows], decisions.is_positive[rows])
        return LabelledPredictions(self.probabilities[rows], self.labels[rows], self.groups[rows], plausible, decisions)


class Detection(NamedTuple):
    """How well one class, or the positive classes together, were told from the rest.

    Attributes:
        sensitivity: The share of its images that were called so.
        specificity: The share of the other images that were not.
        roc: The curve and the area that its probability gives.
    """

    sensitivity: Rate
    specificity: Rate
    roc: Roc

    @classmethod
    def of(cls, is_present: Mask, is_called: Mask, probabilities: Floats, groups: Numbers) -> Self:
        """Measure the calls [N] and probabilities [N] against the truth [N], for patients [N] numbered from 0."""
        return cls(
            sensitivity=Rate.of(is_called[is_present], groups[is_present]),
            specificity=Rate.of(~is_called[~is_present], groups[~is_present]),
            roc=Roc.of(probabilities, is_present, groups),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the three figures, and how many images and patients truly have the condition."""
        return {
            "images": self.sensitivity.images,
            "patients": self.sensitivity.patients,
            "sensitivity": Estimate.of(self.sensitivity).to_json(),
            "specificity": Estimate.of(self.specificity).to_json(),
            "auc": self.roc.auc.to_json(),
        }


class Sets(NamedTuple):
    """How the sets of plausible labels fared.

    Attributes:
        coverage: The share of the images whose set held the true class.
        class_coverages: The same for each class's images.
        size: The mean number of classes in a set.
    """

    coverage: Rate
    class_coverages: list[Rate]
    size: Estimate

    @classmethod
    def of(cls, plausible: Mask, labels: Numbers, groups: Numbers) -> Self:
        """Measure sets [N, C] against labels [N], for patients [N]."""
        n_classes = plausible.shape[1]
        is_covered = plausible[np.arange(len(labels)), labels]
        in_classes = [labels == label for label in range(n_classes)]
        return cls(
            coverage=Rate.of(is_covered, groups),
            class_coverages=[Rate.of(is_covered[rows], groups[rows]) for rows in in_classes],
            size=Estimate.of_mean(plausible.sum(axis=1), groups, most=n_classes),
        )

    def to_json(self, class_names: Sequence[str]) -> dict[str, Any]:
        """Return the figures as plain values."""
        coverages = zip(class_names, self.class_coverages, strict=True)
        return {
            "coverage": Estimate.of(self.coverage).to_json(),
            "mean_size": self.size.to_json(),
            "per_class": {name: {"coverage": Estimate.of(rate).to_json()} for name, rate in coverages},
        }


@dataclass(frozen=True)
class Assessment:
    """Every figure of a study, each with a 95% interval over patients. Point figures count images.

    Attributes:
        patients: The number of patients.
        confusion: Counts of images [C, C], by true class in rows and by predicted class in columns.
        accuracy: The share of the images whose likeliest label was right.
        classes: For each class, how well it was told from the others.
        calibration: Whether the probabilities meant what they said, on the images as they are.
        balanced_calibration: The same with each class weighted equally, which is what the probabilities assume.
        sets: How the plausible labels fared, if there were any.
        positive: The numbers of the classes that count as positive, if there were decisions.
        decision: How the decisions fared, if there were any.
        found: For each positive class, the share of its images that were called positive.

    Example:
        >>> probabilities = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]])
        >>> predictions = LabelledPredictions(probabilities, labels=np.array([0, 0, 1]), groups=np.array([0, 1, 2]))
        >>> Assessment.of(predictions).balanced_accuracy.share
        0.75
    """

    patients: int
    confusion: Numbers
    accuracy: Rate
    classes: list[Detection]
    calibration: Reliability
    balanced_calibration: Reliability
    sets: Sets | None
    positive: list[int]
    decision: Detection | None
    found: list[Rate]

    @classmethod
    def of(cls, predictions: LabelledPredictions) -> Self:
        """Assess predictions. A class may have no image, and there may be no images at all."""
        probabilities = predictions.probabilities.astype(np.float64, copy=False)
        labels = predictions.labels
        patients, groups = np.unique(predictions.groups, return_inverse=True)
        n_classes = probabilities.shape[1]
        predicted = probabilities.argmax(axis=1)
        confusion = np.bincount(labels * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)
        classes = [
            Detection.of(labels == label, predicted == label, probabilities[:, label], groups)
            for label in range(n_classes)
        ]

        sets = None
        if predictions.plausible is not None:
            sets = Sets.of(predictions.plausible, labels, groups)
        positive = []
        decision = None
        found = []
        if (decisions := predictions.decisions) is not None:
            positive = list(decisions.positive)
            decision = Detection.of(np.isin(labels, positive), decisions.is_positive, decisions.probabilities, groups)
            found = [Rate.of(decisions.is_positive[labels == label], groups[labels == label]) for label in positive]

        images_in_own_class = confusion.sum(axis=1)[labels]
        return cls(
            patients=len(patients),
            confusion=confusion,
            accuracy=Rate.of(predicted == labels, groups),
            classes=classes,
            calibration=Reliability.of(probabilities, labels, groups, weights=np.ones(len(labels))),
            balanced_calibration=Reliability.of(probabilities, labels, groups, weights=1 / images_in_own_class),
            sets=sets,
            positive=positive,
            decision=decision,
            found=found,
        )

    @property
    def images(self) -> int:
        """The number of images."""
        return self.accuracy.images

    @property
    def present(self) -> list[int]:
        """The numbers of the classes that have an image."""
        return np.flatnonzero(self.confusion.sum(axis=1)).tolist()

    @property
    def has_too_few_patients(self) -> bool:
        """Whether the patients are too few to judge by."""
        return self.patients < MIN_PATIENTS_TO_JUDGE

    @property
    def balanced_accuracy(self) -> BalancedRate:
        """The mean sensitivity of the classes that have an image, as in scikit-learn."""
        if not self.present:
            return BalancedRate(share=math.nan, low=0.0, high=1.0)
        return BalancedRate.of([self.classes[label].sensitivity for label in self.present])

    def to_json(self, class_names: Sequence[object]) -> dict[str, Any]:
        """Return the figures as plain values. Shares are fractions, and what couldn't be measured is None."""
        names = [str(name) for name in class_names]
        decision = None
        if self.decision is not None:
            positive = [names[label] for label in self.positive]
            found = {name: Estimate.of(rate).to_json() for name, rate in zip(positive, self.found, strict=True)}
            decision = {"positive": positive, **self.decision.to_json(), "sensitivity_per_class": found}
        return {
            "images": self.images,
            "patients": self.patients,
            "balanced_accuracy": Estimate.of(self.balanced_accuracy).to_json(),
            "accuracy": Estimate.of(self.accuracy).to_json(),
            "per_class": {name: figures.to_json() for name, figures in zip(names, self.classes, strict=True)},
            "classes": names,
            "confusion_matrix": self.confusion.tolist(),
            "calibration": self.calibration.to_json(),
            "balanced_calibration": self.balanced_calibration.to_json(),
            "sets": None if self.sets is None else self.sets.to_json(names),
            "decision": decision,
        }
