"""Markers: calls that may come once in each iteration of some loop."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.arrays import Ints, Range
from cubetools.runtime.kernels import inlined, kernel

_MOST_PER_OCTAVE = 4
_PAIR_SLOTS = 1 << 13
_RARER_THAN_ITS_CALLS = 0.6
_EVENER = 0.995
ANY = -1


@dataclass
class Marker:
    path: int
    after: int
    """The call path that must come just before it, or ANY."""
    count: int
    first: int
    last: int
    squares: int = 0
    """The sum of the squared distances between its calls."""
    support: int = 1
    """How many call paths come and go with it."""

    @property
    def unevenness(self) -> float:
        return self.squares * (self.count - 1) / (self.last - self.first) ** 2

    def places(self, calls: Calls, span: Range) -> Ints:
        paths = calls.path[span[0] : span[1]]
        places = np.flatnonzero(paths == self.path)
        if self.after != ANY:
            places = places[(places > 0) & (paths[places - 1] == self.after)]
        return places + span[0]


def find_markers(calls: Calls, span: Range, fewest: int) -> list[Marker]:
    """The markers worth trying among a span of the calls, the rarest first.

    Where a loop only alternates between two inner loops, no call is its own, but the step from
    one call to another is. So pairs are markers too.
    """
    paths = calls.path[span[0] : span[1]]
    slots = min(_PAIR_SLOTS, 4 << len(paths).bit_length())
    singles, pairs = np.zeros((len(calls.regions), 4), np.int64), np.zeros((slots, 6), np.int64)
    _count_markers(paths, span[0], singles, pairs)
    # What comes about once for each call of a recursion counts those calls, and no iterations.
    # What lies in a worksharing region counts the runtime's scheduling.
    counts = np.append(0, singles[1:, 0])
    chance = np.maximum(counts[calls.recursion], counts[calls.worksharing])
    is_eligible = (counts >= fewest) & (counts > 4 * chance)
    markers = [
        Marker(path, ANY, *singles[path].tolist()) for path in np.flatnonzero(is_eligible).tolist()
    ]
    # What follows a call is also chance if it may be in a worksharing region.
    is_open = counts[calls.worksharing] >= fewest
    is_open[pairs[is_open[pairs[:, 5]], 4]] = True
    for count, first, last, squares, before, path in pairs[pairs[:, 0] >= fewest].tolist():
        is_rarer = count < _RARER_THAN_ITS_CALLS * min(counts[before], counts[path])
        if is_rarer and is_eligible[before] and is_eligible[path] and not is_open[before]:
            markers.append(Marker(path, before, count, first, last, squares, support=0))

    by_octave = defaultdict(list)
    for marker in _distinct(calls, markers):
        by_octave[marker.count.bit_length()].append(marker)
    chosen = []
    for alike in by_octave.values():
        alike.sort(key=lambda each: -_priority(calls, each))
        chosen += alike[:_MOST_PER_OCTAVE]
    return sorted(chosen, key=lambda marker: marker.count)


def _priority(calls: Calls, marker: Marker) -> float:
    return int(calls.enter[marker.last] - calls.enter[marker.first]) * math.sqrt(1 + marker.support)


def _distinct(calls: Calls, markers: list[Marker]) -> list[Marker]:
    """Of markers that are equally frequent in the same stretch, one stands for all.

    It is the earliest, unless another comes more evenly.
    """
    kept: list[Marker] = []
    for marker in sorted(markers, key=lambda each: (each.count, each.first)):
        leader = kept[-1] if kept else None
        if leader is None or leader.count != marker.count or _is_apart(calls, marker, leader):
            kept.append(marker)
        elif marker.support and (
            not leader.support or marker.unevenness < _EVENER * leader.unevenness
        ):
            marker.support += leader.support
            kept[-1] = marker
        else:
            leader.support += marker.support
    return kept


def _is_apart(calls: Calls, marker: Marker, other: Marker) -> bool:
    """Whether they begin or end a stretch apart in calls, or two in time."""
    places = np.array([[marker.first, marker.last], [other.first, other.last]])
    return any(
        np.abs(own - others).max() > stretches * (own[1] - own[0]) / (marker.count - 1)
        for (own, others), stretches in ((places, 1), (calls.enter[places], 2))
    )


@inlined
def _note(table: Ints, row: int, place: int) -> None:
    if table[row, 0]:
        table[row, 3] += (place - table[row, 2]) ** 2
    else:
        table[row, 1] = place
    table[row, 0] += 1
    table[row, 2] = place


@kernel
def _count_markers(paths: NDArray[np.int32], offset: int, singles: Ints, pairs: Ints) -> None:
    """The numbers of a `Marker` for each path; and those, then both paths, of each pair."""
    known, slots = len(singles), len(pairs)
    taken, before = 0, -1
    for at in range(len(paths)):
        path = paths[at]
        _note(singles, path, offset + at)
        if before >= 0:
            slot = (((before * known + path) * 0x9E3779B1) >> 15) & (slots - 1)
            while pairs[slot, 0] and (pairs[slot, 4] != before or pairs[slot, 5] != path):
                slot = (slot + 1) & (slots - 1)
            if pairs[slot, 0] or 2 * taken < slots:
                taken += pairs[slot, 0] == 0
                pairs[slot, 4], pairs[slot, 5] = before, path
                _note(pairs, slot, offset + at)
        before = path
