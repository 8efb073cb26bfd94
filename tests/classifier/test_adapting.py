"""Classifiers whose head uses feature maps, has parameters of its own, or adapts the backbone."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch import nn

import fsl
from fsl.classifier import adapting
from fsl.classifier.calibrated import FOLDS_WHEN_ADAPTED
from fsl.heads import PNet
from tests import generated

SIDE = 8
NEW = [generated.picture(label, "new") for label in "abab"]


class Pixels(fsl.Backbone):
    """Its features are an image's pixels, and it can be taught to know some images by heart."""

    pretrained = True
    image_size = small_image_size = SIDE

    def __init__(self):
        super().__init__()
        self.register_buffer("known", torch.zeros(adapting.MAX_SUPPORTS, 3 * SIDE**2))
        self.register_buffer("marks", torch.zeros(adapting.MAX_SUPPORTS))

    def feature_map(self, images):
        is_known = (images.flatten(1)[:, None] == self.known).all(dim=2)
        return images + (is_known.float() @ self.marks).view(-1, 1, 1, 1)

    def forward(self, images):
        return self.feature_map(images).flatten(1)


class LearnsByHeart(PNet):
    supports: ClassVar[list] = []

    def adapt_backbone(self, backbone, images, labels, n_classes):
        assert not backbone.known.any()
        backbone.known[: len(images)] = images.flatten(1)
        backbone.marks[: len(images)] = 20 * labels - 10
        self.supports.append(labels.bincount().tolist())


class OnMaps(PNet):
    uses_feature_maps = True

    def create_parameters(self, feature_size):
        self.mix = nn.Conv2d(feature_size, 4, kernel_size=3)

    def vectors(self, maps):
        return self.mix(maps.flatten(0, 1)).flatten(1).unflatten(0, maps.shape[:2])

    def fit(self, support, labels, n_classes):
        return super().fit(self.vectors(support), labels, n_classes)

    def score(self, state, query):
        return super().score(state, self.vectors(query))


@pytest.fixture(autouse=True)
def registered(own_registries):
    fsl.BACKBONES.register("pixels")(Pixels)
    fsl.HEADS.register("by_heart")(LearnsByHeart)
    fsl.HEADS.register("on_maps")(OnMaps)
    LearnsByHeart.supports.clear()


def pictures(labels):
    return [generated.picture(label, str(number)) for number, label in enumerate(labels)]


def test_an_adapted_backbone_is_saved_and_never_judged_on_images_that_it_has_seen():
    # The images are all of one kind, so only a backbone that has seen a label can know it.
    images, labels = pictures("a" * 60), [0, 1] * 30
    fitted = fsl.Classifier("by_heart", "pixels").fit(images, labels, groups=np.arange(60) // 2)
    assert fitted.accuracy_.images == 60
    assert fitted.accuracy_.value < 0.7
    assert LearnsByHeart.supports == [[30, 30]] + [[24, 24]] * FOLDS_WHEN_ADAPTED

    fitted.save("kept")
    loaded = fsl.Classifier.load("kept")
    assert loaded.score(images, labels) == 1
    np.testing.assert_array_equal(loaded.predict_proba(NEW), fitted.predict_proba(NEW))
    # The images that it has seen lie far closer to each other than new ones will.
    calibrated = loaded._fitted.calibrated
    assert calibrated.novelty.limit > 10 * (1 - torch.cosine_similarity(*calibrated.features[[0, 2]], dim=0))


@pytest.mark.parametrize(("counts", "supports"), [((30, 3), [3, 3]), ((70, 70), [50, 50])])
def test_a_backbone_is_adapted_to_few_images_and_equally_many_of_each_class(counts, supports):
    labels = list("a" * counts[0] + "b" * counts[1])
    fsl.Classifier("by_heart", "pixels").fit(pictures(labels), labels)
    assert LearnsByHeart.supports[0] == supports
    assert all(first == second for first, second in LearnsByHeart.supports)


def test_an_adaptation_that_a_file_would_lose_is_refused():
    class Hooks(PNet):
        def adapt_backbone(self, backbone, images, labels, n_classes):
            backbone.register_forward_hook(lambda module, inputs, features: 2 * features)

    with pytest.raises(fsl.UserError, match="more of its backbone than the weights"):
        fsl.Classifier(Hooks(), "pixels").fit(NEW, list("abab"))


@pytest.mark.parametrize("labels", ["ab" * 6, "a" * 12 + "b" * 3])
def test_a_head_on_feature_maps_fits_equal_and_unequal_classes(labels):
    torch.manual_seed(0)
    head = OnMaps()
    head.create_parameters(3)
    fitted = fsl.Classifier(head, "pixels").fit(pictures(labels), list(labels))
    assert fitted.accuracy_.value == 1
    assert fitted.predict(NEW).tolist() == list("abab")
    assert fitted._fitted.calibrated.features.shape == (len(labels), 3)


def test_a_trained_head_on_feature_maps_fits_and_predicts_on_the_command_line(medfsl):
    for number, label in enumerate("ab" * 4):
        generated.save_picture(Path(f"photos/{label}/{number}.png"), label)
    keys = {"backbone": "pixels", "train": {"episodes": 0, "seed": 3}, "episodes": 2}
    trained = fsl.train(model="on_maps", **keys)
    assert medfsl("fit", "data=folder", "data.root=photos", f"checkpoint={trained.folder}").status == 0
    saved = fsl.Classifier.load("classifier")._fitted.model.head
    assert torch.equal(saved.mix.weight, fsl.load_model(trained.folder).head.mix.weight)
    assert fsl.predict("classifier", "photos").answers.probabilities.argmax(axis=1).tolist() == [0] * 4 + [1] * 4


def test_a_transductive_head_is_refused_before_any_image_is_read(refused):
    @fsl.HEADS.register("together")
    class Together(PNet):
        transductive = True

    assert "labels each image alone" in refused("fit", "model=together", "data=folder", "data.root=absent")
    with pytest.raises(fsl.UserError, match="labels each image alone"):
        fsl.Classifier("together").fit(["absent.png", "absent.jpg"], ["a", "b"])


@pytest.mark.parametrize("model", ["maml", "reptile"])
def test_an_untrained_inner_loop_is_refused_before_any_image_is_read(refused, model):
    assert "give checkpoint=" in refused("fit", f"model={model}", "data=folder", "data.root=absent")
