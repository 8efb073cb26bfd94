"""One file for each command. Each holds a function of that name, which the command line calls too."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from fsl.config.commands import key_help
from fsl.config.options import Options

Result = TypeVar("Result")


def command(options: type[Options]) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Turn a function of a command's options into one of its keys, with the signature and the help that they give.

    Any further parameters of the function are for Python alone, and are passed on as they are.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        own_signature = inspect.signature(function)
        _, *python_only = own_signature.parameters.values()
        in_class = inspect.signature(options).parameters
        # A dotted key can't be a parameter's name, so it goes with the keys of a run.
        parameters = [in_class[key] for key in options.declared() if "." not in key]
        positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

        @wraps(function)
        def call(*values: Any, **keys: Any) -> Result:
            by_position = dict(zip(positional, values, strict=False))
            if len(values) > len(positional) or by_position.keys() & keys.keys():
                raise TypeError(f"Give each key once, and by its name: {options.command}{inspect.signature(call)}")
            passed_on = {each.name: keys.pop(each.name) for each in python_only if each.name in keys}
            # This lets a step that an Apple GPU lacks run on the CPU. Torch reads it as it is imported.
            os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
            return function(options.read(by_position | keys), **passed_on)

        run_keys = inspect.Parameter("keys", inspect.Parameter.VAR_KEYWORD, annotation=Any)
        call.__signature__ = own_signature.replace(parameters=[*parameters, *python_only, run_keys])  # type: ignore[attr-defined]
        call.__doc__ = _docstring(options, function)
        return call

    return decorate


def _docstring(options: type[Options], function: Callable[..., Any]) -> str:
    lines = [f"    {key}: {meaning}" for key, meaning in key_help(options).items() if not key.startswith("--")]
    return "\n\n".join(
        [
            f"{options.__doc__} This is `medfsl {options.command}`.",
            'A dotted key is a dictionary here, as in `data={"name": "folder", "root": "photos"}`.',
            "\n".join(["Args:", *lines]),
            inspect.getdoc(function) or "",
        ]
    )
