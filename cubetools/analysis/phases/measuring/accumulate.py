"""The kernel that adds one location's events to a table of time cells.

A moment belongs to the innermost region, unless the events around it say more: see `PseudoRegion`.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints
from cubetools.model.trace import Kind
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.roles import POLLS_IN_A_GAP
from cubetools.trace.stack import Stack, enter, leave

# The table's first columns. Counters follow, and then regions.
BURST, CALLS, SENT, BYTES, RECEIVED, FLUSHING, SWITCHED_OFF, PREEMPTED = range(8)
FIRST_COUNTER = 8
ACCUMULATED, DELTA, ABSOLUTE = range(3)

# The accounts of a location's own time. Start-up and measurement are excluded.
USEFUL, COMMUNICATING, IN_FILES, OVERHEAD, EXCLUDED = range(5)


class PseudoRegion(IntEnum):
    """Time that no region explains. These are numbered like regions, and come after them."""

    OUTSIDE = 0
    IDLE = 1
    BEFORE_AND_AFTER = 2
    FORK_AND_JOIN = 3
    MEASUREMENT = 4
    BETWEEN_MPI_POLLS = 5
    BETWEEN_OTHER_POLLS = 6


class RegionType(IntEnum):
    """What entering a region means beyond its own time."""

    CALL = 0
    TOOL = 1
    """A tool's name for the time between the program's calls."""
    MAIN = 2
    STARTUP = 3
    POLL = 4
    PARALLEL = 5


_FIELDS = (
    "clock row mark current booked burst_start burst_row off_since first "
    "is_started has_called has_main main_depth startup startup_depth ready forks teams "
    "poll poll_start poll_end poll_row flush_start flush_end useful_at_flush"
)
STATE = np.dtype([(name, "i8") for name in _FIELDS.split()])
"""A location's state. `booked` took its latest time, and `ready` is when MPI_Init returned."""
# A counter's state on one location.
_READING, _TIME, _ROW, _USEFUL, _TOTAL, _TICKS, _SEEN = range(7)
COUNTER_STATE = 7

_NEVER = 2**62
_SLOW_CYCLES = 0.5
_WORKING = 0.9


class Layout(NamedTuple):
    """Which cell and column everything goes to. Times are ticks from the start of the trace."""

    origin: int
    edges: Ints
    marks: Ints
    """The times at which each location's accounts are noted."""
    column_of: NDArray[np.int32]
    account_of: NDArray[np.uint8]
    type_of: NDArray[np.uint8]
    """These three are by region, and the first two go on with the `PseudoRegion`."""
    pseudo: int
    """The number of the first of those."""
    is_probe: NDArray[np.bool_]
    has_parallel_regions: bool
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


class LocationState(NamedTuple):
    """What one location keeps from batch to batch. It starts as zeros."""

    state: NDArray[Any]
    """One `STATE`."""
    stack: Stack
    counters: Floats
    accounts: Ints
    loads: Ints
    """Its accounts but the last, up to each mark."""
    is_main_thread: bool
    expects_main: bool


Events = tuple[Ints, NDArray[np.uint8], NDArray[np.int32], NDArray[np.int32], Ints, Floats]
"""A batch's time, kind, ref, index, value and reading."""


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
    layout: Layout,
    sums: Sums,
    own: LocationState,
    metric: int,
    reading: float,
    now: int,
    useful: int,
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
def _switch(sums: Sums, edges: Ints, state: Any, is_on: bool, now: int) -> None:
    since = state.off_since
    if is_on and since >= 0:
        _spread(sums, edges, SWITCHED_OFF, _row_at(edges, 0, since), since, now, 1.0)
    if is_on or since < 0:
        state.off_since = -1 if is_on else now


@inlined
def _book(
    layout: Layout, sums: Sums, own: LocationState, region: int, row: int, start: int, end: int
) -> int:
    """Gives a region the time from the location's clock on. Returns the cell in which it ends."""
    # Unsigned indexes spare the test for negative ones, in what runs for every event.
    at, cell = np.uint64(region), np.uint64(row)
    state, account, marks = own.state[0], layout.account_of[at], layout.marks
    last, column = row, layout.column_of[at]
    if end < layout.edges[cell + np.uint64(1)]:
        sums.area[cell, np.uint64(column)] += end - start
    else:
        last = _spread(sums, layout.edges, column, row, start, end, 1.0)
    while last != row and state.mark < len(marks) and marks[state.mark] <= end:
        for each in range(EXCLUDED):
            since = (marks[state.mark] - start) * (each == account)
            own.loads[state.mark, each] = own.accounts[each] + since
        state.mark += 1
    sums.spent[at] += end - start
    own.accounts[account] += end - start
    state.booked = region
    return last


