"""A checkpoint keeps what its head learned from the training classes."""

import numpy as np
import pytest
import torch

import fsl


@pytest.fixture(scope="module", params=["auto", "simpleshot"])
def run(request, tmp_path_factory):
    return fsl.train(
        model=request.param,
        backbone="conv4",
        recipe="medfsl",
        data={"name": "digits", "train_classes": [0, 1, 2], "test_classes": [8, 9]},
        classes="novel",
        way=2,
        episodes=1,
        train={"episodes": 2, "validation_episodes": 2},
        trainer={"precision": 32},
        out=tmp_path_factory.mktemp("run"),
    )


def pictures(ids):
    source = fsl.load_catalog("digits").source
    return [source.open(image_id) for image_id in ids]


def test_a_saved_classifier_gives_the_scores_of_the_run(run):
    scores = fsl.Scores.load(run.folder / "scores.npz")
    supports = pictures(scores.image_ids[scores.support[0]])
    queries = pictures(scores.image_ids[scores.query[0]])
    fsl.Classifier(checkpoint=run.folder).fit(supports, scores.support_labels[0]).save("classifier")

    probabilities = fsl.Classifier.load("classifier").predict_proba(queries)
    temperature = torch.load("classifier/classifier.pt")["calibrated"]["temperature"]
    expected = torch.from_numpy(scores.scores[0] / temperature).softmax(dim=1)
    np.testing.assert_allclose(probabilities, expected, atol=0.01)


def test_further_training_forgets_what_described_the_old_weights(run):
    further = fsl.train(
        checkpoint=run, classes="all", train={"episodes": 2, "validation_episodes": 2}, episodes=1, recipe="medfsl"
    )
    assert fsl.load_model(run.folder).head.training_class_state
    assert fsl.load_model(further.folder).head.training_class_state is None
