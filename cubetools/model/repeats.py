"""The times of repeated runs. One slow outlier moves neither their centre nor their noise."""

import math
from dataclasses import dataclass
from statistics import median

_SIGMAS_PER_MEDIAN_DEVIATION = 1.4826
_ERROR_OF_A_MEDIAN = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Repeats:
    times_s: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def median_s(self) -> float:
        return median(self.times_s)

    @property
    def typical(self) -> int:
        """The position of the median run; of two middle ones, the faster."""
        return sorted(range(len(self)), key=self.times_s.__getitem__)[(len(self) - 1) // 2]

    @property
    def spread(self) -> float | None:
        """A robust standard deviation, as a fraction of the median."""
        if len(self) < 2:
            return None
        centre = self.median_s
        deviation = median(abs(time - centre) for time in self.times_s)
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
