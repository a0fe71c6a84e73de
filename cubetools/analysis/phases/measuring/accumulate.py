"""The kernel that adds one location's events to a table of time cells.

A moment belongs to the innermost region, unless the events around it say more, such as a poll.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.analysis.phases import thresholds
from cubetools.arrays import Bytes, Floats, Int32s, Ints, Mask, int_record
from cubetools.model.trace import Kind
from cubetools.profile.region import Category
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.roles import POLLS_IN_A_GAP
from cubetools.trace.stack import Stack, enter, leave

# The table's first columns. Counters follow, and then regions.
BURST, CALLS, SENT, BYTES, RECEIVED, FLUSHING, SWITCHED_OFF, PREEMPTED = range(8)
FIRST_COUNTER = 8
ACCUMULATED, DELTA, ABSOLUTE = range(3)

# Time that no region explains. These are numbered like regions, and come after them.
OUTSIDE, IDLE, BEFORE_AND_AFTER, FORKING, MEASURING, BETWEEN_MPI_POLLS, BETWEEN_POLLS = range(7)
# What entering a region means beyond its own time. A tool names the time between the calls.
CALL, TOOL, MAIN, STARTUP, POLL, PARALLEL = range(6)

STATE = int_record(
    "clock row current booked useful burst_start burst_row off_since first "
    "is_started has_called has_main main_depth startup startup_depth ready forks teams "
    "poll poll_start poll_end flush_start flush_end useful_at_flush"
)
"""A location's state. `booked` took its latest time, and `ready` is when MPI_Init returned."""
COUNTER = np.dtype(
    [(name, "f8") for name in ("reading", "time", "useful", "total", "ticks", "seen")]
)
_WORK, _MPI, _NEVER = Category.WORK.value, Category.MPI.value, 2**62


class Layout(NamedTuple):
    """Which cell and column everything goes to. Times are ticks from the start of the trace."""

    origin: int
    edges: Ints
    marks: Ints
    """The bounds of the intervals in which each location's own time is kept. All are edges."""
    interval_of: Ints
    """By cell."""
    column_of: Int32s
    first_region: int
    category_of: Bytes
    type_of: Bytes
    pseudo: int
    """The number of the first region that is added."""
    is_probe: Mask
    has_parallel_regions: bool
    counter_columns: Int32s
    counter_modes: Int32s
    cycles: int
    """The counter of processor cycles, or -1."""
    shortest_preemption: int


class Sums(NamedTuple):
    area: Floats
    level: Floats
    """Changes to a rate that holds in all later cells, so that a long stretch costs no more."""
    spent: Floats
    """By region."""


class LocationState(NamedTuple):
    """What one location keeps from batch to batch. It starts as zeros."""

    state: NDArray[Any]
    """One `STATE`."""
    stack: Stack
    counters: NDArray[Any]
    loads: Ints
    """By interval, and column from the first region on."""
    is_main_thread: bool
    expects_main: bool


Events = tuple[Ints, Bytes, Int32s, Ints, Floats]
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
def _mark(sums: Sums, edges: Ints, column: int, start: int, end: int) -> None:
    _spread(sums, edges, column, _row_at(edges, 0, start), start, end, 1.0)


@inlined
def _read(
    layout: Layout, sums: Sums, own: LocationState, metric: int, reading: float, now: int
) -> None:
    column, mode = layout.counter_columns[metric], layout.counter_modes[metric]
    kept, useful = own.counters[column - FIRST_COUNTER], own.state[0].useful
    then, ticks = int(kept.time), now - int(kept.time)
    gain = reading if mode == DELTA else max(reading - kept.reading, 0.0)
    if mode == ABSOLUTE:
        gain = kept.reading * ticks
    row = own.state[0].row
    row = row if layout.edges[row] <= then else _row_at(layout.edges, 0, then)
    if kept.seen and not ticks:
        sums.area[row, column] += gain
    elif kept.seen:
        _spread(sums, layout.edges, column, row, then, now, gain / ticks)
        if metric == layout.cycles and useful - kept.useful >= (1 - thresholds.MINOR) * ticks:
            # Work that gets few cycles for its time was off the processor. The usual rate must
            # rest on at least as much work as is judged by it.
            is_slow = gain * kept.ticks < thresholds.PREEMPTED * kept.total * ticks
            if is_slow and layout.shortest_preemption <= ticks <= kept.ticks:
                _mark(sums, layout.edges, PREEMPTED, then, now)
            else:
                kept.total, kept.ticks = kept.total + gain, kept.ticks + ticks
    kept.reading, kept.time, kept.useful, kept.seen = reading, now, useful, 1


