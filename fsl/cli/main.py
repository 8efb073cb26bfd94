"""The `medfsl` command. It imports little, so that help and simple mistakes get an answer at once."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from fsl import __version__
from fsl.cli.help import help_text
from fsl.errors import UserError, suggestion

# A command is the function of its name in the module given.
COMMANDS = {
    "train": ("fsl.cli.runs", "train a model, keep the best on validation data, and test it"),
    "evaluate": ("fsl.cli.runs", "test a checkpoint, or a head on a pretrained backbone"),
    "fit": ("fsl.cli.classify", "make a classifier from your labelled images, and say how good it is"),
    "predict": ("fsl.cli.classify", "label the images= with a classifier="),
    "compare": ("fsl.cli.reporting", "rank runs=[a,b] and say which differences are real; one run gets its report"),
    "study": ("fsl.cli.study", "run a grid from a YAML file, and report on it"),
    "explain": ("fsl.cli.explain", "show an episode's influence weights and activation maps"),
    "download": ("fsl.cli.runs", "fetch the weights and data that a run needs, for use with no network"),
    "check": ("fsl.cli.check", "list what is wrong with a data set, and show what the model will see"),
}
MISTAKE, FAILURE, INTERRUPTED = 2, 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or {"-h", "--help"} & set(arguments) or arguments[0] == "help":
        print(help_text({name: description for name, (_, description) in COMMANDS.items()}))
        return 0
    if "--version" in arguments:
        print(f"medfsl {__version__}")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A finished run must not fail on printing a ± or a class's name.
    command, *rest = arguments
    try:
        if command not in COMMANDS:
            raise UserError(f"{command} is not a command.{suggestion(command, COMMANDS)} See medfsl --help.")
        with _notes_on_stderr():
            return getattr(import_module(COMMANDS[command][0]), command)(rest)
    except UserError as error:
        # Every rank of a multi-device run meets the same mistake; each machine's first reports it.
        return MISTAKE if os.environ.get("LOCAL_RANK", "0") != "0" else _stop(f"Error: {error}", MISTAKE)
    except OSError as error:
        if error.filename is None:
            raise
        return _stop(f"Error: {error.filename}: {error.strerror or error}. Put that right and run again.", FAILURE)
    except KeyboardInterrupt:
        return _stop("Interrupted. No file was left half written.", INTERRUPTED)


def _stop(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("fsl"), logging.StreamHandler()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
