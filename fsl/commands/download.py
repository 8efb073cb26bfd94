"""`download`: fetching what a run needs, for use with no network."""

from pathlib import Path
from typing import Unpack

from fsl.commands.run_keys import RunKeys
from fsl.config.request import Request
from fsl.storage.cache import cache_folder


def download(**keys: Unpack[RunKeys]) -> Path:
    """Put the weights and the data that a run with these keys needs into the cache. This is `medfsl download`.

    Returns:
        The cache's folder, which may then be moved to another machine.

    Example:
        >>> fsl.download(model="scnmfs", data="bloodmnist")
    """
    request = Request.of(keys)
    settings = request.settings()
    from fsl.config.building import read_data
    from fsl.models.backbones import build_backbone

    if request.checkpoint is None and "backbone" not in request.objects:
        build_backbone(settings.backbone)
    read_data(request, settings)
    return cache_folder()
