"""The longest chain of own times through creations, taskwaits, taskgroups and barriers."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from cubetools.analysis.tasks.task_graph import (
    END,
    GROUP_BEGIN,
    GROUP_END,
    IMPLICIT,
    TASKWAIT,
    Records,
    TaskGraph,
)
from cubetools.arrays import Floats, Int32s, Ints
from cubetools.runtime.kernels import inlined, kernel


class Stretch(IntEnum):
    """Where a step's own time lies among its task's creations and waits."""

    BESIDE_OTHERS = 0
    """No task of its own has to wait for it, nor it for one."""
    BETWEEN_CREATIONS = 1
    BEFORE_CREATING = 2
    AFTER_WAITING = 3


STRETCHES = np.zeros((5, 5), np.int8)
"""By how the step before and the step itself end. A creation is 0, and a task's start `END`."""
STRETCHES[[TASKWAIT, GROUP_END]] = Stretch.AFTER_WAITING
STRETCHES[:, [0, GROUP_BEGIN]] = Stretch.BEFORE_CREATING
STRETCHES[0, 0] = Stretch.BETWEEN_CREATIONS

# A taskwait waits for a child's own end; a taskgroup or barrier for the end of all below it.
_OWN_END, _LAST_END = 0, 1


class LongestChains(NamedTuple):
    by_interval_s: Floats
    """By barrier interval, by explicit and implicit tasks, and by `Stretch`."""
    by_construct_s: Floats
    tasks: Ints
    """In both, the entry after the last construct is for the implicit tasks."""


def longest_chains(graph: TaskGraph, constructs: int) -> LongestChains:
    tasks, steps, implicits = graph.tasks, graph.steps, graph.implicits["task"]
    # Only as much of the scratch arrays is touched as the longest task has steps.
    scratch = (np.empty(len(steps), np.int32), np.empty((len(steps), 2)))
    # A last end is written only where it is the later one, so mostly its memory is never touched.
    ends = np.zeros((2, len(tasks)), np.float32)
    _measure(graph.order, tasks, steps, ends, scratch)
    interval = np.repeat(np.arange(len(graph.rank)), np.diff(graph.bounds))
    longest = np.lexsort((ends[:, implicits].max(axis=0), interval))[graph.bounds[1:] - 1]
    chains = LongestChains(
        np.zeros((len(longest), 2, len(Stretch))),
        np.zeros(constructs + 1),
        np.zeros(constructs + 1, np.int64),
    )
    _trace_back(implicits[longest], tasks, steps, ends, scratch, chains)
    return chains


@inlined
def _walk(first: int, steps: Records, ends: Records, scratch: Any) -> tuple[float, float, int, int]:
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
        else:
            # A taskgroup around a barrier is still open at the end of an implicit task.
            for group in range(groups):
                if outer[group, 0] > last_end:
                    last_end, last_step = outer[group, 0], int(outer[group, 1])
            return now, max(now, last_end), at, last_step if last_end > now else -1
        at += 1


@kernel
def _measure(order: Int32s, tasks: Records, steps: Records, ends: Records, scratch: Any) -> None:
    for at in range(len(order) - 1, -1, -1):
        task = order[at]
        own_end, last_end, _, _ = _walk(tasks[task].first_step, steps, ends, scratch)
        ends[_OWN_END, task] = own_end
        if last_end > own_end:
            ends[_LAST_END, task] = last_end


@kernel
def _trace_back(
    implicits: Ints, tasks: Records, steps: Records, ends: Records, scratch: Any, chains: Any
) -> None:
    waited_for = scratch[0]
    for interval, implicit in enumerate(implicits):
        to_do = [(implicit, _LAST_END)]
        while to_do:
            number, end = to_do.pop()
            first, construct = tasks[number].first_step, tasks[number].construct
            by_stretch_s = chains.by_interval_s[interval, int(construct == IMPLICIT)]
            _, _, at, last_step = _walk(first, steps, ends, scratch)
            waited_for[at - first] = last_step if end == _LAST_END else -1
            chains.tasks[construct] += 1
            while at >= first:
                creation = waited_for[at - first]
                if creation >= 0:
                    end = _OWN_END if steps[at].then == TASKWAIT else _LAST_END
                    to_do.append((np.int64(steps[creation].then), end))
                    at = creation
                before = min(steps[at - 1].then, 0) if at > first else END
                by_stretch_s[STRETCHES[before, max(min(steps[at].then, 0), END)]] += steps[at].own_s
                chains.by_construct_s[construct] += steps[at].own_s
                at -= 1
