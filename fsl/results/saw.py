"""What a method saw besides an episode's supports. Methods that saw different things are not like for like."""

from collections.abc import Collection

from fsl.results.files import Results
from fsl.storage.migrations import FIRST_BUILT_IN_NAMES, came_from_plug_in

PRETRAINED_WEIGHTS = "pretrained_weights"
TRAINING_CLASSES = "training_classes"
OTHER_QUERIES = "other_queries"
UNLABELLED_IMAGES = "unlabelled_images"
# The letter that stands for each in tables and figures.
MARKS = {PRETRAINED_WEIGHTS: "P", TRAINING_CLASSES: "T", OTHER_QUERIES: "Q", UNLABELLED_IMAGES: "U"}
IN_WORDS = {
    PRETRAINED_WEIGHTS: "pretrained weights",
    TRAINING_CLASSES: "training classes",
    OTHER_QUERIES: "other queries",
    UNLABELLED_IMAGES: "unlabelled images",
}
# Of the heads that are older than `saw`, these learn from the training classes with no training run.
FIRST_HEADS_THAT_PREPARE = ("auto", "simpleshot")


def in_order(saw: Collection[str]) -> list[str]:
    return [kind for kind in MARKS if kind in saw]


def saw_in(results: Results) -> list[str] | None:
    """Return a run's `saw`. For a file that is older than that field, work it out, or return None if it can't be."""
    if "saw" in results:
        return results["saw"]
    config = results["config"]
    for part, name in (("head", config["model"]["name"]), ("backbone", config["backbone"]["name"])):
        if name not in FIRST_BUILT_IN_NAMES[part] or came_from_plug_in(results, part, name):
            return None

    saw = set()
    if results["weights"]:
        saw.add(PRETRAINED_WEIGHTS)
    head_prepares = config["model"]["name"] in FIRST_HEADS_THAT_PREPARE and config["classes"] == "novel"
    # A checkpoint from a user's own Trainer names no data. With no weights and no `train.*` keys, it was one of those.
    from_own_trainer = not results["training"] and bool(config["checkpoint"] or not results["weights"])
    if results["trained_on"] or head_prepares or from_own_trainer:
        saw.add(TRAINING_CLASSES)
    return in_order(saw)
