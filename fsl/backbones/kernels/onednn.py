"""Running a frozen network's float32 linear layers through oneDNN.

torch gives them to MKL, which on an AMD processor with AVX-512 is half as fast. The results differ only by rounding.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode


def faster_linear_layers(inputs: Tensor) -> AbstractContextManager[object]:
    """Return a context for one pass of a network over `inputs`. It does nothing where oneDNN can't help."""
    is_float32_on_a_cpu = inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    # oneDNN's operation has no gradient.
    if is_float32_on_a_cpu and not torch.is_grad_enabled() and has_onednn_with_avx512():
        return _OneDnnLinear()
    return nullcontext()


def has_onednn_with_avx512() -> bool:
    # The operation is the one that torch.compile uses. It is private, so a later torch may lack it.
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class _OneDnnLinear(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is linear and len(args) == 3:
            inputs, weight, bias = args
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, attr="none", scalars=[], algorithm="")
        return func(*args, **(kwargs or {}))
