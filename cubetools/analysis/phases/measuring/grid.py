"""Lays out the time cells: even ones for the signals, and more where the loops need them."""

from collections.abc import Iterator, Sequence

import numpy as np

from cubetools.analysis.phases.loop import Loop
from cubetools.arrays import Ints

SIGNAL_SAMPLES = 1 << 15
_MOST_ITERATION_CELLS = 1 << 14
_MOST_INNER_CELLS = 128
_MOST_FINE_PERIODS = 256
_FEWEST_FINE_PERIODS = 32
SAMPLES_PER_PERIOD = 32


class Grid:
    """Times are ticks from the start of the trace."""

    def __init__(self, duration: int, loops: Sequence[Loop], marks: Sequence[int] = ()) -> None:
        """Further marks must be among the even samples."""
        self.loops = loops
        self.samples = _even(0, duration, SIGNAL_SAMPLES)
        everything = list(_with_inner(loops))
        ends = [time for loop in everything for time in (loop.start, loop.end)]
        self.marks: Ints = _sorted_set(np.array([0, duration, *ends, *marks]))
        extra = [self.resolved(loop).bounds for loop in everything]
        extra += [self.fine_edges(loop) for loop in loops]
        self.edges: Ints = _sorted_set(np.concatenate([self.samples, *extra]))

    def resolved(self, loop: Loop) -> Loop:
        """A loop with just those bounds that are edges."""
        is_outer = loop in self.loops
        return loop.thinned(
            _MOST_ITERATION_CELLS // len(self.loops) if is_outer else _MOST_INNER_CELLS
        )

    def fine_edges(self, loop: Loop) -> Ints:
        """Even edges, many to a period, across the middle of a loop or all of a short one."""
        count = min(
            loop.iterations, max(_MOST_FINE_PERIODS // len(self.loops), _FEWEST_FINE_PERIODS)
        )
        margin = min(round((loop.iterations - count) / 2 * loop.period), (loop.duration - 1) // 2)
        return _even(loop.start + margin, loop.end - margin, count * SAMPLES_PER_PERIOD)


def _even(start: int, end: int, cells: int) -> Ints:
    return np.linspace(start, end, min(cells, end - start) + 1).round().astype(np.int64)


def _sorted_set(values: Ints) -> Ints:
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def _with_inner(loops: Sequence[Loop]) -> Iterator[Loop]:
    for loop in loops:
        yield loop
        yield from _with_inner(loop.children)
