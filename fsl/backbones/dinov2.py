"""DINOv2 weights in Hugging Face's layout, loaded into timm's vision transformer."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from fsl.backbones.timm_network import Architecture, TimmBackbone, as_map
from fsl.errors import UserError

REPOSITORIES = ("facebook/dinov2-small", "facebook/dinov2-base", "facebook/dinov2-large")
WIDTHS = {384: "small", 768: "base", 1024: "large"}
RENAMED = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention.query": "attn.qkv",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}


class Dinov2Backbone(TimmBackbone):
    """Resizes the position embedding as DINOv2's authors do. timm would antialias it, which shifts the features."""

    def forward(self, images: Tensor) -> Tensor:
        return self.tokens(images)[:, 0]

    def feature_map(self, images: Tensor) -> Tensor:
        return as_map(self.tokens(images)[:, 1:])

    def tokens(self, images: Tensor) -> Tensor:
        """The class token, then one for each patch: [N, 1 + h * w, D]."""
        return self.network.norm(self.network.blocks(self.first_tokens(images)))

    def first_tokens(self, images: Tensor) -> Tensor:
        """The same, before any layer."""
        network = self.network
        patches = network.patch_embed((images - self.mean) / self.std)
        places = interpolate(as_map(network.pos_embed[:, 1:]), patches.shape[1:3], mode="bicubic").permute(0, 2, 3, 1)
        first = (network.cls_token + network.pos_embed[:, :1]).expand(len(images), -1, -1)
        return torch.cat([first, (patches + places).flatten(1, 2)], dim=1)


def architecture(config: dict[str, Any], preprocessor: Path) -> Architecture:
    if config.get("hidden_size") not in WIDTHS:
        raise UserError(f"This DINOv2 is not one that medfsl reads. Use one of: {', '.join(REPOSITORIES)}.")
    steps = json.loads(preprocessor.read_bytes())
    return Architecture(
        name=f"vit_{WIDTHS[config['hidden_size']]}_patch14_dinov2",
        arguments={"dynamic_img_size": True, "img_size": config["image_size"], "depth": config["num_hidden_layers"]},
        mean=steps["image_mean"],
        std=steps["image_std"],
        interpolation="bicubic",
        image_size=steps["crop_size"]["height"],
        fixed_size=False,
    )


def timm_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    converted = {}
    for name, value in weights.items():
        if "mask_token" in name or ".key." in name or ".value." in name:
            continue
        if ".query." in name:
            value = torch.cat([weights[name.replace(".query.", part)] for part in (".query.", ".key.", ".value.")])
        for theirs, ours in RENAMED.items():
            name = name.replace(theirs, ours)
        converted[name] = value
    return converted
