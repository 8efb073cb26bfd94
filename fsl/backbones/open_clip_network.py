"""The image encoder of an open_clip model as a backbone. Its text encoder is never built."""

from importlib.metadata import version

from torch import Tensor

from fsl.backbones.library import LibraryBackbone, import_library
from fsl.backbones.model_files import ModelFiles, read_config, read_weights
from fsl.backbones.published import Architecture
from fsl.errors import UserError

NAME = "open_clip"
CONFIG_FILE = "open_clip_config.json"
WEIGHTS_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
# open_clip builds its two encoders together. The real text encoder may need another repository, so it gets this one.
SMALLEST_TEXT_ENCODER = {"context_length": 2, "vocab_size": 2, "width": 2, "heads": 1, "layers": 1}


class OpenClipBackbone(LibraryBackbone):
    """Its features are those of open_clip's `encode_image`: projected, and not scaled to unit length."""

    package = "open_clip_torch"

    def forward(self, images: Tensor) -> Tensor:
        """Return the image's embedding, [N, D]."""
        if images.shape[-1] != self.architecture.image_size:
            raise ValueError("an open_clip model takes only the size that it was trained at")
        return self.network(self._normalised(images))

    def feature_map(self, images: Tensor) -> Tensor:
        """Return the last map before pooling and projection, [N, width, h, w]."""
        output = self.network.forward_intermediates(
            self._normalised(images), indices=1, normalize_intermediates=True, intermediates_only=True
        )
        return output["image_intermediates"][-1]


def load(files: ModelFiles) -> OpenClipBackbone:
    backbone = build(_architecture(files))
    weights = read_weights(files.require(*WEIGHTS_FILES))
    of_images = {name.removeprefix("visual."): value for name, value in weights.items() if name.startswith("visual.")}
    backbone.network.load_state_dict(of_images)
    return backbone


def build(architecture: Architecture) -> OpenClipBackbone:
    """Build the network with random weights. Nothing that `architecture` names is read or downloaded."""
    open_clip = import_library(NAME)
    import timm

    arguments = architecture.arguments
    vision = arguments["vision_cfg"] | {"timm_model_pretrained": False, "output_tokens": False}
    if timm_name := vision.get("timm_model_name"):
        # timm would take a name with a colon for a repository or a folder.
        if ":" in timm_name or not timm.is_model(timm_name):
            raise UserError(f"This version of timm has no {timm_name}. Upgrade timm, or choose another backbone.")
        if "checkpoint_path" in (vision.get("timm_model_kwargs") or {}):
            raise ValueError("its config names another file of weights")
    try:
        model = open_clip.CLIP(arguments["embed_dim"], vision, SMALLEST_TEXT_ENCODER, arguments["quick_gelu"])
    except TypeError as error:
        raise UserError(
            f"This version of open_clip can't build this model ({error}). Upgrade open_clip_torch or, if the model "
            "needs its authors' own code, choose another."
        ) from None
    return OpenClipBackbone(model.visual, architecture)


def _architecture(files: ModelFiles) -> Architecture:
    open_clip = import_library(NAME)
    config = read_config(files.require(CONFIG_FILE))
    model = config["model_cfg"]
    preprocessing = config.get("preprocess_cfg") or {}
    size = model["vision_cfg"].get("image_size", open_clip.CLIPVisionCfg.image_size)
    return Architecture(
        name=NAME,
        arguments={
            "embed_dim": model["embed_dim"],
            "vision_cfg": model["vision_cfg"],
            "quick_gelu": model.get("quick_gelu", False),
            "version": version(OpenClipBackbone.package),
        },
        mean=list(preprocessing.get("mean") or open_clip.OPENAI_DATASET_MEAN),
        std=list(preprocessing.get("std") or open_clip.OPENAI_DATASET_STD),
        interpolation="bilinear" if preprocessing.get("interpolation") == "bilinear" else "bicubic",
        image_size=size if isinstance(size, int) else size[0],
        fixed_size=True,
    )
