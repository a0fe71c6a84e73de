"""From a marker's calls to the first call of each iteration, and from that to times."""

import numpy as np

from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.analysis.phases.by_calls.segments import Segments
from cubetools.analysis.phases.statistics import mostly_equal, quartile_dispersion, usual
from cubetools.arrays import Ints, Mask, Range

_REACH = 3
_NEIGHBOURS = 3
_VARYING = 0.05


def cuts_at(calls: Calls, marks: Ints, segments: Segments, room: Range, is_pair: bool) -> Ints:
    """What comes before the first mark and after the last shows where an iteration begins."""
    paths, sizes = calls.path, np.diff(marks)
    longest = int(sizes.max())
    reach = _REACH * float(np.quantile(calls.own_time(marks), 0.9))
    low, high = max(room[0], marks[0] - _REACH * longest), marks[-1] + _REACH * longest
    head = calls_before(calls, marks[0], low, segments, reach)
    after = np.arange(marks[-1] + 1, min(room[1], high))
    is_near = calls.leave[after] - calls.leave[marks[-1]] <= reach
    tail = marks[-1] + np.arange(1 + leading(segments.body[paths[after]] & is_near))

    def of_core(places: Ints) -> float:
        return float(segments.core[np.unique(paths[places])].sum() / max(segments.core.sum(), 1))

    is_twice = len(head) + len(tail) >= 1.4 * sizes.min()
    if is_pair and is_twice and of_core(head) == of_core(tail) == 1:
        # The pair is the boundary between two iterations, so a whole one lies on either side.
        return np.concatenate([head[-1:], marks, tail[-1:] + 1])
    # Where the sweeps vary in number, the first or last iteration may have the most.
    if quartile_dispersion(sizes) < _VARYING:
        head = calls_before(calls, marks[0], max(low, marks[0] - longest + 1), segments, reach)
        tail = tail[:longest]
    end = int(tail[-1]) + 1
    head = _without_set_up(calls, marks, head, len(head) + len(tail) - int(usual(sizes)))
    if len(head):
        return _from_first_path(calls, marks, head, end)
    if of_core(tail) > 0.5:
        return np.append(marks, end)
    # The marks only lie between the iterations: the first one ends the set-up.
    return marks + int(calls.leave[marks[0]] <= calls.enter[marks[0] + 1])


def _without_set_up(calls: Calls, marks: Ints, head: Ints, surplus: int) -> Ints:
    """Drops a few calls that the loop has no need of, if they take far longer than its own."""
    if not 0 < surplus <= min(len(head), (marks[1] - marks[0]) // 2):
        return head
    places = marks[:2] - len(head)
    first, second = calls.enter[places + surplus] - calls.enter[places]
    return head[:-surplus] if first - second > usual(calls.own_time(marks)) / 2 else head


def _from_first_path(calls: Calls, marks: Ints, head: Ints, end: int) -> Ints:
    paths, first_path = calls.path, calls.path[head[-1]]
    openings = np.flatnonzero(paths[marks[0] + 1 : end] == first_path) + marks[0] + 1
    following = np.searchsorted(openings, marks, side="right")
    per_segment = np.diff(following)
    # If the opening call also comes after the mark in the same iteration, skip those.
    is_fixed = mostly_equal(per_segment)
    skipped = max(usual(per_segment) - np.sum(paths[head] == first_path), 0) if is_fixed else 0
    cuts = np.append(openings, end)[np.minimum(following + int(skipped), len(openings))]
    return np.append(head[-1], np.minimum(cuts, np.append(marks[1:], end)))


def calls_before(calls: Calls, mark: int, low: int, segments: Segments, reach: float) -> Ints:
    """The calls before the first mark that are of its loop, from the nearest."""
    before = np.arange(mark - 1, low - 1, -1)
    paths = calls.path[before]
    count = leading(segments.body[paths] & (calls.enter[mark] - calls.enter[before] <= reach))
    of_core = np.flatnonzero(segments.core[paths[:count]])
    return before[: of_core[-1] + 1 if len(of_core) else 0]


def leading(flags: Mask) -> int:
    return int(np.argmin(np.append(flags, False)))


def bounds_at(calls: Calls, cuts: Ints) -> Ints:
    """Work that no region records lies before or after the calls, as at the loop's ends."""
    enter, leave = calls.enter, calls.leave
    first, last = int(cuts[0]), int(cuts[-1])
    begun = enter[cuts[:-1]]
    ended = np.maximum.reduceat(leave[:last], cuts[:-1])
    ended[:-1] = np.minimum(ended[:-1], begun[1:])
    gaps = begun[1:] - ended[:-1]
    gap = int(np.median(gaps[:_NEIGHBOURS]))
    earlier = leave[max(first - 64, 0) : first]
    previous = enter[first - 1] if first else begun[0] - gap
    lead = min(gap, begun[0] - earlier[earlier <= begun[0]].max(initial=previous))
    if 2 * lead >= gap:
        starts, end = np.append(begun[0] - lead, ended[:-1]), ended[-1]
    else:
        starts, end = begun, ended[-1] + int(np.median(gaps[-_NEIGHBOURS:]))
    return np.append(starts, min(end, enter[last]) if last < len(enter) else end)