@inlined
def _rebook(
    layout: Layout, sums: Sums, own: LocationState, to: int, row: int, start: int, end: int
) -> None:
    """Moves the location's latest time to another region, now that it is known for what it is."""
    state = own.state[0]
    for region, sign in ((state.booked, -1), (to, 1)):
        account, mark = layout.account_of[region], state.mark - 1
        _spread(sums, layout.edges, layout.column_of[region], row, start, end, float(sign))
        sums.spent[region] += sign * (end - start)
        own.accounts[account] += sign * (end - start)
        while account != EXCLUDED and mark >= 0 and layout.marks[mark] > start:
            own.loads[mark, account] += sign * (layout.marks[mark] - start)
            mark -= 1


@inlined
def _outside(layout: Layout, own: LocationState) -> int:
    return layout.pseudo + (
        PseudoRegion.OUTSIDE.value if own.is_main_thread else PseudoRegion.IDLE.value
    )


@inlined
def _innermost(layout: Layout, own: LocationState, depth: int) -> int:
    state = own.state[0]
    if state.startup_depth:
        return int(state.startup)
    if own.expects_main and not state.main_depth:
        return layout.pseudo + PseudoRegion.BEFORE_AND_AFTER.value
    return int(own.stack.regions[depth]) if depth else _outside(layout, own)


@inlined
def _plain_from(own: LocationState) -> int:
    """The depth from which an ordinary call changes nothing but the stack. Most events are such."""
    state = own.state[0]
    is_excluded = state.startup_depth or (own.expects_main and not state.main_depth)
    return _NEVER if is_excluded or state.poll >= 0 or state.flush_end else int(state.main_depth)


@inlined
def _settle_flush(sums: Sums, edges: Ints, state: Any) -> None:
    """The last flush has turned out to hold the program up."""
    start = state.flush_start
    _spread(sums, edges, FLUSHING, _row_at(edges, 0, start), start, state.flush_end, 1.0)
    state.flush_start = state.flush_end = 0


@inlined
def _is_polling_again(layout: Layout, state: Any, region: int, now: int) -> bool:
    """Whether the time since a poll that completed nothing was spent waiting for this one."""
    gap = now - state.poll_end
    if state.poll != region or gap <= 0 or layout.account_of[state.booked] != USEFUL:
        return False
    is_short = gap <= POLLS_IN_A_GAP * (state.poll_end - state.poll_start)
    return bool(is_short or (state.main_depth and not layout.is_probe[region]))


