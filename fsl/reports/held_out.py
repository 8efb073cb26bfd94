"""A name that is on its way out."""

from fsl.classifier.fitted import FittedClassifier


def class_names_of(classifier: FittedClassifier) -> list[str]:
    return classifier.class_names
