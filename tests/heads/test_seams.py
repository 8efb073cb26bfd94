"""Methods that medfsl doesn't have, written on its seams: what a head declares, scorers and training strategies."""

from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import fsl
from fsl.heads import PNet
from fsl.testing import check_head
from tests import generated

QUICK = {"episodes": 8, "shot": 3, "trainer": {"precision": 32}}
SHORT = {"episodes": 10, "shot": 2, "query": 2, "validate_every": 5, "validation_episodes": 2}
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False}

pytestmark = pytest.mark.usefixtures("own_registries")


def scores_of(outcome):
    return fsl.Scores.load(outcome.folder / "scores.npz").scores


class Undeclared(PNet):
    def score(self, state, query):
        return super().score(state, query - query.mean(dim=1, keepdim=True) / 2)


class Declared(Undeclared):
    transductive = True


class Relation(PNet):
    """It has parameters of its own, works on feature maps, and has its own loss."""

    uses_feature_maps = True

    def create_parameters(self, feature_size):
        self.mix = nn.Conv2d(feature_size, 8, kernel_size=1)
        self.dropout = nn.Dropout(0.5)

    def vectors(self, maps):
        return self.dropout(self.mix(maps.flatten(0, 1))).amax(dim=(2, 3)).unflatten(0, maps.shape[:2])

    def fit(self, support, labels, n_classes):
        return super().fit(self.vectors(support), labels, n_classes)

    def score(self, state, query):
        return super().score(state, self.vectors(query))

    def training_loss(self, *episodes):
        loss, scores = super().training_loss(*episodes)
        return loss + 1000, scores


class LeavesTheBackbone(PNet):
    def adapt_backbone(self, backbone, images, labels, n_classes):
        assert images.shape[1:] == (3, 50, 50)
        assert len(labels) == len(images)


class DoublesTheFeatures(PNet):
    def adapt_backbone(self, backbone, images, labels, n_classes):
        backbone(images).sum().backward()
        backbone.register_forward_hook(lambda module, inputs, features: 2 * features)


class Classify(fsl.Strategy):
    def create_parameters(self, feature_size, n_classes):
        self.classifier = nn.Linear(feature_size, n_classes)

    def step(self, model, batch):
        scores = self.classifier(model(batch.images()))
        classes = batch.image_classes.flatten()
        return cross_entropy(scores, classes), (scores.argmax(dim=1) == classes).float().mean()


@pytest.mark.parametrize("head", ["auto", "simpleshot", "mine"])
def test_what_a_head_learned_from_training_classes_never_reaches_the_next_evaluation(head):
    exec(generated.PLUGIN, {})
    catalog = fsl.load_catalog("swatches")
    novel, plain = (fsl.EpisodeDataModule(catalog, fsl.Protocol(classes, episodes=4)) for classes in ("novel", "all"))
    used, fresh = fsl.FewShotModel(head, "colour"), fsl.FewShotModel(head, "colour")
    for model, data in ((used, novel), (used, plain), (fresh, plain)):
        lightning.Trainer(**QUIET).test(model, data, verbose=False)
    assert np.array_equal(used.scores.scores, fresh.scores.scores)


def test_a_transductive_head_passes_only_if_it_says_so_and_runs_say_so_either_way(tiny_backbone):
    check_head(Declared())
    with pytest.raises(AssertionError, match="other queries"):
        check_head(Undeclared())
    for head, kind in ((Declared(), "transductive"), (Undeclared(), "undeclared_transductive")):
        assert fsl.evaluate(model=head, backbone=tiny_backbone, **QUICK).warnings[-1].kind == kind
    with pytest.raises(fsl.UserError, match="labels each image alone"):
        fsl.Classifier(Declared(), tiny_backbone).fit([generated.picture(label, "") for label in "ab"], ["a", "b"])


def test_check_head_calls_a_head_as_an_evaluation_does():
    class WrongOncePrepared(PNet):
        def learn_from_training_classes(self, features, labels):
            return {"sign": torch.tensor(-1)}

        def score(self, state, query):
            sign = self.training_class_state["sign"] if self.training_class_state else 1
            return sign * super().score(state, query)

    head = WrongOncePrepared()
    with pytest.raises(AssertionError, match="highest score"):
        check_head(head)
    assert head.training_class_state is None
    assert head.training
    exec(generated.PLUGIN, {})
    with torch.inference_mode():
        check_head(fsl.HEADS.build(fsl.Spec("mine")))
    check_head(Relation())


