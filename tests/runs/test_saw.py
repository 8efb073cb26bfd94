"""What a run says that its method saw."""

from pathlib import Path

import pytest
import torch

import fsl
from fsl.results.saw import saw_in

P, T, Q = "pretrained_weights", "training_classes", "other_queries"
TEST = {"episodes": 4, "shot": 1}
TRAIN = {"train.episodes": 5, "train.validation_episodes": 2, "train.strategy": "episodic"}
STORED = Path(__file__).parents[1] / "release" / "stored"


def saw(outcome):
    """Return a built-in method's `saw`, which must also be found in a file that lacks the field."""
    results = dict(fsl.read_results(outcome.folder))
    recorded = results.pop("saw")
    assert saw_in(results) == recorded
    return recorded


@pytest.mark.parametrize(
    ("model", "classes", "expected"), [("knn", "novel", [P]), ("auto", "novel", [P, T]), ("auto", "all", [P])]
)
def test_a_frozen_head_saw_training_classes_only_if_it_was_given_them(
    tiny_backbone, isic_root, model, classes, expected
):
    data = {"data": "isic2018", "data.root": isic_root, "classes": classes}
    assert saw(fsl.evaluate(model=model, backbone=tiny_backbone, **data, **TEST)) == expected


@pytest.mark.slow
def test_a_checkpoint_hands_on_what_it_saw_even_if_it_does_not_say(tiny_backbone):
    for name, backbone, episodes, expected in [
        ("scratch", "conv4", 5, [T]),
        ("untrained", "conv4", 0, []),
        ("tuned", tiny_backbone, 5, [P, T]),
    ]:
        keys = TRAIN | {"train.episodes": episodes}
        assert saw(fsl.train(model="pnet", backbone=backbone, out=name, **keys, **TEST)) == expected
        assert saw(fsl.evaluate(checkpoint=name, **TEST)) == expected

        older = torch.load(f"{name}/model.ckpt", weights_only=True)
        del older["saw"]
        torch.save(older, f"{name}.ckpt")
        assert saw(fsl.evaluate(model="knn", backbone=f"{name}.ckpt", **TEST)) == expected


@pytest.mark.parametrize("declares", [True, False])
def test_a_head_that_uses_other_queries_is_marked_whether_or_not_it_says_so(tiny_backbone, declares):
    class Centring(fsl.Head):
        transductive = declares

        def fit(self, support, labels, n_classes):
            return {"sums": support.mT @ torch.nn.functional.one_hot(labels, n_classes).float()}

        def score(self, state, query):
            return (query - query.mean(dim=1, keepdim=True)) @ state["sums"]

    outcome = fsl.evaluate(model=Centring(), backbone=tiny_backbone, **TEST)
    assert fsl.read_results(outcome.folder)["saw"] == [P, Q]


def test_the_first_releases_results_are_worked_out_unless_a_plug_in_made_them():
    assert saw_in(fsl.read_results(STORED / "finished")) == [T]
    assert saw_in(fsl.read_results(STORED / "plug_in")) is None
