"""The kernel that adds one location's events to a table of time cells.

A moment belongs to the innermost region, unless the events around it say more, such as a poll.
It needs no call paths, and so is faster than the walker of `trace/call_paths.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases import thresholds
from cubetools.arrays import Bytes, Floats, Int32s, Ints, Range, int_record
from cubetools.model.trace import Kind
from cubetools.profile.region import Category
from cubetools.runtime.kernels import inlined, lean_kernel
from cubetools.trace.roles import POLLS_IN_A_GAP
from cubetools.trace.stack import Stack, enter, leave

# The table's first columns. Counters follow, and then regions.
BURST, CALLS, SENT, BYTES, RECEIVED, FLUSHING, SWITCHED_OFF, PREEMPTED, FIRST_COUNTER = range(9)
ACCUMULATED, DELTA, ABSOLUTE = range(3)
# Regions for the time that no call explains. The trace's own follow, from ADDED on.
OUTSIDE, IDLE, BEFORE_AND_AFTER, FORKING, MEASURING, MPI_POLLING, POLLING, ADDED = range(8)
# What entering a region means beyond its own time. A tool's region is no call of the program.
CALL, TOOL, MAIN, STARTUP, PARALLEL, POLL, PROBE = range(7)

STATE = int_record(
    "is_main_thread expects_main threads is_started has_called has_main first clock row current "
    "booked useful burst_start burst_row off_since main_depth startup startup_depth ready "
    "forks teams poll poll_start poll_end flush_start flush_end useful_at_flush"
)
"""A location's state. The region `booked` took its latest time, and MPI_Init returned at `ready`.
The flush is the latest, if no call has followed it."""
COUNTER = np.dtype(
    [(name, "f8") for name in ("seen", "reading", "time", "useful", "cycles", "ticks")]
)
"""Its latest reading, and the cycles and ticks of all undisturbed work."""
_WORK, _MPI = Category.WORK.value, Category.MPI.value


class Layout(NamedTuple):
    """Which cell and column everything goes to. Times are ticks from `origin`."""

    origin: int
    edges: Ints
    marks: Ints
    """The bounds of the intervals in which each location's own time is kept. All are edges."""
    interval_of: Ints
    """By cell. The next three go by region."""
    column_of: Int32s
    category_of: Bytes
    type_of: Bytes
    first_region: int
    has_parallel_regions: bool
    counter_columns: Int32s
    counter_modes: Int32s
    cycles: int
    """The counter of processor cycles, or -1."""
    shortest_preemption: int


class Sums(NamedTuple):
    """What a location adds to. It shares the first three with others."""

    area: Floats
    level: Floats
    """Changes to a rate that holds in all later cells, so that a long stretch costs no more."""
    spent: Floats
    """By region."""
    loads: Ints
    """By interval, and column from the first region on."""
    state: NDArray[Any]
    counters: NDArray[Any]
    stack: Stack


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
def _spread(sums: Sums, edges: Ints, column: int, row: int, span: Range, rate: float) -> int:
    """Adds a rate for a span that starts in the cell `row`. Returns the cell in which it ends."""
    start, end = span
    if end < edges[row + 1]:
        sums.area[row, column] += rate * (end - start)
        return row
    last = _row_at(edges, row, end)
    sums.area[row, column] += rate * (edges[row + 1] - start)
    sums.area[last, column] += rate * (end - edges[max(last, row + 1)])
    if last > row + 1:
        sums.level[row + 1, column] += rate
        sums.level[last, column] -= rate
    return last


@inlined
def _mark(sums: Sums, edges: Ints, column: int, span: Range, rate: float) -> None:
    _spread(sums, edges, column, _row_at(edges, 0, span[0]), span, rate)


@inlined
def _read_counter(layout: Layout, sums: Sums, metric: int, reading: float, row: int) -> None:
    column, mode = layout.counter_columns[metric], layout.counter_modes[metric]
    kept, state = sums.counters[column - FIRST_COUNTER], sums.state[0]
    then, now = int(kept.time), state.clock
    ticks, gain = now - then, reading if mode == DELTA else max(reading - kept.reading, 0.0)
    if mode == ABSOLUTE:
        gain = kept.reading * ticks
    row = row if layout.edges[row] <= then else _row_at(layout.edges, 0, then)
    if kept.seen and not ticks:
        sums.area[row, column] += gain
    elif kept.seen:
        _spread(sums, layout.edges, column, row, (then, now), gain / ticks)
        if metric == layout.cycles and state.useful - kept.useful >= (1 - thresholds.MINOR) * ticks:
            # Work that gets few cycles for its time was off the processor. The usual rate must
            # rest on at least as much work as is judged by it.
            is_slow = gain * kept.ticks < thresholds.PREEMPTED * kept.cycles * ticks
            if is_slow and layout.shortest_preemption <= ticks <= kept.ticks:
                _spread(sums, layout.edges, PREEMPTED, row, (then, now), 1.0)
            else:
                kept.cycles, kept.ticks = kept.cycles + gain, kept.ticks + ticks
    kept.reading, kept.time, kept.useful, kept.seen = reading, now, state.useful, 1


