"""`explain`: a report on the inside of one episode."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fsl.commands.environment import prepare_lightning
from fsl.commands.publishing import Destination, PublishedReport, is_destination_key
from fsl.commands.run_keys import RunKeys
from fsl.config.arguments import as_command
from fsl.config.keys import plain_keys
from fsl.config.request import Request
from fsl.errors import require_count

DEFAULTS = {"episodes": 20}
# With no checkpoint it explains a frozen backbone, at a size where the last map has some detail.
FROZEN_DEFAULTS = {"model": "nmf", "image_size": 224}


def explain(episode: int = 0, **keys: Unpack[RunKeys]) -> PublishedReport:
    """Write a report on one test episode: its influence weights and its activation maps. This is `medfsl explain`.

    The report shows images and their names.

    Args:
        episode: The index of the episode to show.
        **keys: The keys of `evaluate`. `out` is the report's folder, by default `runs/explanation`.

    Example:
        >>> fsl.explain(data={"name": "busi", "root": "data/busi"}, shot=30, episode=3).page
    """
    index = plain_keys({"episode": episode}).get("episode")
    require_count("episode", index, least=0)
    assert isinstance(index, int)
    request = Request.of(keys)
    command = as_command("explain", request.keys | {"episode": index})
    destination = Destination.of(request.keys, Path("runs", "explanation"))

    request = replace(request, keys={key: value for key, value in request.keys.items() if not is_destination_key(key)})
    request = request.with_defaults(DEFAULTS if request.checkpoint else DEFAULTS | FROZEN_DEFAULTS)
    settings = request.settings()
    with destination.claimed():
        prepare_lightning()
        from fsl.explanations.episode import Explainer
        from fsl.runs.run import Run

        report = Explainer(Run("evaluate", request, settings), index).report(command)
        return destination.publish(report, shows_images=True)
