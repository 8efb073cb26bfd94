"""A network's first block in training, without ever holding its largest feature map whole.

Batch norm needs the mean and variance of the convolution's output over the whole batch. The convolution is linear, so
those follow from the mean and covariance of its input's 3x3 patches, which have 27 numbers. Batch norm then folds into
the weights, and each image can be convolved and pooled on its own. Results and gradients are the same up to rounding.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

# So many pixels' feature maps fit the processor's cache.
PIXELS_PER_PART = 8 * 84**2
# In a larger batch, each part's map is computed again for the backward pass, and not kept.
MAX_PIXELS_KEPT = 160 * 84**2


def can_fold(norm: nn.Module, images: Tensor) -> bool:
    """Whether `norm` is plain batch norm in training, on a CPU. On a GPU, the many small calls would cost more."""
    is_plain = type(norm) is nn.BatchNorm2d and norm.training and norm.momentum is not None
    return is_plain and images.is_cpu and images.dtype == torch.float32 and not images.requires_grad


def folded_block(conv: nn.Conv2d, norm: nn.BatchNorm2d, images: Tensor) -> Tensor:
    """Return ReLU(max-pool(norm(conv(images)))) for images [N, 3, S, S], and update the running statistics."""
    pixels = images[:, 0].numel()
    parts = _parts_of(images)

    with torch.autocast("cpu", enabled=False):
        patch_mean, patch_covariance = patch_statistics(images)
        filters = conv.weight.permute(0, 2, 3, 1).flatten(1).double()  # [C, 27], in the patches' order.
        mean = (filters @ patch_mean).float()
        variance = (filters @ patch_covariance * filters).sum(dim=1).clamp_min(0).float()
        _update_running_statistics(norm, mean, variance, pixels)
        scale = norm.weight / (variance + norm.eps).sqrt()
        weight = conv.weight * scale.view(-1, 1, 1, 1)
        bias = norm.bias - mean * scale

    if pixels > MAX_PIXELS_KEPT:
        pooled = [checkpoint(_convolve_and_pool, part, weight, use_reentrant=False) for part in parts]
    else:
        pooled = [_convolve_and_pool(part, weight) for part in parts]
    # The bias commutes with max-pooling, and has a quarter of the work after it.
    return torch.cat(pooled).add_(bias.view(-1, 1, 1)).relu_()


def _convolve_and_pool(images: Tensor, weight: Tensor) -> Tensor:
    return functional.max_pool2d(functional.conv2d(images, weight, padding=1), 2)


def _parts_of(images: Tensor) -> tuple[Tensor, ...]:
    pixels_per_image = images.shape[2] * images.shape[3]
    return images.split(max(1, PIXELS_PER_PART // pixels_per_image))


def patch_statistics(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean [27] and covariance [27, 27] of all zero-padded 3x3 patches, by row, column and channel."""
    sums = torch.zeros(27, dtype=torch.float64)
    products = torch.zeros(27, 27, dtype=torch.float64)
    for part in _parts_of(images):
        padded = functional.pad(part.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).contiguous()
        # With channels last, a patch's row is 9 neighbouring numbers, and the next patch's starts 3 further on.
        patches = padded.flatten(2).unfold(1, 3, 1).unfold(2, 9, 3).reshape(len(part), -1, 27)
        sums += patches.sum(dim=1).double().sum(dim=0)
        products += (patches.mT @ patches).double().sum(dim=0)
    pixels = images[:, 0].numel()
    mean = sums / pixels
    return mean, products / pixels - torch.outer(mean, mean)


@torch.no_grad()
def _update_running_statistics(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor, count: int) -> None:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    assert norm.num_batches_tracked is not None
    assert norm.momentum is not None
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
    norm.num_batches_tracked += 1
