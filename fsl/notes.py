"""Warnings as values: what a user should know about their data or a run, which is no reason to stop."""

from collections.abc import Iterable
from typing import Any, Self

from fsl.errors import in_a_line
from fsl.progress import log


class Note(str):
    """A warning with a kind and a message. It is also a string: the whole text, as a terminal shows it.

    A file holds `str(note)`, never the note itself, because loading a file builds no class of ours.

    Attributes:
        kind: A short fixed name for programs to test, such as `no_groups`.
        message: Whole sentences that name no file or patient, so that a report may be shared.
        private: The files or patients that it is about. Only the whole text lists them.

    Example:
        >>> note = Note("unlisted_images", "Not using 1 image with no row.", ["jane.png"])
        >>> print(note)
        Not using 1 image with no row: jane.png.
    """

    kind: str
    message: str
    private: tuple[str, ...]

    def __new__(cls, kind: str, message: str, private: Iterable[str] = ()) -> Self:
        private = tuple(private)
        text = message
        if private:
            text = f"{message.removesuffix('.')}: {in_a_line(private)}."
        note = super().__new__(cls, text)
        note.kind = kind
        note.message = message
        note.private = private
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.message, self.private)

    @classmethod
    def from_text(cls, text: str) -> "Note":
        """Wrap a plain string, such as one from a plug-in's reader. A note is returned as it is.

        What follows the first colon may be a list of names, so it is kept private.
        """
        if isinstance(text, Note):
            return text
        message, _, rest = text.partition(": ")
        if not rest:
            return cls("other", text)
        return cls("other", f"{message}.", [rest.removesuffix(".")])


def announce(notes: Iterable[str]) -> None:
    """Show notes to the user, through the `fsl` logger."""
    for note in notes:
        log.warning("Note: %s", note)
