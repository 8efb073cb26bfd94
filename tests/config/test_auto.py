"""`model=auto` and `quality=`, from their keys to what is stored and reported."""

from pathlib import Path

import numpy as np
import pytest
import torch

import fsl
from fsl.cli.summary import summary
from fsl.reports.citations import as_text
from fsl.reports.methods import group_into_methods, load_runs
from fsl.reports.paragraph import methods_paragraph
from tests import generated
from tests.arguments import config_of


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return generated.dinov2_folder(tmp_path_factory.mktemp("dinov2") / "network", depth=1)


@pytest.fixture
def data(isic_root):
    return {"data": "isic2018", "data.root": isic_root, "image_size": 56, "episodes": 4, "shot": 1, "query": 2}


def scores_of(folder):
    return fsl.Scores.load(Path(folder, "scores.npz")).scores


def names_of(*folders):
    return [method.name for method in group_into_methods(load_runs([Path(folder) for folder in folders]))]


def paragraph_of(folder):
    return as_text(methods_paragraph(group_into_methods(load_runs([Path(folder)]))))


def test_quality_is_stored_as_the_backbones_key_alone():
    config = config_of(["model=auto", "quality=fast"])
    assert config["backbone"] == {"name": "dinov2_salient", "weights": "facebook/dinov2-small", "quality": "fast"}
    assert config == config_of(["model=auto", "backbone.quality=fast"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["evaluate", "model=auto", "backbone=dinov2_pooled", "quality=fast"],
            "backbone=dinov2_pooled has no such setting",
        ),
        (["fit", "data=digits", "backbone=resnet18", "quality=best"], "backbone=resnet18 has no such setting"),
        (["evaluate", "model=ridge", "backbone=runs/adapted", "quality=best"], "can't change backbone=runs/adapted"),
        (["evaluate", "model=auto", "quality=high"], "Choose from: fast, default, best."),
    ],
)
def test_a_quality_that_cannot_be_had_gets_one_message(refused, arguments, message):
    assert message in refused(*arguments)


@pytest.mark.slow
def test_the_two_poolings_of_dinov2_are_two_methods(network, data):
    keys = {"model": "auto", "backbone.weights": network, **data}
    pooled = fsl.evaluate(backbone="dinov2_pooled", out="pooled", **keys).results
    salient = fsl.evaluate(out="salient", **keys).results

    assert not np.allclose(scores_of("salient"), scores_of("pooled"))
    assert pooled["saw"] == ["pretrained_weights", "training_classes"]
    assert salient["saw"] == ["pretrained_weights", "training_classes"]
    assert names_of("pooled", "salient") == ["auto (dinov2_pooled)", "auto (dinov2_salient)"]
    assert "salient" not in paragraph_of("pooled")
    assert "salient patches" in paragraph_of("salient")


@pytest.mark.slow
def test_a_checkpoint_keeps_its_quality_unless_it_is_given_another(network, data):
    keys = {"model": "pnet", "backbone": "dinov2_salient", "backbone.weights": network, **data}
    fsl.train(quality="fast", train={"episodes": 0}, out="trained", **keys)
    assert fsl.load_model("trained").backbone.quality == "fast"
    fsl.evaluate(checkpoint="trained", episodes=4, out="same")
    fsl.evaluate(checkpoint="trained", episodes=4, quality="best", out="changed")
    direct = fsl.evaluate(quality="best", out="direct", **keys).results

    assert scores_of("same") == pytest.approx(scores_of("trained"))
    assert scores_of("changed") == pytest.approx(scores_of("direct"))
    assert not np.allclose(scores_of("changed"), scores_of("same"))
    assert names_of("same", "changed") == ["pnet (backbone.quality=fast)", "pnet (backbone.quality=best)"]
    assert "(quality=best)" in paragraph_of("changed")
    assert "56 px, quality=best) on isic2018" in summary(direct, Path("direct"))


@pytest.mark.slow
def test_a_classifier_keeps_its_quality_and_labels_each_image_alone(network):
    images = [generated.pattern(seed) for seed in range(8)]
    fitted = fsl.Classifier(backbone=network, quality="fast").fit(images[:6], ["a", "b"] * 3)
    fitted.save("classifier")
    assert torch.load("classifier/classifier.pt", weights_only=True)["backbone"]["kwargs"]["quality"] == "fast"
    loaded = fsl.Classifier.load("classifier")
    alone = [loaded.predict_proba([image])[0] for image in images[6:]]
    assert np.stack(alone) == pytest.approx(fitted.predict_proba(images[6:]))
