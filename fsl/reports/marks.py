"""The marks in tables and figures, and the lines that explain them."""

from collections.abc import Iterable, Sequence

from fsl.errors import in_a_line
from fsl.reports.methods import Method
from fsl.results.saw import IN_WORDS, MARKS

SUPPORTS_ALONE = "S"
NOT_RECORDED = "?"
MEANINGS = {
    **{mark: IN_WORDS[kind] for kind, mark in MARKS.items()},
    SUPPORTS_ALONE: "the supports alone",
    NOT_RECORDED: "not recorded",
}
BOLD = "Bold: the best, and those that can't be told from it."
SEED_SD = "Seed sd: the standard deviation of accuracy over training seeds."


def marks(method: Method) -> str:
    """Return the letters for what a method saw, such as "PT"."""
    if method.saw is None:
        return NOT_RECORDED
    return "".join(mark for kind, mark in MARKS.items() if kind in method.saw) or SUPPORTS_ALONE


def key(methods: Iterable[Method]) -> str:
    """Return a line that explains the letters of these methods."""
    used = "".join(marks(method) for method in methods)
    meanings = [f"{mark}, {meaning}" for mark, meaning in MEANINGS.items() if mark in used]
    return f"Saw: {'; '.join(meanings)}."


def advantages(best: Method, beaten: Sequence[Method]) -> list[str]:
    """Return a sentence for each thing that the best method saw and some that it beat did not."""
    sentences = []
    for kind, words in IN_WORDS.items():
        without = [method.name for method in beaten if method.saw is not None and kind not in method.saw]
        if without and kind in (best.saw or []):
            sentences.append(f"It saw {words}, unlike {in_a_line(without)}.")
    return sentences
