"""How a head is called at test time. An evaluation and `check_head` both go through here, so that they agree."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from fsl.errors import UserError
from fsl.heads.base import Head


def require_supported(head: Head) -> None:
    """Refuse a head whose `prepare` would silently never be called."""
    if hasattr(type(head), "prepare"):
        raise UserError(
            f"The head {type(head).__name__} defines prepare, which medfsl never calls. Write "
            "learn_from_training_classes, and read what it returns from self.training_class_state."
        )


def learns_from_training_classes(head: Head) -> bool:
    return _overrides(head, "learn_from_training_classes")


def adapts_backbone(head: Head) -> bool:
    return _overrides(head, "adapt_backbone") and head.adapted_blocks != 0


def has_own_parameters(head: Head) -> bool:
    return _overrides(head, "create_parameters")


def ensure_parameters(head: Head, feature_size: int) -> None:
    """Create the head's own parameters. If it already has them for features of this size, they keep their values."""
    if head._parameters_made_for == feature_size:
        return
    shapes = layer_shapes(head)
    weights = head.state_dict()
    head.create_parameters(feature_size)
    head._parameters_made_for = feature_size
    # A user may have called `create_parameters` themselves, and trained the layers.
    if layer_shapes(head) == shapes:
        head.load_state_dict(weights)


def layer_shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in module.state_dict().items()}


@contextmanager
def float32_with_gradients(device: torch.device) -> Iterator[None]:
    """Undo whatever the caller or a Trainer has turned on: mixed precision, TF32, `no_grad` and inference mode."""
    with (
        full_float32(device),
        torch.autocast(device.type, enabled=False),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        yield


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Stop torch from rounding float32 operands to TF32 or bfloat16, as a GPU's convolutions do by default.

    Torch has older switches for this, and a newer one for each operation. Reading an older one raises an error while
    the two disagree, so the older ones are turned too, unless the caller has left them behind. All are put back.
    """
    backends: Any = torch.backends
    on_a_gpu = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    on_a_cpu = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as on_exit:
        for operation in on_a_gpu + on_a_cpu:
            on_exit.callback(_restore_precision, operation, operation.fp32_precision)

        with suppress(RuntimeError):
            matmul_precision = torch.get_float32_matmul_precision()
            if matmul_precision != "highest":
                torch.set_float32_matmul_precision("highest")
                on_exit.callback(torch.set_float32_matmul_precision, matmul_precision)
        with suppress(RuntimeError):
            if device.type == "cuda" and backends.cudnn.allow_tf32:
                backends.cudnn.allow_tf32 = False
                on_exit.callback(setattr, backends.cudnn, "allow_tf32", True)

        for operation in on_a_gpu if device.type == "cuda" else on_a_cpu:
            if operation.fp32_precision in ("tf32", "bf16"):
                operation.fp32_precision = "ieee"
        yield


def _restore_precision(operation: Any, precision: str) -> None:
    if operation.fp32_precision == precision:
        return
    # With "none", an operation follows torch's general switch, which is where its precision may have come from.
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision


def prepared_copy(head: Head, features: Tensor, labels: Tensor) -> Head:
    """Return a copy of `head` that has learned from the training classes' features [T, D] and labels [T]."""
    with float32_with_gradients(features.device):
        prepared = copy_of_head(head)
        # Tensors that were made in inference mode can't take part in a gradient, but their clones can.
        prepared.training_class_state = None
        state = prepared.learn_from_training_classes(features.clone(), labels.clone())
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise UserError(f"{type(head).__name__}.learn_from_training_classes must return a dictionary of tensors.")
    prepared.training_class_state = state
    return prepared


def copy_of_head(head: Head) -> Head:
    """Copy a head deeply. An attribute that can't be copied, such as a lock or an open file, is shared."""
    try:
        return deepcopy(head)
    except TypeError:
        shared = {id(value): value for value in vars(head).values() if not _can_be_copied(value)}
        return deepcopy(head, memo=shared)


def _can_be_copied(value: object) -> bool:
    try:
        deepcopy(value)
    except TypeError:
        return False
    return True


def _overrides(head: Head, method: str) -> bool:
    return getattr(type(head), method) is not getattr(Head, method)