@inlined
def _add_events(events: Events, layout: Layout, sums: Sums, own: LocationState) -> None:
    times, kinds, refs, _, values, readings = events
    edges, area, state, stack = layout.edges, sums.area, own.state[0], own.stack
    clock, row, depth, current = state.clock, state.row, stack.depth[0], state.current
    burst_start, burst_row = state.burst_start, state.burst_row
    working = layout.account_of[current] == USEFUL
    forking = layout.pseudo + PseudoRegion.FORK_AND_JOIN.value
    outside, plain_from = _outside(layout, own), _plain_from(own)

    for at in range(len(times)):
        now, kind, ref = times[at] - layout.origin, kinds[at], refs[at]
        if now > clock:
            row, clock = _book(layout, sums, own, current, row, clock, now), now

        is_plain = kind <= Kind.LEAVE and layout.type_of[np.uint32(ref)] == RegionType.CALL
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
            if region_type == RegionType.CALL or region_type == RegionType.PARALLEL:
                state.poll = -1
            elif region_type == RegionType.POLL:
                if _is_polling_again(layout, state, ref, clock):
                    is_mpi = layout.account_of[ref] == COMMUNICATING
                    gap = layout.pseudo + PseudoRegion.BETWEEN_OTHER_POLLS.value - is_mpi
                    _rebook(layout, sums, own, gap, state.poll_row, state.poll_end, clock)
                    burst_start, burst_row = clock, row
                state.poll, state.poll_start, state.poll_end = ref, clock, edges[-1]
            elif layout.account_of[ref] != USEFUL or region_type == RegionType.MAIN:
                state.poll = -1
                if region_type == RegionType.MAIN and not state.main_depth:
                    state.has_main, state.main_depth = 1, depth
                elif region_type == RegionType.STARTUP and not state.startup_depth:
                    state.startup, state.startup_depth = ref, depth
            current = _innermost(layout, own, depth)
            has_flushed = state.flush_end and region_type != RegionType.TOOL
            if has_flushed and layout.account_of[current] != EXCLUDED:
                _settle_flush(sums, edges, state)
            plain_from = _plain_from(own)
        elif kind == Kind.LEAVE:
            depth = leave(stack, depth, ref)
            if depth < state.startup_depth:
                state.startup_depth, state.ready = 0, state.ready if state.ready else clock
            if depth < state.main_depth:
                state.main_depth = 0
            current, region_type = _innermost(layout, own, depth), layout.type_of[ref]
            if region_type == RegionType.POLL:
                state.poll_end, state.poll_row = clock, row
            elif region_type != RegionType.TOOL:
                state.poll = -1
                is_joining = region_type == RegionType.PARALLEL and (state.forks or state.teams)
                if is_joining and layout.account_of[current] != EXCLUDED:
                    current = forking
            plain_from = _plain_from(own)
        elif kind == Kind.SAMPLE and ref >= 0:
            area[row, CALLS] += 1
            current, state.poll = _innermost(layout, own, depth), -1
            # A library's inner functions have names that say nothing.
            if layout.account_of[current] == USEFUL or not (depth or own.expects_main):
                current = ref
        elif kind == Kind.SEND:
            area[row, SENT] += 1
            area[row, BYTES] += values[at]
        elif kind == Kind.RECEIVE:
            area[row, RECEIVED] += 1
            state.poll = -1
        elif kind == Kind.METRIC:
            _read_counter(layout, sums, own, ref, readings[at], clock, own.accounts[USEFUL])
        elif kind == Kind.SEND_COMPLETE:
            state.poll = -1
        elif Kind.FORK <= kind <= Kind.TEAM_END and layout.has_parallel_regions:
            state.forks = max(state.forks + (kind == Kind.FORK) - (kind == Kind.JOIN), 0)
            state.teams += (kind == Kind.TEAM_BEGIN) - (kind == Kind.TEAM_END and state.teams > 0)
            current, state.poll = _innermost(layout, own, depth), -1
            is_over = kind == Kind.JOIN or (kind == Kind.TEAM_END and not state.forks)
            if not is_over and layout.account_of[current] != EXCLUDED:
                current = forking
        elif kind == Kind.FLUSH:
            end = min(values[at] - layout.origin, edges[-1])
            if end > clock:
                if state.flush_end and state.flush_end < clock:
                    _settle_flush(sums, edges, state)
                if not state.startup_depth and (state.main_depth or not own.expects_main):
                    state.flush_start = state.flush_start if state.flush_end else clock
                    state.flush_end, state.useful_at_flush = end, own.accounts[USEFUL]
                flush = layout.pseudo + PseudoRegion.MEASUREMENT.value
                row, clock, state.poll = _book(layout, sums, own, flush, row, clock, end), end, -1
                plain_from = _plain_from(own)
        elif kind == Kind.MEASUREMENT_OFF:
            _switch(sums, edges, state, False, clock)
            current, state.poll = layout.pseudo + PseudoRegion.MEASUREMENT.value, -1
        elif kind == Kind.MEASUREMENT_ON:
            _switch(sums, edges, state, True, clock)
            current = _innermost(layout, own, depth)

        if (layout.account_of[np.uint64(current)] == USEFUL) != working:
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
        state.current = state.booked = layout.pseudo + PseudoRegion.IDLE.value
        while state.mark < len(layout.marks) and layout.marks[state.mark] <= state.clock:
            state.mark += 1
    for at in range(0 if state.has_called else len(kinds)):
        if kinds[at] == Kind.ENTER or kinds[at] == Kind.SAMPLE:
            state.has_called, state.current = 1, _innermost(layout, own, 0)
            if state.booked == layout.pseudo + PseudoRegion.IDLE.value:
                row = _row_at(layout.edges, 0, state.first)
                _rebook(layout, sums, own, state.current, row, state.first, state.clock)
            break
    _add_events(events, layout, sums, own)


@kernel
def close(layout: Layout, sums: Sums, own: LocationState, threads: int) -> None:
    """Settles what only a location's end shows. Its process has so many threads."""
    state, edges = own.state[0], layout.edges
    shutdown = layout.pseudo + PseudoRegion.BEFORE_AND_AFTER.value
    if state.flush_end:
        # No call followed. At exit, Extrae's main thread goes on to write the others' buffers.
        work = own.accounts[USEFUL] - state.useful_at_flush
        if work > threads * (state.flush_end - state.flush_start) + layout.shortest_preemption:
            _settle_flush(sums, edges, state)
        elif work and work == state.clock - state.flush_end:
            row = _row_at(edges, 0, state.flush_end)
            _rebook(layout, sums, own, shutdown, row, state.flush_end, state.clock)
    if own.is_main_thread and (state.has_main or state.ready):
        column = layout.column_of[shutdown]
        _spread(sums, edges, column, 0, 0, state.first, 1.0)
        if not own.stack.depth[0]:
            _spread(sums, edges, column, state.row, state.clock, edges[-1], 1.0)
    for mark in range(state.mark, len(layout.marks)):
        for account in range(EXCLUDED):
            own.loads[mark, account] = own.accounts[account]


@kernel
def integrate(area: Floats, level: Floats, edges: Ints) -> None:
    """Adds the rates that `level` describes to `area`."""
    for row in range(1, len(area)):
        for column in range(area.shape[1]):
            level[row, column] += level[row - 1, column]
            area[row, column] += level[row, column] * (edges[row + 1] - edges[row])
