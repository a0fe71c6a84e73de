"""The tasks' own times: sums and exact percentiles by construct and depth, and a histogram."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cubetools.analysis.tasks.graph.model import (
    IMPLICIT,
    PERCENTILES,
    SIZE_EDGES_S,
    Records,
    Singles,
)
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import kernel

_SHARES = np.array([0, *PERCENTILES, 100]) / 100


@dataclass(frozen=True, eq=False)
class Sizes:
    """Of one construct. The first four have an entry for each depth."""

    depths: Ints
    tasks: Ints
    sums: Floats
    """Own time, waiting and segments."""
    percentiles_by_depth: Floats
    percentiles: Floats
    """Both hold the minimum, the `PERCENTILES` and the maximum."""
    tasks_by_size: Ints
    time_by_size: Floats
    time_by_thread: Floats


def sizes_of(
    tasks: Records, waiting_s: list[Records], constructs: int, first_tasks: Ints
) -> list[Sizes]:
    """Takes the one array of `waiting_s` away."""
    low, high = np.full(constructs + 1, 2**31), np.full(constructs + 1, -1)
    _depth_ranges(tasks, low, high)
    # There is one row for each construct and depth: `origin[construct] + depth`.
    first = np.append(0, np.cumsum((high - low + 1)[:-1]))
    origin = first[:-1] - low[:-1]
    counts, sums = np.zeros(first[-1], np.int64), np.zeros((first[-1], 3))
    by_thread = np.zeros((constructs, len(first_tasks) - 1))
    _sum(tasks, waiting_s.pop(), first_tasks, origin, counts, sums, by_thread)
    own_s, bounds = np.empty(counts.sum(), np.float32), np.append(0, np.cumsum(counts))
    _gather(tasks, origin, bounds.copy(), own_s)
    found = []
    for at, (start, stop) in enumerate(pairwise(first)):
        rows, rising = (
            start + np.flatnonzero(counts[start:stop]),
            own_s[bounds[start] : bounds[stop]],
        )
        by_depth = _percentiles(own_s, np.append(bounds[rows], bounds[stop]))
        whole = _percentiles(own_s, bounds[[start, stop]])[0]
        cuts = [0, *np.searchsorted(rising, SIZE_EDGES_S[1:].astype(np.float32)), len(rising)]
        time_s = np.array([rising[a:b].sum(dtype=np.float64) for a, b in pairwise(cuts)])
        of_depths = (rows - origin[at], counts[rows], sums[rows], by_depth)
        found.append(Sizes(*of_depths, whole, np.diff(cuts), time_s, by_thread[at]))
    return found


def _percentiles(own_s: Singles, bounds: Ints) -> Floats:
    """Sorts between the bounds in place, and interpolates as `numpy.percentile` does."""
    counts = np.diff(bounds)
    for at in np.flatnonzero(counts > 1).tolist():
        own_s[bounds[at] : bounds[at + 1]].sort()
    place = bounds[:-1, None] + (counts[:, None] - 1) * _SHARES
    below, above = (own_s[near(place).astype(np.int64)] for near in (np.floor, np.ceil))
    values: Floats = below + (above - below) * (place % 1)
    return values


@kernel
def _depth_ranges(tasks: Records, low: Ints, high: Ints) -> None:
    for at in range(len(tasks)):
        task = tasks[at]
        low[task.construct] = min(low[task.construct], task.depth)
        high[task.construct] = max(high[task.construct], task.depth)


@kernel
def _sum(
    tasks: Records,
    waiting_s: Singles,
    first_tasks: Ints,
    origin: Ints,
    counts: Ints,
    sums: Floats,
    by_thread: Floats,
) -> None:
    for thread in range(len(first_tasks) - 1):
        for at in range(first_tasks[thread], first_tasks[thread + 1]):
            task = tasks[at]
            if task.construct != IMPLICIT:
                row = origin[task.construct] + task.depth
                counts[row] += 1
                sums[row, 0] += task.own_s
                sums[row, 1] += waiting_s[at]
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
