"""Finds the few tasks that took far longer than their kind, as preempted ones do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cubetools.analysis.tasks.sizing import (
    LEAST_TASKS_TO_COMPARE,
    LONGEST_PREEMPTION_S,
    OTHER_SIZE,
    TIME_SLICE_S,
)
from cubetools.analysis.tasks.statistics import Construct
from cubetools.analysis.tasks.task_graph import END, Records, TaskGraph
from cubetools.arrays import Floats, Int32s
from cubetools.runtime.kernels import kernel

# Where sizes spread more than this, long tasks are to be expected.
_MOST_P90_OVER_MEDIAN = 4.0
# Real work is correlated: a task does about as much as its children together, as in sorting,
# or as one that ended next to it on its thread. A preemption hits one task only.
_OVER_RELATED = 4.0


@contextmanager
def preemption_removed(graph: TaskGraph, constructs: Sequence[Construct]) -> Iterator[float]:
    """For a while, preempted steps take their construct's median time. Gives what that saves."""
    least_s = np.array([*map(_least_s, constructs), np.inf])
    found, own_s = np.empty((len(graph.tasks), 2), np.int32), graph.steps["own_s"]
    count = _find(graph.tasks, graph.steps, least_s, found)
    # Short interruptions count only beside one that took a whole time slice.
    number, steps = found[: count if (own_s[found[:count, 1]] > TIME_SLICE_S).any() else 0].T
    measured_s = own_s[steps]
    for each in (constructs[at] for at in np.unique(number)):
        each.preempted_s = float(measured_s[number == each.number].min())
        own_s[steps[number == each.number]] = each.percentiles["median_s"]
    yield float((measured_s - own_s[steps]).sum())
    own_s[steps] = measured_s


def _least_s(construct: Construct) -> float:
    median_s, p90_s = construct.percentiles["median_s"], construct.percentiles["p90_s"]
    is_regular = p90_s <= _MOST_P90_OVER_MEDIAN * median_s
    return (
        OTHER_SIZE * p90_s if is_regular and construct.tasks >= LEAST_TASKS_TO_COMPARE else np.inf
    )


@kernel
def _find(tasks: Records, steps: Records, least_s: Floats, found: Int32s) -> int:
    count = 0
    for number in range(len(tasks)):
        task = tasks[number]
        if not least_s[task.construct] < task.own_s < LONGEST_PREEMPTION_S:
            continue
        at = longest = task.first_step
        children_s = neighbour_s = 0.0
        while steps[at].then > END:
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
