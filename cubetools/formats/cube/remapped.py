"""Takes out what Scalasca's `square` adds to a profile, so that both give the same answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import NodeKind
from cubetools.profile.metric import IDLE_THREADS, Metric, Rows
from cubetools.profile.profile import Profile

_ROUNDING = 1e-12


def as_measured(summary: Profile) -> Profile:
    """`square` books idle threads as time, and the visits and bytes of tasks to the root."""
    has_idle_threads = summary.has_idle_threads
    is_inclusive = summary.has("visits") and summary.metrics["visits"].stored_inclusive
    root_has_tasks = is_inclusive and _root_counts_tasks(summary)
    if not (has_idle_threads or root_has_tasks):
        return summary
    return replace(summary, rows=_Measured(summary, has_idle_threads, root_has_tasks))


def with_roots_own_time(profile: Profile) -> Profile:
    """CubeLib makes times exclusive by taking `TASKS` from the root, whose time never had it."""
    if not profile.has("time") or profile.metrics["time"].stored_inclusive:
        return profile
    time = profile.rows(profile.metrics["time"])
    in_tasks = sum(
        block.sum(axis=0) for _, block in time.scan(np.flatnonzero(profile.tree.in_task))
    )
    restored = _Difference(time, lambda nodes: -np.outer(nodes == 0, in_tasks))
    return replace(
        profile, rows=lambda metric: restored if metric.name == "time" else profile.rows(metric)
    )


def _root_counts_tasks(summary: Profile) -> bool:
    is_task = summary.tree.kind == NodeKind.TASK
    if not is_task.any() or summary.tree.in_task[0]:
        return False
    in_tasks = summary.totals("visits", inclusive=True)[is_task].sum()
    return bool(summary.totals("visits")[0] > in_tasks)


@dataclass(frozen=True)
class _Measured:
    summary: Profile
    has_idle_threads: bool
    root_has_tasks: bool

    def __call__(self, metric: Metric) -> Rows:
        rows = self.summary.rows(metric)
        if metric.name == "time" and self.has_idle_threads:
            return _Difference(rows, self.summary.rows(self.summary.metrics[IDLE_THREADS]).read)
        is_count = metric.name == "visits" or metric.unit == "bytes"
        if is_count and metric.stored_inclusive and self.root_has_tasks:
            in_tasks = rows.read(self._task_roots).sum(axis=0)
            return _Difference(rows, lambda nodes: np.outer(nodes == 0, in_tasks))
        return rows

    @cached_property
    def _task_roots(self) -> Ints:
        return np.flatnonzero(self.summary.tree.kind == NodeKind.TASK)


@dataclass(frozen=True)
class _Difference:
    whole: Rows
    read_part: Callable[[Ints], Floats]

    @property
    def nodes(self) -> Ints:
        return self.whole.nodes

    def scan(self, nodes: Ints | None = None) -> Iterator[tuple[Ints, Floats]]:
        return ((some, self._rest(some, block)) for some, block in self.whole.scan(nodes))

    def read(self, nodes: Ints) -> Floats:
        return self._rest(nodes, self.whole.read(nodes))

    def _rest(self, nodes: Ints, block: Floats) -> Floats:
        rest = block - self.read_part(nodes)
        rest[np.abs(rest) <= _ROUNDING * np.abs(block)] = 0
        return rest
