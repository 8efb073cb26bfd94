"""A program that follows the manual of d82c6b1 keeps working. These are its names and keys that no other test holds."""

import json
from importlib.metadata import entry_points
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

import fsl
from fsl.models.tensors import episode_tensors
from fsl.testing import check_head
from tests.release.commands import STORED, unpack_images

NAMES = [
    *("ArraySource", "Augmentation", "BACKBONES", "Backbone", "Catalog", "Classifier", "Entry", "EpisodeDataModule"),
    *("EpisodicModel", "FewShotModel", "FileSource", "HEADS", "Head", "Protocol", "READERS", "Scores", "Spec"),
    *("Training", "UserError", "evaluate", "load_catalog", "load_model", "read_results", "summarise", "train"),
]
MODEL_KEYS = {
    "pnet": {},
    "rrpnet": {},
    "ipnet": {"normalise": "sum", "kernel": "rbf", "bandwidth": 2.0},
    "knn": {"neighbours": 1},
    "svd": {"rank": 3, "solver": "paper", "neighbours": 1},
    "nmf": {"rank": 3, "solver": "paper", "neighbours": 1, "iterations": 5},
    "dnmf": {"rank": 3, "solver": "fast", "neighbours": 1, "iterations": 5, "alpha": 0.1},
    "scnmfs": {"rank": 3, "solver": "fast", "neighbours": 1, "iterations": 5, "beta": 0.1},
    "ridge": {"penalty": 0.5},
    "logistic": {"penalty": 0.5, "iterations": 5},
    "simpleshot": {},
    "auto": {"penalty": 0.5, "shrinkage": 0.5, "block": 16},
}
MEDMNIST = ("blood", "breast", "derma", "oct", "organa", "organc", "organs", "path", "pneumonia", "retina", "tissue")
DATA_KEYS = {
    **dict.fromkeys(("brain_tumor", "breast_cancer", "busi", "covid_ct", "deepdrid", "isic2018", "omniglot"), ()),
    **{f"{name}mnist": ("size=64",) for name in MEDMNIST},
    "pad_ufes_20": (),
    "sd198": (),
    "derm7pt": ("modality=both", "border=0"),
    "folder": ("groups=false",),
    "table": ("file=a.csv", "sheet=1", "image_column=a", "label_column=b", "group_column=c", "split_column=d"),
}
EXPERIMENTS = ("ipnet_paper", "omniglot_pnet", "subspace_10shot", "subspace_300", "subspace_600")
STUDIES = (
    *("auto_against_subspaces", "ipnet_table1", "ipnet_table2", "mislabelled_supports"),
    *("subspace_ranks", "subspace_table2", "subspace_table3"),
)
NETWORK = STORED / "finished" / "model.ckpt"
QUICK = {"data": {"name": "folder", "root": "photos"}, "shot": 2, "episodes": 5}
QUIET = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


@pytest.fixture(autouse=True)
def users_folder(working_folder, own_registries):
    unpack_images(".")


def test_the_names_and_the_entry_point_are_there():
    assert [name for name in NAMES if not hasattr(fsl, name)] == []
    assert set(NAMES) <= set(dir(fsl))
    assert [each.value for each in entry_points(group="console_scripts", name="medfsl")] == ["fsl.cli.main:main"]


@pytest.mark.parametrize("name", MODEL_KEYS)
def test_every_model_takes_its_keys(name):
    model = {"name": name, **MODEL_KEYS[name]}
    folder, results = fsl.evaluate(model=model, backbone=NETWORK, **QUICK)
    assert results["config"]["model"].items() >= model.items()
    assert results == fsl.read_results(folder)
    check_head(fsl.HEADS.build(fsl.Spec(name)), feature_size=64, tolerance=1e-3)


@pytest.mark.parametrize("name", DATA_KEYS)
def test_every_data_set_takes_its_keys(refused, name):
    keys = [f"data.{key}" for key in ("root=absent", "missing=skip", *DATA_KEYS[name])]
    assert "absent" in refused("evaluate", "model=knn", f"backbone={NETWORK}", f"data={name}", *keys)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_is_there(refused, name):
    assert "absent" in refused("train", f"experiment={name}", "data.root=absent")


