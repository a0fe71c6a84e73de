"""Picks one location's events for `window.py`, and makes those that open and close them."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Ints, Mask, int_record
from cubetools.model.trace import Batch, Kind
from cubetools.runtime.kernels import inlined, lean_kernel
from cubetools.trace.nesting import follow, running_task
from cubetools.trace.paths import Records
from cubetools.trace.rows import count_below, put_row
from cubetools.trace.stack import Stack

STATE = int_record(
    "thread has_begun is_open shown root_depth fork_depth in_gap is_off flush_end sample context "
    "team was_inside first last forks rows copied"
)
"""`shown` frames are open in the output. The depths are those of the root's call and of the
outermost fork, or 0. `rows` and `copied` count the events of one output."""
READING = np.dtype([("is_known", "?"), ("time", "i8"), ("value", "f8"), ("before", "f8")])
"""A counter's last one. `before` is the part of its next increase that precedes the window."""


class Bounds(NamedTuple):
    start: int
    end: int
    stop: int
    """The first tick whose events are left out: `end`, unless the last event lies there."""
    has_root: bool
    is_root: Mask
    is_parallel: Mask
    """Both by region. The number after the last region is that of the gaps between calls."""
    is_delta: Mask
    is_gradual: Mask
    """Both by counter. A gradual one is taken to rise evenly from one reading to the next."""


class Filter(NamedTuple):
    """What one location keeps from batch to batch."""

    bounds: Bounds
    state: Any
    stack: Stack
    readings: Records
    forks: Ints
    """The ticks of its forks that are inside the root while the one before was not, or back."""
    masters_forks: Ints


def room_for(own: Filter) -> int:
    """The most events that one can turn into."""
    return 3 * (int(own.stack.depth[0]) + len(own.readings) + 8)


_room_for = inlined(room_for)


@inlined
def _make(state: Any, out: Batch, time: int, kind: int, ref: int, index: int, value: int) -> None:
    put_row(out, state.rows, time, kind, ref, index, value)
    state.rows += 1


@inlined
def _make_reading(state: Any, out: Batch, time: int, counter: int, reading: float) -> None:
    _make(state, out, time, Kind.METRIC, counter, 0, int(np.float64(reading).view(np.int64)))


@inlined
def _name_team(state: Any, out: Batch, now: int, team: int) -> None:
    """Ties workers to their fork where they are in the team before their master, or after it."""
    _make(state, out, now, Kind.TEAM_BEGIN, team, 0, 0)
    _make(state, out, now, Kind.TEAM_END, team, 0, 0)


@inlined
def _show(own: Filter, out: Batch, now: int, depth: int, in_gap: bool) -> None:
    """Brings the output to this depth of the stack, and into a gap or out of it."""
    state, frames, gap = own.state, own.stack.frames, len(own.bounds.is_root)
    if state.in_gap:
        _make(state, out, now, Kind.LEAVE, gap, 0, 0)
    for level in range(state.shown, depth, -1):
        frame = frames[level]
        if frame.kind == Kind.TASK_SWITCH:
            # The task is not complete, so the thread only returns to the one that it suspended.
            task = running_task(own.stack, level - 1)
            index = frames[task].index if task else state.thread
            _make(state, out, now, frame.kind, frame.ref, index, frames[task].value)
        elif frame.kind != Kind.PARAMETER:
            _make(state, out, now, frame.kind + 1, frame.ref, 0, 0)
    for frame in frames[state.shown + 1 : depth + 1]:
        _make(state, out, now, frame.kind, frame.ref, frame.index, frame.value)
    if in_gap:
        _make(state, out, now, Kind.ENTER, gap, 0, 0)
    state.shown, state.in_gap = depth, in_gap


@inlined
def _serial_depth(own: Filter) -> int:
    """Between two calls of the root, only what lies outside all forks stays open."""
    return int(own.state.fork_depth - 1 if own.state.fork_depth else own.stack.depth[0])


@inlined
def _is_inside(own: Filter) -> bool:
    return bool(own.state.root_depth > 0 or not own.bounds.has_root)


@inlined
def _risen(own: Filter, batch: Batch, row: int, counter: int, until: int) -> float:
    """Since the last reading. Without a next one in this batch, the rise is left to that."""
    last = own.readings[counter]
    for at in range(
        row, len(batch.time) if last.is_known and own.bounds.is_gradual[counter] else 0
    ):
        if batch.kind[at] == Kind.METRIC and batch.ref[at] == counter:
            rise = _reading(batch, at) - (0 if own.bounds.is_delta[counter] else last.value)
            share = (until - last.time) / max(batch.time[at] - last.time, 1)
            return float(rise * share) if rise > 0 else 0.0
    return 0.0


@inlined
def _reading(batch: Batch, row: int) -> float:
    return float(np.int64(batch.value[row]).view(np.float64))


@inlined
def _resume(own: Filter, out: Batch, now: int, depth: int) -> None:
    """Opens all that is open, as the window or a call of the root begins."""
    state, bounds = own.state, own.bounds
    for counter, last in enumerate(own.readings):
        if last.is_known:
            reading = 0.0 if bounds.is_delta[counter] else last.value + last.before
            _make_reading(state, out, now, counter, reading)
    _show(own, out, now, depth, False)
    if state.sample >= 0:
        _make(state, out, now, Kind.SAMPLE, state.sample, state.context, -1)
    if state.is_off:
        _make(state, out, now, Kind.MEASUREMENT_OFF, -1, 0, 0)
    if state.flush_end > now:
        _make(state, out, now, Kind.FLUSH, -1, 0, min(state.flush_end, bounds.end))
    if not state.was_inside:
        state.was_inside, state.first = 1, now


