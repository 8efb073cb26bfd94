"""`compare`: ranking finished runs, and saying which differences are real."""

from fsl.commands import command
from fsl.config.arguments import as_command, command_without_paths
from fsl.config.commands import CompareOptions
from fsl.config.keys import plain_keys
from fsl.publishing import Destination, PublishedReport


@command(CompareOptions)
def compare(options: CompareOptions) -> PublishedReport:
    """The runs must have met the same episodes. What `train` and `evaluate` return may stand for their folders.

    Example:
        >>> runs = [fsl.evaluate(model=name, data="digits", episodes=200) for name in ("knn", "nmf")]
        >>> print(*fsl.compare(runs, out="comparison").verdict)
    """
    keys = plain_keys(options.keys)
    destination = Destination.of(options.out, options.overwrite, keys)
    with destination.claimed():
        from fsl.reports.comparison import comparison_report
        from fsl.reports.methods import group_into_methods, load_runs, require_same_episodes

        finished = load_runs(list(options.runs))
        require_same_episodes(finished)
        typed = command_without_paths(as_command("compare", options.changed() | keys))
        return destination.publish(comparison_report(group_into_methods(finished), typed))
