"""Writing a share as a percentage, without rounding a mistake away."""

import math

# A share that is nearer than this to 0 or 1 differs from it only by the rounding of float32.
ROUNDING_ERROR = 2e-7


def percent(value: float | None, sign: str = "", decimals: int = 1) -> str:
    """Format a share in percent, after `sign`: 0.1234 becomes "12.3". None and NaN become "n/a".

    Only all is written as 100, and only none as 0: without decimals, 199 of 200 is ">99" and 1 of 200 is "<1".
    A margin, which has a `sign`, is simply rounded.
    """
    if value is None or math.isnan(value):
        return "n/a"
    rounded = f"{100 * value:.{decimals}f}"
    if not sign and ROUNDING_ERROR < value < 1 - ROUNDING_ERROR:
        step = 10**-decimals
        if float(rounded) == 100:
            return f">{100 - step:.{decimals}f}"
        if float(rounded) == 0:
            return f"<{step:.{decimals}f}"
    return sign + rounded


def whole_percent(share: float) -> str:
    """Format a share as a whole percentage with its sign, such as "12%" or ">99%"."""
    return f"{percent(share, decimals=0)}%"


def exact_percent(share: float) -> str:
    """Format a share that the user gave, such as a coverage, with enough digits that it never rounds to 100%."""
    return f"{100 * share:.15g}%"
