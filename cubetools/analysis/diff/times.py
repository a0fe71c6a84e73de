"""Both sides' runs, their times, and whether a difference stands out from the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from cubetools.analysis.runs.computation import Computation
from cubetools.analysis.runs.repeats import gate_noise, middle
from cubetools.arrays import Floats, Ints
from cubetools.profile.counters import useful_counts
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.units import counted

PerItem: TypeAlias = Any
"""An array with an entry for each item that was compared or, of one item, a NumPy scalar."""

# 1.05 ÷ 1 − 1 is a little more than 0.05 in floating point.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Change:
    base: PerItem
    other: PerItem
    noise: PerItem
    """The largest difference that the repeats' scatter explains. NaN without repeats."""

    @cached_property
    def delta(self) -> PerItem:
        return self.other - self.base

    @property
    def relative(self) -> PerItem:
        return self.delta / np.where(self.base > 0, self.base, np.nan)

    @property
    def is_noise(self) -> PerItem:
        return np.abs(self.delta) <= self.noise

    @property
    def significant(self) -> PerItem:
        """None where there are no repeats to tell."""
        return np.where(np.isnan(self.noise + self.delta), np.array(None), ~self.is_noise).tolist()

    def __getitem__(self, items: int | slice | list[Category] | Ints) -> "Change":
        return Change(self.base[items], self.other[items], self.noise[items])


class Side:
    """One run, or the repeats of one."""

    def __init__(self, runs: Sequence[Profile]) -> None:
        self.runs, self.locations = runs, runs[0].locations
        self.workers = max(self.locations.workers, 1)
        self.subject = runs[0].subject + (f" ({counted(len(runs), 'run')})" if runs[1:] else "")
        self.wall_times = np.array([run.wall_time_s for run in runs], float)
        self.middle = middle(self.wall_times)
        self.typical = runs[int(self.middle[0])]


class Times:
    def __init__(self, base: Sequence[Profile], other: Sequence[Profile]) -> None:
        self.base, self.other, self.runs = Side(base), Side(other), [*base, *other]
        unknown = np.full(len(Category), np.nan)
        by_category = [run.category_totals if run.in_seconds else unknown for run in self.runs]
        self.categories = self.compare(by_category)
        pairs = zip(self.runs, by_category, strict=True)
        self.totals = self.compare([(r.wall_time_s, own.sum(), r.run_time_s) for r, own in pairs])
        # Wall time, time over all locations, and wall time without start-up and shutdown.
        self.wall, self.total, self.run = self.totals[0], self.totals[1], self.totals[2]
        self.are_known = bool(np.isfinite(self.wall.delta))

    def compare(self, rows: Sequence[Any]) -> Change:
        """From a row for each run. Values are those of the runs of median wall time, and add up."""
        base, other = np.split(np.array(rows, float), [len(self.base.runs)])
        means = base[self.base.middle].mean(axis=0), other[self.other.middle].mean(axis=0)
        return Change(*means, gate_noise(base, other))

    @cached_property
    def unrecorded(self) -> Change:
        """The time of threads outside parallel regions, by the `Category` of their master's."""
        return self.compare([_unrecorded(run) for run in self.runs])

    @cached_property
    def computation(self) -> tuple[Computation, Computation]:
        """The base's and the other's."""
        change = self.compare([(*useful_counts(run), _useful_s(run)) for run in self.runs])
        sides = np.nan_to_num([change.base, change.other]).tolist()
        base, other = (Computation(count or None, cycles or None, s) for count, cycles, s in sides)
        return base, other

    def exceeds(self, limit: float) -> bool:
        """Whether the median wall time rose by more than this fraction."""
        return bool(self.wall.relative > limit + _ROUNDING)

    def fails(self, limit: float) -> bool:
        """Whether it did so beyond doubt: beyond the noise, or in every pair of runs."""
        least = self.other.wall_times.min() / self.base.wall_times.max() - 1
        return self.exceeds(limit) and bool(least > limit or not self.wall.is_noise)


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
