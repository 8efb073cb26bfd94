"""What the page shows of a sitting, as plain values. The page knows an image by its row in the collection."""

from collections import Counter
from typing import Any

from fsl.app.workspace import Sitting
from fsl.labelling.advice import Outlook
from fsl.labelling.current_fit import MIN_PATIENTS_FOR_FIGURES
from fsl.labelling.label_store import SKIPPED, Answers
from fsl.percentages import whole_percent

MAX_FAULTS_SHOWN = 200

View = dict[str, Any]


def state(sitting: Sitting) -> View:
    """Return everything that is always in view. It holds no guess, so that none can lead the person."""
    upcoming = sitting.upcoming()
    answers = sitting.answers
    rows = sitting.collection.rows
    counts = Counter(answers.labels.values())
    faults = [f"{name}: {fault}" for name, fault in sitting.faults.items()]
    return {
        "classes": [{"number": key, "name": name, "count": counts[key]} for key, name in answers.classes.items()],
        "upcoming": [_image(sitting, image_id, answers) | {"note": reason} for image_id, reason in upcoming.items()],
        "images": len(rows),
        "examined": sitting.n_examined,
        "labelled": len(answers.labels.keys() & rows.keys()),
        "absent": len(answers.labels.keys() - rows.keys()),
        "skipped": len(answers.skipped & rows.keys()),
        "accuracy": _accuracy(sitting.outlook, answers),
        "n_faults": len(faults),
        "faults": faults[:MAX_FAULTS_SHOWN],
        "save": _save(sitting, answers),
    }


def guess(outlook: Outlook, image_id: str, answers: Answers) -> str | None:
    """Return the model's guess in words, if it has one that is of a class that still exists."""
    guessed = outlook.guess(image_id)
    if guessed is None or guessed[0] not in answers.classes:
        return None
    number, probability = guessed
    return f"{answers.classes[number]} ({whole_percent(probability)})"


def labelled(sitting: Sitting, limit: int) -> list[View]:
    """Return a section for each class, doubtful labels first, and one for the skipped images."""
    answers = sitting.answers
    outlook = sitting.outlook
    rows = sitting.collection.rows
    sections = []
    for number, name in answers.classes.items():
        ids = [image_id for image_id, label in reversed(answers.labels.items()) if label == number and image_id in rows]
        ids.sort(key=lambda image_id: -outlook.odds_against(image_id, answers))
        cards = [
            _image(sitting, image_id, answers) | {"note": "Doubtful" if outlook.doubts(image_id, answers) else ""}
            for image_id in ids[:limit]
        ]
        sections.append({"title": name, "total": len(ids), "cards": cards})
    if skipped := sorted(answers.skipped & rows.keys()):
        cards = [_image(sitting, image_id, answers) | {"note": ""} for image_id in skipped[:limit]]
        sections.append({"title": SKIPPED.capitalize(), "total": len(skipped), "cards": cards})
    return sections


def predictions(sitting: Sitting, limit: int) -> list[View]:
    """Return one section of the images that have no label, unsure ones first, except those about to be asked."""
    answers = sitting.answers
    outlook = sitting.outlook
    if outlook.lessons is None:
        return []
    margins = outlook.lessons.margins
    left_out = answers.labels.keys() | sitting.upcoming().keys()
    ids = [image_id for image_id in outlook.positions if image_id not in left_out]
    ids.sort(key=lambda image_id: margins[outlook.positions[image_id]])
    cards = [
        _image(sitting, image_id, answers) | {"note": guess(outlook, image_id, answers) or ""}
        for image_id in ids[:limit]
    ]
    return [{"title": "Without a label", "total": len(ids), "cards": cards}]


def _image(sitting: Sitting, image_id: str, answers: Answers) -> View:
    return {"row": sitting.collection.rows[image_id], "name": image_id, "answer": answers.of(image_id)}


def _accuracy(outlook: Outlook, answers: Answers) -> View:
    rate = None if outlook.lessons is None else outlook.lessons.balanced_accuracy
    if rate is None:
        detail = f"Shown once each class has {MIN_PATIENTS_FOR_FIGURES} labels, of different patients."
        return {"figure": None, "detail": detail}
    detail = f"95% interval {whole_percent(rate.low)} to {whole_percent(rate.high)}"
    if answers.classes.keys() - set(answers.labels.values()):
        detail += ", among the classes that have labels"
    return {"figure": whole_percent(rate.share), "detail": detail}


def _save(sitting: Sitting, answers: Answers) -> View:
    save = sitting.save
    message = save.message
    if save.answers is not None and (save.answers.labels, save.answers.classes) != (answers.labels, answers.classes):
        message = "Your labels have changed since the classifier was saved."
    return {"stage": save.stage, "message": message}
