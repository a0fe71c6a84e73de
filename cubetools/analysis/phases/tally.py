"""The kernel that adds one location's events to a table of time cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases.arrays import Flags, Floats, Ints
from cubetools.model.kernels import inlined, kernel
from cubetools.model.trace import Kind

# The table's first columns. Counters follow, and then regions.
BURST, CALLS, SENT, BYTES, RECEIVED, FLUSHING, SWITCHED_OFF, PREEMPTED = range(8)
FIRST_COUNTER = 8
ACCUMULATED, DELTA, ABSOLUTE = range(3)

# A location's state.
CLOCK, ROW, DEPTH, USEFUL, MARK, BURST_START, BURST_ROW, OFF_SINCE, STARTED, HAS_CALLED = range(10)
STATE = 10
# A counter's state on one location.
_READING, _TIME, _ROW, _USEFUL, _TOTAL, _TICKS, _SEEN = range(7)
COUNTER_STATE = 7

STACK = 256
"""A deeper stack keeps its innermost calls."""
_SEARCHED = 64
_SLOW_CYCLES = 0.5
_WORKING = 0.9


class Layout(NamedTuple):
    """Which cell and column everything goes to. Times are ticks from the start of the trace."""

    origin: int
    edges: Ints
    marks: Ints
    """The times at which each location's useful time so far is noted."""
    column_of: NDArray[np.int32]
    """By region. Two more entries stand for a main thread and any other outside all regions."""
    is_useful: Flags
    counter_columns: NDArray[np.int32]
    counter_modes: NDArray[np.int32]
    cycles: int
    """The counter of processor cycles, or -1."""
    shortest_preemption: int


class Sums(NamedTuple):
    area: Floats
    level: Floats
    """Changes to a rate that holds in all later cells, so that a long stretch costs no more."""
    spent: Floats
    """By region."""


class Own(NamedTuple):
    """What one location keeps from batch to batch. It starts as zeros."""

    state: Ints
    stack: NDArray[np.int32]
    counters: Floats
    loads: Floats
    """Its useful ticks up to each mark."""


Events = tuple[Ints, NDArray[np.uint8], NDArray[np.int32], Ints, Floats]
"""A batch's time, kind, ref, value and reading."""


@inlined
def _row_at(edges: Ints, row: int, time: int) -> int:
    """The cell of a time that lies in `row` or later. Mostly it is the next."""
    last, step = len(edges) - 2, 1
    while row + step <= last and edges[row + step] <= time:
        row += step
        step *= 2
    while step > 1:
        step //= 2
        if row + step <= last and edges[row + step] <= time:
            row += step
    return row


@inlined
def _spread(
    sums: Sums, edges: Ints, column: int, first: int, start: int, end: int, rate: float
) -> int:
    """Adds a rate from a time in the cell `first` on. Returns the cell in which it ends."""
    if end < edges[first + 1]:
        sums.area[first, column] += rate * (end - start)
        return first
    last = _row_at(edges, first, end)
    sums.area[first, column] += rate * (edges[first + 1] - start)
    sums.area[last, column] += rate * (end - edges[max(last, first + 1)])
    if last > first + 1:
        sums.level[first + 1, column] += rate
        sums.level[last, column] -= rate
    return last


@inlined
def _read_counter(
    layout: Layout, sums: Sums, own: Own, metric: int, reading: float, now: int, useful: int
) -> None:
    column, mode = layout.counter_columns[metric], layout.counter_modes[metric]
    if column < 0 or not np.isfinite(reading):
        return
    kept = own.counters[column - FIRST_COUNTER]
    then, row = int(kept[_TIME]), int(kept[_ROW])
    ticks = now - then
    gain = reading if mode == DELTA else max(reading - kept[_READING], 0.0)
    if mode == ABSOLUTE:
        gain = kept[_READING] * ticks
    if not kept[_SEEN]:
        kept[_ROW] = _row_at(layout.edges, 0, now)
    elif ticks == 0:
        sums.area[row, column] += gain
    else:
        kept[_ROW] = _spread(sums, layout.edges, column, row, then, now, gain / ticks)
        if metric == layout.cycles and useful - kept[_USEFUL] >= _WORKING * ticks:
            # Work that gets few cycles for its time was off the processor. The usual rate must
            # rest on at least as much work as is judged by it.
            is_slow = gain * kept[_TICKS] < _SLOW_CYCLES * kept[_TOTAL] * ticks
            if is_slow and layout.shortest_preemption <= ticks <= kept[_TICKS]:
                _spread(sums, layout.edges, PREEMPTED, row, then, now, 1.0)
            else:
                kept[_TOTAL] += gain
                kept[_TICKS] += ticks
    kept[_READING], kept[_TIME], kept[_USEFUL], kept[_SEEN] = reading, now, useful, 1


