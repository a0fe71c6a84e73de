"""Tells from the numbers of calls whether two runs did the same amount of work."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cubetools.arrays import Floats

_SAME_COUNT = np.log(1.1)
_TIME_FOLLOWS_CALLS = 0.75
"""As an exponent. A cut-off or a coarser tile makes fewer calls too, but longer ones."""


@dataclass(frozen=True)
class ChangedCalls:
    region: int
    """The one with the most work, among those whose calls changed."""
    base: float
    other: float

    @property
    def factor(self) -> float:
        return max(self.base / self.other, self.other / self.base)


def changed_calls(visits: Floats, work_s: Floats, scales: Iterable[float]) -> ChangedCalls | None:
    """Both have a row for each run and a column for each region.

    `scales` are the growth of ranks and of workers. Calls that each of them makes follow those.
    """
    total_s = work_s.sum(axis=1)
    is_shared = (visits > 0).all(axis=0)
    if not (total_s > 0).all() or not is_shared.any():
        return None
    growth = np.log(np.where(is_shared, visits[1], 1) / np.where(is_shared, visits[0], 1))
    is_changed = np.all([abs(growth - np.log(each)) > _SAME_COUNT for each in (1, *scales)], axis=0)
    time_growth = np.log(total_s[1] / total_s[0])
    is_changed &= time_growth * growth >= _TIME_FOLLOWS_CALLS * growth**2
    larger = int(time_growth > 0)
    changed_s = work_s[larger] * is_changed
    if changed_s.sum() <= work_s[larger, is_shared].sum() / 2:
        return None
    region = int(changed_s.argmax())
    return ChangedCalls(region, float(visits[0, region]), float(visits[1, region]))
