"""Help, and mistakes in keys, are answered before anything slow is imported."""

import pytest

from fsl.config.commands import COMMANDS
from tests.processes import run

PROGRAM = """
import sys
from fsl.cli.main import main

assert main(["--help"]) == 0
assert main(["fit", "-h"]) == 0
assert not {"torch", "hydra", "numpy"} & set(sys.modules)
for command in ("train", "fit", "predict", "validate", "export", "label", "suggest", "compare"):
    assert main([command, "mdoel=knn"]) == 2
assert main(["fit", "data=folder", "model.rnak=2"]) == 2
assert "torch" not in sys.modules
"""


def test_help_and_a_mistaken_key_wait_for_no_torch():
    run(program=["-c", PROGRAM])


@pytest.mark.parametrize("name", ["train", "evaluate", "pnet", "ipnet", "isic2018", "digits", "medfsl"])
def test_the_general_help_lists_commands_and_choices(medfsl, name):
    assert f"\n  {name}  " in medfsl("--help").out


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_help_has_its_keys_and_an_example(medfsl, command):
    status, out, _ = medfsl(command, "--help")
    assert status == 0
    assert f"\n  medfsl {command} " in out
    assert "Commands:" not in out
    for key in (*COMMANDS[command].declared(), *COMMANDS[command].run_keys):
        assert f"\n  {key}" in out
