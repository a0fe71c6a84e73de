"""A loop, as either the order of calls or a signal reveals it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from cubetools.analysis.phases.thresholds import GRADUAL, WITHOUT_MESSAGES
from cubetools.arrays import Floats, Ints

Method = Literal["calls", "signal"]


@dataclass(frozen=True, eq=False)
class Loop:
    bounds: Ints = field(repr=False)
    """Where iterations begin, and where the last one ends, in ticks or samples."""
    numbers: Ints = field(repr=False)
    """How many iterations come before each bound. A very long loop keeps only some bounds."""
    source: Method
    children: tuple[Loop, ...] = ()
    """The loops inside one typical iteration."""
    marker: int = -1
    """The region whose calls tell the iterations apart."""
    trips: tuple[int, int] | None = None
    """For an inner loop, its fewest and most iterations in one iteration of the outer loop."""
    extra_steps: tuple[tuple[int, int], ...] = ()
    """Regions that only some iterations call, each with the iterations from call to call."""
    location: int = -1
    """The location whose calls showed it."""
    elsewhere: tuple[tuple[int, int], ...] = ()
    """Locations that meanwhile run a loop of their own, with its iterations."""
    calls: int = 0
    communicates: bool = True
    """How many calls it makes at any depth, and whether any is MPI's."""
    single_calls: Ints | None = field(default=None, repr=False)
    """If it makes only one library call, the bounds with an iteration for each of those."""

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
    def weight(self) -> float:
        """The main loop has the most."""
        return self.duration * (1 if self.communicates else WITHOUT_MESSAGES)

    def overlap(self, other: Loop) -> int:
        return max(min(self.end, other.end) - max(self.start, other.start), 0)

    def mapped(self, convert: Callable[[Ints], Ints]) -> Loop:
        """The same loops on another time axis."""
        children = tuple(child.mapped(convert) for child in self.children)
        single = None if self.single_calls is None else convert(self.single_calls)
        return replace(self, bounds=convert(self.bounds), children=children, single_calls=single)

    def thinned(self, most: int) -> Loop:
        """The same loop with at most `most` stretches between bounds."""
        last = len(self.bounds) - 1
        kept = np.append(np.arange(0, last, -(-last // most)), last)
        return replace(self, bounds=self.bounds[kept], numbers=self.numbers[kept])


def is_gradual(durations: Ints | Floats) -> bool:
    """Whether they keep shrinking or growing, as the steps of a factorisation do."""
    if len(durations) < 6 or durations.max() < 2 * durations.min():
        return False
    ranks = np.argsort(np.argsort(durations))
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= GRADUAL)
