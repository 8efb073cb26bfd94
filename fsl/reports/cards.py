"""The cards on a page, each with an image and what the classifier said of it."""

import base64
from functools import partial
from typing import NamedTuple

from fsl.classifier.calibrated import Answers
from fsl.classifier.fitted import FittedClassifier, Predictions
from fsl.classifier.suspects import Suspect
from fsl.data.decoded import thumbnail
from fsl.images.sources import ImageSource, for_each_image
from fsl.percentages import whole_percent
from fsl.reports.answers import decision_word, likeliest_first, plausible_labels
from fsl.reports.held_out import class_names_of


class Neighbour(NamedTuple):
    """A labelled example that is near an image. Its picture is a JPEG in base64."""

    label: str
    name: str
    picture: str


class Chance(NamedTuple):
    """A label's probability for one image, as a number and as it is shown."""

    label: str
    probability: float
    text: str


class Card(NamedTuple):
    """One image on a page.

    Attributes:
        name: The image's name.
        picture: Its thumbnail, as a JPEG in base64.
        chances: Every label with its probability, the likeliest first.
        plausible: Its plausible labels, in the same order.
        unfamiliar: Whether it is unlike the labelled examples.
        nearest: The labelled examples that are nearest to it, if the classifier keeps them.
        decision: `positive` or `negative` with the probability of the first, if there is an operating point.
    """

    name: str
    picture: str
    chances: list[Chance]
    plausible: list[str]
    unfamiliar: bool
    nearest: list[Neighbour]
    decision: Chance | None


class DisputedCard(NamedTuple):
    """A labelled image that the classifier takes for another class. Its picture is a JPEG in base64."""

    name: str
    picture: str
    given: Chance
    likeliest: Chance


def image_cards(
    classifier: FittedClassifier, predictions: Predictions, source: ImageSource, rows: list[int]
) -> list[Card]:
    answers = predictions.answers
    class_names = class_names_of(classifier)
    image_ids = [predictions.ids[row] for row in rows]
    cards = []
    for row, image_id, picture in zip(rows, image_ids, _pictures(source, image_ids), strict=True):
        shown = likeliest_first(answers, row)
        card = Card(
            name=image_id,
            picture=picture,
            chances=[_chance(class_names[number], answers.probabilities[row, number]) for number in shown],
            plausible=plausible_labels(answers, row, class_names),
            unfamiliar=answers.unfamiliar[row],
            nearest=_neighbours(classifier, answers, row),
            decision=_decision(classifier, answers, row),
        )
        cards.append(card)
    return cards


def disputed_cards(
    suspects: list[Suspect], ids: list[str], names: list[str], source: ImageSource, class_names: list[str]
) -> list[DisputedCard]:
    """Make a card for each suspect, from its image's id and the name to show for it."""
    cards = []
    for suspect, name, picture in zip(suspects, names, _pictures(source, ids), strict=True):
        given = _chance(class_names[suspect.label], suspect.label_probability)
        likeliest = _chance(class_names[suspect.likeliest], suspect.likeliest_probability)
        cards.append(DisputedCard(name, picture, given, likeliest))
    return cards


def _pictures(source: ImageSource, ids: list[str]) -> list[str]:
    thumbnails = for_each_image(partial(thumbnail, source), ids)
    # A file may have become unreadable since it was classified.
    return [_base64(jpeg) if isinstance(jpeg, bytes) else "" for jpeg in thumbnails]


def _decision(classifier: FittedClassifier, answers: Answers, row: int) -> Chance | None:
    decisions = classifier.decisions(answers.probabilities[[row]])
    if decisions is None:
        return None
    return _chance(decision_word(decisions.is_positive[0]), decisions.probabilities[0])


def _chance(label: str, probability: float) -> Chance:
    # A probability is never all or none, even where floating point has rounded it to that.
    short_of_certain = min(max(probability, 0.001), 0.999)
    return Chance(label, probability, whole_percent(short_of_certain))


def _neighbours(classifier: FittedClassifier, answers: Answers, row: int) -> list[Neighbour]:
    if not classifier.examples:
        return []
    neighbours = []
    for position in answers.nearest[row]:
        example = classifier.examples[position]
        label = classifier.classes[classifier.calibrated.labels[position]]
        neighbours.append(Neighbour(str(label), example.name, _base64(example.jpeg)))
    return neighbours


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