@pytest.mark.parametrize("name", ["conv4", "conv6", "resnet18", "resnet50", "dinov2", "dinov2_pooled", "pretrained"])
def test_every_backbone_is_there(refused, name):
    assert name in fsl.BACKBONES.factories
    assert "absent" in refused("train", f"backbone={name}", "data=folder", "data.root=absent")


def test_every_key_of_a_training_run_has_its_effect(medfsl, isic_root):
    keys = {
        **{"model": "pnet", "backbone": "conv4", "image_size": 32, "data": "isic2018", "data.root": str(isic_root)},
        **{"data.train_classes": ["NV", "MEL"], "data.val_classes": ["BKL", "BCC"], "data.split_seed": 2},
        **{"data.test_classes": ["DF", "VASC"], "data.missing": "skip", "classes": "novel", "split": "official"},
        **{"stage": "val", "way": 2, "shot": 4, "query": 3, "support_augment": 1, "support_noise": 0.25},
        **{"episodes": 6, "seed": 3, "group_disjoint": False, "train.episodes": 4, "train.way": 2, "train.shot": 2},
        **{"train.query": 2, "train.seed": 4, "train.batch_size": 2, "train.optimizer": "adam"},
        **{"train.learning_rate": 0.002, "train.momentum": 0.5, "train.augment.rotation": 5},
        **{"train.augment.scale": 0.1, "train.augment.flips": False, "train.validate_every": 2},
        **{"train.validation_episodes": 3, "train.freeze_batch_norm": True, "trainer.accelerator": "cpu"},
        **{"trainer.devices": 1, "trainer.precision": 32, "trainer.gradient_clip_val": 1.0, "logger": "csv"},
        **{"wandb.project": "mine", "wandb.entity": "us", "wandb.offline": True, "wandb.upload_checkpoint": True},
        **{"wandb.upload_file_names": True, "runs_folder": "elsewhere", "overwrite": True},
    }
    arguments = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in keys.items()]
    assert medfsl("train", *arguments).status == 0
    (folder,) = Path("elsewhere").iterdir()
    for key, value in keys.items():
        recorded = fsl.read_results(folder)["config"]
        for part in key.split("."):
            recorded = recorded[part]
        assert (recorded["name"] if isinstance(recorded, dict) else recorded) == value, key
    assert len((folder / "history.csv").read_text().splitlines()) == 3


def test_python_keys_may_be_dotted_nested_text_or_numpy():
    keys = {"data": "folder", "data.root": Path("photos"), "model": "svd", "model.rank": "3", "backbone": str(NETWORK)}
    totals = {"split": "random", "support_size": np.int64(9), "query_size": 6, "episodes": "4", "seed": None}
    outcome = fsl.evaluate(**keys, **totals, overwrite="true", out=Path("2024"))
    assert outcome.folder == Path("2024")
    assert outcome.results["support_size"] == 9
    assert outcome.results["episodes"] == 4
    assert outcome.results["config"]["model"]["rank"] == 3
    training = {"episodes": 5, "augment": False, "validation_episodes": 5, "learning_rate": "1e-3"}
    _, results = fsl.train(backbone="conv4", train=training, **QUICK)
    assert results["training"]["augment"]["rotation"] == 0
    assert results["training"]["learning_rate"] == 0.001
    assert all(type(warning) is str for warning in results["warnings"])
    with pytest.raises(fsl.UserError):
        fsl.evaluate(shots=3)


def test_every_study_is_there(medfsl):
    printed = medfsl("--help").out
    assert [name for name in STUDIES if name not in printed] == []


