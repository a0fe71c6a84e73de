"""What each stretch would save if a function took the same time everywhere, in each iteration.

Iterations end where all who share the work meet. Between two meetings, each location's first
stretch in the function is evened out with the others' first, and so on.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Int32s, Ints, Mask
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.waits.graph import Graph, location_of, meetings

_TENTHS = 10
_MOST_OF_IT = 2 / 3


class Evened(NamedTuple):
    saved: Any
    """Ticks by step. They are negative where a location takes work on."""
    excess: float
    """Over all iterations, the most that any location saves."""
    is_steady: bool
    """Unless the function runs often, and one tenth of its time span has most of the excess."""


def among_ranks(graph: Graph, ticks: Any, ranks: int, sharers: float, is_slow: Mask) -> Evened:
    """If any locations are marked as slow, only they change, to the mean of the other sharers."""
    ends = np.sort(graph.steps["enter"][meetings(graph, ranks)].max(axis=1))
    steps = np.flatnonzero(ticks > 0).astype(np.int32)
    iteration = ends.searchsorted(graph.steps["enter"][1:][steps]).astype(np.int32)
    counted = np.full(len(ends) + 1, sharers - is_slow.sum())
    return _even_out(graph, ticks, steps, iteration, counted, is_slow)


def among_threads(graph: Graph, ticks: Any) -> Evened:
    steps = np.flatnonzero(ticks > 0).astype(np.int32)
    sizes = graph.groups["size"][: graph.counts["groups"][0] + 1].astype(np.float64)
    nobody = np.zeros(len(graph.first_step) - 1, bool)
    return _even_out(graph, ticks, steps, _next_team_meeting(graph)[steps], sizes, nobody)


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


def _even_out(
    graph: Graph, ticks: Any, steps: Int32s, labels: Int32s, sharers: Floats, is_slow: Mask
) -> Evened:
    """The savings take the place of `ticks`. `labels` are iterations, by which `sharers` goes."""
    parts = _split_into_parts(graph, steps, labels, len(sharers))
    most = _save(graph, ticks, steps, labels, sharers.repeat(parts), is_slow, bool(is_slow.any()))
    locations = np.count_nonzero(np.diff(steps.searchsorted(graph.first_step.astype(np.int32))))
    tenths = _by_tenth(graph, steps, ticks)
    is_steady = len(steps) < _TENTHS * locations or tenths.max() <= _MOST_OF_IT * tenths.sum()
    return Evened(ticks, float(most.sum()), bool(is_steady))


@inlined
def _run_end(graph: Graph, steps: Int32s, labels: Int32s, low: int) -> int:
    """The first row after `low` that has another label or location."""
    high, stop = low + 1, graph.first_step[location_of(graph, steps[low]) + 1]
    while high < len(steps) and labels[high] == labels[low] and steps[high] < stop:
        high += 1
    return high


@kernel
def _split_into_parts(graph: Graph, steps: Int32s, labels: Int32s, iterations: int) -> Ints:
    """Labels stretches by part. An iteration has as many as its location with the fewest."""
    parts, first_part = np.zeros((2, iterations), np.int64)
    low = 0
    while low < len(steps):
        own, length = labels[low], _run_end(graph, steps, labels, low) - low
        parts[own] = min(parts[own], length) if parts[own] else length
        low += length
    for own in range(1, iterations):
        first_part[own] = first_part[own - 1] + parts[own - 1]
    low = 0
    while low < len(steps):
        own, length = labels[low], _run_end(graph, steps, labels, low) - low
        for at in range(length):
            labels[low + at] = first_part[own] + ((at + 1) * parts[own] - 1) // length
        low += length
    return parts


@kernel
def _save(
    graph: Graph,
    ticks: Any,
    steps: Int32s,
    part: Int32s,
    sharers: Floats,
    is_slow: Mask,
    has_slow: bool,
) -> Floats:
    """Returns for each part the most that any location saves."""
    totals, most = np.zeros((2, len(sharers)))
    for at, step in enumerate(steps):
        totals[part[at]] += 0 if is_slow[location_of(graph, step)] else ticks[step]
    low = 0
    while low < len(steps):
        own, high, spent = part[low], _run_end(graph, steps, part, low), 0.0
        for at in range(low, high):
            spent += ticks[steps[at]]
        changes = sharers[own] and is_slow[location_of(graph, steps[low])] == has_slow
        excess = spent - totals[own] / sharers[own] if changes else 0.0
        most[own] = max(most[own], excess)
        for at in range(low, high):
            ticks[steps[at]] *= excess / spent
        low = high
    return most


@kernel
def _by_tenth(graph: Graph, steps: Int32s, saved: Any) -> Floats:
    """What is saved in each tenth of the steps' time span."""
    first, last, tenths = 2**62, -(2**62), np.zeros(_TENTHS)
    for step in steps:
        first, last = min(first, graph.steps[step].enter), max(last, graph.steps[step].enter)
    for step in steps:
        tenth = (graph.steps[step].enter - first) / (last - first + 1) * _TENTHS
        tenths[min(int(tenth), _TENTHS - 1)] += max(saved[step], 0)
    return tenths
