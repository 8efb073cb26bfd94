"""Fonts for users' text in pictures, which may be in any script.

DejaVu Sans comes with Matplotlib, and has Latin, Greek and Cyrillic letters. Any other character is looked for in the
installed fonts, and is spelt out if none has it.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontManager
from matplotlib.ft2font import FT2Font

OWN_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
DEFAULT_FONT = str(OWN_FONTS / "DejaVuSans.ttf")
CODE_POINT = re.compile(r"\\u[0-9a-f]{4}|\\U[0-9a-f]{8}")
MISSING_FONT = r"Each \u code needs a font. Try Noto Sans, or Noto Sans CJK for Chinese, Japanese or Korean."


def font_of(character: str) -> str | None:
    """Return the file of a font that has the character, or None if there is none."""
    if ord(character) in _code_points(DEFAULT_FONT):
        return DEFAULT_FONT
    return next((file for file in installed_fonts() if ord(character) in _code_points(file)), None)


def legible(text: str) -> str:
    """Put text on one line, with a code point for each character that no font has, which would be drawn as a box."""
    # macOS may store the ä of a folder's name as an a and an accent.
    composed = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(character if font_of(character) else _spelt_out(character) for character in composed)


def has_code_points(text: str) -> bool:
    """Whether `legible` has spelt out some of the text, so that its picture should say `MISSING_FONT`."""
    return CODE_POINT.search(text) is not None


@cache
def installed_fonts() -> list[str]:
    """Return the files of the system's fonts, with upright and regular ones first."""
    # Matplotlib's usual manager is stored on disk, and lacks any font that was installed after it was made.
    fonts = sorted(FontManager().ttflist, key=lambda font: (font.style != "normal", font.weight != 400, font.fname))
    # Matplotlib's TeX fonts keep their signs in other characters' places, and a font of last resort has only boxes.
    return [font.fname for font in fonts if not font.fname.startswith(str(OWN_FONTS)) and "Resort" not in font.name]


@cache
def _code_points(file: str) -> frozenset[int]:
    return frozenset(FT2Font(file).get_charmap())


def _spelt_out(character: str) -> str:
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
