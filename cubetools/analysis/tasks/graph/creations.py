"""Counts who creates whom in a task graph."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.analysis.tasks.graph.model import (
    END,
    IMPLICIT,
    TASKWAIT,
    Indexes,
    TaskGraph,
)
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import kernel


class CreationCounts(NamedTuple):
    """Matrices go from a creator's construct, or from implicit tasks (last), to a child's.

    A batch is what one task creates between two of its waits.
    """

    created: Ints
    batches: Ints
    together: Ints
    """From the construct that opens a batch to those in it."""
    implicit_rounds: Ints
    """By construct, summed over barrier intervals, the most batches of one implicit task."""
    repeated_waits: Ints
    """By construct, how often its creator waited again with nothing created in between."""
    waits: Ints
    """By construct, and last for implicit tasks, the taskwaits that they passed."""
    created_by_thread: Floats
    interval_own_s: Floats
    interval_constructs: Indexes
    """Pairs of an interval and a construct that ran in it."""


def count_creations(graph: TaskGraph, constructs: int, first_tasks: Ints) -> CreationCounts:
    matrices = np.zeros((3, constructs + 1, constructs), np.int64)
    counts = CreationCounts(
        created=matrices[0],
        batches=matrices[1],
        together=matrices[2],
        implicit_rounds=np.zeros(constructs, np.int64),
        repeated_waits=np.zeros(constructs, np.int64),
        waits=np.zeros(constructs + 1, np.int64),
        created_by_thread=np.zeros((constructs, len(first_tasks) - 1)),
        interval_own_s=np.zeros(len(graph.intervals.rank)),
        interval_constructs=np.empty((len(graph.tasks), 2), np.int32),
    )
    seen = np.full((5, constructs), -1)
    arrays = (graph.order, graph.tasks, graph.steps, graph.intervals.bounds, first_tasks)
    pairs = _count_creations(arrays, tuple(counts), seen)
    return counts._replace(interval_constructs=counts.interval_constructs[:pairs].copy())


@kernel
def _count_creations(arrays: Any, counts: Any, seen: Ints) -> int:
    order, tasks, steps, bounds, first_tasks = arrays
    created, batches, together, rounds, repeated_waits, waits, by_thread, own_s, pairs = counts
    # By construct: where it was last seen, its batches in this implicit task, and their maximum.
    last_batch, last_implicit, last_interval, own_rounds, most_rounds = 0, 1, 2, 3, 4
    implicit, interval, batch, thread, paired = -1, -1, 0, 0, 0
    for number in order:
        creator = tasks[number].construct
        if creator == IMPLICIT:
            implicit += 1
            interval += implicit == bounds[interval + 1]
        own_s[interval] += tasks[number].own_s
        while number < first_tasks[thread]:
            thread -= 1
        while number >= first_tasks[thread + 1]:
            thread += 1
        at, opener, child = tasks[number].first_step, -1, -1
        while steps[at].then != END:
            then = steps[at].then
            at += 1
            if then < 0:
                waits[creator] += then == TASKWAIT
                if opener < 0 <= child and then == steps[at - 2].then == TASKWAIT:
                    repeated_waits[child] += 1
                opener = -1
                continue
            child = tasks[then].construct
            created[creator, child] += 1
            by_thread[child, thread] += 1
            if opener < 0:
                opener, batch = child, batch + 1
            if seen[last_batch, child] == batch:
                continue
            seen[last_batch, child] = batch
            batches[creator, child] += 1
            together[opener, child] += 1
            if seen[last_interval, child] != interval:
                seen[last_interval, child], seen[most_rounds, child] = interval, 0
                pairs[paired, 0], pairs[paired, 1] = interval, child
                paired += 1
            if creator == IMPLICIT:
                if seen[last_implicit, child] != implicit:
                    seen[last_implicit, child], seen[own_rounds, child] = implicit, 0
                seen[own_rounds, child] += 1
                if seen[own_rounds, child] > seen[most_rounds, child]:
                    seen[most_rounds, child] += 1
                    rounds[child] += 1
    return paired
