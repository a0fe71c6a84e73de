"""Takes out what Scalasca's `square` adds to a profile, so that both give the same answers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import NodeKind
from cubetools.profile.metric import IDLE_THREADS, ChangedRows, Metric, Rows
from cubetools.profile.profile import Profile

_ROUNDING = 1e-12


def as_measured(summary: Profile) -> Profile:
    """`square` books idle threads as time, and the visits and bytes of tasks to the root."""
    is_inclusive = summary.has("visits") and summary.metrics["visits"].stored_inclusive
    root_has_tasks = is_inclusive and _root_counts_tasks(summary)

    def measured(metric: Metric) -> Rows:
        rows = summary.rows(metric)
        if metric.name == "time" and summary.has_idle_threads:
            return _less(rows, summary.rows(summary.metrics[IDLE_THREADS]).read)
        is_count = metric.name == "visits" or metric.unit == "bytes"
        if is_count and metric.stored_inclusive and root_has_tasks:
            in_tasks = rows.read(np.flatnonzero(summary.tree.kind == NodeKind.TASK)).sum(axis=0)
            return _less(rows, lambda nodes: np.outer(nodes == 0, in_tasks))
        return rows

    return (
        replace(summary, rows=measured) if summary.has_idle_threads or root_has_tasks else summary
    )


def with_roots_own_time(profile: Profile) -> Profile:
    """CubeLib makes times exclusive by taking `TASKS` from the root, whose time never had it."""
    if not profile.has("time") or profile.metrics["time"].stored_inclusive:
        return profile
    time = profile.rows(profile.metrics["time"])
    in_tasks = sum(
        block.sum(axis=0) for _, block in time.scan(np.flatnonzero(profile.tree.in_task))
    )
    restored = _less(time, lambda nodes: -np.outer(nodes == 0, in_tasks))
    return replace(
        profile, rows=lambda metric: restored if metric.name == "time" else profile.rows(metric)
    )


def _root_counts_tasks(summary: Profile) -> bool:
    is_task = summary.tree.kind == NodeKind.TASK
    if not is_task.any() or summary.tree.in_task[0]:
        return False
    in_tasks = summary.totals("visits", inclusive=True)[is_task].sum()
    return bool(summary.totals("visits")[0] > in_tasks)


def _less(whole: Rows, read_part: Callable[[Ints], Floats]) -> Rows:
    def subtract(nodes: Ints, block: Floats) -> Floats:
        rest = block - read_part(nodes)
        rest[np.abs(rest) <= _ROUNDING * np.abs(block)] = 0
        return rest

    return ChangedRows(whole, subtract)
