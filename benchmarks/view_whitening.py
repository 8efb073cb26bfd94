"""Make the matrices with which `dinov2_salient` plays down zoom and pose, from generated pictures alone."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import interpolate, normalize
from tqdm import trange

from fsl.backbones.dinov2.salient import VIEW_WHITENING_FILE, SalientDinov2, load_salient

BATCHES = 60
PICTURES_PER_BATCH = 8
SIDE = 160
IMAGE_SIZES = (224, 112)
BLOBS = 3
GREY_SHARE = 0.25
SHRINKAGE = 0.2


def uniform(low: float, high: float, channels: int = 1) -> Tensor:
    """Return a random number for each picture of a batch, [N, channels, 1, 1]."""
    return low + (high - low) * torch.rand(PICTURES_PER_BATCH, channels, 1, 1)


def frequencies() -> Tensor:
    """Return each Fourier component's frequency [S, S], in cycles per pixel."""
    along_an_axis = torch.fft.fftfreq(SIDE)
    return torch.hypot(along_an_axis.unsqueeze(1), along_an_axis).clamp_min(1 / SIDE)


def filtered(pictures: Tensor, gains: Tensor) -> Tensor:
    return torch.fft.ifft2(torch.fft.fft2(pictures) * gains).real


def clouds(smoothness: Tensor, channels: int = 1) -> Tensor:
    """Return noise [N, channels, S, S] of unit variance, whose amplitude falls with a power of the frequency."""
    noise = filtered(torch.randn(PICTURES_PER_BATCH, channels, SIDE, SIDE), frequencies() ** -smoothness)
    deviation, mean = torch.std_mean(noise, dim=(2, 3), keepdim=True)
    return (noise - mean) / deviation


def textures(saturation: Tensor) -> Tensor:
    """Return mottled fields of one colour, [N, 3, S, S]."""
    colour = uniform(0.1, 0.9) + saturation * uniform(-0.3, 0.3, channels=3)
    mottle = clouds(uniform(1, 2)) + 0.3 * saturation * clouds(uniform(1.5, 2.5), channels=3)
    return colour + uniform(0, 0.15) * mottle


def pictures() -> Tensor:
    """Return pictures [N, 3, S, S] of ragged blobs within blobs, some grey and some blurred."""
    saturation = uniform(0, 1) * (uniform(0, 1) > GREY_SHARE)
    offsets = torch.linspace(-1, 1, SIDE)
    radii = torch.hypot(offsets.unsqueeze(1), offsets)
    batch = textures(saturation)
    for number in range(1, BLOBS + 1):
        outline = uniform(0.3, 0.9) / number + uniform(0.05, 0.3) * clouds(uniform(1.5, 2.5))
        inside = torch.sigmoid((outline - radii) * uniform(5, 45))
        batch = torch.lerp(batch, textures(saturation), inside)
    blur = 14 * uniform(0, 1).square()
    return filtered(batch, torch.exp(-(blur * frequencies()).square())).clamp(0, 1)


@torch.no_grad()
def differences_between_views(backbone: SalientDinov2) -> Tensor:
    """Return each view's parts less their mean over the views of its picture, [views in all, 4, D]."""
    differences = []
    for _ in trange(BATCHES, desc="Embedding", disable=None):
        batch = pictures()
        for size in IMAGE_SIZES:
            resized = interpolate(batch, size, mode="bicubic", antialias=True).clamp(0, 1)
            parts = normalize(backbone.parts_by_view(resized), dim=3)
            differences.append((parts - parts.mean(dim=0)).flatten(0, 1))
    return torch.cat(differences)


def whitening_of(differences: Tensor) -> Tensor:
    """Return the inverse square root [D, D] of the shrunk covariance of differences [n, D]."""
    variances, axes = torch.linalg.eigh(differences.double().T.cov())
    shrunk = (1 - SHRINKAGE) * variances + SHRINKAGE * variances.mean()
    return axes * shrunk.rsqrt() @ axes.T


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--out", type=Path, default=VIEW_WHITENING_FILE, help="the file to write")
    options = arguments.parse_args()

    # The parts are taken before they are whitened, so the matrices that this loads play no part.
    backbone = load_salient().eval()
    torch.manual_seed(0)
    matrices = torch.stack([whitening_of(part) for part in differences_between_views(backbone).unbind(dim=1)])
    # One scale for all leaves the parts' shares as they are, and the features about as long as they were.
    matrices /= matrices.diagonal(dim1=1, dim2=2).mean()
    save_file({"view_whitening": matrices.half(), "class_token": backbone.network.cls_token.detach()}, options.out)


if __name__ == "__main__":
    main()
