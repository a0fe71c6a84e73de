"""The longest chain of own times through creations, taskwaits, taskgroups and barriers."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.analysis.tasks.graph.model import (
    END,
    GROUP_BEGIN,
    GROUP_END,
    IMPLICIT,
    STRETCHES,
    TASKWAIT,
    Indexes,
    Records,
    Singles,
    Stretch,
    TaskGraph,
)
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import inlined, kernel

# A taskwait waits for a child's own end; a taskgroup or barrier for the end of all below it.
_OWN_END, _LAST_END = 0, 1


class LongestChains(NamedTuple):
    by_interval_s: Singles
    """By barrier interval, by explicit and implicit tasks, and by `Stretch`."""
    by_construct_s: Floats
    tasks: Ints
    """In both, the entry after the last construct is for the implicit tasks."""

    @property
    def span_s(self) -> Floats:
        """By barrier interval."""
        return np.asarray(self.by_interval_s.sum(axis=(1, 2), dtype=np.float64))


def longest_chains(graph: TaskGraph, constructs: int) -> LongestChains:
    tasks, steps, intervals = graph.tasks, graph.steps, graph.intervals
    # Only as much of the scratch arrays is touched as the longest task has steps.
    scratch = (np.empty(len(steps), np.int32), np.empty((len(steps), 2)))
    # A last end is written only where it is the later one, so mostly its memory is never touched.
    ends = np.zeros((2, len(tasks)), np.float32)
    _measure(graph.order, tasks, steps, ends, scratch)
    reach = ends[:, intervals.implicits].max(axis=0)
    interval = np.repeat(np.arange(len(intervals.rank)), np.diff(intervals.bounds))
    longest = np.lexsort((reach, interval))[intervals.bounds[1:] - 1]
    chains = LongestChains(
        np.zeros((len(longest), 2, len(Stretch)), np.float32),
        np.zeros(constructs + 1),
        np.zeros(constructs + 1, np.int64),
    )
    to_do, sums_s = np.empty((len(tasks), 2), np.int32), np.zeros((2, len(Stretch)))
    _trace_back(intervals.implicits[longest], tasks, steps, ends, scratch, to_do, sums_s, *chains)
    return chains


@inlined
def _walk(first: int, steps: Records, ends: Singles, scratch: Any) -> tuple[float, float, int, int]:
    """A task's own end and its last end, its last step, and the creation behind the last end.

    For each step that had to wait, `waited_for` gets the creation that it waited for.
    """
    waited_for, outer = scratch
    now = child_end = last_end = 0.0
    child_step = last_step = -1
    at, groups = first, 0
    while True:
        then = steps[at].then
        now += steps[at].own_s
        waited_for[at - first] = -1
        if then >= 0:
            end = now + ends[_OWN_END, then]
            if end > child_end:
                child_end, child_step = end, at
            end = max(end, now + ends[_LAST_END, then])
            if end > last_end:
                last_end, last_step = end, at
        elif then == TASKWAIT:
            if child_end > now:
                now, waited_for[at - first] = child_end, child_step
        elif then == GROUP_BEGIN:
            outer[groups, 0], outer[groups, 1] = last_end, last_step
            last_end, last_step, groups = 0.0, -1, groups + 1
        elif then == GROUP_END:
            if last_end > now:
                now, waited_for[at - first] = last_end, last_step
            groups -= 1
            last_end, last_step = outer[groups, 0], int(outer[groups, 1])
        elif then == END:
            # A taskgroup around a barrier is still open at the end of an implicit task.
            for group in range(groups):
                if outer[group, 0] > last_end:
                    last_end, last_step = outer[group, 0], int(outer[group, 1])
            return now, max(now, last_end), at, last_step if last_end > now else -1
        at += 1


@kernel
def _measure(order: Indexes, tasks: Records, steps: Records, ends: Singles, scratch: Any) -> None:
    for at in range(len(order) - 1, -1, -1):
        task = order[at]
        own_end, last_end, _, _ = _walk(tasks[task].first_step, steps, ends, scratch)
        ends[_OWN_END, task] = own_end
        if last_end > own_end:
            ends[_LAST_END, task] = last_end


@kernel
def _trace_back(
    implicits: Indexes,
    tasks: Records,
    steps: Records,
    ends: Singles,
    scratch: Any,
    to_do: Indexes,
    sums_s: Floats,
    by_interval_s: Singles,
    by_construct_s: Floats,
    count: Ints,
) -> None:
    waited_for = scratch[0]
    for interval, implicit in enumerate(implicits):
        to_do[0, 0], to_do[0, 1], top = implicit, _LAST_END, 1
        while top:
            top -= 1
            task, end = tasks[to_do[top, 0]], to_do[top, 1]
            first = task.first_step
            _, _, at, last_step = _walk(first, steps, ends, scratch)
            waited_for[at - first] = last_step if end == _LAST_END else -1
            count[task.construct] += 1
            while at >= first:
                creation = waited_for[at - first]
                if creation >= 0:
                    to_do[top, 0] = steps[creation].then
                    to_do[top, 1] = _OWN_END if steps[at].then == TASKWAIT else _LAST_END
                    top, at = top + 1, creation
                before = min(steps[at - 1].then, 0) if at > first else END
                stretch = STRETCHES[before, min(steps[at].then, 0)]
                sums_s[int(task.construct == IMPLICIT), stretch] += steps[at].own_s
                by_construct_s[task.construct] += steps[at].own_s
                at -= 1
        for cell in np.ndindex(sums_s.shape):
            by_interval_s[interval][cell], sums_s[cell] = sums_s[cell], 0
