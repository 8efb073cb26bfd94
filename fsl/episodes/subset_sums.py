"""The totals that some of a list of sizes can add up to: the subset-sum problem.

A group can't be split, so groups of 2 and 3 images can give 0, 2, 3 or 5 supports, but never 1 or 4. Such a set of
totals is held as a bit set: an integer whose bit t is 1 when the total t can be reached. Here it is 0b101101. Shifting
a bit set left by s adds s to all its totals at once, which is far faster than a loop over a Python set.
"""

from itertools import accumulate

# With no sizes to choose from, the only total is 0.
ONLY_ZERO = 0b1


def with_size(totals: int, size: int) -> int:
    """Return the totals that can be reached with one more size, which may be taken or left."""
    return totals | (totals << size)


def up_to(totals: int, most: int) -> int:
    """Drop the totals that are above `most`."""
    low_bits = (1 << (most + 1)) - 1
    return totals & low_bits


def any_between(totals: int, least: int, most: int) -> bool:
    """Return whether there is a total from `least` to `most`. Either bound may be negative."""
    if most < 0:
        return False
    in_range = up_to(totals, most) >> max(least, 0)
    return in_range != 0


def smallest_from(totals: int, least: int) -> int:
    """Return the smallest total that is `least` or more. There must be one."""
    excesses = totals >> least
    # In two's complement, a number and its negative share only their lowest set bit.
    lowest_bit = excesses & -excesses
    return least + lowest_bit.bit_length() - 1


def totals_of_tails(sizes: list[int]) -> list[int]:
    """Return a list whose item i holds the totals that `sizes[i:]` can reach, for i from 0 to `len(sizes)`."""
    shortest_first = list(accumulate(reversed(sizes), with_size, initial=ONLY_ZERO))
    return shortest_first[::-1]