@inlined
def _book(
    layout: Layout,
    sums: Sums,
    own: LocationState,
    region: int,
    row: int,
    start: int,
    end: int,
    sign: int,
) -> int:
    """Gives a region some time, or takes it back. Returns the cell in which that ends."""
    # Unsigned indexes spare the test for negative ones, in what runs for every event.
    at, cell, ticks = np.uint64(region), np.uint64(row), sign * (end - start)
    state, column, marks = own.state[0], layout.column_of[at], layout.marks
    sums.spent[at] += ticks
    state.useful += ticks * (layout.category_of[at] == _WORK)
    state.booked, load = region, np.uint64(column - layout.first_region)
    if end < layout.edges[cell + np.uint64(1)]:
        sums.area[cell, np.uint64(column)] += ticks
        own.loads[np.uint64(layout.interval_of[cell]), load] += ticks
        return row
    last = _spread(sums, layout.edges, column, row, start, end, float(sign))
    for each in range(layout.interval_of[row], layout.interval_of[last] + 1):
        own.loads[each, load] += sign * (min(end, marks[each + 1]) - max(start, marks[each]))
    return last


@inlined
def _rebook(layout: Layout, sums: Sums, own: LocationState, to: int, start: int, end: int) -> None:
    """Moves the location's latest time to another region, now that it is known for what it is."""
    for region, sign in ((own.state[0].booked, -1), (to, 1)):
        _book(layout, sums, own, region, _row_at(layout.edges, 0, start), start, end, sign)


@inlined
def _innermost(layout: Layout, own: LocationState, depth: int) -> int:
    state = own.state[0]
    if state.startup_depth:
        return int(state.startup)
    if own.expects_main and not state.main_depth:
        return layout.pseudo + BEFORE_AND_AFTER
    outside = layout.pseudo + (OUTSIDE if own.is_main_thread else IDLE)
    return int(own.stack.regions[depth]) if depth else outside


@inlined
def _is_running(own: LocationState) -> bool:
    """Whether the location is past the start-up, and not yet shutting down."""
    state = own.state[0]
    return bool(state.startup_depth == 0 and (state.main_depth > 0 or not own.expects_main))


@inlined
def _plain_from(own: LocationState) -> int:
    """The depth from which an ordinary call changes nothing but the stack. Most events are such."""
    state = own.state[0]
    is_plain = _is_running(own) and state.poll < 0 and not state.flush_end
    return int(state.main_depth) if is_plain else _NEVER


@inlined
def _settle_flush(sums: Sums, edges: Ints, state: Any) -> None:
    """The last flush has turned out to hold the program up."""
    _mark(sums, edges, FLUSHING, state.flush_start, state.flush_end)
    state.flush_start = state.flush_end = 0


@inlined
def _is_polling_again(layout: Layout, state: Any, region: int, now: int) -> bool:
    """Whether the time since a poll that completed nothing was spent waiting for this one."""
    gap = now - state.poll_end
    if state.poll != region or gap <= 0 or layout.category_of[state.booked] != _WORK:
        return False
    is_short = gap <= POLLS_IN_A_GAP * (state.poll_end - state.poll_start)
    return bool(is_short or (state.main_depth and not layout.is_probe[region]))