@inlined
def _depth_after_leaving(stack: NDArray[np.int32], depth: int, region: int) -> int:
    """A leave also ends the calls above its own, whose leaves are missing."""
    for found in range(depth, max(depth - _SEARCHED, 0), -1):
        if stack[found & (STACK - 1)] == region:
            return found - 1
    return depth


@inlined
def _switch(sums: Sums, edges: Ints, state: Ints, is_on: bool, now: int) -> None:
    since = state[OFF_SINCE]
    if is_on and since >= 0:
        _spread(sums, edges, SWITCHED_OFF, _row_at(edges, 0, since), since, now, 1.0)
    if is_on or since < 0:
        state[OFF_SINCE] = -1 if is_on else now


@inlined
def _add_events(events: Events, outside: int, layout: Layout, sums: Sums, own: Own) -> None:
    times, kinds, refs, values, readings = events
    edges, marks, area, state, stack = layout.edges, layout.marks, sums.area, own.state, own.stack
    clock, row, depth, useful = state[CLOCK], state[ROW], state[DEPTH], state[USEFUL]
    burst_start, burst_row, mark = state[BURST_START], state[BURST_ROW], state[MARK]
    current = stack[depth & (STACK - 1)] if depth else outside
    working, has_called = layout.is_useful[current], state[HAS_CALLED]

    for at in range(len(times)):
        now, kind = times[at] - layout.origin, kinds[at]
        if now > clock:
            before = row
            row = _spread(sums, edges, layout.column_of[current], row, clock, now, 1.0)
            while row != before and mark < len(marks) and marks[mark] <= now:
                own.loads[mark] = useful + working * (marks[mark] - clock)
                mark += 1
            sums.spent[current] += now - clock
            useful += working * (now - clock)
            clock = now

        if kind == Kind.ENTER or (kind == Kind.SAMPLE and refs[at] >= 0):
            area[row, CALLS] += 1
            has_called = 1
            depth += kind == Kind.ENTER
            current = refs[at]
            if kind == Kind.ENTER:
                stack[depth & (STACK - 1)] = current
        elif kind == Kind.LEAVE:
            depth = _depth_after_leaving(stack, depth, refs[at])
            current = stack[depth & (STACK - 1)] if depth else outside
        elif kind == Kind.SEND:
            area[row, SENT] += 1
            area[row, BYTES] += values[at]
        elif kind == Kind.RECEIVE:
            area[row, RECEIVED] += 1
        elif kind == Kind.METRIC:
            _read_counter(layout, sums, own, refs[at], readings[at], now, useful)
        elif kind == Kind.FLUSH:
            end = min(max(values[at] - layout.origin, now), edges[-1])
            _spread(sums, edges, FLUSHING, row, now, end, 1.0)
            useful -= working * (end - now)
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            _switch(sums, edges, state, kind == Kind.MEASUREMENT_ON, now)

        if layout.is_useful[current] != working:
            if working:
                _spread(sums, edges, BURST, burst_row, burst_start, now, float(now - burst_start))
            burst_start, burst_row, working = now, row, not working

    state[CLOCK], state[ROW], state[DEPTH], state[USEFUL] = clock, row, depth, useful
    state[BURST_START], state[BURST_ROW], state[MARK] = burst_start, burst_row, mark
    state[HAS_CALLED] = has_called


@kernel
def tally(events: Events, outside: int, layout: Layout, sums: Sums, own: Own) -> None:
    """Adds a batch. `outside` stands for the location's time outside all regions."""
    state = own.state
    if len(events[0]) and not state[STARTED]:
        state[STARTED], state[OFF_SINCE] = 1, -1
        state[CLOCK] = state[BURST_START] = events[0][0] - layout.origin
        state[ROW] = state[BURST_ROW] = _row_at(layout.edges, 0, state[CLOCK])
        while state[MARK] < len(layout.marks) and layout.marks[state[MARK]] <= state[CLOCK]:
            state[MARK] += 1
    _add_events(events, outside, layout, sums, own)


@kernel
def integrate(area: Floats, level: Floats, edges: Ints) -> None:
    """Adds the rates that `level` describes to `area`."""
    rates = np.zeros(area.shape[1])
    for row in range(len(area)):
        for column in range(len(rates)):
            rates[column] += level[row, column]
            area[row, column] += rates[column] * (edges[row + 1] - edges[row])
