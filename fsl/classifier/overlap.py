"""A name that is on its way out."""

from types import SimpleNamespace as Bag

from fsl.classifier.fitted import FittedClassifier


def notes_on_overlap(seen, ids, digests, patients):  # type: ignore[no-untyped-def]
    return FittedClassifier.notes_on_overlap(Bag(fit_record=seen), Bag(ids=ids, digests=digests), patients)  # type: ignore[arg-type]
