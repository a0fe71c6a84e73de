"""Finds the few tasks that took far longer than their kind, as interrupted ones do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cubetools.analysis.tasks.sizing import (
    LEAST_TASKS_TO_COMPARE,
    LONGEST_PREEMPTION_S,
    OTHER_SIZE,
    TIME_SLICE_S,
)
from cubetools.analysis.tasks.statistics import Construct, TaskStatistics
from cubetools.analysis.tasks.task_graph import END, Records, TaskGraph
from cubetools.arrays import Floats, Int32s
from cubetools.runtime.kernels import inlined, kernel

# Where sizes spread more than this, long tasks are to be expected.
_MOST_P90_OVER_MEDIAN = 4.0
# Page faults in the trace's own buffer, and the scheduler, can outweigh tiny tasks many times.
_MANY_TASKS, _TINY_S = 1000, 1e-5
_DISTURBED_OVER_P90 = 3.0
# Real work is correlated: a task does about as much as its children together, as in sorting,
# or as one that ended next to it on its thread. An interruption hits one task only.
_OVER_RELATED = 4.0
# Disturbances strike inner tasks too. Where only leaves are long, it can be work.
_LEAVES_OVER_INNER = 10.0

_OUTLIER = np.dtype([("task", "i4"), ("step", "i4"), ("is_leaf", "?"), ("is_isolated", "?")])
"""`step` is its longest. It is isolated if no task near it is long, and few lie below it."""


@contextmanager
def preemption_removed(graph: TaskGraph, constructs: Sequence[Construct]) -> Iterator[float]:
    """For a while, preempted steps take their construct's median time. Gives what that saves."""
    median_s, p90_s, tasks = _usual(constructs)
    is_regular = (p90_s <= _MOST_P90_OVER_MEDIAN * median_s) & (tasks >= LEAST_TASKS_TO_COMPARE)
    found = _outliers(graph, np.where(is_regular, OTHER_SIZE * p90_s, np.inf))
    own_s = graph.steps["own_s"]
    # Short interruptions count only beside one that took a whole time slice.
    if not (own_s[found["step"]] > TIME_SLICE_S).any():
        found = found[:0]
    measured_s, construct = own_s[found["step"]], graph.tasks["construct"][found["task"]]
    for at in np.unique(construct).tolist():
        constructs[at].preempted_s = float(measured_s[construct == at].min())
    own_s[found["step"]] = median_s[construct]
    yield float((measured_s - median_s[construct]).sum())
    own_s[found["step"]] = measured_s


def remove_disturbances(graph: TaskGraph, stats: TaskStatistics) -> None:
    """Among many tiny tasks, isolated long steps take their construct's median time."""
    median_s, p90_s, tasks = _usual(stats.constructs)
    are_tiny = (tasks >= _MANY_TASKS) & (p90_s > 0) & (p90_s < _TINY_S)
    found = _outliers(graph, np.where(are_tiny, _DISTURBED_OVER_P90 * p90_s, np.inf))
    found = found[found["is_isolated"]]
    usual_s = median_s[graph.tasks["construct"][found["task"]]]
    excess_s = np.maximum(graph.steps["own_s"][found["step"]] - usual_s, 0)
    in_others_s, in_leaves_s = np.bincount(found["is_leaf"], excess_s, minlength=2)
    busy_s = sum(times.busy_s.sum() for times in stats.thread_times)
    if in_leaves_s <= max(_LEAVES_OVER_INNER * in_others_s, busy_s / 2):
        graph.tasks["own_s"][found["task"]] -= excess_s
        graph.steps["own_s"][found["step"]] -= excess_s


def _usual(constructs: Sequence[Construct]) -> Floats:
    rows = [(e.percentiles["median_s"], e.percentiles["p90_s"], e.tasks) for e in constructs]
    return np.array(rows).T


def _outliers(graph: TaskGraph, least_s: Floats) -> Records:
    """Of the tasks above a time for each construct."""
    found = np.empty(len(graph.tasks), _OUTLIER)
    return found[: _find(graph.order, graph.tasks, graph.steps, np.append(least_s, np.inf), found)]


@inlined
def _has_few_descendants(order: Int32s, tasks: Records, place: int) -> bool:
    for later in range(place + 1, min(place + _MANY_TASKS, len(order))):
        if tasks[order[later]].depth <= tasks[order[place]].depth:
            return True
    return place + _MANY_TASKS > len(order)


@kernel
def _find(order: Int32s, tasks: Records, steps: Records, least_s: Floats, found: Records) -> int:
    count = 0
    for place, number in enumerate(order):
        task = tasks[number]
        if not least_s[task.construct] < task.own_s < LONGEST_PREEMPTION_S:
            continue
        at = longest = task.first_step
        is_leaf, related_s = True, 0.0
        while steps[at].then > END:
            if steps[at].then >= 0:
                is_leaf, related_s = False, related_s + tasks[steps[at].then].own_s
            at += 1
            longest = at if steps[at].own_s > steps[longest].own_s else longest
        before, after = tasks[number - 1], tasks[(number + 1) % len(tasks)]
        for neighbour in (before, after):
            if neighbour.construct == task.construct:
                related_s = max(related_s, neighbour.own_s)
        if steps[longest].own_s > _OVER_RELATED * related_s:
            outlier, near_s = found[count], max(related_s, before.own_s, after.own_s)
            outlier.task, outlier.step, outlier.is_leaf = number, longest, is_leaf
            is_alone = task.own_s > least_s[task.construct] + _OVER_RELATED * near_s
            outlier.is_isolated = is_alone and _has_few_descendants(order, tasks, place)
            count += 1
    return count
