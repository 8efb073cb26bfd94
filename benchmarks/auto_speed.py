"""Compare how fast `model=auto` embeds images, at each quality, with `backbone=dinov2_pooled`.

It times the step from decoded pixels to features, as a run takes it. That time doesn't depend on what the images show.
"""

import argparse
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch

from benchmarks.timing import parser, prepare, print_table, race
from fsl.backbones.dinov2.views import VIEWS_BY_QUALITY
from fsl.images.resize import Resize
from fsl.models.features import Embedder
from fsl.models.model import Model
from fsl.registry import Spec

REFERENCE = "dinov2_pooled"


def contenders(device: torch.device) -> dict[str, Model]:
    models = {REFERENCE: Model("auto", REFERENCE)}
    for quality in VIEWS_BY_QUALITY:
        models[f"auto quality={quality}"] = Model("auto", Spec("dinov2_salient", {"quality": quality}))
    return {name: model.to(device).eval() for name, model in models.items()}


def images_per_second(models: Mapping[str, Model], thumbnails: bool, options: argparse.Namespace) -> dict[str, float]:
    precision = "bf16-mixed" if options.bfloat16 else "32-true"
    counts = {}
    work = {}
    for name, model in models.items():
        size = model.backbone.small_image_size if thumbnails else model.backbone.image_size
        embedder = Embedder(model.backbone, Resize(size), options.device, precision)
        counts[name] = options.batches * embedder.batch_size
        pixels = np.random.default_rng(0).integers(0, 256, (counts[name], size, size, 3), dtype=np.uint8)
        work[name] = partial(embedder.of_pixels, pixels)
    return {name: counts[name] / seconds for name, seconds in race(work, options).items()}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--batches", type=int, default=1, help="how many of a run's batches each round embeds")
    arguments.add_argument("--bfloat16", action="store_true", help="use bfloat16 for all, in place of float32")
    arguments.set_defaults(rounds=3)
    options = arguments.parse_args()
    prepare(options)

    models = contenders(options.device)
    rows = [["Images", "Model", "Images a second", f"Times as fast as {REFERENCE}"]]
    for kind, thumbnails in (("Photographs", False), ("Thumbnails", True)):
        rates = images_per_second(models, thumbnails, options)
        for name, rate in rates.items():
            rows.append([kind, name, f"{rate:.1f}", f"{rate / rates[REFERENCE]:.2f}"])
    print_table(rows)


if __name__ == "__main__":
    main()