@inlined
def _add_events(events: Events, layout: Layout, sums: Sums, own: LocationState) -> None:
    times, kinds, refs, values, readings = events
    edges, area, state, stack = layout.edges, sums.area, own.state[0], own.stack
    clock, row, depth, current = state.clock, state.row, stack.depth[0], state.current
    burst_start, burst_row = state.burst_start, state.burst_row
    working = layout.category_of[current] == _WORK
    forking = layout.pseudo + FORKING
    outside, plain_from = (
        layout.pseudo + (OUTSIDE if own.is_main_thread else IDLE),
        _plain_from(own),
    )

    for at in range(len(times)):
        now, kind, ref = times[at] - layout.origin, kinds[at], refs[at]
        if now > clock:
            row, clock = _book(layout, sums, own, current, row, clock, now, 1), now

        is_plain = kind <= Kind.LEAVE and layout.type_of[np.uint32(ref)] == CALL
        if is_plain and kind == Kind.ENTER and depth >= plain_from:
            area[np.uint64(row), CALLS] += 1
            depth, current = enter(stack, depth, ref), ref
        elif is_plain and depth > plain_from and stack.regions[np.uint64(depth)] == ref:
            depth -= 1
            current = stack.regions[np.uint64(depth)] if depth else outside
        elif kind == Kind.ENTER:
            area[row, CALLS] += 1
            depth = enter(stack, depth, ref)
            region_type = layout.type_of[ref]
            if region_type in (CALL, PARALLEL):
                state.poll = -1
            elif region_type == POLL:
                if _is_polling_again(layout, state, ref, clock):
                    gap = layout.pseudo + BETWEEN_POLLS - (layout.category_of[ref] == _MPI)
                    _rebook(layout, sums, own, gap, state.poll_end, clock)
                    burst_start, burst_row = clock, row
                state.poll, state.poll_start, state.poll_end = ref, clock, edges[-1]
            elif layout.category_of[ref] != _WORK or region_type == MAIN:
                state.poll = -1
                if region_type == MAIN and not state.main_depth:
                    state.has_main, state.main_depth = 1, depth
                elif region_type == STARTUP and not state.startup_depth:
                    state.startup, state.startup_depth = ref, depth
            current = _innermost(layout, own, depth)
            if state.flush_end and region_type != TOOL and _is_running(own):
                _settle_flush(sums, edges, state)
            plain_from = _plain_from(own)
        elif kind == Kind.LEAVE:
            depth = leave(stack, depth, ref)
            if depth < state.startup_depth:
                state.startup_depth, state.ready = 0, state.ready if state.ready else clock
            if depth < state.main_depth:
                state.main_depth = 0
            current, region_type = _innermost(layout, own, depth), layout.type_of[ref]
            if region_type == POLL:
                state.poll_end = clock
            elif region_type != TOOL:
                state.poll = -1
                is_joining = region_type == PARALLEL and (state.forks or state.teams)
                if is_joining and _is_running(own):
                    current = forking
            plain_from = _plain_from(own)
        elif kind == Kind.SAMPLE and ref >= 0:
            current, state.poll = _innermost(layout, own, depth), -1
            # A library's inner functions have names that say nothing.
            if layout.category_of[current] == _WORK or not (depth or own.expects_main):
                current = ref
        elif kind == Kind.SEND:
            area[row, SENT] += 1
            area[row, BYTES] += values[at]
        elif kind == Kind.RECEIVE or kind == Kind.SEND_COMPLETE:
            area[row, RECEIVED] += kind == Kind.RECEIVE
            state.poll = -1
        elif kind == Kind.METRIC and layout.counter_columns[ref] >= 0 and np.isfinite(readings[at]):
            state.row = row
            _read(layout, sums, own, ref, readings[at], clock)
        elif Kind.FORK <= kind <= Kind.TEAM_END and layout.has_parallel_regions:
            state.forks = max(state.forks + (kind == Kind.FORK) - (kind == Kind.JOIN), 0)
            state.teams += (kind == Kind.TEAM_BEGIN) - (kind == Kind.TEAM_END and state.teams > 0)
            current, state.poll = _innermost(layout, own, depth), -1
            is_over = kind == Kind.JOIN or (kind == Kind.TEAM_END and not state.forks)
            if not is_over and _is_running(own):
                current = forking
        elif kind == Kind.FLUSH and clock < min(values[at] - layout.origin, edges[-1]):
            end = min(values[at] - layout.origin, edges[-1])
            if state.flush_end and state.flush_end < clock:
                _settle_flush(sums, edges, state)
            if _is_running(own):
                state.flush_start = state.flush_start if state.flush_end else clock
                state.flush_end, state.useful_at_flush = end, state.useful
            row = _book(layout, sums, own, layout.pseudo + MEASURING, row, clock, end, 1)
            clock, state.poll = end, -1
            plain_from = _plain_from(own)
        elif kind == Kind.MEASUREMENT_OFF and state.off_since < 0:
            current, state.poll, state.off_since = layout.pseudo + MEASURING, -1, clock
        elif kind == Kind.MEASUREMENT_ON and state.off_since >= 0:
            _mark(sums, edges, SWITCHED_OFF, state.off_since, clock)
            current, state.off_since = _innermost(layout, own, depth), -1

        if (layout.category_of[np.uint64(current)] == _WORK) != working:
            if working:
                length = float(clock - burst_start)
                _spread(sums, edges, BURST, burst_row, burst_start, clock, length)
            burst_start, burst_row, working = clock, row, not working

    state.clock, state.row, stack.depth[0], state.current = clock, row, depth, current
    state.burst_start, state.burst_row = burst_start, burst_row


