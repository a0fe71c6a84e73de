"""Finds the loops in one location's calls. Their order places each iteration exactly."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.phases import rhythm
from cubetools.analysis.phases.arrays import Ints, Span
from cubetools.analysis.phases.calls import Calls
from cubetools.analysis.phases.iterations import Iterations, try_marker
from cubetools.analysis.phases.loop import Loop
from cubetools.analysis.phases.markers import ANY, find_markers
from cubetools.analysis.phases.segments import describe_segments

SMALLEST_SHARE = 0.02
_SMALLEST_INNER_SHARE = 0.05
_FEWEST_ITERATIONS = 3
_FEWEST_OUTER_ITERATIONS = 5
_MANY_ITERATIONS = 8
_NEARLY_AS_LONG = 0.8
_DEEPEST_NEST = 6
_OTHER_PERIOD = np.log(1.7)
_OTHER_BODY = np.log(1.5)


def find_loops(calls: Calls, run_ticks: int) -> list[Loop]:
    """The outermost loops in time order, each with the loops inside it."""
    return _Search(calls, SMALLEST_SHARE * run_ticks, len(calls) // 4).loops((0, len(calls)))


@dataclass(frozen=True)
class _Search:
    calls: Calls
    least_ticks: float
    least_calls: int
    """A loop with this many calls counts even if it is brief, as next to a slow MPI_Init."""
    depth: int = 0

    def loops(self, span: Span) -> list[Loop]:
        tried = self._tried(span)
        if not tried:
            return []
        best, extra = self._outermost(tried)
        start, end = int(best.cuts[0]), int(best.cuts[-1])
        if (change := self._change(best)) is not None:
            return self.loops((span[0], change)) + self.loops((change, span[1]))
        if extra is None and (size := rhythm.group_size(np.diff(self._bounds(best)))) > 1:
            best = best.grouped(size)
        loop = Loop(
            self._bounds(best),
            np.arange(len(best) + 1),
            source="calls",
            marker=self._region(best),
            extra_step=None if extra is None else (self._region(extra), len(best) / len(extra)),
        )
        loop = replace(loop, children=self._inner_loops(best, loop))
        return [*self.loops((span[0], start)), loop, *self.loops((end, span[1]))]

    def _tried(self, span: Span) -> list[Iterations]:
        if span[1] - span[0] < _FEWEST_ITERATIONS:
            return []
        enter, found = self.calls.enter, []
        for marker in find_markers(self.calls, span, _FEWEST_ITERATIONS):
            ticks = (
                int(enter[marker.last] - enter[marker.first]) * marker.count / (marker.count - 1)
            )
            if self._counts(ticks, marker.last - marker.first, marker.count):
                found.append(try_marker(self.calls, span, marker, is_inner=self.depth > 0))
        return [
            each
            for each in found
            if each and self._counts(each.ticks, each.cuts[-1] - each.cuts[0], len(each))
        ]

    def _counts(self, ticks: float, calls: int, iterations: int) -> bool:
        is_dense = calls >= self.least_calls and not self.depth
        is_visible = iterations >= 50 or ticks >= self.least_ticks / 20
        return ticks >= self.least_ticks or (is_dense and is_visible)

    def _outermost(self, tried: list[Iterations]) -> tuple[Iterations, Iterations | None]:
        """The loop that holds the others, and a rarer marker that is only an extra step of it."""
        longest = max(each.ticks for each in tried)
        wide = [
            each
            for each in tried
            if each.ticks >= _NEARLY_AS_LONG * longest
            or (len(each) >= _MANY_ITERATIONS and self._is_a_phase_of(each, tried))
        ]
        levels: list[list[Iterations]] = []
        for each in sorted(wide, key=len):
            if not levels or len(each) > 1.25 * len(levels[-1][0]) + 1:
                levels.append([])
            levels[-1].append(each)
        leaders = [_most_trusted(level) for level in levels]
        extra = None
        for at, outer in enumerate(leaders):
            if not any(self._is_extra_step(outer, inner) for inner in leaders[at + 1 :][:1]):
                return outer, extra
            extra = outer
        raise AssertionError("the innermost loop is no extra step")

    @staticmethod
    def _is_a_phase_of(outer: Iterations, tried: list[Iterations]) -> bool:
        """Whether a loop fills one end of a longer stretch, in which its inner calls go on."""
        widest = max(tried, key=lambda each: each.ticks)
        slack = 2 * (outer.cuts[-1] - outer.cuts[0]) / len(outer)
        is_flush = min(abs(outer.cuts[[0, -1]] - widest.cuts[[0, -1]])) <= slack
        return bool(is_flush and len(outer) < len(widest) and outer.ticks >= widest.ticks / 4)

    def _is_extra_step(self, outer: Iterations, inner: Iterations) -> bool:
        """Tells `if (step % 10 == 0) output();` from a loop around a loop, where the ends show it.

        Ten steps and then an output, ten times over, is both. That stays a nest.
        """
        if inner.ticks < _NEARLY_AS_LONG * outer.ticks:
            return False
        if len(outer) < _FEWEST_OUTER_ITERATIONS and not self.depth:
            return True
        done = np.searchsorted(inner.marks, outer.marks)
        head, between, tail = done[0], np.diff(done), len(inner.marks) - done[-1]
        usual = float(np.median(between))
        if usual < 5 or max(head, tail) > 2 * between.max():
            return False
        if np.ptp(between) > 1:
            return bool(min(head, tail) >= 2 and self._once_a_round(outer, inner))
        is_ragged = min(abs(head + tail - usual * times) for times in (1, 2)) >= 2
        # At step 0, one iteration precedes the extra step. People choose round intervals.
        return bool(is_ragged or (min(head, tail) == 1 and usual % 5 == 0))

    def _once_a_round(self, outer: Iterations, inner: Iterations) -> bool:
        """Whether the inner loop does not start afresh in each round, with calls of its own."""
        return bool(outer.cuts[0] >= inner.cuts[0] and outer.cuts[-1] <= inner.cuts[-1])

    def _change(self, found: Iterations) -> int | None:
        """The call at which a second loop begins that shares the marker."""
        cuts, bounds = found.cuts, self._bounds(found)
        variety = describe_segments(self.calls, cuts).variety
        features = (
            ((variety == np.sort(variety)[len(variety) // 2]).astype(np.float64), 0.5),
            (rhythm.logarithm(np.diff(cuts)), _OTHER_BODY),
            (rhythm.logarithm(np.diff(bounds)), _OTHER_PERIOD),
        )
        for values, least in features:
            at = rhythm.step_in(values, least)
            if at and min(bounds[at] - bounds[0], bounds[-1] - bounds[at]) >= self.least_ticks:
                return int(cuts[at])
        return None

    def _bounds(self, found: Iterations) -> Ints:
        """Work that no region records lies before or after the calls, as at the loop's ends."""
        enter, leave, cuts = self.calls.enter, self.calls.leave, found.cuts
        first, last = int(cuts[0]), int(cuts[-1])
        begun = enter[cuts[:-1]]
        ended = np.maximum.reduceat(leave[:last], cuts[:-1])
        ended[:-1] = np.minimum(ended[:-1], begun[1:])
        gap = int(np.median(begun[1:] - ended[:-1]))
        earlier = leave[max(first - 64, 0) : first]
        previous = enter[first - 1] if first else begun[0] - gap
        lead = min(gap, begun[0] - earlier[earlier <= begun[0]].max(initial=previous))
        end = ended[-1] + gap - lead
        starts = np.maximum(begun - lead, np.append(begun[0] - lead, ended[:-1]))
        return np.append(starts, min(end, enter[last]) if last < len(enter) else end)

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
        return tuple(
            replace(each, bounds=each.bounds.clip(low, high), trips=self._trips(each, found, span))
            for each in inner
            if each.iterations < sizes[typical] or durations[typical] > 1.1 * each.duration
        )

    def _trips(self, inner: Loop, outer: Iterations, typical: Span) -> tuple[int, int] | None:
        """The inner loop's fewest and most iterations, if its marker is called nowhere else."""
        paths = self.calls.path[typical[0] : typical[1]]
        tally = np.bincount(paths, minlength=len(self.calls.regions))
        own = np.flatnonzero((self.calls.regions == inner.marker) & (tally == inner.iterations))
        if not len(own):
            return None
        trips = np.diff(np.searchsorted(np.flatnonzero(self.calls.path == own[0]), outer.cuts))
        return int(trips.min()), int(trips.max())

    def _region(self, found: Iterations) -> int:
        return int(self.calls.regions[found.marker.path])


def _most_trusted(level: list[Iterations]) -> Iterations:
    """Of markers that count about the same loop, one whose count most call paths agree on."""
    longest = max(each.ticks * (1 + 1.5 / len(each)) for each in level)
    whole = [each for each in level if each.ticks * (1 + 3 / len(each)) >= 0.97 * longest]
    votes: Counter[int] = Counter()
    for each in whole:
        votes[len(each)] += each.marker.votes
    return max(
        whole,
        key=lambda each: (votes[len(each)], len(each) * (-1 if each.marker.after == ANY else 1)),
    )
