"""Digests that change when a module's weights, settings or code do, as a user's own will between runs."""

import hashlib
import inspect
import sys
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from types import FunctionType

import numpy as np
import torch
from torch import Tensor, nn

from fsl.storage.cache import digest_bytes, digest_file, digest_json

LIBRARIES = ("fsl", "torch", "torchvision", "timm")
# What torch keeps on every module that is either no setting, or is covered by the weights and the other submodules.
NOT_SETTINGS = ("training", "_parameters", "_buffers", "_modules")
MAX_DEPTH = 6


def weights_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, value in module.state_dict().items():
        digest.update(name.encode())
        digest.update(_tensor_bytes(value))
    return digest.hexdigest()


def _tensor_bytes(tensor: Tensor) -> memoryview:
    return tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data


def attributes_digest(module: nn.Module) -> str:
    """Digest all that a module and its submodules hold besides their `state_dict`."""
    described = []
    for name, submodule in module.named_modules():
        attributes = {key: value for key, value in vars(submodule).items() if key not in NOT_SETTINGS}
        unsaved_buffers = {key: submodule._buffers.get(key) for key in submodule._non_persistent_buffers_set}
        described.append([name, type(submodule).__qualname__, _describe(attributes | unsaved_buffers)])
    return digest_json(described)


def code_digest(module: nn.Module, skipped_packages: Collection[str] = ()) -> str:
    """Digest the source files of a module's class, of its submodules' classes, and of all that those inherit from."""
    skipped = {*skipped_packages, *sys.stdlib_module_names}
    classes = {kind for submodule in module.modules() for kind in type(submodule).__mro__}
    return digest_json(sorted({_source_digest(kind) for kind in classes if _package_of(kind) not in skipped}))


def users_code_digest(module: nn.Module) -> str:
    """Digest the same files as `code_digest`, but for those of medfsl and the libraries that it builds on."""
    return code_digest(module, LIBRARIES)


def is_library_class(kind: type) -> bool:
    return _package_of(kind) in LIBRARIES


def _source_digest(definition: type | FunctionType) -> str:
    """Digest the file that defines a class or function. One from a notebook has none, so its digest never repeats."""
    try:
        return digest_file(Path(inspect.getfile(definition)))
    except (OSError, TypeError):
        return uuid.uuid4().hex


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _describe(value: object, depth: int = 0) -> object:
    """Return plain values that stand for `value`, and hold no memory address."""
    if depth > MAX_DEPTH:
        return type(value).__qualname__
    if isinstance(value, Tensor):
        return [list(value.shape), digest_bytes(bytes(_tensor_bytes(value)))]
    if isinstance(value, np.ndarray):
        return [list(value.shape), digest_bytes(value.tobytes())]
    if isinstance(value, Mapping):
        return {str(key): _describe(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_describe(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, FunctionType):
        captured = inspect.getclosurevars(value).nonlocals
        code = [_source_digest(value), value.__code__.co_firstlineno, value.__code__.co_code.hex()]
        return [code, _describe([value.__defaults__, captured], depth + 1)]
    if isinstance(value, nn.Module) or " at 0x" in repr(value):
        return [type(value).__qualname__, _describe(getattr(value, "__dict__", None), depth + 1)]
    return repr(value)
