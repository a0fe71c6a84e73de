"""What the tasks of a graph would take without being measured."""

from weakref import WeakKeyDictionary

import numpy as np

from cubetools.analysis.tasks.cost import uninstrumented_work
from cubetools.analysis.tasks.graph.model import (
    END,
    IMPLICIT,
    PERCENTILES,
    Indexes,
    Records,
    Singles,
)
from cubetools.analysis.tasks.graph.replay import SCALE_UNIT, TaskTimes
from cubetools.analysis.tasks.statistics import Construct, TaskStatistics
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import inlined, kernel

# Page faults in the trace's own buffer, and the scheduler, can outweigh tiny tasks many times.
_MANY_TASKS = 1000
_TINY_S = 1e-5
_DISTURBED_OVER_P90 = 3.0
_LONGEST_DISTURBANCE_S = 0.05
# Real work is correlated: a task does about as much as its children together, as in sorting,
# or as one that ended next to it on its thread. A disturbance hits one task only.
_OVER_RELATED = 4.0
# Disturbances strike inner tasks too. Where only leaves are long, it can be work.
_LEAVES_OVER_INNER = 10.0
# In a shorter interval, the events' cost varies more between threads than the work could.
_RESOLVED_OVER_TIMER = 8.0
_BLOCK = 2**16
_BULKS = 32

# All recursions of a run share them.
_known: WeakKeyDictionary[TaskStatistics, tuple[TaskTimes, Ints]] = WeakKeyDictionary()


def uninstrumented_times(stats: TaskStatistics) -> tuple[TaskTimes, Ints]:
    """Without the cost of the events, and without what disturbed tiny tasks.

    Also counts, by construct and bulk, the tasks' children and the tasks.
    """
    if stats not in _known:
        _known[stats] = _uninstrumented_times(stats)
    return _known[stats]


def _uninstrumented_times(stats: TaskStatistics) -> tuple[TaskTimes, Ints]:
    assert stats.traced
    graph, tasks = stats.traced.graph, stats.traced.graph.tasks
    # The sizes begin as own times.
    size_s, usual_s = (
        tasks["own_s"].copy(),
        np.array([*map(_usual_s, stats.constructs), (np.inf, np.inf)]),
    )
    in_leaves_s, in_others_s = _replace_outliers(graph.order, tasks, graph.steps, usual_s, size_s)
    busy_s = sum(times.busy_s.sum() for times in stats.thread_times)
    if in_leaves_s > max(_LEAVES_OVER_INNER * in_others_s, busy_s / 2):
        size_s[:] = tasks["own_s"]
    pools = np.zeros((2, len(usual_s), 2))
    _pool_unresolved(tasks, _RESOLVED_OVER_TIMER * stats.timer_s, size_s, pools)
    times = TaskTimes(np.empty(len(tasks), np.uint16), size_s, np.empty(len(tasks), np.uint8))
    for low in range(0, len(tasks), _BLOCK):
        block = slice(low, low + _BLOCK)
        measured_s = np.maximum(tasks["own_s"][block], 1e-15)
        work_s = uninstrumented_work(size_s[block], tasks["segments"][block], stats.timer_s)
        times.scale[block] = np.minimum(work_s / measured_s / SCALE_UNIT + 0.5, 2**16 - 1)
        size_s[block] = measured_s * SCALE_UNIT * times.scale[block]
    by_bulk = np.zeros((len(usual_s), 2, _BULKS), np.int64)
    # Only the rows of depths that occur are ever touched.
    _add_up(graph.order, tasks, size_s, times.bulk, np.zeros((len(tasks) + 2, 3)), by_bulk)
    return times, by_bulk


def _usual_s(construct: Construct) -> tuple[float, float]:
    """The median own time, and the longest that is believed of a leaf."""
    median_s, p90_s = (construct.percentiles[PERCENTILES.index(at)] for at in (50, 90))
    are_tiny = construct.tasks >= _MANY_TASKS and 0 < p90_s < _TINY_S
    return median_s, _DISTURBED_OVER_P90 * p90_s if are_tiny else np.inf


@inlined
def _has_few_descendants(order: Indexes, tasks: Records, place: int) -> bool:
    for later in range(place + 1, min(place + _MANY_TASKS, len(order))):
        if tasks[order[later]].depth <= tasks[order[place]].depth:
            return True
    return place + _MANY_TASKS > len(order)


@kernel
def _replace_outliers(
    order: Indexes, tasks: Records, steps: Records, usual_s: Floats, own_s: Singles
) -> tuple[float, float]:
    """Mends `own_s`, and gives the time that it took from leaves and from other tasks."""
    in_leaves_s = in_others_s = 0.0
    for place in range(len(order) - 1, -1, -1):
        task = order[place]
        construct = tasks[task].construct
        if not usual_s[construct, 1] < own_s[task] < _LONGEST_DISTURBANCE_S:
            continue
        at, children_s, is_leaf = tasks[task].first_step, 0.0, True
        while steps[at].then != END:
            if steps[at].then >= 0:
                children_s, is_leaf = children_s + own_s[steps[at].then], False
            at += 1
        before, after = tasks[task - 1], tasks[(task + 1) % len(tasks)]
        related_s = max(children_s, before.own_s, after.own_s)
        is_credible = own_s[task] <= usual_s[construct, 1] + _OVER_RELATED * related_s
        if not is_credible and _has_few_descendants(order, tasks, place):
            excess_s = own_s[task] - max(usual_s[construct, 0], children_s / 2)
            own_s[task] -= excess_s
            if is_leaf:
                in_leaves_s += excess_s
            else:
                in_others_s += excess_s
    return in_leaves_s, in_others_s


@kernel
def _pool_unresolved(tasks: Records, resolved_s: float, own_s: Singles, pools: Floats) -> None:
    """Gives them the mean segment of similar tasks: of one construct, with one segment or more."""
    sums_s, counts = pools[0], pools[1]
    for is_summing in (True, False):
        for at in range(len(tasks)):
            task = tasks[at]
            if own_s[at] < resolved_s * task.segments and task.construct != IMPLICIT:
                construct, is_split = task.construct, int(task.segments > 1)
                if is_summing:
                    sums_s[construct, is_split] += own_s[at]
                    counts[construct, is_split] += task.segments
                else:
                    own_s[at] = (
                        task.segments * sums_s[construct, is_split] / counts[construct, is_split]
                    )


@kernel
def _add_up(
    order: Indexes, tasks: Records, size_s: Singles, bulks: Records, sums: Floats, by_bulk: Ints
) -> None:
    """Backwards, a task comes right after its descendants, so one row of sums a depth will do."""
    for place in range(len(order) - 1, -1, -1):
        task = order[place]
        construct = tasks[task].construct
        row = 0 if construct == IMPLICIT else tasks[task].depth + 1
        whole_s, count = size_s[task] + sums[row + 1, 0], sums[row + 1, 1] + 1
        bulk = 0
        while count >= 2 << bulk:
            bulk += 1
        size_s[task], bulks[task] = whole_s, bulk
        by_bulk[construct, 0, bulk] += int(sums[row + 1, 2])
        by_bulk[construct, 1, bulk] += 1
        sums[row + 1, 0] = sums[row + 1, 1] = sums[row + 1, 2] = 0
        sums[row, 0] += whole_s
        sums[row, 1] += count
        sums[row, 2] += 1
