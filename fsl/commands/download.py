"""`download`: fetching what a run needs, for use with no network."""

from pathlib import Path

from fsl.commands import command
from fsl.config.commands import DownloadOptions
from fsl.config.request import Request
from fsl.storage.cache import cache_folder


@command(DownloadOptions)
def download(options: DownloadOptions) -> Path:
    """It returns the cache's folder, which may then be moved to another machine.

    Example:
        >>> fsl.download(model="scnmfs", data="bloodmnist")
    """
    request = Request.of(options.keys)
    settings = request.settings()
    from fsl.config.building import read_data
    from fsl.models.backbones import build_backbone

    if request.checkpoint is None and "backbone" not in request.objects:
        build_backbone(settings.backbone)
    read_data(request, settings)
    return cache_folder()
