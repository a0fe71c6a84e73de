"""Lays out the time cells: even ones for the signals, and more where the loops need them."""

from collections.abc import Sequence

import numpy as np

from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.thresholds import MOST_DESCRIBED
from cubetools.arrays import Ints, Range

# These bound the memory.
_SAMPLES, _ITERATION_CELLS, _INNER_CELLS = 1 << 15, 1 << 14, 128
_FINE_PERIODS, _SAMPLES_PER_PERIOD = 256, 32
_LOCATION_ITERATIONS = 1 << 15


class Grid:
    """Times are ticks from the start of the trace."""

    def __init__(
        self, duration: int, locations: int, loops: Sequence[Loop], stalls: Sequence[Range] = ()
    ) -> None:
        self.loops, self.samples = loops, _even(0, duration, _SAMPLES)
        self.resolved = {loop: loop.thinned(_ITERATION_CELLS // len(loops) + 1) for loop in loops}
        """Each loop, and each inner one, with just those bounds that are edges."""
        inner = [child for loop in loops for child in loop.children]
        for loop in inner:
            inner += loop.children
            self.resolved[loop] = loop.thinned(_INNER_CELLS)
        longest = sorted(loops, key=lambda loop: -loop.weight)[:MOST_DESCRIBED]
        self.fine = {loop: _fine_edges(loop) for loop in longest}
        """Even edges, many to a period, across the middle of a loop or all of a short one."""
        most = max(_LOCATION_ITERATIONS // locations // max(len(loops), 1), 8)
        self.compared = {loop: _some_iterations(loop, most) for loop in loops}
        """The start and end of the iterations in which the locations' work is compared."""
        spans = [(0, duration), *((loop.start, loop.end) for loop in self.resolved), *stalls]
        self.marks = _sorted_set(np.array(spans), *self.compared.values())
        bounds = [each.bounds for each in self.resolved.values()]
        self.edges = _sorted_set(self.samples, self.marks, *bounds, *self.fine.values())


def _fine_edges(loop: Loop) -> Ints:
    count = min(loop.iterations, _FINE_PERIODS)
    margin = min(round((loop.iterations - count) / 2 * loop.period), (loop.duration - 1) // 2)
    return _even(loop.start + margin, loop.end - margin, count * _SAMPLES_PER_PERIOD)


def _some_iterations(loop: Loop, most: int) -> Ints:
    """Steps of the golden ratio fall in step with no period."""
    single = np.flatnonzero(np.diff(loop.numbers) == 1)
    picked = single[np.argsort(single * 0.6180339887498949 % 1)[:most]]
    return np.column_stack([loop.bounds[picked], loop.bounds[picked + 1]])


def _even(start: int, end: int, cells: int) -> Ints:
    return np.linspace(start, end, min(cells, end - start) + 1).round().astype(np.int64)


def _sorted_set(*arrays: Ints) -> Ints:
    """Several times as fast as `np.unique`."""
    ordered = np.sort(np.concatenate(arrays, axis=None))
    return ordered[np.diff(ordered, prepend=-1) > 0]
