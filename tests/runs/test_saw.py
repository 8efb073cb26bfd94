"""What a run says that its method saw."""

import pytest
import torch

import fsl

P, T, Q = "pretrained_weights", "training_classes", "other_queries"
TEST = {"episodes": 4, "shot": 1, "way": 2, "query": 2}


def saw(outcome):
    return outcome.results["saw"]


@pytest.mark.parametrize(
    ("model", "classes", "expected"), [("knn", "novel", [P]), ("auto", "novel", [P, T]), ("auto", "all", [P])]
)
def test_a_frozen_head_saw_training_classes_only_if_it_was_given_them(
    tiny_backbone, isic_root, model, classes, expected
):
    data = {"data": "isic2018", "data.root": isic_root, "classes": classes}
    assert saw(fsl.evaluate(model=model, backbone=tiny_backbone, **data, **TEST)) == expected


@pytest.mark.parametrize(("pretrained", "episodes", "expected"), [(False, 2, [T]), (False, 0, []), (True, 2, [P, T])])
def test_a_checkpoint_hands_on_what_it_saw_even_if_it_does_not_say(tiny_backbone, pretrained, episodes, expected):
    network = {"backbone": tiny_backbone if pretrained else "conv4", "image_size": 28}
    training = {"episodes": episodes, "validation_episodes": 2}
    assert saw(fsl.train(model="pnet", **network, train=training, out="run", **TEST)) == expected
    assert saw(fsl.evaluate(checkpoint="run", **TEST)) == expected

    checkpoint = torch.load("run/model.ckpt", weights_only=True)
    del checkpoint["saw"]
    torch.save(checkpoint, "silent.ckpt")
    assert saw(fsl.evaluate(model="knn", backbone="silent.ckpt", **TEST)) == expected


@pytest.mark.parametrize("declares", [True, False])
def test_a_head_that_uses_other_queries_is_marked_whether_or_not_it_says_so(tiny_backbone, declares):
    class Centring(fsl.Head):
        transductive = declares

        def fit(self, support, labels, n_classes):
            return {"sums": support.mT @ torch.nn.functional.one_hot(labels, n_classes).float()}

        def score(self, state, query):
            return (query - query.mean(dim=1, keepdim=True)) @ state["sums"]

    outcome = fsl.evaluate(model=Centring(), backbone=tiny_backbone, **TEST)
    assert saw(outcome) == [P, Q]
