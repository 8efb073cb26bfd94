"""The part of a backbone that a head adapts."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from fsl.backbones import Backbone
from fsl.backbones.blocks import cut_before, last_blocks
from fsl.heads import Head
from fsl.heads.calling import float32_with_gradients
from fsl.models.features import Embedder


class Adaptable(NamedTuple):
    """A copy of a backbone, ready for a head's `adapt_backbone`.

    Attributes:
        whole: The copy.
        part: What the head is given. It shares its weights with `whole`, and may be all of it.
        front: What takes images to the inputs of `part`, or None if `part` takes images.
    """

    whole: Backbone
    part: Backbone
    front: Embedder | None


def adaptable_copy(head: Head, embedder: Embedder) -> Adaptable:
    """Copy the embedder's backbone, and cut it before the blocks that the head adapts, where that can be done."""
    with float32_with_gradients(embedder.device):
        whole = deepcopy(embedder.backbone)
        if head.adapted_blocks:
            blocks = last_blocks(whole, head.adapted_blocks)
            whole.requires_grad_(False)
            for block in blocks:
                block.requires_grad_(True)
            # The part after a cut gives vectors, and no maps.
            if not head.uses_feature_maps and (cut := cut_before(blocks, whole, embedder.resize.size)):
                front, rest = cut
                return Adaptable(whole, rest, replace(embedder, backbone=front))
    return Adaptable(whole, whole, front=None)
