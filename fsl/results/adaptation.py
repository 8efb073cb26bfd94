"""What adapting did to held-out classes: the `adaptation` of `results.json`."""

from typing import NamedTuple

from fsl.percentages import percent

METHODS_IN_WORDS = {
    "validation_classes": "the validation classes",
    "trials": "training classes held out of short trials",
}


class AdaptationCheck(NamedTuple):
    """Accuracy on held-out classes, in the same episodes, without and with the tuned part of the features.

    Attributes:
        method: `validation_classes` or `trials`.
    """

    method: str
    frozen: float
    adapted: float

    def describe(self) -> str:
        figures = f"{percent(self.frozen)}% frozen, and {percent(self.adapted)}% adapted"
        return f"On {METHODS_IN_WORDS[self.method]}, accuracy was {figures}."

    @property
    def is_worse(self) -> bool:
        """Whether the figures, as they are shown, fall."""
        return self.adapted < self.frozen and percent(self.adapted) != percent(self.frozen)
