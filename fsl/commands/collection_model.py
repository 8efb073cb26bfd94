"""The model that `suggest` and `label` look at a folder of images with: `auto`, on the backbone that the keys name."""

from collections.abc import Collection as Names
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fsl.commands.classifier_model import is_key_of_a_part, model_for, with_classifier_defaults
from fsl.config.keys import require_keys
from fsl.config.request import Request

if TYPE_CHECKING:
    from fsl.labelling.collection import Collection
    from fsl.models.new_images import Chunk

MODEL_KEYS = ("backbone", "image_size", "quality", "plugins", "trainer.accelerator")


def request_for_collection(command: str, keys: Mapping[str, Any], known: Names[str]) -> Request:
    """Read the keys of one of the two commands, and refuse any that it doesn't have."""
    request = Request.of(keys)
    require_keys(command, [key for key in request.keys if not is_key_of_a_part(key, ["backbone"])], known)
    return request


class CollectionModel:
    """A head, and the backbone that embeds a collection's images for it. Making one may download weights."""

    def __init__(self, request: Request, collection: "Collection") -> None:
        request, settings = with_classifier_defaults(request)
        from fsl.models.features import Embedder
        from fsl.models.hardware import find_device

        device = find_device(settings.trainer["accelerator"])
        model = model_for(request, settings, collection.catalog).eval()
        self.head = model.head
        self.image_size = model.image_size
        self._embedder = Embedder(model.backbone, model.resize, device)
        self._source = collection.catalog.source

    def embed(self, ids: Sequence[str]) -> Generator["Chunk", None, None]:
        """Yield the images' features a few at a time, through the cache that `fit` and `predict` use."""
        from fsl.models.new_images import embed_new_images

        return embed_new_images(self._embedder, self._source, ids, use_cache=True, task="Embedding")
