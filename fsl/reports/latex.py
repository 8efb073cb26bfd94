"""Any text as LaTeX that pdflatex sets with no package, in its default fonts."""

import re
import unicodedata
from string import ascii_letters

from pylatexenc.latexencode import get_builtin_conversion_rules, unicode_to_latex

# What pylatexenc writes for most other characters needs a package.
SYMBOLS = "αβγδεζηθικλμνξπρστυφχψω±−≤≥…\N{EN DASH}—\u2018\u2019“”ßæÆœŒøØłŁ\u0131"
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ESCAPES = {
    # At the start of a row, these would be read as part of the command before them.
    "[": "{[}",
    "*": "{*}",
    # The text font has other signs in the places of these.
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    # pylatexenc takes these from a font that a plain TeX Live has only as bitmaps, which journals refuse.
    "×": r"$\times$",
    "°": r"$^\circ$",
    "µ": r"$\mu$",
    "²": "$^2$",
    "³": "$^3$",
}


def escape(text: str) -> str:
    """Return one line of ASCII that prints as `text`. A character that the fonts lack prints as, say, [U+75E3]."""
    one_line = " ".join(unicodedata.normalize("NFC", text).split())
    escaped = "".join(_escape_character(character) for character in one_line)
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def _escape_character(character: str) -> str:
    if character in ESCAPES:
        return ESCAPES[character]
    if character in SYMBOLS or (character.isascii() and character.isprintable()):
        return unicode_to_latex(character)
    # pylatexenc's table of whole letters lacks some, such as ǎ, and gives ű the accent of ú.
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter in ascii_letters and len(accents) == 1 and accents[0] in ACCENTS:
        commands = get_builtin_conversion_rules("unicode-xml")[0].rule
        return f"{commands[ord(accents[0])]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"
