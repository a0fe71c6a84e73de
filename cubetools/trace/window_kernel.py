"""Picks one location's events for `window.py`, and makes those that open and close them."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Ints, Mask, int_record
from cubetools.model.trace import Kind
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.stack import Stack, enter, leave

COLUMNS = ("time", "kind", "ref", "index", "value")
# What nests like a call is on the stack under these numbers, after those of the regions.
_FORK, _TEAM, _TASK, _PARAMETER = range(OTHER_FRAMES := 4)


FRAME = int_record("kind ref index value task serial")
"""The event that opened it; the depths of the running task, and of the last call before a fork."""
STATE = int_record(
    "thread has_begun is_open shown root_depth in_gap is_off flush_end sample context team "
    "was_inside first last forks_inside masters_fork rows made forks"
)
"""`shown` frames are open in the output. The last three count what one call has put out."""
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


class Output(NamedTuple):
    picked: Ints
    """For each event, its row in the batch, or -1 for the next row of `made`."""
    made: Ints
    forks: Ints
    """The ticks of the forks that are inside the root while the one before was not, or back."""

    @classmethod
    def empty(cls, rows: int) -> "Output":
        made = np.empty((rows, len(COLUMNS)), np.int64)
        return cls(np.empty(rows, np.int64), made, np.empty(rows, np.int64))


def room_for(depth: int, counters: int) -> int:
    """The most events that one can turn into."""
    return 3 * (depth + counters + 8)


_room_for = inlined(room_for)


@inlined
def _make(state: Any, out: Output, time: int, kind: int, ref: int, index: int, value: int) -> None:
    row = out.made[state.made]
    row[0], row[1], row[2], row[3], row[4] = time, kind, ref, index, value
    out.picked[state.rows] = -1
    state.rows += 1
    state.made += 1


@kernel
def _show(
    state: Any, stack: Stack, out: Output, now: int, depth: int, gap: int, in_gap: bool
) -> None:
    """Brings the output to this depth of the stack, and into a gap or out of it."""
    if state.in_gap:
        _make(state, out, now, Kind.LEAVE.value, gap, 0, 0)
    for level in range(state.shown, depth, -1):
        frame = stack.frames[level]
        if frame.kind == Kind.TASK_SWITCH:
            # The task is not complete, so the thread only returns to the one that it suspended.
            task = stack.frames[level - 1].task
            index = stack.frames[task].index if task else state.thread
            _make(state, out, now, frame.kind, frame.ref, index, stack.frames[task].value)
        elif frame.kind != Kind.PARAMETER:
            # LEAVE, JOIN and TEAM_END each follow the kind that they close.
            _make(state, out, now, frame.kind + 1, frame.ref, 0, 0)
    for level in range(state.shown + 1, depth + 1):
        frame = stack.frames[level]
        _make(state, out, now, frame.kind, frame.ref, frame.index, frame.value)
    if in_gap:
        _make(state, out, now, Kind.ENTER.value, gap, 0, 0)
    state.shown, state.in_gap = depth, in_gap


@kernel
def _read(state: Any, out: Output, time: int, counter: int, reading: float) -> None:
    _make(state, out, time, Kind.METRIC.value, counter, 0, 0)
    out.made[state.made - 1].view(np.float64)[-1] = reading


@kernel
def _risen(events: Any, row: int, bounds: Bounds, counter: int, last: Any, until: int) -> float:
    """Since the last reading. Without a next one in this batch, the rise is left to that."""
    times, kinds, refs, _, _, values = events
    for at in range(row, len(times) if last.is_known and bounds.is_gradual[counter] else row):
        if kinds[at] == Kind.METRIC and refs[at] == counter:
            rise = values[at] - (0 if bounds.is_delta[counter] else last.value)
            share = (until - last.time) / max(times[at] - last.time, 1)
            return float(rise * share) if rise > 0 else 0.0
    return 0.0


@kernel
def _start_counting(events: Any, row: int, bounds: Bounds, readings: Any) -> None:
    for counter, last in enumerate(readings):
        last.before = _risen(events, row, bounds, counter, last, bounds.start)


@kernel
def _stop_counting(
    state: Any, out: Output, events: Any, row: int, bounds: Bounds, readings: Any
) -> None:
    for counter, last in enumerate(readings):
        risen = _risen(events, row, bounds, counter, last, bounds.end)
        if risen > 0:
            base = -last.before if bounds.is_delta[counter] else last.value
            _read(state, out, bounds.end, counter, base + risen)


@kernel
def _resume(
    state: Any, stack: Stack, readings: Any, bounds: Bounds, out: Output, now: int, depth: int
) -> None:
    """Opens all that is open, as the window or a call of the root begins."""
    for counter, last in enumerate(readings):
        if last.is_known:
            reading = 0.0 if bounds.is_delta[counter] else last.value + last.before
            _read(state, out, now, counter, reading)
    _show(state, stack, out, now, depth, len(bounds.is_root), False)
    if state.sample >= 0:
        _make(state, out, now, Kind.SAMPLE.value, state.sample, state.context, -1)
    if state.is_off:
        _make(state, out, now, Kind.MEASUREMENT_OFF.value, -1, 0, 0)
    if state.flush_end > now:
        _make(state, out, now, Kind.FLUSH.value, -1, 0, min(state.flush_end, bounds.end))
    if not state.was_inside:
        state.was_inside, state.first = 1, now


@inlined
def _name_team(state: Any, out: Output, now: int, team: int) -> None:
    """Ties workers to their fork where they are in the team before their master, or after it."""
    _make(state, out, now, Kind.TEAM_BEGIN.value, team, 0, 0)
    _make(state, out, now, Kind.TEAM_END.value, team, 0, 0)


@inlined
def _is_task(frame: Any, index: int, generation: int) -> bool:
    return bool(frame.index == index and frame.value == generation)


@inlined
def _depth_after_switch(stack: Stack, depth: int, index: int, generation: int) -> int:
    """One more for a task that starts. A thread returns to the task that it suspended last."""
    frames, task = stack.frames, stack.frames[depth].task
    if generation == 0:
        while frames[depth].task:
            depth = frames[depth].task - 1
        return depth
    if task and _is_task(frames[task], index, generation):
        return depth
    if task and _is_task(frames[frames[task - 1].task], index, generation):
        return int(task - 1)
    return depth + 1


@inlined
def _is_forked_in_root(state: Any, masters_forks: Ints, now: int) -> bool:
    while state.masters_fork < len(masters_forks) and masters_forks[state.masters_fork] <= now:
        state.masters_fork += 1
    return bool(state.masters_fork % 2)


@kernel
def select(
    events: Any,
    first_row: int,
    bounds: Bounds,
    states: Any,
    stack: Stack,
    readings: Any,
    masters_forks: Ints,
    out: Output,
) -> int:
    """Returns the row at which the output was full."""
    times, kinds, refs, indexes, values, read = events
    state, frames, depth, regions = states[0], stack.frames, stack.depth[0], len(bounds.is_root)
    state.rows = state.made = state.forks = 0
    for row in range(first_row, len(times)):
        now, kind, ref = times[row], kinds[row], refs[row]
        if state.rows + _room_for(depth, len(readings)) > len(out.picked):
            stack.depth[0] = depth
            return row
        is_inside = state.root_depth > 0 or not bounds.has_root
        if now >= bounds.start and not state.is_open:
            if not state.has_begun and now >= bounds.stop:
                break
            state.is_open, since = 1, bounds.start if state.has_begun else now
            if not is_inside:
                _show(state, stack, out, since, frames[depth].serial, regions, True)
            elif state.has_begun:
                # Even outside any call, the location is there from the start to the end.
                _make(state, out, since, Kind.OTHER.value, -1, 0, 0)
                _start_counting(events, row, bounds, readings)
                _resume(state, stack, readings, bounds, out, since, depth)
                if kind == Kind.JOIN and frames[depth].kind == Kind.FORK:
                    _name_team(state, out, since, state.team)
        state.has_begun = 1
        if now >= bounds.stop:
            if is_inside:
                state.last = bounds.end
                _stop_counting(state, out, events, row, bounds, readings)
                if kind == Kind.TEAM_BEGIN and frames[depth].kind == Kind.FORK:
                    _name_team(state, out, bounds.end, ref)
                closing = Kind.MEASUREMENT_ON.value if state.is_off else Kind.OTHER.value
                _make(state, out, bounds.end, closing, -1, 0, 0)
            _show(state, stack, out, bounds.end, 0, regions, False)
            break

        if kind == Kind.TEAM_BEGIN and state.thread and frames[depth].kind != Kind.FORK:
            # Whatever a worker has open around its teams, it is idle there.
            depth = state.root_depth = 0
            is_inside = not bounds.has_root
            if state.is_open and state.shown:
                _show(state, stack, out, now, 0, regions, bounds.has_root)
        before, opened, outside = depth, -1, 0.0
        if kind == Kind.ENTER:
            opened, state.sample = ref, -1
        elif kind == Kind.LEAVE:
            depth, state.sample = leave(stack, depth, ref), -1
        elif kind == Kind.METRIC:
            last = readings[ref]
            outside, last.before = last.before * bounds.is_delta[ref], 0.0
            last.is_known, last.time, last.value = True, now, read[row]
        elif kind == Kind.FORK or kind == Kind.TEAM_BEGIN:
            opened = regions + (_FORK if kind == Kind.FORK else _TEAM)
        elif kind == Kind.JOIN or kind == Kind.TEAM_END:
            depth = leave(stack, depth, regions + (_FORK if kind == Kind.JOIN else _TEAM))
            state.team = ref if kind == Kind.TEAM_END else state.team
        elif kind == Kind.TASK_SWITCH:
            after = _depth_after_switch(stack, depth, indexes[row], values[row])
            depth, opened = min(depth, after), regions + _TASK if after > depth else -1
        elif kind == Kind.TASK_COMPLETE and values[row]:
            depth = leave(stack, depth, regions + _TASK)
        elif kind == Kind.PARAMETER:
            opened = regions + _PARAMETER
        elif kind == Kind.SAMPLE:
            state.sample, state.context = ref, indexes[row]
        elif kind == Kind.FLUSH:
            state.flush_end = values[row]
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            state.is_off = kind == Kind.MEASUREMENT_OFF

        if opened >= 0:
            is_call, depth = kind == Kind.ENTER, enter(stack, depth, opened)
            frame, caller = frames[depth], frames[before]
            frame.kind, frame.ref, frame.index, frame.value = kind, ref, indexes[row], values[row]
            frame.task = depth if kind == Kind.TASK_SWITCH else caller.task
            is_team = bounds.is_parallel[ref] if is_call else opened <= regions + _TEAM
            if kind == Kind.TEAM_BEGIN:
                frame.task = 0
            is_fork = is_team and caller.serial == before
            frame.serial = depth if caller.serial == before and not is_team else caller.serial
            if is_fork and bounds.has_root and is_inside != state.forks_inside:
                out.forks[state.forks], state.forks_inside = now, is_inside
                state.forks += 1
            if not is_inside and (
                (is_call and bounds.is_root[ref])
                or (is_fork and _is_forked_in_root(state, masters_forks, now))
            ):
                state.root_depth, is_inside = depth, True
                if state.is_open:
                    _resume(state, stack, readings, bounds, out, now, before)

        if state.is_open and is_inside:
            if kind == Kind.FLUSH and values[row] > bounds.end:
                _make(state, out, now, kind, ref, 0, bounds.end)
            elif outside:
                _read(state, out, now, ref, readings[ref].value - outside)
            else:
                out.picked[state.rows] = row
                state.rows += 1
            state.shown, state.last = depth, now
        if depth < state.root_depth or depth < state.shown:
            state.root_depth = 0
            if state.is_open:
                _show(state, stack, out, now, min(state.shown, frames[depth].serial), regions, True)
    stack.depth[0] = depth
    return len(times)
