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
    diameter: int


class Sums(NamedTuple):
    area: Floats
    level: Floats
    """Changes to a rate that holds in all later cells, so that a long stretch costs no more."""
    spent: Floats
    """By region."""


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


@kernel
def _spread(
    area: Floats, level: Floats, edges: Ints, column: int, first: int, start: int, end: int,
    rate: float,
) -> int:  # fmt: skip
    """Adds a rate from a time in the cell `first` on. Returns the cell in which it ends."""
    last = _row_at(edges, first, end)
    if first == last:
        area[first, column] += rate * (end - start)
    else:
        area[first, column] += rate * (edges[first + 1] - start)
        area[last, column] += rate * (end - edges[last])
        if last > first + 1:
            level[first + 1, column] += rate
            level[last, column] -= rate
    return last


@kernel
def _read_counter(
    layout: Layout, sums: Sums, kept: Floats, metric: int, reading: float, now: int, useful: int
) -> None:
    if not np.isfinite(reading):
        return
    then, row, mode = int(kept[_TIME]), int(kept[_ROW]), layout.counter_modes[metric]
    ticks, column = now - then, layout.counter_columns[metric]
    gain = reading if mode == DELTA else max(reading - kept[_READING], 0.0)
    if mode == ABSOLUTE:
        gain = kept[_READING] * ticks
    if kept[_SEEN] and ticks == 0:
        sums.area[row, column] += gain
    elif kept[_SEEN]:
        _spread(sums.area, sums.level, layout.edges, column, row, then, now, gain / ticks)
        # Work that gets few cycles for its time was off the processor.
        if metric == layout.cycles and useful - kept[_USEFUL] >= 0.9 * ticks:
            if (
                ticks >= layout.diameter
                and gain * kept[_TICKS] < _SLOW_CYCLES * kept[_TOTAL] * ticks
            ):
                _spread(sums.area, sums.level, layout.edges, PREEMPTED, row, then, now, 1.0)
            else:
                kept[_TOTAL] += gain
                kept[_TICKS] += ticks
    kept[_READING], kept[_TIME], kept[_USEFUL], kept[_SEEN] = reading, now, useful, 1
    kept[_ROW] = _row_at(layout.edges, row, now)


@kernel
def tally(
    times: Ints, kinds: NDArray[np.uint8], refs: NDArray[np.int32], values: Ints,
    readings: Floats, outside: int, layout: Layout, sums: Sums,
    state: Ints, stack: NDArray[np.int32], counters: Floats, loads: Floats,
) -> None:  # fmt: skip
    """Adds a batch. The last four arrays are the location's own, and start as zeros."""
    origin, edges, marks = layout.origin, layout.edges, layout.marks
    column_of, is_useful = layout.column_of, layout.is_useful
    area, level, spent = sums
    if not len(times):
        return
    if not state[STARTED]:
        state[STARTED], state[OFF_SINCE] = 1, -1
        state[CLOCK] = state[BURST_START] = times[0] - origin
        state[ROW] = state[BURST_ROW] = _row_at(edges, 0, state[CLOCK])
    clock, row, depth, useful = state[CLOCK], state[ROW], state[DEPTH], state[USEFUL]
    burst_start, burst_row, mark = state[BURST_START], state[BURST_ROW], state[MARK]
    current = stack[depth % STACK] if depth else outside

    for at in range(len(times)):
        now, kind = times[at] - origin, kinds[at]
        working = is_useful[current]
        if now < edges[row + 1]:
            area[row, column_of[current]] += now - clock
        else:
            row = _spread(area, level, edges, column_of[current], row, clock, now, 1.0)
            while mark < len(marks) and marks[mark] <= now:
                loads[mark] = useful + working * max(marks[mark] - clock, 0)
                mark += 1
        spent[current] += now - clock
        useful += working * (now - clock)
        clock = now

        if kind == Kind.ENTER:
            area[row, CALLS] += 1
            state[HAS_CALLED] = 1
            depth += 1
            current = stack[depth % STACK] = refs[at]
        elif kind == Kind.LEAVE:
            # A leave also ends the calls above its own, whose leaves are missing.
            found = depth
            while found > max(depth - _SEARCHED, 0) and stack[found % STACK] != refs[at]:
                found -= 1
            if found > max(depth - _SEARCHED, 0):
                depth = found - 1
                current = stack[depth % STACK] if depth else outside
        elif kind == Kind.SEND:
            area[row, SENT] += 1
            area[row, BYTES] += values[at]
        elif kind == Kind.RECEIVE:
            area[row, RECEIVED] += 1
        elif kind == Kind.METRIC:
            column = layout.counter_columns[refs[at]]
            if column >= 0:
                kept = counters[column - FIRST_COUNTER]
                _read_counter(layout, sums, kept, refs[at], readings[at], now, useful)
        elif kind == Kind.SAMPLE:
            area[row, CALLS] += 1
            state[HAS_CALLED] = 1
            current = refs[at] if refs[at] >= 0 else current
        elif kind == Kind.FLUSH:
            end = min(max(values[at] - origin, now), edges[-1])
            _spread(area, level, edges, FLUSHING, row, now, end, 1.0)
            useful -= is_useful[current] * (end - now)
        elif kind == Kind.MEASUREMENT_OFF:
            state[OFF_SINCE] = now if state[OFF_SINCE] < 0 else state[OFF_SINCE]
        elif kind == Kind.MEASUREMENT_ON and state[OFF_SINCE] >= 0:
            since, state[OFF_SINCE] = state[OFF_SINCE], -1
            _spread(area, level, edges, SWITCHED_OFF, _row_at(edges, 0, since), since, now, 1.0)

        if is_useful[current] != working:
            length = float(now - burst_start)
            if working and burst_row == row:
                area[row, BURST] += length * length
            elif working:
                _spread(area, level, edges, BURST, burst_row, burst_start, now, length)
            burst_start, burst_row = now, row

    state[CLOCK], state[ROW], state[DEPTH], state[USEFUL] = clock, row, depth, useful
    state[BURST_START], state[BURST_ROW], state[MARK] = burst_start, burst_row, mark


@kernel
def integrate(area: Floats, level: Floats, edges: Ints) -> None:
    """Adds the rates that `level` describes to `area`."""
    rates = np.zeros(area.shape[1])
    for row in range(len(area)):
        for column in range(len(rates)):
            rates[column] += level[row, column]
            area[row, column] += rates[column] * (edges[row + 1] - edges[row])
