"""The times of repeated runs. One slow outlier moves neither their centre nor their noise."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_SIGMAS_PER_MEDIAN_DEVIATION = 1.4826
_ERROR_OF_A_MEDIAN = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Repeats:
    times_s: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.times_s)

    @cached_property
    def median_s(self) -> float:
        return _median(np.array(self.times_s))

    @property
    def typical(self) -> int:
        """The position of the median run; of two middle ones, the faster."""
        return sorted(range(len(self)), key=self.times_s.__getitem__)[(len(self) - 1) // 2]

    @cached_property
    def spread(self) -> float | None:
        """A robust standard deviation, as a fraction of the median."""
        if len(self) < 2:
            return None
        centre = self.median_s
        deviation = _median(np.abs(np.array(self.times_s) - centre))
        return _SIGMAS_PER_MEDIAN_DEVIATION * deviation / centre

    @property
    def error(self) -> float | None:
        """The standard error of the median, as a fraction of it."""
        spread = self.spread
        return None if spread is None else _ERROR_OF_A_MEDIAN * spread / math.sqrt(len(self))


def ratio_noise(one: Repeats, other: Repeats) -> float | None:
    """Two standard errors of the ratio of two medians, as a fraction of that ratio."""
    first, second = one.error, other.error
    return None if first is None or second is None else 2 * math.hypot(first, second)


def _median(values: NDArray[np.float64]) -> float:
    # np.median imports numpy.ma, which takes longer than a small study does.
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
