"""The form of a run's results that may be shared: it names no path, file or patient."""

from fsl.config.arguments import command_without_paths
from fsl.results.files import Results
from fsl.runs.identity import identifying_config
from fsl.storage.cache import digest_json
from fsl.storage.paths import HIDDEN, is_path, without_paths


def shareable_results(results: Results) -> Results:
    config = without_paths(results["config"])
    shared = results | {
        "config": config,
        "command": command_without_paths(results["command"]),
        "warnings": [note["message"] for note in results["notes"]],
    }
    if is_path("backbone.weights", results["weights"]):
        shared["weights"] = HIDDEN
    # Where a path is part of what makes the run, its ids are digests of that path, and would confirm a guess at it.
    if identifying_config(config) != identifying_config(results["config"]):
        shared["run_id"] = digest_json([identifying_config(config), results["data"], results["files"]])
        shared["command_id"] = None
    return shared
