"""`dinov2_salient`, the backbone of `model=auto`, and its views."""

import math

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn.functional import interpolate, linear

from fsl.backbones import load_salient
from fsl.backbones.dinov2.salient import VIEW_WHITENING_FILE, patch_weights
from fsl.backbones.dinov2.views import VIEWS_BY_QUALITY, View
from fsl.backbones.kernels import onednn
from fsl.errors import UserError
from fsl.models.features import backbone_digest
from tests import generated

WIDTH = 16
TINY = {
    "name": "vit_small_patch14_dinov2",
    "arguments": {"dynamic_img_size": True, "img_size": 16, "patch_size": 4, "embed_dim": WIDTH, "num_heads": 2},
    "mean": [0.5] * 3,
    "std": [0.25] * 3,
    "interpolation": "bicubic",
    "image_size": 32,
    "fixed_size": False,
}


def tiny(quality="default"):
    """A DINOv2 of twelve narrow blocks, with weights so large that every block and patch matters."""
    backbone = load_salient(quality=quality, architecture=TINY).eval().requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for tensor in (*backbone.parameters(), backbone.view_whitening):
        tensor.copy_(0.3 * torch.randn(tensor.shape, generator=generator))
    return backbone


def pictures(count, side):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(1))


def naive_weights(tokens):
    side = math.isqrt(len(tokens))
    tokens = [(token - token.mean()) / (token.var(correction=0) + 1e-5).sqrt() for token in tokens]
    places = [(row, column) for row in range(side) for column in range(side)]
    border = [token for token, place in zip(tokens, places, strict=True) if {0, side - 1} & set(place)]
    background = sum(border) / len(border)
    weights = []
    for token, place in zip(tokens, places, strict=True):
        radius = math.dist(place, [(side - 1) / 2] * 2) / side
        weights.append(((token - background) ** 2).mean() ** 2 * math.exp(-0.5 * (radius / 0.22) ** 2))
    return torch.stack(weights) / sum(weights)


def naive_features(backbone, image):
    sums = dict.fromkeys((3, 5, 7, 9), 0)
    for view in VIEWS_BY_QUALITY[backbone.quality]:
        tokens = backbone.first_tokens(view.of(image[None], 4))
        patches = {layer: backbone.network.blocks[:layer](tokens)[0, 1:] for layer in (4, *sums)}
        weights = naive_weights(patches[4])
        for layer in sums:
            sums[layer] += weights @ backbone.network.norm(patches[layer])
    parts = zip(sums.values(), backbone.view_whitening, strict=True)
    return torch.cat([part / part.norm() @ matrix for part, matrix in parts])


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_each_image_of_a_batch_gets_the_features_of_a_naive_version_on_it_alone(quality):
    backbone, images = tiny(quality), pictures(2, 32)
    expected = torch.stack([naive_features(backbone, image) for image in images])
    with torch.no_grad():
        torch.testing.assert_close(backbone(images), expected, rtol=1e-4, atol=1e-5)
    assert (expected[0] - expected[1]).abs().max() > 1e-3
    assert len(backbone.network.blocks) == 9


@pytest.mark.parametrize("view", VIEWS_BY_QUALITY["best"])
def test_a_view_is_the_crop_and_the_pose_that_pillow_gives(view):
    picture = generated.pattern(0, (112, 112))
    margin = round(56 * (1 - view.crop))
    side = round(112 * view.size)
    expected = picture.crop((margin, margin, 112 - margin, 112 - margin)).resize((side, side), Image.Resampling.BICUBIC)
    for axis in view.flips:
        expected = expected.transpose({2: Image.Transpose.FLIP_TOP_BOTTOM, 3: Image.Transpose.FLIP_LEFT_RIGHT}[axis])
    if view.transposed:
        expected = expected.transpose(Image.Transpose.TRANSPOSE)
    found = view.of(torch.tensor(np.array(picture)).permute(2, 0, 1)[None] / 255, patch_size=14)
    assert 255 * found[0].permute(1, 2, 0).numpy() == pytest.approx(np.array(expected), abs=2)


