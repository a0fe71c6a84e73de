"""Tries one marker: where its iterations begin and end, and whether they make a loop."""

from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.phases import rhythm
from cubetools.analysis.phases.arrays import Flags, Ints, Span, between, running_total
from cubetools.analysis.phases.calls import Calls
from cubetools.analysis.phases.markers import ANY, Marker
from cubetools.analysis.phases.segments import Segments, describe_segments

_MOST_OF_CORE = 0.6
_SAME_ORDER = 0.7
_FAR_TOO_LONG = 10
_INTERLUDE_SHARE = 0.25
# Quartile dispersion. Gaps between calls that come at random have 0.66.
_NOT_RANDOM = 0.52
_MODERATE_SCATTER = 0.3
_MANY_SEGMENTS = 9
_MANY_CALLS = 8


@dataclass(frozen=True, eq=False)
class Iterations:
    marker: Marker
    marks: Ints
    """The marker's calls."""
    cuts: Ints
    """The first call of each iteration, and the first call after the last."""
    ticks: float
    """About how long they take."""

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def grouped(self, size: int) -> "Iterations":
        count = round(len(self) / size)
        cuts = np.append(self.cuts[: count * size : size], self.cuts[-1])
        return replace(self, marks=cuts[:-1], cuts=cuts)


def try_marker(calls: Calls, span: Span, marker: Marker, is_inner: bool) -> Iterations | None:
    """The iterations that a marker counts, if they are alike in their calls or their duration."""
    everywhere = marker.places(calls, span)
    segments = describe_segments(calls, everywhere)
    first, last = _longest_run(calls, everywhere, segments)
    if last - first < 2:
        return None
    marks = everywhere[first : last + 1]
    if len(marks) < len(everywhere):
        segments = describe_segments(calls, marks)
    low = everywhere[first - 1] + 1 if first else span[0]
    high = everywhere[last + 1] if last + 1 < len(everywhere) else span[1]

    durations = np.diff(calls.enter[marks])
    size = 1
    if not _is_loop(calls, marker, marks, segments, is_inner):
        size = rhythm.group_size(durations)
        groups = np.diff(calls.enter[marks[::size]])
        if size == 1 or not rhythm.is_steady(rhythm.scatter(rhythm.logarithm(groups)), len(groups)):
            return None
    cuts = _cuts(calls, marks, segments, (int(low), int(high)))
    found = Iterations(marker, marks, cuts, float(durations.sum() + np.median(durations)))
    return found.grouped(size) if size > 1 else found


def _longest_run(calls: Calls, marks: Ints, segments: Segments) -> Span:
    """The first and last of the marks that belong to the loop: set-up may make the same call."""
    durations = np.maximum(np.diff(calls.enter[marks] - _flushed(calls, calls.enter[marks])), 1)
    if _usual(segments.leaves) > 2:
        pace = durations / np.diff(marks)
        fitting = pace <= _FAR_TOO_LONG * _usual(pace)
    else:
        logs = rhythm.logarithm(durations)
        fitting = np.abs(rhythm.deviations(logs)) <= max(5 * rhythm.scatter(logs), np.log(2))
    fitting &= segments.core_paths >= _MOST_OF_CORE * segments.core.sum()
    fitting &= segments.strangers == 0

    is_long = durations > max(_FAR_TOO_LONG * _usual(durations), _INTERLUDE_SHARE * durations.sum())
    is_unlike = segments.variety != _usual(segments.variety)
    interludes = [(at, at + 1) for at in np.flatnonzero(is_long & is_unlike).tolist()]
    pieces = between(interludes, 0, len(durations))
    start, end = max(pieces, key=lambda piece: piece[1] - piece[0], default=(0, 0))
    first, last = _mostly(fitting[start:end])
    return start + first, start + last


def _flushed(calls: Calls, ticks: Ints) -> Ints:
    """How long the location has spent flushing by each of the ticks."""
    starts, ends = calls.flushes.T
    return running_total(ends - starts).astype(np.int64)[np.searchsorted(starts, ticks)]


def _mostly(flags: Flags) -> Span:
    """The longest stretch in which true outnumbers false by the most."""
    balance = running_total(np.where(flags, 1, -1))
    gain = balance - np.minimum.accumulate(balance)
    end = len(gain) - 1 - int(np.argmax(gain[::-1]))
    return int(np.argmin(balance[: end + 1])), end