def test_scores_of_the_wrong_shape_are_refused(tiny_backbone):
    class Transposes(PNet):
        def score(self, state, query):
            return super().score(state, query).mT

    with pytest.raises(fsl.UserError, match=r"not \[B, Q, C\]"):
        fsl.evaluate(model=Transposes(), backbone=tiny_backbone, **QUICK)


def test_a_heads_own_parameters_and_loss_are_trained_and_stored(tiny_backbone):
    fsl.HEADS.register("relation")(Relation)
    keys = {"model": "relation", "backbone": "conv4", "image_size": 32, **QUICK}
    trained, untrained = fsl.train(**keys, train=SHORT), fsl.train(**keys, train={"episodes": 0})
    assert not torch.equal(*(fsl.load_model(run.folder).head.mix.weight for run in (trained, untrained)))
    assert pd.read_csv(trained.folder / "history.csv")["train/loss"].min() > 1000
    assert np.array_equal(scores_of(fsl.evaluate(checkpoint=trained.folder, **QUICK)), scores_of(trained))
    with pytest.raises(fsl.UserError, match="parameters of its own, which are untrained"):
        fsl.evaluate(model="relation", backbone=tiny_backbone)


def test_scoring_from_pixels_equals_scoring_from_features_and_adapts_a_fresh_copy_each_time(tiny_backbone):
    keys = {"backbone": tiny_backbone, "support_augment": 2, "support_noise": 0.34, "query": 3, **QUICK, "episodes": 3}
    plain, unchanged, doubled = (
        scores_of(fsl.evaluate(model=head(), **keys)) for head in (PNet, LeavesTheBackbone, DoublesTheFeatures)
    )
    tolerance = 1e-3 * np.abs(plain).max()
    np.testing.assert_allclose(unchanged, plain, atol=tolerance)
    np.testing.assert_allclose(doubled, 4 * plain, atol=4 * tolerance)


def test_a_strategy_trains_a_frozen_heads_backbone_resumes_exactly_and_keeps_its_layer_to_itself(monkeypatch):
    fsl.STRATEGIES.register("classify")(Classify)
    training = SHORT | {"strategy": "classify", "episodes": 40, "validate_every": 20, "learning_rate": 0.1}
    keys = {"model": "knn", "backbone": "conv4", "train": training, **QUICK}
    unbroken = fsl.train(**keys, out="unbroken")
    first_epoch, second_epoch = pd.read_csv("unbroken/history.csv")["train/accuracy"]
    assert second_epoch > max(first_epoch, 0.4)
    assert all(name.startswith("backbone.") for name in torch.load("unbroken/model.ckpt")["state_dict"])

    with monkeypatch.context() as patch:
        step = Classify.step
        patch.setattr(Classify, "step", lambda self, model, batch: step(self, model, model.global_step < 6 and batch))
        with pytest.raises(AttributeError):
            fsl.train(**keys, out="broken")
    assert Path("broken/last.ckpt").exists()
    assert np.array_equal(scores_of(fsl.train(**keys, out="broken")), scores_of(unbroken))


def test_features_miss_the_cache_when_inherited_code_changes(monkeypatch):
    base = "import fsl\nclass Base(fsl.Backbone):\n    pretrained = True\n    def feature_map(self, x): return {} * x\n"
    leaf = "import fsl, my_base\n@fsl.BACKBONES.register('leaf')\nclass Leaf(my_base.Base): pass"
    Path("leaf.py").write_text(leaf)
    Path("my_base.py").write_text(base.format(1))
    monkeypatch.syspath_prepend(".")
    first = fsl.evaluate(plugins="leaf.py", model="pnet", backbone="leaf", **QUICK)
    Path("my_base.py").write_text(base.format(2))
    monkeypatch.setattr("my_base.Base.feature_map", lambda self, images: 2 * images)
    second = fsl.evaluate(plugins="leaf.py", model="pnet", backbone="leaf", **QUICK)
    np.testing.assert_allclose(scores_of(second), 4 * scores_of(first), rtol=1e-4)
