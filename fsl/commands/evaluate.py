"""`evaluate`: a run that trains nothing."""

from fsl.commands import command
from fsl.commands.train import Outcome, execute_run
from fsl.config.commands import EvaluateOptions


@command(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Outcome:
    """`model`, `backbone` and `data` each take a name, a `Spec` or a dictionary, and then get that name's defaults.

    They also take a `Head`, a torch module and a `Catalog`, which are used as they are.

    Example:
        >>> outcome = fsl.evaluate(model=fsl.Spec("nmf", {"rank": 20}), data="digits", shot=10, episodes=200)
        >>> outcome.results["accuracy"]["mean"], [note.kind for note in outcome.warnings]
    """
    return execute_run(options)