@inlined
def _open(own: Filter, out: Batch, batch: Batch, row: int) -> None:
    """Before the window's first event."""
    state, depth = own.state, own.stack.depth[0]
    state.is_open, since = 1, own.bounds.start if state.has_begun else batch.time[row]
    if not _is_inside(own):
        _show(own, out, since, _serial_depth(own), True)
    elif state.has_begun:
        # Even outside any call, the location is there from the start to the end.
        _make(state, out, since, Kind.OTHER, -1, 0, 0)
        for counter, last in enumerate(own.readings):
            last.before = _risen(own, batch, row, counter, since)
        _resume(own, out, since, depth)
        if batch.kind[row] == Kind.JOIN and own.stack.regions[depth] == Kind.FORK:
            _name_team(state, out, since, state.team)


@inlined
def _close(own: Filter, out: Batch, batch: Batch, row: int) -> None:
    """In place of the first event after the window."""
    state, end = own.state, own.bounds.end
    if _is_inside(own):
        state.last = end
        for counter, last in enumerate(own.readings):
            risen = _risen(own, batch, row, counter, end)
            if risen > 0:
                base = -last.before if own.bounds.is_delta[counter] else last.value
                _make_reading(state, out, end, counter, base + risen)
        if (
            batch.kind[row] == Kind.TEAM_BEGIN
            and own.stack.regions[own.stack.depth[0]] == Kind.FORK
        ):
            _name_team(state, out, end, batch.ref[row])
        _make(state, out, end, Kind.MEASUREMENT_ON if state.is_off else Kind.OTHER, -1, 0, 0)
    _show(own, out, end, 0, False)


@inlined
def _begins_root(own: Filter, now: int, kind: int, ref: int) -> bool:
    """Whether what has just been opened is a call of the root, or a team that was forked in one."""
    state, bounds = own.state, own.bounds
    is_call = kind == Kind.ENTER
    is_team = bounds.is_parallel[ref] if is_call else kind == Kind.FORK or kind == Kind.TEAM_BEGIN
    if is_team and not state.fork_depth:
        state.fork_depth = own.stack.depth[0]
        if _is_inside(own) != state.forks % 2:
            own.forks[state.forks] = now
            state.forks += 1
        if count_below(own.masters_forks, now + 1) % 2:
            return True
    return bool(is_call and bounds.is_root[ref])


@inlined
def _take(own: Filter, out: Batch, batch: Batch, row: int) -> None:
    state, stack, bounds, at = own.state, own.stack, own.bounds, np.uint64(row)
    now, kind, ref, value = batch.time[at], batch.kind[at], batch.ref[at], batch.value[at]
    if kind == Kind.ENTER or kind == Kind.LEAVE:
        state.sample = -1
    elif kind == Kind.METRIC:
        last = own.readings[ref]
        last.is_known, last.time, last.value = True, now, _reading(batch, row)
        if last.before and bounds.is_delta[ref]:
            value = np.float64(last.value - last.before).view(np.int64)
        last.before = 0.0
    elif kind == Kind.TEAM_BEGIN and state.thread and stack.regions[stack.depth[0]] != Kind.FORK:
        # Whatever a worker has open around its teams, it is idle there.
        stack.depth[0] = state.root_depth = state.fork_depth = 0
        if state.shown:
            _show(own, out, now, 0, bounds.has_root)
    elif kind == Kind.TEAM_END:
        state.team = ref
    elif kind == Kind.SAMPLE:
        state.sample, state.context = ref, batch.index[at]
    elif kind == Kind.FLUSH:
        state.flush_end, value = value, min(value, bounds.end)
    elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
        state.is_off = kind == Kind.MEASUREMENT_OFF

    before = stack.depth[0]
    depth = stack.depth[0] = follow(stack, before, batch, row)
    if depth < state.fork_depth:
        state.fork_depth = 0
    if (
        bounds.has_root
        and depth > before
        and _begins_root(own, now, kind, ref)
        and not state.root_depth
    ):
        state.root_depth = depth
        if state.is_open:
            _resume(own, out, now, before)
    if state.is_open and _is_inside(own):
        for detail in range(len(out.details) if kind > Kind.LEAVE else 0):
            out.details[detail, state.rows] = batch.details[detail, row]
        _make(state, out, now, kind, ref, batch.index[at], value)
        state.shown, state.last, state.copied = depth, now, state.copied + 1
    if depth < state.root_depth or depth < state.shown:
        state.root_depth = 0
        if state.is_open:
            _show(own, out, now, min(state.shown, _serial_depth(own)), True)


@lean_kernel
def select(own: Filter, batch: Batch, first_row: int, out: Batch) -> int:
    """Fills `out` with what stands for the events from a row on. Returns the row to go on from."""
    state, bounds = own.state, own.bounds
    state.rows = state.copied = 0
    for row in range(first_row, len(batch.time)):
        now = batch.time[np.uint64(row)]
        if state.rows + _room_for(own) > len(out.time):
            return row
        if now >= bounds.stop and not state.has_begun:
            break
        if now >= bounds.start and not state.is_open:
            _open(own, out, batch, row)
        state.has_begun = 1
        if now >= bounds.stop:
            _close(own, out, batch, row)
            break
        _take(own, out, batch, row)
    return len(batch.time)
