"""A loop, as either the signal or the order of calls reveals it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cubetools.arrays import Floats, Ints

SMALLEST_SHARE = 0.02
"""Of the run. A loop that takes less is no phase."""


@dataclass(frozen=True, eq=False, repr=False)
class Loop:
    bounds: Ints
    """Where iterations begin, and where the last one ends, in ticks or samples."""
    numbers: Ints
    """How many iterations come before each bound. A very long loop keeps only some bounds."""
    source: Literal["calls", "signal"]
    children: tuple[Loop, ...] = ()
    """The loops inside one typical iteration."""
    marker: int = -1
    """The region whose calls were counted."""
    trips: tuple[int, int] | None = None
    """For an inner loop, its fewest and most iterations in one iteration of the outer loop."""
    extra_steps: tuple[tuple[int, int], ...] = ()
    """Regions that only some iterations call, each with the iterations from call to call."""
    location: int = -1
    """The location whose calls showed it."""
    elsewhere: tuple[tuple[int, int], ...] = ()
    """Locations that meanwhile run a loop of their own, with its iterations."""

    @property
    def start(self) -> int:
        return int(self.bounds[0])

    @property
    def end(self) -> int:
        return int(self.bounds[-1])

    @property
    def duration(self) -> int:
        return self.end - self.start

    @property
    def iterations(self) -> int:
        return int(self.numbers[-1])

    @property
    def period(self) -> float:
        return self.duration / self.iterations

    @property
    def durations(self) -> Floats:
        """How long an iteration takes between each bound and the next."""
        return np.diff(self.bounds) / np.diff(self.numbers)

    def overlap(self, other: Loop) -> int:
        return max(min(self.end, other.end) - max(self.start, other.start), 0)

    def within(self, start: int, end: int) -> Loop | None:
        """The whole iterations between two times, if there are at least three."""
        first = int(np.searchsorted(self.bounds, start))
        last = int(np.searchsorted(self.bounds, end, side="right"))
        if last - first < 2 or self.numbers[last - 1] - self.numbers[first] < 3:
            return None
        return replace(
            self,
            bounds=self.bounds[first:last],
            numbers=self.numbers[first:last] - self.numbers[first],
            children=tuple(each for each in self.children if start <= each.start < each.end <= end),
        )

    def mapped(self, convert: Callable[[Ints], Ints]) -> Loop:
        """The same loops on another time axis."""
        children = tuple(child.mapped(convert) for child in self.children)
        return replace(self, bounds=convert(self.bounds), children=children)

    def thinned(self, most: int) -> Loop:
        """The same loop with at most `most` stretches between bounds."""
        last = len(self.bounds) - 1
        if last <= most:
            return self
        kept = np.append(np.arange(0, last, -(-last // most)), last)
        return replace(self, bounds=self.bounds[kept], numbers=self.numbers[kept])

    def __repr__(self) -> str:
        inner = f", children={list(self.children)}" if self.children else ""
        return f"Loop({self.iterations} iterations from {self.start} to {self.end}{inner})"
