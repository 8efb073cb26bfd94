"""Running any backbone with other weights, and with batch norm that takes its statistics from the supports alone."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode

from fsl.backbones.kernels.folding import move_running_statistics
from fsl.heads.meta.convolution import conv2d

Weights = dict[str, Tensor]


class Statistics(NamedTuple):
    """The mean [C] and the variance [C] that one batch-norm layer saw."""

    norm: _BatchNorm | None  # None where the layer keeps no running statistics.
    mean: Tensor
    variance: Tensor


class SupportPass:
    """A backbone's pass over some supports, which can then embed queries in the same way.

    Ordinary batch norm would let each query's features depend on the other queries. Here they depend on the supports'
    statistics alone, and gradients flow through those.

    Args:
        weights: Stand-ins for the backbone's parameters of the same names.
        support: Images [N, 3, S, S].
        second_order: Whether the pass will be differentiated twice.

    Attributes:
        features: The supports' features [N, D].
    """

    def __init__(self, backbone: nn.Module, weights: Weights, support: Tensor, second_order: bool = False) -> None:
        self.backbone = backbone
        self.weights = weights
        self.support = support
        self.second_order = second_order
        self.features = self._embed_supports(support)

    def with_weights(self, weights: Weights) -> Self:
        """Return the pass of other weights over the same supports."""
        other = copy(self)
        other.weights = weights
        other.features = other._embed_supports(self.support)
        return other

    def embed(self, query: Tensor) -> Tensor:
        """Return the features [Q, D] of images [Q, 3, S, S]."""
        in_order = iter(self.statistics())

        def normalise(
            maps: Tensor, *_: Any, weight: Tensor | None, bias: Tensor | None, eps: float, **__: Any
        ) -> Tensor:
            scale, shift = scale_and_shift(next(in_order), weight, bias, eps)
            return rescale(maps, scale, shift)

        return self._run(query, normalise)

    def statistics(self) -> list[Statistics]:
        """Return the supports' statistics, in the order in which the backbone uses them."""
        norms = {id(norm.running_mean): norm for norm in batch_norms(self.backbone) if norm.running_mean is not None}
        return [Statistics(norms.get(id(running_mean)), *moments(maps)) for running_mean, maps in self._norm_inputs]

    @torch.no_grad()
    def update_running_statistics(self, replace: bool = False) -> None:
        """Move the running statistics of layers that are training toward the supports', or `replace` all layers'."""
        for norm, mean, variance in self.statistics():
            if norm is not None and (replace or norm.training):
                move_running_statistics(norm, mean, variance, replace)

    def _embed_supports(self, support: Tensor) -> Tensor:
        self._norm_inputs: list[tuple[Tensor | None, Tensor]] = []

        def normalise(maps: Tensor, running_mean: Tensor | None, _: Tensor | None, **options: Any) -> Tensor:
            self._norm_inputs.append((running_mean, maps))
            options["training"] = True
            return functional.batch_norm(maps, None, None, **options)

        return self._run(support, normalise)

    def _run(self, images: Tensor, normalise: Callable[..., Tensor]) -> Tensor:
        replacements: dict[Any, Callable[..., Tensor]] = {functional.batch_norm: normalise}
        with ExitStack() as stack:
            if self.second_order:
                replacements[functional.conv2d] = conv2d
                # Attention's fused kernels have no second derivative.
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.enter_context(_norms_in_eval_mode(self.backbone))
            stack.enter_context(_Replacing(replacements))
            features: Tensor = functional_call(self.backbone, self.weights, (images,))
        return at_least_float32(features)


class _Replacing(TorchFunctionMode):
    """Replaces some of torch's functions. That reaches layers of any class, such as timm's, and changes no module."""

    def __init__(self, replacements: dict[Any, Callable[..., Tensor]]) -> None:
        super().__init__()
        self.replacements = replacements

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.replacements.get(function, function)(*args, **(kwargs or {}))


@contextmanager
def _norms_in_eval_mode(backbone: nn.Module) -> Iterator[None]:
    """In eval mode a layer counts no batches, and a synchronised one calls `batch_norm` as the others do."""
    training = [norm for norm in batch_norms(backbone) if norm.training]
    for norm in training:
        norm.training = False
    try:
        yield
    finally:
        for norm in training:
            norm.training = True


def batch_norms(backbone: nn.Module) -> list[_BatchNorm]:
    return [module for module in backbone.modules() if isinstance(module, _BatchNorm)]


def moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return each channel's mean [C] and variance [C] over maps [N, C, ...]."""
    others = [0, *range(2, maps.ndim)]
    variance, mean = torch.var_mean(at_least_float32(maps), dim=others, correction=0)
    return mean, variance


def scale_and_shift(
    statistics: Statistics, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor]:
    """Return the factor [C] and the offset [C] that batch norm comes to."""
    scale = (statistics.variance + eps).rsqrt()
    if weight is not None:
        scale = scale * weight
    shift = -statistics.mean * scale
    if bias is not None:
        shift = shift + bias
    return scale, shift


def rescale(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Multiply each channel of maps [N, C, ...] by `scale` [C], and add `shift` [C]."""
    shape = [-1] + [1] * (maps.ndim - 2)
    return torch.addcmul(shift.to(maps.dtype).view(shape), maps, scale.to(maps.dtype).view(shape))


def at_least_float32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
