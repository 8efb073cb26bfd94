"""Names for heads, backbones and data sets.

Stored files hold a name and arguments, never an import path: code can move, and a file can't make us import anything.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from fsl.errors import UserError, suggestion

Built = TypeVar("Built")
Factory = TypeVar("Factory", bound=Callable[..., Any])


@dataclass(frozen=True)
class Spec:
    """What to build: a registered name and its arguments, all plain values."""

    name: str
    kwargs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(config["name"], {key: value for key, value in config.items() if key != "name"})

    def to_config(self) -> dict[str, Any]:
        return {"name": self.name, **self.kwargs}


class Registry(Generic[Built]):
    """The factories behind one config key, such as `model`."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.factories: dict[str, Callable[..., Built]] = {}

    def register(self, name: str) -> Callable[[Factory], Factory]:
        def add(factory: Factory) -> Factory:
            if name in self.factories:
                raise UserError(f"{self.key}={name} is registered twice. Give yours another name.")
            self.factories[name] = factory
            return factory

        return add

    def build(self, spec: Spec) -> Built:
        if spec.name not in self.factories:
            raise UserError(f"{self.key}={spec.name} is not known. If it is your own, add plugins=<its file>.")
        factory = self.factories[spec.name]
        parameters = inspect.signature(factory).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            for key in spec.kwargs.keys() - parameters.keys():
                hint = suggestion(key, parameters) or " Leave it out."
                raise UserError(f"{self.key}={spec.name} has no key {self.key}.{key}.{hint}")
        return factory(**spec.kwargs)