@inlined
def _book(layout: Layout, sums: Sums, region: int, row: int, span: Range, sign: int) -> int:
    """Gives a region some time, or takes it back. Returns the cell in which that ends."""
    (start, end), state, marks = span, sums.state[0], layout.marks
    # Unsigned indexes spare the test for negative ones, in what runs for every event.
    at, cell, ticks = np.uint64(region), np.uint64(row), sign * (end - start)
    column = layout.column_of[at]
    sums.spent[at] += ticks
    state.useful += ticks if layout.category_of[at] == _WORK else 0
    state.booked, load = region, np.uint64(column - layout.first_region)
    if end < layout.edges[cell + np.uint64(1)]:
        sums.area[cell, np.uint64(column)] += ticks
        sums.loads[np.uint64(layout.interval_of[cell]), load] += ticks
        return row
    last = _spread(sums, layout.edges, column, row, span, float(sign))
    for each in range(layout.interval_of[row], layout.interval_of[last] + 1):
        sums.loads[each, load] += sign * (min(end, marks[each + 1]) - max(start, marks[each]))
    return last


@inlined
def _rebook(layout: Layout, sums: Sums, to: int, start: int) -> None:
    """Moves the location's time since `start` to another region, now that it is understood."""
    state, row = sums.state[0], _row_at(layout.edges, 0, start)
    for region, sign in ((state.booked, -1), (to, 1)):
        _book(layout, sums, region, row, (start, state.clock), sign)


@inlined
def _is_running(state: Any) -> bool:
    """Whether the location is past the start-up, and not yet shutting down."""
    return bool(state.startup_depth == 0 and (state.main_depth > 0 or not state.expects_main))


@inlined
def _plain_from(state: Any) -> int:
    """The depth from which an ordinary call changes nothing but the stack. Most events are such."""
    is_plain = _is_running(state) and state.poll < 0 and not state.flush_end
    return int(state.main_depth) if is_plain else 2**62


@inlined
def _innermost(sums: Sums, depth: int) -> int:
    state = sums.state[0]
    if _is_running(state):
        return int(sums.stack.regions[np.uint64(depth)])
    return int(state.startup if state.startup_depth else BEFORE_AND_AFTER)


@inlined
def _is_polling_again(layout: Layout, state: Any, region: int) -> bool:
    """Whether the time since a poll that completed nothing was spent waiting for this one."""
    gap = state.clock - state.poll_end
    if state.poll < 0 or gap <= 0 or layout.category_of[state.booked] != _WORK:
        return False
    is_short = gap <= POLLS_IN_A_GAP * (state.poll_end - state.poll_start)
    has_request = state.poll == region and layout.type_of[region] != PROBE
    return bool(is_short or (state.main_depth and has_request))


@inlined
def _begin(layout: Layout, sums: Sums, times: Ints, kinds: Bytes) -> None:
    """A location that never makes a call, and only reads counters, is idle throughout."""
    state = sums.state[0]
    if len(times) and not state.is_started:
        state.is_started, state.off_since, state.poll = 1, -1, -1
        state.first = state.clock = state.burst_start = times[0] - layout.origin
        state.row = state.burst_row = _row_at(layout.edges, 0, state.clock)
        state.current = state.booked = IDLE
        sums.stack.regions[0] = OUTSIDE if state.is_main_thread else IDLE
    for kind in kinds:
        if kind == Kind.ENTER or kind == Kind.SAMPLE:
            state.has_called, state.current = 1, _innermost(sums, 0)
            if state.booked == IDLE:
                _rebook(layout, sums, state.current, state.first)
            return


