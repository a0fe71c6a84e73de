"""Markers: calls that may come once in each iteration of some loop."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases.arrays import Ints, Span
from cubetools.analysis.phases.calls import Calls
from cubetools.model.kernels import kernel

_MOST_PER_OCTAVE = 4
_PAIR_SLOTS = 1 << 13
_RARER_THAN_ITS_CALLS = 0.75
ANY = -1


@dataclass
class Marker:
    path: int
    after: int
    """The call path that must come just before it, or ANY."""
    count: int
    first: int
    last: int
    votes: int = 1
    """How many call paths come and go with it."""

    def places(self, calls: Calls, span: Span) -> Ints:
        paths = calls.path[span[0] : span[1]]
        places = np.flatnonzero(paths == self.path)
        if self.after != ANY:
            places = places[(places > 0) & (paths[places - 1] == self.after)]
        return places + span[0]


def find_markers(calls: Calls, span: Span, fewest: int) -> list[Marker]:
    """The markers worth trying among a span of the calls, the rarest first.

    Where a loop only alternates between two inner loops, no call is its own, but the step from
    one call to another is. So pairs are markers too.
    """
    paths = calls.path[span[0] : span[1]]
    slots = min(_PAIR_SLOTS, 4 << len(paths).bit_length())
    singles, pairs = _tally(paths, span[0], len(calls.regions), slots)
    markers = [
        Marker(path, ANY, *singles[path].tolist())
        for path in np.flatnonzero(singles[:, 0] >= fewest).tolist()
        if path
    ]
    for count, first, last, before, path in pairs[pairs[:, 0] >= fewest].tolist():
        if count < _RARER_THAN_ITS_CALLS * min(singles[before, 0], singles[path, 0]):
            markers.append(Marker(path, before, count, first, last, votes=0))

    by_octave = defaultdict(list)
    for marker in _distinct(markers):
        by_octave[marker.count.bit_length()].append(marker)
    chosen = []
    for alike in by_octave.values():
        alike.sort(key=lambda each: -_promise(calls, each))
        chosen += alike[:_MOST_PER_OCTAVE]
    return sorted(chosen, key=lambda marker: marker.count)


def _promise(calls: Calls, marker: Marker) -> float:
    return float(calls.enter[marker.last] - calls.enter[marker.first]) * (1 + marker.votes) ** 0.5


def _distinct(markers: list[Marker]) -> list[Marker]:
    """Of markers that are equally frequent in the same stretch, the earliest stands for all."""
    kept: list[Marker] = []
    for marker in sorted(markers, key=lambda each: (each.count, each.first)):
        gap = (marker.last - marker.first) / (marker.count - 1)
        leader = kept[-1] if kept else None
        if (
            leader is None
            or leader.count != marker.count
            or max(marker.first - leader.first, abs(marker.last - leader.last)) > gap
        ):
            kept.append(marker)
        elif leader.votes == 0 < marker.votes:
            kept[-1] = marker
        else:
            leader.votes += marker.votes
    return kept


@kernel
def _tally(paths: NDArray[np.int32], offset: int, known: int, slots: int) -> tuple[Ints, Ints]:
    """Count, first and last place of each path; and those, then both paths, of each pair."""
    singles, pairs = np.zeros((known, 3), np.int64), np.zeros((slots, 5), np.int64)
    taken, before = 0, -1
    for at in range(len(paths)):
        path = paths[at]
        if singles[path, 0] == 0:
            singles[path, 1] = offset + at
        singles[path, 0] += 1
        singles[path, 2] = offset + at
        if before >= 0 and before != path:
            slot = (((before * known + path) * 0x9E3779B1) >> 15) & (slots - 1)
            while pairs[slot, 0] and (pairs[slot, 3] != before or pairs[slot, 4] != path):
                slot = (slot + 1) & (slots - 1)
            if pairs[slot, 0] == 0 and 2 * taken < slots:
                pairs[slot, 1], pairs[slot, 3], pairs[slot, 4] = offset + at, before, path
                pairs[slot, 0], pairs[slot, 2] = 1, offset + at
                taken += 1
            elif pairs[slot, 0]:
                pairs[slot, 0] += 1
                pairs[slot, 2] = offset + at
        before = path
    return singles, pairs
