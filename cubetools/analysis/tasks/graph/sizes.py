"""The tasks' own times: sums and exact percentiles by construct and depth, and a histogram."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.statistics import PERCENTILES, SIZE_EDGES_S, Construct, TagStatistics
from cubetools.analysis.tasks.task_graph import END, IMPLICIT, Records, TaskGraph
from cubetools.arrays import Floats, Ints, Mask
from cubetools.runtime.kernels import inlined, kernel

_SHARES = np.array([0, *PERCENTILES.values(), 100]) / 100


def measure_sizes(
    graph: TaskGraph, constructs: Sequence[Construct], threads: Sequence[ThreadTasks], is_cpu: Mask
) -> None:
    """Fills these in for the constructs. It takes the threads' `waiting_s` away."""
    deepest = np.zeros(len(constructs) + 1, np.int64)
    _find_deepest(graph.tasks, deepest)
    # There is one row for each construct and depth: `first[construct] + depth`.
    first = np.append(0, np.cumsum(deepest[:-1] + 1))
    sums, by_thread = np.zeros((first[-1], 4)), np.zeros((len(is_cpu), len(constructs)))
    rest = graph.tasks
    for each in threads:
        while each.waiting_s:
            tasks, rest = np.split(rest, [len(each.waiting_s[0])])
            _sum(tasks, graph.steps, each.waiting_s.pop(0), first, sums, by_thread[each.location])
    bounds = np.append(0, np.cumsum(sums[:, 0])).astype(np.int64)
    own_s = np.empty(bounds[-1], np.float32)
    _gather(graph.tasks, first, bounds.copy(), own_s)

    for construct, (start, stop) in zip(constructs, pairwise(first), strict=True):
        depths = np.flatnonzero(sums[start:stop, 0])
        min_s, *middle_s, max_s = _percentiles(own_s, bounds[np.append(start + depths, stop)]).T
        tasks, time_s, waiting_s, segments = by_depth = sums[start + depths].T
        percentiles = dict(zip(PERCENTILES, middle_s, strict=True))
        construct.depths = TagStatistics(
            depths.tolist(), tasks, time_s, waiting_s, segments, min_s, max_s, {}, percentiles
        )
        construct.tasks = int(tasks.sum())
        construct.time_s, construct.waiting_s, construct.segments = by_depth[1:].sum(1).tolist()
        construct.time_by_thread = by_thread[is_cpu, construct.number]
        overall_s = _percentiles(own_s, bounds[[start, stop]])[0].tolist()
        construct.min_s, construct.max_s = overall_s[0], overall_s[-1]
        construct.percentiles = dict(zip(PERCENTILES, overall_s[1:-1], strict=True))
        rising_s = own_s[bounds[start] : bounds[stop]]
        by_size = np.split(rising_s, np.searchsorted(rising_s, SIZE_EDGES_S[1:].astype(np.float32)))
        construct.tasks_by_size = np.array([len(each) for each in by_size])
        construct.time_by_size_s = np.array([each.sum(dtype=np.float64) for each in by_size])


def _percentiles(own_s: Records, bounds: Ints) -> Floats:
    """Sorts between the bounds in place, and interpolates as `numpy.percentile` does."""
    counts = np.diff(bounds)
    for at in np.flatnonzero(counts > 1).tolist():
        own_s[bounds[at] : bounds[at + 1]].sort()
    place = bounds[:-1, None] + (counts[:, None] - 1) * _SHARES
    below, above = (own_s[near(place).astype(np.int64)] for near in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (place % 1))


@inlined
def segments_of(task: Any, steps: Records) -> int:
    at = task.first_step
    while steps[at].then > END:
        at += 1
    return int(END - steps[at].then)


@kernel
def _find_deepest(tasks: Records, deepest: Ints) -> None:
    for task in tasks:
        deepest[task.construct] = max(deepest[task.construct], task.depth)


@kernel
def _sum(
    tasks: Records, steps: Records, waiting_s: Records, first: Ints, sums: Floats, own_s: Floats
) -> None:
    for at, task in enumerate(tasks):
        if task.construct != IMPLICIT:
            row = first[task.construct] + task.depth
            sums[row, 0] += 1
            sums[row, 1] += task.own_s
            sums[row, 2] += waiting_s[at]
            sums[row, 3] += segments_of(task, steps)
            own_s[task.construct] += task.own_s


@kernel
def _gather(tasks: Records, first: Ints, places: Ints, own_s: Records) -> None:
    for task in tasks:
        if task.construct != IMPLICIT:
            row = first[task.construct] + task.depth
            own_s[places[row]] = task.own_s
            places[row] += 1
