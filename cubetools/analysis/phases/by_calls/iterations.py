"""Tries one marker: where its iterations begin and end, and whether they make a loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.phases.by_calls import timing
from cubetools.analysis.phases.by_calls.bounds import calls_before, cuts_at, leading
from cubetools.analysis.phases.by_calls.calls import Calls
from cubetools.analysis.phases.by_calls.markers import ANY, Marker
from cubetools.analysis.phases.by_calls.segments import Segments, describe_segments
from cubetools.analysis.phases.by_calls.similarity import is_loop
from cubetools.analysis.phases.statistics import is_gradual, usual
from cubetools.arrays import Floats, Ints, Mask, Range, between, running_total

_MOST_OF_CORE = 0.6
_FAR_TOO_LONG = 10
_INTERRUPTION_SHARE = 0.25
_MANY_SEGMENTS = 9
_MOSTLY = 0.6
_FEWEST_TIMED = 5
_BURST_SHARE = 0.2
_WARM_UP = 5


@dataclass(frozen=True, eq=False)
class Iterations:
    marker: Marker
    marks: Ints
    """The marker's calls."""
    cuts: Ints
    """The first call of each iteration, and the first call after the last."""
    ticks: float
    """About how long they take."""
    is_plain: bool = False
    """Whether each makes so few calls that only their timing tells them from a part of one."""
    is_counted: bool = True
    """Whether each has just one call of the marker."""

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def grouped(self, size: int) -> "Iterations":
        count = round(len(self) / size)
        cuts = np.append(self.cuts[: count * size : size], self.cuts[-1])
        return replace(self, marks=cuts[:-1], cuts=cuts, is_plain=False, is_counted=False)


def try_marker(calls: Calls, span: Range, marker: Marker, is_inner: bool) -> Iterations | None:
    """The iterations that a marker counts, if they are alike in their calls or their duration."""
    everywhere = marker.places(calls, span)
    segments = describe_segments(calls, everywhere)
    first, last = _longest_run(calls, everywhere, segments)
    if last - first < 2:
        return None
    marks = everywhere[first : last + 1]
    if len(marks) < len(everywhere):
        segments = describe_segments(calls, marks)
    is_bunched = usual(segments.core_leaves) < 3 and _is_mostly_outliers(calls, marks)
    if is_bunched or not is_loop(calls, marker, marks, segments, is_inner):
        size = timing.group_size(calls.own_time(marks))
        return _by_duration(calls, span, marks[::size]) if size > 1 else None
    low = everywhere[first - 1] + 1 if first else span[0]
    high = everywhere[last + 1] if last + 1 < len(everywhere) else span[1]
    cuts = cuts_at(calls, marks, segments, (int(low), int(high)), marker.after != ANY)
    ticks = _ticks(calls, marks) * max((len(cuts) - 1) / len(marks), 1)
    return Iterations(marker, marks, cuts, ticks, usual(segments.leaves) <= 2)


