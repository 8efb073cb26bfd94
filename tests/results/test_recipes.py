import pytest

from fsl.config.request import Request
from fsl.results.recipes import recipe_of


def training(**keys):
    return Request.of({"data": "folder", **keys}).settings().to_config()["train"]


@pytest.mark.parametrize(
    ("keys", "recipe"),
    [
        ({}, "supervised"),
        ({"recipe": "paper"}, "paper"),
        ({"recipe": "paper", "train.batch_size": 2}, "episodic"),
        ({"recipe": "paper", "train.learning_rate": 0.1}, "episodic"),
        ({"recipe": "paper", "train.augment": False}, "episodic"),
        ({"train.strategy": "episodic"}, "episodic"),
        ({"recipe": "paper", "train.episodes": 0}, None),
    ],
)
def test_a_result_says_paper_only_if_it_was_trained_as_the_paper_was(keys, recipe):
    assert recipe_of(training(**keys), ["folder"]) == recipe


def test_a_second_training_is_not_the_papers():
    assert recipe_of(training(recipe="paper"), ["isic2018", "folder"]) == "episodic"
