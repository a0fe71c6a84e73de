"""Exact percentiles of own time, and how tasks spread over sizes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cubetools.analysis.tasks.graph.tally import DepthSums, Singles
from cubetools.analysis.tasks.statistics import PERCENTILES, SIZE_EDGES_S
from cubetools.arrays import Floats, Ints

_SHARES = np.array([0, *PERCENTILES, 100]) / 100


@dataclass(frozen=True, eq=False)
class Sizes:
    by_row: Floats
    by_construct: Floats
    """Both hold the minimum, the `PERCENTILES` and the maximum."""
    tasks: Ints
    time_s: Floats
    """Both are by construct and class of size."""


def sizes_of(rows: DepthSums) -> Sizes:
    """Sorts `rows.own_s` in place."""
    own_s, bounds = rows.own_s, np.append(0, np.cumsum(rows.tasks))
    by_row = _percentiles(own_s, bounds)
    by_construct = _percentiles(own_s, bounds[rows.first])
    tasks, time_s = [], []
    for low, high in pairwise(bounds[rows.first]):
        rising = own_s[low:high]
        cuts = [0, *np.searchsorted(rising, SIZE_EDGES_S[1:].astype(np.float32)), len(rising)]
        tasks.append(np.diff(cuts))
        time_s.append([rising[a:b].sum(dtype=np.float64) for a, b in pairwise(cuts)])
    return Sizes(by_row, by_construct, np.array(tasks), np.array(time_s))


def _percentiles(own_s: Singles, bounds: Ints) -> Floats:
    """Between two tasks they are interpolated, as `numpy.percentile` does."""
    counts = np.diff(bounds)
    for at in np.flatnonzero(counts > 1).tolist():
        own_s[bounds[at] : bounds[at + 1]].sort()
    place = bounds[:-1, None] + (counts[:, None] - 1) * _SHARES
    below, above = (own_s[near(place).astype(np.int64)] for near in (np.floor, np.ceil))
    values: Floats = below + (above - below) * (place % 1)
    return values