@kernel
def add_batch(events: Events, layout: Layout, sums: Sums, own: LocationState) -> None:
    """Adds a batch. A location that only reads counters is idle throughout."""
    state, (times, kinds) = own.state[0], events[:2]
    if len(times) and not state.is_started:
        state.is_started, state.off_since, state.poll = 1, -1, -1
        state.first = state.clock = state.burst_start = times[0] - layout.origin
        state.row = state.burst_row = _row_at(layout.edges, 0, state.clock)
        state.current = state.booked = layout.pseudo + IDLE
    for at in range(0 if state.has_called else len(kinds)):
        if kinds[at] == Kind.ENTER or kinds[at] == Kind.SAMPLE:
            state.has_called, state.current = 1, _innermost(layout, own, 0)
            if state.booked == layout.pseudo + IDLE:
                _rebook(layout, sums, own, state.current, state.first, state.clock)
            break
    _add_events(events, layout, sums, own)


@kernel
def close(layout: Layout, sums: Sums, own: LocationState, threads: int) -> None:
    """Settles what only a location's end shows. Its process has so many threads."""
    state, edges = own.state[0], layout.edges
    shutdown = layout.pseudo + BEFORE_AND_AFTER
    if state.flush_end:
        # No call followed. At exit, Extrae's main thread goes on to write the others' buffers.
        work = state.useful - state.useful_at_flush
        if work > threads * (state.flush_end - state.flush_start) + layout.shortest_preemption:
            _settle_flush(sums, edges, state)
        elif work and work == state.clock - state.flush_end:
            _rebook(layout, sums, own, shutdown, state.flush_end, state.clock)
    if own.is_main_thread and (state.has_main or state.ready):
        _mark(sums, edges, layout.column_of[shutdown], 0, state.first)
        if not own.stack.depth[0]:
            _mark(sums, edges, layout.column_of[shutdown], state.clock, edges[-1])


@kernel
def integrate(area: Floats, level: Floats, edges: Ints) -> None:
    """Adds the rates that `level` describes to `area`."""
    for row in range(1, len(area)):
        for column in range(area.shape[1]):
            level[row, column] += level[row - 1, column]
            area[row, column] += level[row, column] * (edges[row + 1] - edges[row])
