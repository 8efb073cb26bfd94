"""`model=auto model.adapt=true`, on a tiny untrained DINOv2."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import fsl
from fsl.backbones import load_adapted, load_salient
from fsl.backbones.dinov2.salient import patch_weights
from fsl.backbones.dinov2.views import HALF_SIZE_VIEWS
from fsl.models import activations
from fsl.results.adaptation import AdaptationCheck
from fsl.results.files import read_results
from fsl.training import adaptation_check
from fsl.training.episodic import EpisodicModel
from fsl.training.strategies import adapt
from tests import generated
from tests.arguments import settings_of
from tests.runs.test_resume import assert_same_run

ADAPT = ("model=auto", "model.adapt=true")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = generated.dinov2_folder(tmp_path_factory.mktemp("dinov2") / "network", depth=2, mlp_ratio=1)
    config = folder / "config.json"
    config.write_text(config.read_text().replace("{", '{"mlp_ratio": 1, '))
    return folder


@pytest.fixture(scope="module")
def keys(weights):
    """A short run on digits, of which 0 to 3 train and 8 and 9 are tested."""
    data = {"name": "digits", "train_classes": [0, 1, 2, 3], "test_classes": [8, 9]}
    train = {"episodes": 4, "validate_every": 2, "validation_episodes": 10, "shot": 2, "query": 2}
    model = {"model": {"name": "auto", "adapt": True}, "backbone": str(weights), "image_size": 28}
    episodes = {"classes": "novel", "way": 2, "shot": 1, "query": 3, "episodes": 5}
    return {**model, **episodes, "data": data, "train": train, "trainer": {"precision": 32}}


@pytest.fixture(autouse=True)
def few_images(monkeypatch):
    monkeypatch.setattr(adapt, "MAX_TRAINING_IMAGES", 24)
    monkeypatch.setattr(adapt, "MAX_VALIDATION_IMAGES", 8)
    monkeypatch.setattr(adapt, "MIN_SPARE_IMAGES", 3)
    monkeypatch.setattr("fsl.training.datamodule.IMAGES_PER_TRAINING_CLASS", 5)
    monkeypatch.setattr("fsl.models.features.PIXELS_PER_BATCH_ON_A_CPU", 8 * 28**2)


@pytest.mark.parametrize(("quality", "n_views"), [("fast", 2), ("best", 4)])
@torch.no_grad()
def test_the_features_are_the_frozen_ones_and_the_tuned_blocks_mean_of_the_salient_patches(weights, quality, n_views):
    ours, frozen = load_adapted(str(weights), quality).eval(), load_salient(str(weights), quality).eval()
    ours.tuned_blocks[0].mlp.fc2.weight.normal_(std=0.1)
    images, total = torch.rand(2, 3, 84, 84), torch.zeros(2, 384)
    for view in HALF_SIZE_VIEWS[:n_views]:
        for number, tokens in enumerate(frozen.network.blocks[0](frozen.first_tokens(view.of(images, 14)))):
            salience = patch_weights(tokens[None, 1:])[0]
            kept = salience.argsort()[-3:]
            tuned = frozen.network.norm(ours.tuned_blocks(torch.cat([tokens[:1], tokens[1:][kept]])[None]))[0, 1:]
            total[number] += salience[kept] @ tuned / salience[kept].sum()
    features = ours(images)
    torch.testing.assert_close(features[:, :1536], frozen(images), atol=0, rtol=0)
    torch.testing.assert_close(features[:, 1536:], normalize(total))
    assert ours.feature_map(images).shape == (2, 1920, 6, 6)

    ours.balance_parts(features)
    variances = ours(images).unflatten(1, (5, 384)).var(dim=0).sum(dim=1)
    torch.testing.assert_close(variances[4], variances[:4].mean())


@pytest.mark.slow
def test_a_run_tunes_the_copy_alone_and_its_checkpoint_is_used(keys, weights, monkeypatch):
    trials = []
    trial = adaptation_check._trial

    def watched(model, data, embedder, *rows):
        trials.append([set(data.catalog.column("label", each)) for each in rows])
        return trial(model, data, embedder, *rows)

    monkeypatch.setattr(adaptation_check, "_trial", watched)
    fsl.train(**keys, out="adapted")
    results = read_results("adapted")
    assert results["saw"] == ["pretrained_weights", "training_classes"]
    assert results["recipe"] == "adapt"
    assert results["adaptation"]["method"] == "trials"
    assert trials[0] == trials[1][::-1]
    assert sorted([*trials[0][0], *trials[0][1]]) == ["0", "1", "2", "3"]

    model, untrained = fsl.load_model("adapted"), load_adapted(str(weights))
    torch.testing.assert_close(model.backbone.frozen.state_dict(), untrained.frozen.state_dict(), atol=0, rtol=0)
    assert not torch.equal(model.backbone.tuned_blocks[0].mlp.fc1.weight, untrained.tuned_blocks[0].mlp.fc1.weight)
    assert len(model.source.trained_on[0]["images"]) == 24

    fsl.evaluate(checkpoint="adapted", episodes=5, trainer={"precision": 32}, out="again")
    np.testing.assert_array_equal(*(np.load(f"{name}/scores.npz")["scores"] for name in ("adapted", "again")))
    assert read_results("again")["saw"] == results["saw"]

    for number in range(8):
        Path(f"photos/{number % 2}").mkdir(parents=True, exist_ok=True)
        generated.pattern(number).save(f"photos/{number % 2}/{number}.png")
    fsl.fit(checkpoint="adapted", data={"name": "folder", "root": "photos"}, quality="fast", out="classifier")
    stored = torch.load("classifier/classifier.pt")["state_dict"]
    assert torch.equal(stored["backbone.tuned_blocks.0.mlp.fc1.weight"], model.backbone.tuned_blocks[0].mlp.fc1.weight)
    assert len(fsl.Classifier.load("classifier").predict(["photos/0/0.png"])) == 1


@pytest.mark.slow
def test_a_stopped_run_ends_as_an_unbroken_one_even_with_no_memory_for_activations(keys, monkeypatch):
    fsl.train(**keys, out="unbroken")
    step = EpisodicModel.training_step

    def failing(model, batch):
        if model.current_epoch:
            raise KeyboardInterrupt
        return step(model, batch)

    with monkeypatch.context() as patch:
        patch.setattr(EpisodicModel, "training_step", failing)
        with pytest.raises(KeyboardInterrupt):
            fsl.train(**keys, out="stopped")
    assert Path("stopped/last.ckpt").exists()
    monkeypatch.setattr(activations, "MAX_BYTES_KEPT", 0)
    fsl.train(**keys, out="stopped")
    assert_same_run("unbroken", "stopped")
    assert read_results("stopped")["adaptation"] == read_results("unbroken")["adaptation"]


@pytest.mark.slow
def test_adapting_that_spoils_the_features_is_reported_on_the_validation_classes(keys, monkeypatch):
    monkeypatch.setattr("fsl.backbones.dinov2.adapted.AdaptedDinov2.rest", lambda _, rows: torch.randn(len(rows), 1920))
    monkeypatch.setattr(adapt, "MAX_VALIDATION_IMAGES", 40)
    data = keys["data"] | {"train_classes": [2, 3], "val_classes": [0, 1]}
    fsl.train(**keys | {"data": data, "shot": 3}, out="run")
    results = read_results("run")
    assert results["adaptation"]["method"] == "validation_classes"
    assert "adapting_hurts" in [note["kind"] for note in results["notes"]]


def test_only_a_loss_or_an_impossible_check_is_a_warning():
    checks = [None, AdaptationCheck("trials", 0.7, 0.69), AdaptationCheck("trials", 0.7, 0.6999)]
    kinds = [[note.kind for note in adaptation_check.notes_on(check)] for check in checks]
    assert kinds == [["adapting_unchecked"], ["adapting_hurts"], []]


def test_three_training_classes_are_too_few_for_trials():
    protocol = fsl.Protocol(classes="novel", train_classes=("0", "1", "2"), test_classes=("8", "9"), shot=1)
    training = replace(settings_of(ADAPT).train, shot=2, query=2)
    assert not list(adaptation_check._halves(fsl.EpisodeDataModule(fsl.load_catalog("digits"), protocol, training)))


def test_only_the_key_changes_the_backbone_and_the_strategy():
    frozen, adapted = settings_of(["model=auto"]), settings_of([*ADAPT, "data=omniglot", "quality=fast"])
    assert frozen.backbone.name == "dinov2_salient"
    assert frozen.train.strategy == "episodic"
    assert adapted.backbone.name == "dinov2_adapted"
    assert adapted.train.strategy == "adapt"
    assert adapted.backbone.kwargs["quality"] == "fast"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", *ADAPT], "only medfsl train does"),
        (["fit", *ADAPT, "data=digits"], "only medfsl train does"),
        (["train", "model=ridge", "model.adapt=true"], "not a key of model=ridge"),
        (["train", *ADAPT, "backbone=resnet18"], "Leave backbone= out"),
        (["train", *ADAPT, "train.strategy=supervised"], "Leave train.strategy out"),
        (["train", *ADAPT, "train.augment.rotation=10"], "does nothing with model.adapt=true"),
        (["train", "model=auto", "model.adapt=3"], "model.adapt=3 is not valid"),
        (["train", "model=pnet", "train.strategy=adapt"], "is for model=auto model.adapt=true"),
    ],
)
def test_a_mistake_gets_one_message(refused, arguments, message):
    assert message in refused(*arguments)


def test_a_checkpoints_split_of_the_classes_can_be_left_behind_for_other_data(medfsl, refused):
    for root, classes in (("common", "abcd"), ("rare", "xy")):
        for name in classes:
            Path(root, name).mkdir(parents=True)
            for number in range(4):
                generated.pattern(4 * ord(name) + number).save(f"{root}/{name}/{number}.png")
    common = ("data=folder", "data.root=common", "classes=novel", "data.test_classes=c,d", "shot=1", "episodes=2")
    untrained = ("model=pnet", "backbone=conv4", "image_size=16", "train.episodes=0")
    assert medfsl("train", *untrained, *common, "out=run").status == 0

    rare = ("evaluate", "checkpoint=run", "data.root=rare", "episodes=2", "out=tested")
    assert "names c, d, which this data lacks" in refused(*rare)
    assert medfsl(*rare, "classes=all").status == 0
    assert list(read_results(Path("tested"))["per_class_recall"]) == ["x", "y"]
