"""What the tasks of a graph would take without being measured."""

from typing import Any

import numpy as np

from cubetools.analysis.tasks.cost import uninstrumented_work
from cubetools.analysis.tasks.graph.outliers import remove_disturbances
from cubetools.analysis.tasks.graph.sizes import segments_of
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.analysis.tasks.task_graph import END, IMPLICIT, Records, TaskGraph
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import inlined, kernel

# In a shorter interval, the events' cost varies more between threads than the work could.
_RESOLVED_OVER_TIMER = 8.0
_BULKS = 32

_uninstrumented_work = inlined(uninstrumented_work)


def remove_overhead(graph: TaskGraph, stats: TaskStatistics) -> None:
    """Takes the cost of the events, and what disturbed tiny tasks, off the graph's steps.

    Afterwards, tasks have their `size_s` and their bulk, and constructs their `tasks_by_bulk`.
    """
    remove_disturbances(graph, stats)
    pools = np.zeros((len(stats.constructs), 2, 2))
    _pool_unresolved(graph.tasks, graph.steps, stats.timer_s, pools)
    by_bulk = np.zeros((len(stats.constructs) + 1, 2, _BULKS), np.int64)
    # Only the rows of depths that occur are ever touched.
    sums = np.zeros((len(graph.tasks) + 2, 3))
    arrays = (graph.order, graph.tasks, graph.steps, graph.bulks)
    _scale_and_add_up(arrays, stats.timer_s, pools, sums, by_bulk)
    for each in stats.constructs:
        each.tasks_by_bulk = by_bulk[each.number]


@inlined
def _is_unresolved(task: Any, segments: int, timer_s: float) -> bool:
    is_short: bool = task.own_s < _RESOLVED_OVER_TIMER * timer_s * segments
    return is_short and task.construct != IMPLICIT


@kernel
def _pool_unresolved(tasks: Records, steps: Records, timer_s: float, pools: Floats) -> None:
    """Sums their time and their segments: by construct, and by one segment or more."""
    for task in tasks:
        segments = segments_of(task, steps)
        if _is_unresolved(task, segments, timer_s):
            pools[task.construct, int(segments > 1), 0] += task.own_s
            pools[task.construct, int(segments > 1), 1] += segments


@inlined
def _scale(task: Any, steps: Records, timer_s: float, pools: Floats) -> float:
    """Gives the new own time. An unresolved task is taken to have its pool's mean segment."""
    time_s, segments = float(task.own_s), segments_of(task, steps)
    if _is_unresolved(task, segments, timer_s):
        kind = int(segments > 1)
        time_s = segments * pools[task.construct, kind, 0] / pools[task.construct, kind, 1]
    scale: float = _uninstrumented_work(time_s, segments, timer_s) / max(task.own_s, 1e-15)
    at = task.first_step
    steps[at].own_s *= scale
    while steps[at].then > END:
        at += 1
        steps[at].own_s *= scale
    return scale * float(task.own_s)


@kernel
def _scale_and_add_up(
    arrays: Any, timer_s: float, pools: Floats, sums: Floats, by_bulk: Ints
) -> None:
    """Backwards, a task comes right after its descendants, so one row of sums a depth will do."""
    order, tasks, steps, bulks = arrays
    for number in order[::-1]:
        task = tasks[number]
        row, below = task.depth + 1, task.depth + 2
        size_s, count = _scale(task, steps, timer_s, pools) + sums[below, 0], sums[below, 1] + 1
        bulk = 0
        while count >= 2 << bulk:
            bulk += 1
        task.size_s, bulks[number] = size_s, bulk
        by_bulk[task.construct, 0, bulk] += int(sums[below, 2])
        by_bulk[task.construct, 1, bulk] += 1
        sums[below, 0] = sums[below, 1] = sums[below, 2] = 0
        sums[row, 0] += size_s
        sums[row, 1] += count
        sums[row, 2] += 1
