"""Wall time, total time and the categories of time on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools import units
from cubetools.analysis.diff.noise import Change, Comparison
from cubetools.analysis.runs.computation import Computation
from cubetools.analysis.runs.repeats import middle
from cubetools.arrays import Floats
from cubetools.profile.counters import useful_counts
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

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
        return self.runs[0].locations.layout

    @property
    def typical(self) -> Profile:
        return self.runs[int(middle(self.wall_times)[0])]

    @property
    def wall_times(self) -> Floats:
        return np.array([run.wall_time_s for run in self.runs], float)


@dataclass(frozen=True, eq=False)
class Times:
    base: Side
    other: Side
    repeats: Comparison
    wall: Change
    run: Change
    """The wall time without start-up and shutdown."""
    total: Change
    categories: Change

    @property
    def are_known(self) -> bool:
        return bool(np.isfinite(self.wall.delta).all())

    @cached_property
    def unrecorded(self) -> Change:
        """The time of threads outside parallel regions, by the `Category` of their master's."""
        runs = (*self.base.runs, *self.other.runs)
        return self.repeats.compare(np.array([_unrecorded(run) for run in runs]))

    @cached_property
    def computation(self) -> tuple[Computation, Computation]:
        """The base's and the other's."""
        runs = (*self.base.runs, *self.other.runs)
        counts = [(*useful_counts(run), _useful_s(run)) for run in runs]
        change = self.repeats.compare(np.array(counts, float))
        base, other = (
            Computation(instructions or None, cycles or None, useful_s)
            for instructions, cycles, useful_s in np.nan_to_num(
                [change.base, change.other]
            ).tolist()
        )
        return base, other

    def exceeds(self, limit: float) -> bool:
        """Whether the median wall time rose by more than this fraction."""
        return bool(self.wall.relative[0] > limit + _ROUNDING)

    def fails(self, limit: float) -> bool:
        """Whether it did so beyond doubt: beyond the noise, or in every pair of runs."""
        least = self.other.wall_times.min() / self.base.wall_times.max() - 1
        return self.exceeds(limit) and bool(least > limit or not self.wall.is_noise[0])


def _useful_s(run: Profile) -> float:
    if not run.in_seconds:
        return 0
    on_cpus = run.locations.is_cpu.all()
    return float(run.category_totals[Category.WORK]) if on_cpus else run.total("useful::time")


def _unrecorded(run: Profile) -> Floats:
    tree, others = run.tree, run.locations.workers / max(run.locations.ranks, 1) - 1
    if not (others > 0 and run.in_seconds and tree.is_parallel.any()):
        return np.zeros(len(Category))
    is_serial = ~tree.in_parallel & ~tree.in_task
    on_masters = run.by_location(np.where(is_serial, run.category, -1), len(Category))
    return np.asarray(others * on_masters[:, run.locations.thread == 0].sum(axis=1))


def compare_times(base: Side, other: Side) -> Times:
    walls = np.concatenate([base.wall_times, other.wall_times])
    repeats = Comparison.of(walls, len(base.runs))
    unknown = np.full(len(Category), np.nan)
    runs = (*base.runs, *other.runs)
    categories = np.array([run.category_totals if run.in_seconds else unknown for run in runs])
    return Times(
        base,
        other,
        repeats,
        wall=repeats.compare(walls[:, None]),
        run=repeats.compare(np.array([[run.run_time_s] for run in runs], float)),
        total=repeats.compare(categories.sum(axis=1, keepdims=True)),
        categories=repeats.compare(categories),
    )
