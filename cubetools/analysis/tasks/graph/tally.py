"""Sums over a task graph: by construct and depth, by thread, and by who creates whom."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.tasks.graph.model import (
    END,
    IMPLICIT,
    TASKWAIT,
    Indexes,
    Records,
    TaskGraph,
)
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import kernel

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class DepthSums:
    """One row for each construct and depth. Construct k has `first[k]` up to `first[k + 1]`."""

    first: Ints
    depth: Ints
    tasks: Ints
    sums: Floats
    """Own time, waiting and segments."""
    own_s: Singles
    """Each task's own time, row after row."""
    time_by_thread: Floats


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
    created_by_thread: Floats
    interval_work_s: Floats
    interval_constructs: Indexes
    """Pairs of an interval and a construct that ran in it."""


def keep_constructs_that_ran(tasks: Records, defined: int) -> Ints:
    """Numbers them without gaps, and gives their old numbers."""
    ran = np.zeros(defined + 1, np.bool_)
    _mark(tasks, ran)
    if not ran[:-1].all():
        _renumber(tasks, np.append(np.cumsum(ran[:-1]) - 1, IMPLICIT))
    return np.flatnonzero(ran[:-1])


@kernel
def _mark(tasks: Records, ran: Any) -> None:
    for task in range(len(tasks)):
        ran[tasks[task].construct] = True


@kernel
def _renumber(tasks: Records, numbers: Ints) -> None:
    for task in range(len(tasks)):
        tasks[task].construct = numbers[tasks[task].construct]


def sum_by_depth(tasks: Records, constructs: int, first_tasks: Ints) -> DepthSums:
    low, high = np.full(constructs + 1, 2**31), np.full(constructs + 1, -1)
    _depth_ranges(tasks, low, high)
    low, lengths = low[:-1], (high - low + 1)[:-1]
    first = np.append(0, np.cumsum(lengths))
    origin = first[:-1] - low
    counts, sums = np.zeros(first[-1], np.int64), np.zeros((first[-1], 3))
    by_thread = np.zeros((constructs, len(first_tasks) - 1))
    _sum(tasks, first_tasks, origin, counts, sums, by_thread)
    own_s = np.empty(counts.sum(), np.float32)
    _gather(tasks, origin, np.cumsum(counts) - counts, own_s)
    filled = np.flatnonzero(counts)
    depth = filled - np.repeat(origin, lengths)[filled]
    first = np.searchsorted(filled, first)
    return DepthSums(first, depth, counts[filled], sums[filled], own_s, by_thread)


@kernel
def _depth_ranges(tasks: Records, low: Ints, high: Ints) -> None:
    for at in range(len(tasks)):
        task = tasks[at]
        low[task.construct] = min(low[task.construct], task.depth)
        high[task.construct] = max(high[task.construct], task.depth)


@kernel
def _sum(
    tasks: Records, first_tasks: Ints, origin: Ints, counts: Ints, sums: Floats, by_thread: Floats
) -> None:
    for thread in range(len(first_tasks) - 1):
        for at in range(first_tasks[thread], first_tasks[thread + 1]):
            task = tasks[at]
            if task.construct != IMPLICIT:
                row = origin[task.construct] + task.depth
                counts[row] += 1
                sums[row, 0] += task.own_s
                sums[row, 1] += task.waiting_s
                sums[row, 2] += task.segments
                by_thread[task.construct, thread] += task.own_s


@kernel
def _gather(tasks: Records, origin: Ints, places: Ints, own_s: Singles) -> None:
    for at in range(len(tasks)):
        task = tasks[at]
        if task.construct != IMPLICIT:
            row = origin[task.construct] + task.depth
            own_s[places[row]] = task.own_s
            places[row] += 1


def count_creations(graph: TaskGraph, constructs: int, first_tasks: Ints) -> CreationCounts:
    def matrix() -> Ints:
        return np.zeros((constructs + 1, constructs), np.int64)

    counts = CreationCounts(
        matrix(),
        matrix(),
        matrix(),
        np.zeros(constructs, np.int64),
        np.zeros(constructs, np.int64),
        np.zeros((constructs, len(first_tasks) - 1)),
        np.zeros(len(graph.intervals.rank)),
        np.empty((len(graph.tasks), 2), np.int32),
    )
    seen = np.full((5, constructs), -1)
    arrays = (graph.order, graph.tasks, graph.steps, graph.intervals.bounds, first_tasks)
    pairs = _count_creations(*arrays, tuple(counts), seen)
    return counts._replace(interval_constructs=counts.interval_constructs[:pairs].copy())


@kernel
def _count_creations(
    order: Indexes,
    tasks: Records,
    steps: Records,
    bounds: Ints,
    first_tasks: Ints,
    counts: Any,
    seen: Ints,
) -> int:
    created, batches, together, rounds, repeated_waits, by_thread, work_s, pairs = counts
    # By construct: where it was last seen, its batches in this implicit task, and their maximum.
    last_batch, last_implicit, last_interval, own_rounds, most_rounds = 0, 1, 2, 3, 4
    implicit, interval, batch, thread, paired = -1, -1, 0, 0, 0
    for number in order:
        creator = tasks[number].construct
        if creator == IMPLICIT:
            implicit += 1
            interval += implicit == bounds[interval + 1]
        work_s[interval] += tasks[number].own_s
        while number < first_tasks[thread]:
            thread -= 1
        while number >= first_tasks[thread + 1]:
            thread += 1
        at, opener, child = tasks[number].first_step, -1, -1
        while steps[at].then != END:
            then = steps[at].then
            at += 1
            if then < 0:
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