@pytest.mark.parametrize(("side", "expected"), [(224, 112), (50, 28), (8, 14)])
def test_a_view_is_a_whole_number_of_patches(side, expected):
    assert View(0.6, (), False).of(pictures(1, side), patch_size=14).shape == (1, 3, expected, expected)


def test_the_patch_that_is_unlike_the_border_gets_the_weight_and_a_blank_grid_prefers_its_centre():
    patches = torch.arange(8.0).repeat(2, 25, 1)
    patches[0, 6] = patches[0, 6].flip(0)
    lesion, blank = patch_weights(patches)
    assert lesion[6] == pytest.approx(1)
    assert blank.sum() == pytest.approx(1)
    assert blank.argmax() == 12


@pytest.mark.parametrize("side", [1, 5, 16, 33])
def test_blank_and_tiny_images_get_finite_features(side):
    images = torch.cat([torch.zeros(1, 3, side, side), torch.ones(1, 3, side, side), pictures(1, side)])
    features = tiny()(images)
    assert features.shape == (3, 4 * WIDTH)
    assert bool(features.isfinite().all())


def test_the_map_holds_the_whitened_patches_of_the_four_layers():
    backbone, images = tiny(), pictures(2, 16)
    layers = backbone.network.get_intermediate_layers((images - 0.5) / 0.25, [2, 4, 6, 8], reshape=True, norm=True)
    parts = [layer.movedim(1, 3) @ matrix for layer, matrix in zip(layers, backbone.view_whitening, strict=True)]
    torch.testing.assert_close(backbone.feature_map(images), torch.cat(parts, dim=3).movedim(3, 1))


def test_other_weights_are_not_whitened_and_other_networks_are_refused(tiny_backbone):
    assert torch.equal(load_salient(architecture=TINY).view_whitening, torch.eye(WIDTH).expand(4, -1, -1))
    with pytest.raises(UserError, match="needs DINOv2's weights"):
        load_salient(str(tiny_backbone))


def test_the_cache_tells_views_apart(monkeypatch):
    backbone = tiny()
    before = backbone_digest(backbone)
    monkeypatch.setitem(VIEWS_BY_QUALITY, "default", VIEWS_BY_QUALITY["fast"])
    assert backbone_digest(backbone) != before


@pytest.mark.skipif(not onednn.has_onednn_with_avx512(), reason="needs a CPU with AVX-512")
@pytest.mark.parametrize("has_bias", [True, False])
def test_onednn_gives_torchs_products_and_is_left_out_for_gradients(has_bias):
    inputs, weight, bias = torch.randn(2, 7, 5).mT, torch.randn(3, 7), torch.randn(3) if has_bias else None
    with torch.no_grad(), onednn.faster_linear_layers(inputs) as mode:
        found = linear(inputs, weight, bias)
    assert mode is not None
    torch.testing.assert_close(found, linear(inputs, weight, bias))
    with onednn.faster_linear_layers(inputs):
        linear(inputs, weight.requires_grad_(), bias).sum().backward()
    torch.testing.assert_close(weight.grad, inputs.sum(dim=(0, 1)).expand(3, -1))


@pytest.mark.slow
def test_dinov2_small_is_whitened_so_that_a_zoomed_picture_lies_nearer_to_itself():
    backbone = load_salient().eval().requires_grad_(False)
    assert torch.equal(backbone.view_whitening, load_file(VIEW_WHITENING_FILE)["view_whitening"].float())
    images = torch.tensor(np.stack([generated.pattern(seed, (112, 112)) for seed in range(4)])).movedim(3, 1) / 255
    zoomed = interpolate(images[:, :, 12:-12, 12:-12], 112, mode="bilinear")

    def distance_to_itself_over_others():
        distances = torch.cdist(backbone(images), backbone(zoomed))
        return distances.diagonal().mean() / distances.mean()

    whitened = distance_to_itself_over_others()
    backbone.view_whitening.copy_(torch.eye(384))
    assert whitened < distance_to_itself_over_others()
