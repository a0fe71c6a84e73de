"""Finds the loops in one location's calls. Their order places each iteration exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.phases.by_calls import timing
from cubetools.analysis.phases.by_calls.bounds import bounds_at
from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.analysis.phases.by_calls.iterations import Iterations, try_bursts, try_marker
from cubetools.analysis.phases.by_calls.markers import find_markers
from cubetools.analysis.phases.by_calls.nesting import outermost
from cubetools.analysis.phases.by_calls.segments import describe_segments
from cubetools.analysis.phases.loop import SMALLEST_SHARE, Loop
from cubetools.analysis.phases.statistics import MOST, logarithm, usual
from cubetools.arrays import Ints, Range

_SMALLEST_INNER_SHARE = 0.05
_FEWEST_ITERATIONS = 3
_DEEPEST_NEST = 6
# Where an iteration's time or calls change by these factors for good, another loop begins.
OTHER_PERIOD = 1.7
_OTHER_BODY = 1.5


def find_loops(calls: Calls, run_ticks: int) -> list[Loop]:
    """The outermost loops in time order, each with the loops inside it."""
    return _Search(calls, SMALLEST_SHARE * run_ticks, len(calls) // 4).loops((0, len(calls)))


def _every(extra: Iterations, loop: Iterations) -> int:
    return max(int(usual(np.diff(np.searchsorted(loop.cuts, extra.marks)))), 1)


@dataclass(frozen=True)
class _Search:
    calls: Calls
    least_ticks: float
    least_calls: int
    """A loop with this many calls counts even if it is brief, as next to a slow MPI_Init."""
    depth: int = 0

    def loops(self, span: Range) -> list[Loop]:
        if span[1] - span[0] < _FEWEST_ITERATIONS:
            return []
        tried = self._tried(span)
        tried = [each for each in tried if each.is_counted] or self._by_timing(span, tried)
        if not tried:
            return []
        best, extras = outermost(self.calls, tried, is_inner=self.depth > 0)
        del tried  # Each holds arrays as long as the calls.
        bounds = bounds_at(self.calls, best.cuts)
        if (change := self._change(best.cuts, bounds)) is not None:
            return self.loops((span[0], change)) + self.loops((change, span[1]))
        if not extras and (whole := self._whole(best, bounds)) is not best:
            best, bounds = whole, bounds_at(self.calls, whole.cuts)
        start, end = int(best.cuts[0]), int(best.cuts[-1])
        loop = Loop(
            bounds,
            np.arange(len(best) + 1),
            source="calls",
            marker=self._region(best) if best.is_counted else -1,
            extra_steps=tuple(
                (self._region(each), _every(each, best)) for each in reversed(extras)
            ),
        )
        loop = replace(loop, children=self._inner_loops(best, loop))
        # With a coarse clock, a whole loop can fall on one tick.
        own = [loop] if loop.duration > 0 else []
        return [*self.loops((span[0], start)), *own, *self.loops((end, span[1]))]

    def _tried(self, span: Range) -> list[Iterations]:
        enter, found = self.calls.enter, list[Iterations | None]()
        for marker in find_markers(self.calls, span, _FEWEST_ITERATIONS):
            ticks = (
                int(enter[marker.last] - enter[marker.first]) * marker.count / (marker.count - 1)
            )
            if self._counts(ticks, marker.last - marker.first, marker.count):
                found.append(try_marker(self.calls, span, marker, is_inner=self.depth > 0))
        return self._significant(found)

    def _by_timing(self, span: Range, groups: list[Iterations]) -> list[Iterations]:
        """Where no call marks the iterations, a long burst may, or else a pattern of durations."""
        return self._significant(list(try_bursts(self.calls, span))) or groups

    def _whole(self, found: Iterations, bounds: Ints) -> Iterations:
        """Joins what are only parts of an iteration, such as the levels of a multigrid cycle."""
        cuts, calls = found.cuts, self.calls
        is_own = calls.worksharing[calls.path[cuts[0] : cuts[-1]]] == 0
        sizes = np.add.reduceat(is_own, cuts[:-1] - cuts[0], dtype=np.int64)
        size = timing.group_size(sizes) if found.is_counted else 1
        if size > 1 and np.mean(sizes[size:] == sizes[:-size]) >= MOST:
            return found.grouped(size)
        may_be_parts = found.is_plain and not len(calls.breaks)
        if may_be_parts and (size := timing.group_size(np.diff(bounds))) > 1:
            return self._by_timing((cuts[0], cuts[-1]), [found.grouped(size)])[0]
        return found

    def _significant(self, found: Sequence[Iterations | None]) -> list[Iterations]:
        return [
            each
            for each in found
            if each and self._counts(each.ticks, each.cuts[-1] - each.cuts[0], len(each))
        ]

    def _counts(self, ticks: float, calls: int, iterations: int) -> bool:
        is_dense = calls >= self.least_calls and not self.depth
        is_visible = iterations >= 50 or ticks >= self.least_ticks / 20
        return ticks >= self.least_ticks or (is_dense and is_visible)

    def _change(self, cuts: Ints, bounds: Ints) -> int | None:
        """The call at which a second loop begins that shares the marker."""
        path_set = describe_segments(self.calls, cuts).path_set
        features = (
            ((path_set == np.sort(path_set)[len(path_set) // 2]).astype(np.float64), 0.5),
            (logarithm(np.diff(cuts)), np.log(_OTHER_BODY)),
            (logarithm(np.diff(bounds)), np.log(OTHER_PERIOD)),
        )
        for values, least in features:
            at = timing.step_in(values, least)
            if at and min(bounds[at] - bounds[0], bounds[-1] - bounds[at]) >= self.least_ticks:
                return int(cuts[at])
        return None

    def _inner_loops(self, found: Iterations, loop: Loop) -> tuple[Loop, ...]:
        if self.depth >= _DEEPEST_NEST:
            return ()
        sizes, durations = np.diff(found.cuts), loop.durations
        alike = np.flatnonzero(sizes == np.sort(sizes)[len(sizes) // 2])
        typical = alike[np.argsort(durations[alike])[(len(alike) - 1) // 2]]
        span = int(found.cuts[typical]), int(found.cuts[typical + 1])
        least_ticks = _SMALLEST_INNER_SHARE * durations[typical]
        inner = replace(self, least_ticks=least_ticks, depth=self.depth + 1).loops(span)
        low, high = loop.bounds[typical : typical + 2]
        # A run of one call that fills the whole iteration is just that iteration, in parts.
        return tuple(
            replace(each, bounds=each.bounds.clip(low, high), trips=self._trips(each, found, span))
            for each in inner
            if each.iterations < sizes[typical] or durations[typical] > 1.1 * each.duration
        )

    def _trips(self, inner: Loop, outer: Iterations, typical: Range) -> tuple[int, int] | None:
        """The inner loop's fewest and most iterations, if its marker is called nowhere else."""
        paths = self.calls.path[typical[0] : typical[1]]
        counts = np.bincount(paths, minlength=len(self.calls.regions))
        own = np.flatnonzero((self.calls.regions == inner.marker) & (counts == inner.iterations))
        if not len(own):
            return None
        trips = np.diff(np.searchsorted(np.flatnonzero(self.calls.path == own[0]), outer.cuts))
        return int(trips.min()), int(trips.max())

    def _region(self, found: Iterations) -> int:
        return int(self.calls.regions[found.marker.path])
