"""A share as people read it. The dashboard's `percent` follows the same rule, so that the two agree."""

from math import floor


def percent(share: float) -> str:
    """A half rounds up. Only none is 0%, and only all is 100%.

    >>> [percent(share) for share in (0.125, 0.003, 0.0001, 0.9999, 1)]
    ['13%', '0.3%', '<0.1%', '>99.9%', '100%']
    """
    if not (0 < share < 0.01 or 0.99 < share < 1):
        return f"{floor(share * 100 + 0.5)}%"
    tenths = floor(share * 1000 + 0.5)
    return {0: "<0.1%", 1000: ">99.9%"}.get(tenths, f"{tenths / 10:g}%")


def rounded(share: float) -> float:
    """Keep three decimals, or more where rounding twice would show another percentage.

    >>> rounded(2 / 3), rounded(0.12468)
    (0.667, 0.1247)
    """
    share = round(float(share), 9)  # or the arithmetic's own error would keep a bound from being 0 or 1
    shown = percent(share)
    return next((round(share, n) for n in range(3, 9) if percent(round(share, n)) == shown), share)