def test_the_modules_run_under_a_users_own_trainer():
    catalog = fsl.load_catalog("folder", root="photos", missing="error")
    training = fsl.Training(
        episodes=10, shot=2, query=2, validate_every=5, augment=fsl.Augmentation(15, 0.1, flips=False)
    )
    data = fsl.EpisodeDataModule(catalog, fsl.Protocol(way=2, shot=2, episodes=6), training)
    model = fsl.EpisodicModel(fsl.Spec("ipnet", {"kernel": "rbf"}), "conv4", image_size=28, training=training)
    trainer = lightning.Trainer(max_epochs=1, **QUIET)
    trainer.fit(model, data)
    assert {"train/loss", "train/accuracy", "val/accuracy", "val/auc"} <= trainer.callback_metrics.keys()
    (logged,) = trainer.test(model, data, verbose=False)
    assert logged["test/accuracy"] == pytest.approx(fsl.summarise(model.scores)["accuracy"]["mean"])
    assert data.warnings
    assert all(isinstance(warning, str) for warning in data.warnings)

    trainer.save_checkpoint("mine.ckpt")
    loaded = fsl.load_model("mine.ckpt", training=training)
    assert isinstance(loaded, fsl.EpisodicModel)
    assert loaded.head_spec == fsl.Spec("ipnet", {"kernel": "rbf"})
    assert loaded.image_size == 28
    assert loaded(torch.rand(2, 3, 28, 28)).shape == (2, 64)
    frozen = fsl.FewShotModel(head="knn", backbone="mine.ckpt", image_size=None)
    lightning.Trainer(**QUIET).test(frozen, data, verbose=False)
    frozen.scores.save(Path("scores.npz"))
    assert np.array_equal(fsl.Scores.load("scores.npz").query, model.scores.query)


def test_the_classifier():
    paths = sorted(Path("photos").rglob("*.png"))
    labels, patients = [path.parts[1] for path in paths], [path.parts[2] for path in paths]
    classifier = fsl.Classifier("ridge", NETWORK, None, "auto", False, "cpu").fit(paths, labels, groups=patients)
    accuracy = classifier.accuracy_
    assert accuracy.images == 48 - 33  # The network was trained on the others.
    assert accuracy.low < accuracy.right / accuracy.images <= accuracy.high
    assert list(classifier.sensitivities_) == ["blue", "green", "red"]
    assert classifier.classes_.tolist() == ["blue", "green", "red"]
    classifier.save("kept")
    loaded = fsl.Classifier.load("kept", accelerator="cpu")
    probabilities, plausible, unfamiliar, nearest = loaded.predict_details(paths[:2], coverage=0.8)
    assert plausible.shape == (2, 3)
    assert unfamiliar.shape == (2,)
    assert nearest.shape == (2, 3)
    assert np.array_equal(probabilities, classifier.predict_proba(paths[:2]))
    assert loaded.predict(paths[:2]).tolist() == loaded.classes_[probabilities.argmax(axis=1)].tolist()


def test_episodes_as_tensors():
    data = fsl.EpisodeDataModule(fsl.load_catalog("folder", root="photos"), fsl.Protocol(shot=2))
    (episode,) = episode_tensors(data.catalog, data.test_sampler, count=1, image_size=8)
    assert episode.support.shape == (6, 3, 8, 8)
    assert len(episode.support_labels) == 6
    assert len(episode.query) == len(episode.query_labels)


def test_a_head_and_a_reader_registered_by_the_program_itself():
    asked = set()

    @fsl.HEADS.register("linear")
    class Linear(fsl.Head):
        def __init__(self, steps=20):
            super().__init__()
            self.steps = steps

        def fit(self, support, labels, n_classes):
            support = normalize(support, dim=2)
            weights = support.new_zeros(len(support), support.shape[2], n_classes, requires_grad=True)
            for _ in range(self.steps):
                loss = cross_entropy((support @ weights).mT, labels, reduction="none").mean(dim=1).sum()
                weights = weights - 5 * torch.autograd.grad(loss, weights)[0]
            return {"weights": weights.detach()}

        def score(self, state, query):
            return normalize(query, dim=2) @ state["weights"]

        def check_feature_size(self, size):
            asked.add(("size", size))

        def working_floats(self, images, size):
            asked.add(("floats", size))
            return images * size

    @fsl.READERS.register("my_photos")
    def my_photos(root):
        names = [path.relative_to(root) for path in Path(root).rglob("*.png")]
        entries = [fsl.Entry(name.as_posix(), name.parts[0], name.parts[1], "") for name in names]
        return fsl.Catalog.of(fsl.FileSource(Path(root)), entries, warnings=["From my reader: a.png."])

    check_head(Linear())
    keys = QUICK | {"data": {"name": "my_photos", "root": "photos"}}
    _, results = fsl.evaluate(model={"name": "linear", "steps": 3}, backbone=NETWORK, **keys)
    assert asked == {("size", 64), ("floats", 64)}
    assert "From my reader: a.png." in results["warnings"]
