"""A run's keys, from the command line and from Python, and back."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import fsl
from fsl.commands.train import Outcome
from fsl.config.arguments import as_arguments, parse_arguments
from fsl.config.keys import plain_keys
from fsl.config.request import Request
from tests.arguments import config_of


@pytest.mark.parametrize("text", ["Photos (2)", "Müller", "O'Neil", "~/x", "a,b", "2024", "${x}", "C:\\data", "a=b"])
def test_paths_arrive_as_typed(text):
    config = config_of(["data=isic2018", f"data.root={text}", f"out={text}"])
    assert config["data"]["root"] == text
    assert config["out"] == text


def test_class_names_arrive_as_typed():
    config = config_of(["data.test_classes=[melanoma (in situ), Beau's_Lines,007,\"a, b\",'c']"])
    assert config["data"]["test_classes"] == ["melanoma (in situ)", "Beau's_Lines", "007", "a, b", "c"]


@pytest.mark.parametrize(
    "argument",
    ["a=5", "a='5'", "a=null", "a=[1,x,null]", "a=true", "a={b:1}", "out=a b,'c", 'data.test_classes=["a, b",c]'],
)
def test_a_recorded_command_gives_the_same_keys_again(argument):
    keys = plain_keys(parse_arguments([argument]))
    assert as_arguments(keys) == [argument]


def test_typed_values_arrive_as_they_are():
    spec = fsl.Spec("mine", {"tag": "1e3", "limit": None, "rank": np.int64(3)})
    assert plain_keys({"model": spec}) == {"model": "mine", "model.tag": "1e3", "model.limit": None, "model.rank": 3}
    assert Request.of({"train": fsl.Training(learning_rate=np.float64(0.5))}).settings().train.learning_rate == 0.5
    assert plain_keys({"checkpoint": Outcome(Path("runs/a"), {})}) == {"checkpoint": "runs/a"}
    with pytest.raises(fsl.UserError, match="Give a name or a path"):
        plain_keys({"backbone": nn.Flatten()})


def test_a_training_gives_only_the_keys_that_it_was_given():
    assert plain_keys({"train": fsl.Training(episodes=200)}) == {"train.episodes": 200}


def test_help_shows_the_keys_of_a_training():
    parameters = inspect.signature(fsl.Training).parameters
    assert list(parameters)[:2] == ["episodes", "way"]
    assert parameters["batch_size"].default == 2
