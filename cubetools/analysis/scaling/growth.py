"""How the time grows with the size of the problem."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MOST_MISFIT = 0.25
"""As a share of the range of the times, in logarithms."""


@dataclass(frozen=True)
class Growth:
    exponent: float | None
    """k in T = c × size^k, or None if no such law describes the times."""
    last_exponent: float
    """Between the two largest sizes, where fixed costs matter least."""


def fit_growth(sizes: Sequence[float], times_s: Sequence[float]) -> Growth:
    """The sizes rise."""
    x, y = np.log(sizes), np.log(times_s)
    slope, offset = np.polyfit(x, y, 1)
    misfit = np.abs(slope * x + offset - y).max()
    # Times that hardly change have the exponent 0, whatever their noise.
    holds = misfit <= _MOST_MISFIT * max(float(np.ptp(y)), _MOST_MISFIT)
    return Growth(float(slope) if holds else None, float((y[-1] - y[-2]) / (x[-1] - x[-2])))
