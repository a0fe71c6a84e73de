"""Wall time, total time and the categories of time on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubetools import units
from cubetools.analysis.diff.noise import Change, Repeats
from cubetools.model.arrays import Floats
from cubetools.model.profile import Profile
from cubetools.model.region import Category

# 1.05 ÷ 1 − 1 is a little more than 0.05 in floating point.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Side:
    """One run, or the repeats of one."""

    runs: Sequence[Profile]

    @property
    def workers(self) -> int:
        return max(self.runs[0].locations.workers, 1)

    @property
    def subject(self) -> str:
        repeats = f" ({units.counted(len(self.runs), 'run')})" if len(self.runs) > 1 else ""
        return self.runs[0].subject + repeats

    @property
    def layout(self) -> str:
        """`4 ranks × 2 threads`."""
        return self.runs[0].subject.rpartition(" on ")[2]

    @property
    def wall_times(self) -> Floats:
        return np.array([run.wall_time_s for run in self.runs], float)


@dataclass(frozen=True, eq=False)
class Times:
    base: Side
    other: Side
    repeats: Repeats
    wall: Change
    total: Change
    categories: Change

    @property
    def are_known(self) -> bool:
        return bool(np.isfinite(self.wall.delta).all())

    @property
    def unrecorded(self) -> Floats:
        """On both sides, the time of threads outside parallel regions, where none is recorded."""
        walls, totals = (np.r_[each.base, each.other] for each in (self.wall, self.total))
        sides = self.base, self.other
        missing = np.maximum(walls * [side.workers for side in sides] - totals, 0)
        return np.where([side.runs[0].locations.threads_per_rank > 1 for side in sides], missing, 0)

    def exceeds(self, limit: float) -> bool:
        """Whether the median wall time rose by more than this fraction."""
        return bool(self.wall.relative[0] > limit + _ROUNDING)

    def fails(self, limit: float) -> bool:
        """Whether it did so beyond doubt: beyond the noise, or in every pair of runs."""
        least = self.other.wall_times.min() / self.base.wall_times.max() - 1
        return self.exceeds(limit) and bool(least > limit or not self.wall.is_noise[0])


def compare_times(base: Side, other: Side) -> Times:
    walls = np.concatenate([base.wall_times, other.wall_times])
    repeats = Repeats.of(walls, len(base.runs))
    unknown = np.full(len(Category), np.nan)
    categories = np.array(
        [run.category_totals if run.in_seconds else unknown for run in (*base.runs, *other.runs)]
    )
    return Times(
        base,
        other,
        repeats,
        wall=repeats.compare(walls[:, None]),
        total=repeats.compare(categories.sum(axis=1, keepdims=True)),
        categories=repeats.compare(categories),
    )
