"""Finds the few tasks that took far longer than their kind, as preempted ones do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cubetools.analysis.tasks.graph.model import END, PERCENTILES, Indexes, Records, TaskGraph
from cubetools.analysis.tasks.graph.sizes import Sizes
from cubetools.analysis.tasks.sizing import (
    LEAST_TASKS_TO_COMPARE,
    LONGEST_PREEMPTION_S,
    OTHER_SIZE,
    TIME_SLICE_S,
)
from cubetools.arrays import Floats
from cubetools.runtime.kernels import kernel

# Where sizes spread more than this, long tasks are to be expected.
_MOST_P90_OVER_MEDIAN = 4.0
# Real work is correlated: a task does about as much as its children together, as in sorting,
# or as one that ended next to it on its thread. A preemption hits one task only.
_OVER_RELATED = 4.0


def preempted_steps(graph: TaskGraph, sizes: Sequence[Sizes]) -> Indexes:
    """Rows of a construct, and the longest step of one of its preempted tasks.

    Short interruptions count only beside one that took a whole time slice.
    """
    least_s = np.array([*map(_least_s, sizes), np.inf])
    found = np.empty((len(graph.tasks), 2), np.int32)
    longest_s = np.array([each.percentiles[-1] for each in sizes])
    if (longest_s > np.maximum(least_s[:-1], TIME_SLICE_S)).any():
        count = _find(graph.tasks, graph.steps, least_s, found)
        if graph.steps["own_s"][found[:count, 1]].max(initial=0) > TIME_SLICE_S:
            return found[:count].copy()
    return found[:0].copy()


@contextmanager
def at_usual_times(graph: TaskGraph, sizes: Sequence[Sizes], preempted: Indexes) -> Iterator[float]:
    """For a while, those steps take their construct's median time. Gives what that saves."""
    construct, step = preempted.T
    own_s = graph.steps["own_s"]
    measured_s = own_s[step]
    own_s[step] = np.array([_percentile(each, 50) for each in sizes])[construct]
    yield float((measured_s - own_s[step]).sum())
    own_s[step] = measured_s


def _percentile(sizes: Sizes, percent: int) -> float:
    return float(sizes.percentiles[1 + PERCENTILES.index(percent)])


def _least_s(sizes: Sizes) -> float:
    is_regular = _percentile(sizes, 90) <= _MOST_P90_OVER_MEDIAN * _percentile(sizes, 50)
    is_comparable = is_regular and sizes.tasks.sum() >= LEAST_TASKS_TO_COMPARE
    return OTHER_SIZE * _percentile(sizes, 90) if is_comparable else np.inf


@kernel
def _find(tasks: Records, steps: Records, least_s: Floats, found: Indexes) -> int:
    count = 0
    for number in range(len(tasks)):
        task = tasks[number]
        if not least_s[task.construct] < task.own_s < LONGEST_PREEMPTION_S:
            continue
        at = longest = task.first_step
        children_s = neighbour_s = 0.0
        while steps[at].then != END:
            children_s += tasks[steps[at].then].own_s if steps[at].then >= 0 else 0
            at += 1
            longest = at if steps[at].own_s > steps[longest].own_s else longest
        for neighbour in (tasks[number - 1], tasks[(number + 1) % len(tasks)]):
            if neighbour.construct == task.construct:
                neighbour_s = max(neighbour_s, neighbour.own_s)
        if steps[longest].own_s > _OVER_RELATED * max(children_s, neighbour_s):
            found[count, 0], found[count, 1] = task.construct, longest
            count += 1
    return count