def _usual(values: Ints | np.ndarray) -> float:
    """The median of a sample. It is one of the values, and the commonest if most are equal."""
    sample = np.sort(values if len(values) < 2048 else values[_spread(len(values))])
    usual: float = sample[(len(sample) - 1) // 2].item()
    return usual


def _spread(count: int) -> Ints:
    # Steps of the golden ratio fall in step with no period.
    return (np.arange(1024) * 0.6180339887498949 % 1 * count).astype(np.int64)


def _is_loop(calls: Calls, marker: Marker, marks: Ints, segments: Segments, is_inner: bool) -> bool:
    count = len(marks) - 1
    spread = rhythm.scatter(rhythm.logarithm(np.diff(calls.enter[marks])))
    same_order = np.mean(segments.order == _usual(segments.order)) >= _SAME_ORDER
    leaves, kinds = _usual(segments.leaves), _usual(segments.core_leaves)
    is_pair = marker.after != ANY
    is_moderate = spread <= _MODERATE_SCATTER

    if rhythm.is_steady(spread, count) and (not is_pair or (same_order and is_moderate)):
        return True
    encloses = np.mean(calls.leave[marks[:-1]] > calls.enter[marks[1:] - 1]) >= _SAME_ORDER
    if encloses and leaves >= 3 and not is_pair:
        return is_inner or count >= 4
    if not same_order:
        return False
    if is_inner and not is_pair and (is_moderate or (segments.core.sum() > 1 and leaves == kinds)):
        return True
    # Unequal blocks with one or two calls each are how set-up looks, so they make no loop.
    if kinds < 2 or leaves < (_MANY_CALLS if is_pair and kinds < 3 else 3):
        return False
    low, high = np.quantile(segments.leaves, [0.25, 0.75])
    if (high - low) / (high + low) > _NOT_RANDOM:
        return False
    if leaves >= _MANY_CALLS or is_moderate:
        return is_inner or count >= 4 or (is_moderate and low == high)
    return count >= _MANY_SEGMENTS


def _cuts(calls: Calls, marks: Ints, segments: Segments, room: Span) -> Ints:
    """Turns marks into cuts. What comes before the first mark shows where an iteration begins."""
    paths = calls.path
    longest = int(np.diff(marks).max())
    reach = _FAR_TOO_LONG * float(np.mean(np.diff(calls.enter[marks])))
    before = np.arange(marks[0] - 1, max(room[0], marks[0] - longest + 1) - 1, -1)
    after = np.arange(marks[-1] + 1, min(room[1], marks[-1] + longest))
    head = _belonging(calls, before, marks[0], segments, reach)
    end = marks[-1] + 1 + len(_belonging(calls, after, marks[-1], segments, reach))
    if not len(head):
        return np.append(marks, end)

    opener = paths[head[-1]]
    openers = np.flatnonzero(paths[marks[0] + 1 : end] == opener) + marks[0] + 1
    following = np.searchsorted(openers, marks, side="right")
    per_segment = np.diff(following)
    # If the opening call also comes after the mark in the same iteration, skip those.
    is_fixed = np.mean(per_segment == _usual(per_segment)) >= _SAME_ORDER
    skipped = max(_usual(per_segment) - np.sum(paths[head] == opener), 0) if is_fixed else 0
    cuts = np.append(openers, end)[np.minimum(following + int(skipped), len(openers))]
    return np.append(head[-1], np.minimum(cuts, np.append(marks[1:], end)))


def _belonging(calls: Calls, places: Ints, mark: int, segments: Segments, reach: float) -> Ints:
    """The leading ones of some calls, in either direction from a mark, that are of its loop."""
    paths = calls.path[places]
    is_near = np.abs(calls.enter[places] - calls.enter[mark]) <= reach
    count = int(np.argmin(np.append(segments.body[paths] & is_near, False)))
    of_core = np.flatnonzero(segments.core[paths[:count]])
    if len(places) and places[0] > mark:
        return places[:count]
    return places[: of_core[-1] + 1] if len(of_core) else places[:0]
