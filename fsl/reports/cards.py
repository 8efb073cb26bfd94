"""The cards on a page, each with an image's thumbnail as a JPEG, and what the classifier said of it."""

from functools import partial
from typing import NamedTuple

from fsl.classifier.fitted import FittedClassifier, Predictions
from fsl.classifier.review import decision_word
from fsl.classifier.suspects import Suspect
from fsl.data.decoded import thumbnail
from fsl.images.sources import ImageSource, for_each_image
from fsl.percentages import whole_percent
from fsl.reports.document import Cards
from fsl.reports.prediction_tables import chosen_labels, likeliest_first

PRIVATE = "This page holds the images and their names, so keep it as private as they are."


class Neighbour(NamedTuple):
    """A labelled example that is near an image."""

    label: str
    name: str
    picture: bytes


class Chance(NamedTuple):
    label: str
    probability: float

    @property
    def text(self) -> str:
        # A probability is never all or none, even where floating point has rounded it to that.
        return whole_percent(min(max(self.probability, 0.001), 0.999))


class AnswerCard(NamedTuple):
    """A new image.

    Attributes:
        chances: Every label with its probability, the likeliest first.
        plausible: Its plausible labels, in the same order.
        nearest: The labelled examples that are nearest to it, if the classifier keeps them.
        review: Why it can't be relied on, or "".
        decision: `positive`, `negative` or `review`, with the probability of the first, if there is a threshold.
    """

    name: str
    picture: bytes
    chances: list[Chance]
    plausible: list[str]
    review: str
    nearest: list[Neighbour]
    decision: Chance | None


class DisputedCard(NamedTuple):
    """A labelled image that the classifier takes for another class."""

    name: str
    picture: bytes
    given: Chance
    likeliest: Chance


def answer_cards(classifier: FittedClassifier, predictions: Predictions, source: ImageSource, rows: list[int]) -> Cards:
    answers = predictions.answers
    class_names = classifier.class_names
    ids = [predictions.ids[row] for row in rows]
    cards = []
    for row, image_id, picture in zip(rows, ids, _pictures(source, ids), strict=True):
        probabilities = answers.probabilities[row]
        review = predictions.review.get(image_id, "")
        decision = None
        if (decisions := classifier.decisions(probabilities[None])) is not None:
            decision = Chance(decision_word(decisions.is_positive[0], review), decisions.probabilities[0])
        nearest = []
        for position in answers.nearest[row] if classifier.examples else ():
            label = class_names[classifier.calibrated.labels[position]]
            nearest.append(Neighbour(label, *classifier.examples[position]))
        chances = [Chance(class_names[number], probabilities[number]) for number in likeliest_first(probabilities)]
        plausible = chosen_labels(probabilities, answers.plausible[row], class_names)
        cards.append(AnswerCard(image_id, picture, chances, plausible, review, nearest, decision))
    return Cards("answer", cards)


def disputed_cards(
    suspects: list[Suspect], ids: list[str], names: list[str], source: ImageSource, class_names: list[str]
) -> Cards:
    """Make a card for each suspect, from its image's id and the name to show for it."""
    cards = []
    for suspect, name, picture in zip(suspects, names, _pictures(source, ids), strict=True):
        given = Chance(class_names[suspect.label], suspect.label_probability)
        likeliest = Chance(class_names[suspect.likeliest], suspect.likeliest_probability)
        cards.append(DisputedCard(name, picture, given, likeliest))
    return Cards("disputed", cards)


def _pictures(source: ImageSource, ids: list[str]) -> list[bytes]:
    thumbnails = for_each_image(partial(thumbnail, source), ids)
    # A file may have become unreadable since it was classified.
    return [jpeg if isinstance(jpeg, bytes) else b"" for jpeg in thumbnails]
