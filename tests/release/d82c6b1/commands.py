"""The commands that made the fixtures in `stored/`. Their paths are relative to that folder."""

from pathlib import Path

STORED = Path(__file__).parent / "stored"

PHOTOS = ("data=folder", "data.root=photos")
SHEET = ("data=table", "data.file=sheet.csv", "data.root=photos")
DIGITS = ("data=digits", "classes=novel", "data.train_classes=[0,1,2,3]", "data.test_classes=[7,8,9]", "way=2")
CPU = "trainer.accelerator=cpu"
# The fixtures must give the same scores on a processor with bfloat16 as on one without.
EXACT = ("trainer.precision=32", CPU)
EPISODES = ("shot=2", "query=2", "episodes=12", *EXACT)
TRAINING = ("train.episodes=6", "train.validate_every=2", "train.validation_episodes=10")
TINY_DINOV2 = ("backbone.weights=tiny_dinov2", "image_size=56")
AUTO = ("model=auto", "model.block=16", *TINY_DINOV2)
AUTO_V1 = ("model=auto_v1", "model.block=16", *TINY_DINOV2)

RUNS = {
    "finished": ("train", "backbone=conv4", *PHOTOS, *EPISODES, *TRAINING, "out=finished"),
    "unfinished": ("train", "model=pnet", "backbone=conv4", *PHOTOS, *EPISODES, *TRAINING, "out=unfinished"),
    "adapted": ("train", *AUTO, "model.adapt=true", *DIGITS, *EPISODES, *TRAINING, "out=adapted"),
    "auto": ("evaluate", *AUTO, *DIGITS, *EPISODES, "out=auto"),
    "auto_v1": ("evaluate", *AUTO_V1, *DIGITS, *EPISODES, "out=auto_v1"),
    "with_no_out": ("evaluate", "model=nmf", "model.rank=3", "backbone=finished/model.ckpt", *PHOTOS, *EPISODES),
}

FIT = ("fit", CPU)
CLASSIFIERS = {
    "with_threshold": (*FIT, *AUTO, *SHEET, "use=train", "positive=[red]", "sensitivity=0.8", "keep_examples=true"),
    "with_facts": (*FIT, *AUTO, *SHEET, "use=train", "data.extra_columns=[age,site]", "subgroups=[site]"),
    "unequal": (*FIT, *AUTO, "data=table", "data.file=unequal.csv", "data.root=photos", "suspects=suspects"),
    "of_auto_v1": (*FIT, *AUTO_V1, *PHOTOS),
    "of_adapted": (*FIT, "checkpoint=adapted", *PHOTOS),
}
TEST_SPLIT = (*SHEET, "use=test", CPU)
VALIDATE = ("validate", "classifier=with_threshold", *TEST_SPLIT, "subgroups=[site]", "prevalence=0.1")
LABEL = {"backbone.weights": "tiny_dinov2", "image_size": 56, "trainer.accelerator": "cpu"}

# Folders with a hidden list of their files, by which a later command knows what it may replace.
REPORTS = {
    "comparison": ("compare", "runs=[auto,auto_v1]", "out=comparison"),
    "checked": ("check", *PHOTOS, "out=checked"),
    "predictions": ("predict", "classifier=with_threshold", *TEST_SPLIT, "out=predictions"),
}