def try_bursts(calls: Calls, span: Range) -> Iterator[Iterations | None]:
    """Iterations that each hold one long burst of work, where all calls look the same."""
    if any(calls.share_below(each, span) > 0.5 for each in (calls.recursion, calls.worksharing)):
        return
    gaps = calls.own_time(np.arange(span[0], min(span[1] + 1, len(calls))))
    falling = np.sort(gaps)[::-1]
    counts = np.arange(_FEWEST_TIMED, len(gaps) // 4 + 1)
    drops = falling[counts - 1] / falling[counts]
    stand_out = (drops >= 1.5) & (np.cumsum(falling)[counts - 1] >= _BURST_SHARE * gaps.sum())
    for count in counts[stand_out][:3]:
        yield _by_duration(calls, span, np.flatnonzero(gaps >= falling[count - 1]) + span[0])


def _by_duration(calls: Calls, span: Range, marks: Ints) -> Iterations | None:
    """Iterations whose marks only their timing has picked out."""
    fitting = timing.is_ordinary(calls.own_time(marks), 1.4) & timing.is_ordinary(np.diff(marks), 3)
    first, last = _mostly(fitting & (describe_segments(calls, marks).foreign_calls == 0))
    marks = marks[first : last + 1]
    if len(marks) < _FEWEST_TIMED or not timing.is_steady(calls.own_time(marks)):
        return None
    segments, reach = describe_segments(calls, marks), 1.5 * usual(calls.own_time(marks))
    size = int(usual(np.diff(marks)))
    after = np.arange(marks[-1] + 1, min(marks[-1] + size, span[1]))
    is_near = calls.enter[after] - calls.enter[marks[-1]] <= reach
    tail = 1 + leading(segments.body[calls.path[after]] & is_near)
    # What the last iteration lacks may stand before the first mark.
    lacking = min(size - tail, marks[0] - span[0], np.diff(marks).min() - 1)
    head = len(calls_before(calls, marks[0], marks[0] - lacking, segments, reach))
    cuts = np.append(marks - head, marks[-1] + tail)
    last_ticks = calls.enter[min(cuts[-1], len(calls) - 1)] - calls.enter[cuts[-2]]
    if 2 * (head + tail) < size or (last_ticks < reach / 2.5 and cuts[-1] < len(calls)):
        marks, cuts = marks[:-1], cuts[:-1]
    if len(marks) < _FEWEST_TIMED:
        return None
    marker = Marker(int(calls.path[marks[1]]), ANY, len(marks), int(marks[0]), int(marks[-1]))
    return Iterations(marker, marks, cuts, _ticks(calls, marks), is_counted=False)


def _ticks(calls: Calls, marks: Ints) -> float:
    return float(calls.enter[marks[-1]] - calls.enter[marks[0]] + usual(calls.own_time(marks)))


def _is_mostly_outliers(calls: Calls, marks: Ints) -> bool:
    """Whether the time goes to long waits between bunches of the calls, and not to iterations."""
    starts = calls.breaks[:, 0]
    # A location that flushes also waits for the others' flushes, which it cannot see.
    if np.any((starts >= calls.enter[marks[0]]) & (starts < calls.enter[marks[-1]])):
        return False
    durations = calls.own_time(marks)
    if is_gradual(durations):
        return False
    ticks_per_call = durations / np.diff(marks)
    return bool(
        durations[ticks_per_call > _FAR_TOO_LONG * usual(ticks_per_call)].sum()
        > _MOSTLY * durations.sum()
    )


def _longest_run(calls: Calls, marks: Ints, segments: Segments) -> Range:
    """The first and last of the marks that belong to the loop: set-up may make the same call."""
    durations, sizes = calls.own_time(marks), np.diff(marks)
    if usual(segments.leaves) > 2:
        ticks_per_call = durations / sizes
        fitting = ticks_per_call <= _FAR_TOO_LONG * usual(ticks_per_call)
        # A solver often needs many sweeps in its first step, but hardly in its last.
        fitting[-1] &= sizes[-1] <= _FAR_TOO_LONG / 2 * sizes[:-1].max()
    else:
        fitting = timing.is_ordinary(durations, 2)
    # Where the loop's middle has such long iterations too, they are no sign of its end.
    margin = len(durations) // 4
    middle = durations[margin : len(durations) - margin]
    if len(middle) >= _MANY_SEGMENTS:
        fitting |= (durations > usual(middle)) & (durations <= 1.5 * np.quantile(middle, 0.9))
    # Nor is one that makes a rare call of the loop on top of all the usual ones.
    is_unusual = segments.path_set != usual(segments.path_set)
    is_complete = (segments.core_paths == segments.core.sum()) & (sizes > usual(sizes))
    fitting |= is_unusual & is_complete
    if is_gradual(durations):
        fitting |= timing.follows_trend(durations)
    fitting &= segments.core_paths >= _MOST_OF_CORE * segments.core.sum()
    fitting &= segments.foreign_calls == 0

    is_long = durations > max(
        _FAR_TOO_LONG * usual(durations), _INTERRUPTION_SHARE * durations.sum()
    )
    is_unlike = is_unusual | (durations > _MOSTLY * durations.sum())
    interruptions = [(at, at + 1) for at in np.flatnonzero(is_long & is_unlike).tolist()]
    pieces = between(interruptions, 0, len(durations))
    start, end = max(pieces, key=lambda piece: piece[1] - piece[0], default=(0, 0))
    # A warm-up may make the loop's calls. A long stretch of other calls parts it from the loop.
    cost = np.where(segments.foreign_calls, np.clip(durations / usual(durations), 1, _WARM_UP), 1)
    first, last = _mostly(fitting[start:end], cost[start:end])
    return start + first, start + last


def _mostly(flags: Mask, cost: Floats | int = 1) -> Range:
    """The longest stretch in which true outweighs false, at its `cost`, by the most."""
    balance = running_total(np.where(flags, 1, -cost))
    gain = balance - np.minimum.accumulate(balance)
    end = len(gain) - 1 - int(np.argmax(gain[::-1]))
    return int(np.argmin(balance[: end + 1])), end
