"""What each stretch would save if a function took the same time everywhere, in each iteration.

Iterations end where all who share the work meet. Between two meetings, each location's first
stretch in the function is evened out with the others' first, and so on.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Int32s, Ints, Mask
from cubetools.runtime.kernels import kernel
from cubetools.trace.waits.clocks import meetings
from cubetools.trace.waits.graph import Graph, location_of

_TENTHS = 10
_MOST_OF_IT = 2 / 3


class Evened(NamedTuple):
    saved: Any
    """Ticks by step. They are negative where a location takes work on."""
    excess: float
    """Over all iterations, the most that any location saves."""
    is_steady: bool
    """Unless the function runs often, and one tenth of its time span has most of the excess."""


def among_ranks(graph: Graph, ticks: Any, ranks: int, sharers: int, is_slow: Mask) -> Evened:
    """If any locations are marked as slow, only they change, to the mean of the other sharers."""
    ends = np.sort(graph.steps["enter"][meetings(graph, ranks)].max(axis=1))
    steps = _steps_with(ticks)
    iteration = _next_end(graph, steps, ends)
    counted = np.full(len(ends) + 1, sharers - is_slow.sum())
    return Evened(*_even_out(graph, ticks, steps, iteration, counted, is_slow))


def among_threads(graph: Graph, ticks: Any) -> Evened:
    steps = _steps_with(ticks)
    sizes = graph.groups["size"][: graph.counts["groups"][0] + 1].astype(np.int64)
    nobody = np.zeros(len(graph.first_step), np.bool_)
    return Evened(*_even_out(graph, ticks, steps, _next_team_meeting(graph)[steps], sizes, nobody))


@kernel
def _steps_with(ticks: Any) -> Int32s:
    steps, count = np.empty(len(ticks), np.int32), 0
    for step, own in enumerate(ticks):
        steps[count] = step
        count += own > 0
    return steps[:count]


@kernel
def _next_end(graph: Graph, steps: Int32s, ends: Ints) -> Int32s:
    """For each stretch, the first of the sorted times that is not before its end."""
    found, at = np.empty(len(steps), np.int32), 0
    for row, step in enumerate(steps):
        time = graph.steps[step + 1].enter
        at = 0 if at and ends[at - 1] >= time else at
        while at < len(ends) and ends[at] < time:
            at += 1
        found[row] = at
    return found


@kernel
def _next_team_meeting(graph: Graph) -> Int32s:
    """For each stretch, the group of the barrier or join that it leads to, or 0."""
    meeting = np.zeros(len(graph.steps), np.int32)
    for number in range(1, graph.counts[0].groups + 1):
        group = graph.groups[number]
        if group.is_team:
            for member in graph.members[group.first : group.first + group.size]:
                meeting[member - 1] = number
    for location in range(len(graph.first_step) - 1):
        for step in range(graph.first_step[location + 1] - 2, graph.first_step[location] - 1, -1):
            meeting[step] = meeting[step] or meeting[step + 1]
    return meeting


@kernel
def _even_out(
    graph: Graph, ticks: Any, steps: Int32s, iteration: Int32s, sharers: Ints, is_slow: Mask
) -> tuple[Any, float, bool]:
    # The savings take the place of `ticks`.
    # A run is one location's stretches in one iteration. The shortest run decides into how many
    # parts the iteration falls.
    starts, runs = np.empty(len(steps) + 1, np.int32), 0
    for at, step in enumerate(steps):
        is_new = not at or iteration[at] != iteration[at - 1]
        if is_new or location_of(graph, step) != location_of(graph, steps[at - 1]):
            starts[runs], runs = at, runs + 1
    starts[runs] = len(steps)
    parts = np.zeros(len(sharers), np.int64)
    for run in range(runs):
        own, length = iteration[starts[run]], starts[run + 1] - starts[run]
        parts[own] = min(parts[own], length) if parts[own] else length
    first_part = parts.cumsum() - parts
    totals: Floats = np.zeros(parts.sum())
    most, saved = np.zeros(len(totals), np.float32), ticks
    has_slow = is_slow.sum() > 0
    for is_summed in (False, True):
        for run in range(runs):
            low, own = starts[run], iteration[starts[run]]
            if not sharers[own] or (
                has_slow and is_slow[location_of(graph, steps[low])] != is_summed
            ):
                for at in range(low, starts[run + 1] if is_summed else low):
                    saved[steps[at]] = 0
                continue
            for part in range(parts[own]):
                high = starts[run] + (part + 1) * (starts[run + 1] - starts[run]) // parts[own]
                cell, spent = first_part[own] + part, 0.0
                for at in range(low, high):
                    spent += ticks[steps[at]]
                if is_summed:
                    excess = spent - totals[cell] / sharers[own]
                    most[cell] = max(most[cell], excess)
                    for at in range(low, high):
                        saved[steps[at]] = ticks[steps[at]] * excess / spent
                else:
                    totals[cell] += spent
                low = high
    excess_of_all = 0.0
    for each in most:
        excess_of_all += float(each)
    return saved, excess_of_all, _is_steady(graph, steps, saved)


@kernel
def _is_steady(graph: Graph, steps: Int32s, saved: Any) -> bool:
    first, last, locations = 2**62, -(2**62), 0
    for at, step in enumerate(steps):
        first, last = min(first, graph.steps[step].enter), max(last, graph.steps[step].enter)
        locations += location_of(graph, step) != location_of(graph, steps[at - 1]) or not at
    tenths = np.zeros(_TENTHS)
    for step in steps:
        tenth = (graph.steps[step].enter - first) / (last - first + 1) * _TENTHS
        tenths[min(int(tenth), _TENTHS - 1)] += max(saved[step], 0)
    return bool(len(steps) < _TENTHS * locations or tenths.max() <= _MOST_OF_IT * tenths.sum())
