"""What the tasks of a graph would take without being measured."""

import numpy as np

from cubetools.analysis.tasks.cost import uninstrumented_work
from cubetools.analysis.tasks.graph.sizes import segments_of
from cubetools.analysis.tasks.sizing import LONGEST_PREEMPTION_S
from cubetools.analysis.tasks.statistics import Construct, TaskStatistics
from cubetools.analysis.tasks.task_graph import END, IMPLICIT, Records, TaskGraph
from cubetools.arrays import Bytes, Floats, Int32s, Ints
from cubetools.runtime.kernels import inlined, kernel

# Page faults in the trace's own buffer, and the scheduler, can outweigh tiny tasks many times.
_MANY_TASKS = 1000
_TINY_S = 1e-5
_DISTURBED_OVER_P90 = 3.0
_OVER_RELATED = 4.0
# Disturbances strike inner tasks too. Where only leaves are long, it can be work.
_LEAVES_OVER_INNER = 10.0
# In a shorter interval, the events' cost varies more between threads than the work could.
_RESOLVED_OVER_TIMER = 8.0
_BULKS = 32

_uninstrumented_work = inlined(uninstrumented_work)


def remove_overhead(graph: TaskGraph, stats: TaskStatistics) -> None:
    """Takes the cost of the events, and what disturbed tiny tasks, off the graph's steps.

    Afterwards, tasks have their `size_s` and their bulk, and constructs their `tasks_by_bulk`.
    """
    tasks, own_s = graph.tasks, graph.tasks["own_s"].copy()
    usual_s = np.array([*map(_usual_s, stats.constructs), (np.inf, np.inf)])
    in_leaves_s, in_others_s = _replace_outliers(graph.order, tasks, graph.steps, usual_s, own_s)
    busy_s = sum(times.busy_s.sum() for times in stats.thread_times)
    if in_leaves_s > max(_LEAVES_OVER_INNER * in_others_s, busy_s / 2):
        own_s[:] = tasks["own_s"]
    _scale_steps(tasks, graph.steps, own_s, stats.timer_s, np.zeros((len(usual_s), 2, 2)))
    del own_s
    by_bulk = np.zeros((len(usual_s), 2, _BULKS), np.int64)
    # Only the rows of depths that occur are ever touched.
    _add_up(graph.order, tasks, graph.bulks, np.zeros((len(tasks) + 2, 3)), by_bulk)
    for each in stats.constructs:
        each.tasks_by_bulk = by_bulk[each.number]


def _usual_s(construct: Construct) -> tuple[float, float]:
    """The median own time, and the longest that is believed of a leaf."""
    median_s, p90_s = construct.percentiles["median_s"], construct.percentiles["p90_s"]
    are_tiny = construct.tasks >= _MANY_TASKS and 0 < p90_s < _TINY_S
    return median_s, _DISTURBED_OVER_P90 * p90_s if are_tiny else np.inf


@inlined
def _has_few_descendants(order: Int32s, tasks: Records, place: int) -> bool:
    for later in range(place + 1, min(place + _MANY_TASKS, len(order))):
        if tasks[order[later]].depth <= tasks[order[place]].depth:
            return True
    return place + _MANY_TASKS > len(order)


@kernel
def _replace_outliers(
    order: Int32s, tasks: Records, steps: Records, usual_s: Floats, own_s: Records
) -> tuple[float, float]:
    """Mends `own_s`, and gives the time that it took from leaves and from other tasks."""
    in_leaves_s = in_others_s = 0.0
    for place in range(len(order) - 1, -1, -1):
        task = order[place]
        construct = tasks[task].construct
        if not usual_s[construct, 1] < own_s[task] < LONGEST_PREEMPTION_S:
            continue
        at, children_s, is_leaf = tasks[task].first_step, 0.0, True
        while steps[at].then > END:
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
def _scale_steps(
    tasks: Records, steps: Records, own_s: Records, timer_s: float, pools: Floats
) -> None:
    """Unresolved tasks get the mean segment of their kind: by construct, and one or more."""
    for is_summing in (True, False):
        for number, task in enumerate(tasks):
            time_s, segments = float(own_s[number]), segments_of(task, steps)
            is_unresolved = time_s < _RESOLVED_OVER_TIMER * timer_s * segments
            pool = task.construct, int(segments > 1)
            if is_unresolved and task.construct != IMPLICIT:
                if is_summing:
                    pools[pool][0] += time_s
                    pools[pool][1] += segments
                else:
                    time_s = segments * pools[pool][0] / pools[pool][1]
            if is_summing:
                continue
            scale = _uninstrumented_work(time_s, segments, timer_s) / max(task.own_s, 1e-15)
            task.own_s *= scale
            at = task.first_step
            steps[at].own_s *= scale
            while steps[at].then > END:
                at += 1
                steps[at].own_s *= scale


@kernel
def _add_up(order: Int32s, tasks: Records, bulks: Bytes, sums: Floats, by_bulk: Ints) -> None:
    """Backwards, a task comes right after its descendants, so one row of sums a depth will do."""
    for number in order[::-1]:
        task = tasks[number]
        row = task.depth + 1
        size_s, count = task.own_s + sums[row + 1, 0], sums[row + 1, 1] + 1
        bulk = 0
        while count >= 2 << bulk:
            bulk += 1
        task.size_s, bulks[number] = size_s, bulk
        by_bulk[task.construct, 0, bulk] += int(sums[row + 1, 2])
        by_bulk[task.construct, 1, bulk] += 1
        sums[row + 1] = 0
        sums[row, 0] += size_s
        sums[row, 1] += count
        sums[row, 2] += 1
