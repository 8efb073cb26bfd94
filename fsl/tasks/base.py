"""The seam between a head's scores and what a user is told. Shapes are in N labelled images and C classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from fsl.metrics.assessment import Assessment, LabelledPredictions
from fsl.metrics.calibration import Floats, Mask, Numbers

Label = str | int | float | bool

# The target of an image or a group that can't be scored.
NO_TARGET = -1


class Task(ABC):
    """A kind of question. It owns the targets, what a fit needs of them, the calibration and the figures."""

    @abstractmethod
    def find_classes(self, labels: Sequence[Label]) -> tuple[list[Label], Numbers]:
        """Return the classes that N labels name, in the order of the scores, and the targets to fit a head to."""

    @abstractmethod
    def match_classes(self, labels: Sequence[str], classes: Sequence[Label]) -> Numbers:
        """Return the targets of other data's labels, with `NO_TARGET` for a label that `classes` can't express."""

    @abstractmethod
    def group_targets(self, targets: Numbers, group_of_image: Numbers, priorities: Floats) -> Numbers:
        """Return the target that each of G patients or lesions is judged on. Groups [N] are numbered from 0.

        `priorities` [G, C] says which classes matter most in a group that has several. One whose images all have
        `NO_TARGET` has that too.
        """

    @abstractmethod
    def can_learn_from(self, targets: Numbers, n_classes: int) -> bool:
        """Say whether a head can be fitted to supports with these targets."""

    @abstractmethod
    def temperature(self, scores: Floats, targets: Numbers, groups: Numbers) -> float:
        """Return what to divide by, so that held-out scores [N, C] of patients [N] give honest probabilities."""

    @abstractmethod
    def probabilities(self, scores: Floats) -> Floats:
        """Turn scores [Q, C], which have been divided by the temperature, into probabilities [Q, C]."""

    @abstractmethod
    def plausible(self, probabilities: Floats, held_out: LabelledPredictions, coverage: float) -> Mask:
        """Return sets of classes [Q, C] that hold the truth at the rate `coverage`, to judge by `held_out`."""

    @abstractmethod
    def not_ruled_out(self, held_out: LabelledPredictions, coverage: float) -> list[int]:
        """Return the classes that have too few held-out patients for those sets to promise anything."""

    @abstractmethod
    def assess(self, predictions: LabelledPredictions, prevalence: float | None = None) -> Assessment:
        """Measure some predictions, or none at all. `prevalence` is the share of positives for predictive values."""
