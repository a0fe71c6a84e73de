"""Tells from the numbers of calls whether two runs did the same amount of work."""

from collections.abc import Sequence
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
    scale: float
    """By how much the workers differ."""

    @property
    def shows_another_input(self) -> bool:
        """On other workers, the same input may well need more calls: more iterations, say."""
        return self.scale == 1 or self.factor > self.scale**2

    @property
    def factor(self) -> float:
        return max(self.base / self.other, self.other / self.base)


def changed_calls(visits: Floats, work_s: Floats, scales: Sequence[float]) -> ChangedCalls | None:
    """Both have a row for each run and a column for each region.

    `scales` are the growth of ranks and of workers. Calls that each of them makes follow those.
    """
    total_s = work_s.sum(axis=1)
    is_shared = (visits > 0).all(axis=0)
    if not (total_s > 0).all() or not is_shared.any():
        return None
    growth = np.log(np.where(is_shared, visits[1], 1) / np.where(is_shared, visits[0], 1))
    beyond = growth - np.log([1.0, *scales])[:, None]
    time_growth = np.log(total_s[1] / total_s[0])
    is_changed = (np.abs(beyond) > _SAME_COUNT).all(axis=0)
    is_changed &= (time_growth * beyond >= _TIME_FOLLOWS_CALLS * beyond**2).any(axis=0)
    larger = int(time_growth > 0)
    changed_s = work_s[larger] * is_changed
    if changed_s.sum() <= work_s[larger, is_shared].sum() / 2:
        return None
    region = int(changed_s.argmax())
    scale = max(max(each, 1 / each) for each in scales)
    return ChangedCalls(region, float(visits[0, region]), float(visits[1, region]), scale)