@lean_kernel
def add_batch(events: Any, layout: Layout, sums: Sums) -> None:
    times, kinds, refs, values, readings = events
    if not sums.state[0].has_called:
        _begin(layout, sums, times, kinds)
    edges, area, state, stack = layout.edges, sums.area, sums.state[0], sums.stack
    clock, row, depth, current = state.clock, state.row, stack.depth[0], state.current
    working, plain_from = layout.category_of[current] == _WORK, _plain_from(state)

    for at in range(len(times)):
        now, kind, ref = times[at] - layout.origin, kinds[at], refs[at]
        if now > clock:
            row = _book(layout, sums, current, row, (clock, now), 1)
            state.clock = clock = now

        region = ref + ADDED
        is_plain = kind <= Kind.LEAVE and layout.type_of[np.uint64(region)] == CALL
        if is_plain and kind == Kind.ENTER and depth >= plain_from:
            area[np.uint64(row), CALLS] += 1
            depth, current = enter(stack, depth, region), region
        elif is_plain and depth > plain_from and stack.regions[np.uint64(depth)] == region:
            depth, current = depth - 1, stack.regions[np.uint64(depth - 1)]
        elif kind == Kind.ENTER:
            area[np.uint64(row), CALLS] += 1
            depth, region_type = enter(stack, depth, region), layout.type_of[np.uint64(region)]
            if region_type >= POLL:
                if _is_polling_again(layout, state, region):
                    is_mpi = layout.category_of[region] == _MPI
                    _rebook(layout, sums, MPI_POLLING if is_mpi else POLLING, state.poll_end)
                    state.burst_start, state.burst_row = clock, row
                state.poll, state.poll_start, state.poll_end = region, clock, edges[-1]
            elif region_type != TOOL or layout.category_of[region] != _WORK:
                state.poll = -1
            if region_type == MAIN and not state.main_depth:
                state.has_main, state.main_depth = 1, depth
            elif region_type == STARTUP and not state.startup_depth:
                state.startup, state.startup_depth = region, depth
            current = _innermost(sums, depth)
            if state.flush_end and region_type != TOOL and _is_running(state):
                state.flush_end = 0
            plain_from = _plain_from(state)
        elif kind == Kind.LEAVE:
            depth, region_type = leave(stack, depth, region), layout.type_of[np.uint64(region)]
            if depth < state.startup_depth:
                state.startup_depth, state.ready = 0, state.ready or clock
            if depth < state.main_depth:
                state.main_depth = 0
            if region_type >= POLL:
                state.poll_end = clock
            elif region_type != TOOL:
                state.poll = -1
            is_joining = region_type == PARALLEL and (state.forks > 0 or state.teams > 0)
            current = FORKING if is_joining and _is_running(state) else _innermost(sums, depth)
            plain_from = _plain_from(state)
        elif kind == Kind.SAMPLE and ref >= 0:
            current, state.poll = _innermost(sums, depth), -1
            # A library's inner functions have names that say nothing.
            if layout.category_of[current] == _WORK or not (depth or state.expects_main):
                current = region
        elif kind == Kind.SEND:
            area[row, SENT] += 1
            area[row, BYTES] += values[at]
        elif kind == Kind.RECEIVE or kind == Kind.SEND_COMPLETE:
            area[row, RECEIVED] += kind == Kind.RECEIVE
            state.poll = -1
        elif kind == Kind.METRIC and layout.counter_columns[ref] >= 0 and np.isfinite(readings[at]):
            _read_counter(layout, sums, ref, readings[at], row)
        elif Kind.FORK <= kind <= Kind.TEAM_END and layout.has_parallel_regions:
            state.forks = max(state.forks + (kind == Kind.FORK) - (kind == Kind.JOIN), 0)
            state.teams = max(state.teams + (kind == Kind.TEAM_BEGIN) - (kind == Kind.TEAM_END), 0)
            is_over = kind == Kind.JOIN or (kind == Kind.TEAM_END and not state.forks)
            current = FORKING if not is_over and _is_running(state) else _innermost(sums, depth)
            state.poll = -1
        elif kind == Kind.FLUSH and clock < min(values[at] - layout.origin, edges[-1]):
            end = min(values[at] - layout.origin, edges[-1])
            if state.flush_end < clock:
                state.flush_start, state.flush_end = clock, 0
            if _is_running(state):
                _spread(sums, edges, FLUSHING, row, (clock, end), 1.0)
                state.flush_end, state.useful_at_flush = end, state.useful
            row, state.poll = _book(layout, sums, MEASURING, row, (clock, end), 1), -1
            state.clock = clock = end
            plain_from = _plain_from(state)
        elif kind == Kind.MEASUREMENT_OFF and state.off_since < 0:
            current, state.poll, state.off_since = MEASURING, -1, clock
        elif kind == Kind.MEASUREMENT_ON and state.off_since >= 0:
            _mark(sums, edges, SWITCHED_OFF, (state.off_since, clock), 1.0)
            current, state.off_since = _innermost(sums, depth), -1

        if (layout.category_of[np.uint64(current)] == _WORK) != working:
            if working:
                start = state.burst_start
                _spread(sums, edges, BURST, state.burst_row, (start, clock), float(clock - start))
            state.burst_start, state.burst_row, working = clock, row, not working

    state.row, stack.depth[0], state.current = row, depth, current


@lean_kernel
def close(layout: Layout, sums: Sums) -> None:
    """Settles what only a location's end shows."""
    state, edges = sums.state[0], layout.edges
    # A flush that no call and little work follows holds nothing up. At exit, Extrae's main thread
    # goes on to write the others' buffers.
    work, flush = state.useful - state.useful_at_flush, state.flush_end - state.flush_start
    if state.flush_end and work <= state.threads * flush + layout.shortest_preemption:
        _mark(sums, edges, FLUSHING, (state.flush_start, state.flush_end), -1.0)
        if work and work == state.clock - state.flush_end:
            _rebook(layout, sums, BEFORE_AND_AFTER, state.flush_end)
    if state.is_main_thread and (state.has_main or state.ready):
        _mark(sums, edges, layout.column_of[BEFORE_AND_AFTER], (0, state.first), 1.0)
        if not sums.stack.depth[0]:
            _mark(sums, edges, layout.column_of[BEFORE_AND_AFTER], (state.clock, edges[-1]), 1.0)


@lean_kernel
def integrate(area: Floats, level: Floats, edges: Ints) -> None:
    """Adds the rates that `level` describes to `area`."""
    for row in range(1, len(area)):
        for column in range(area.shape[1]):
            level[row, column] += level[row - 1, column]
            area[row, column] += level[row, column] * (edges[row + 1] - edges[row])
