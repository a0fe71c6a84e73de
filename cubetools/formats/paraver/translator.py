"""The kernel that turns one location's states and events into properly nested regions.

Calls form the stack. The state is shown as one more region on top of it, where it says something
that the calls do not: when no call is open, or when a thread that seems to work is not running.
Extrae does not write the state Idle, so a gap between two states is that.
A call ends by its type of event, so types stand on the stack, with regions as their frames.
"""

from typing import Any

import numpy as np

from cubetools.arrays import Ints, int_record
from cubetools.formats.paraver import extrae
from cubetools.formats.paraver.labels import Meanings
from cubetools.formats.paraver.layout import MESSAGE, STATE
from cubetools.model.trace import (
    POSTED,
    RECEIVED,
    RECEIVER,
    REQUEST,
    ROOT_IS_SELF,
    TAG,
    Batch,
    Kind,
)
from cubetools.runtime.kernels import inlined, lean_kernel
from cubetools.trace.paths import Records
from cubetools.trace.rows import find_sorted, put_row
from cubetools.trace.stack import Stack, enter, leave, outermost_call, remove

_SPARE_ROWS = 14
_COUNTS = int_record("now state state_region state_end is_shown is_flushing rows records")
THREAD = np.dtype([*_COUNTS.descr, ("collective", "i8", len(extrae.COLLECTIVE_DETAILS))])
"""What a location keeps from block to block. `rows` and `records` count those of one batch."""


@inlined
def _emit(thread: Any, out: Batch, time: int, kind: int, ref: int, value: int) -> int:
    """Returns the row."""
    put_row(out, thread.rows, time, kind, ref, 0, value)
    thread.rows += 1
    return int(thread.rows - 1)


@inlined
def _region(meanings: Meanings, type: int, value: int) -> int:
    first = meanings.first[type]
    found = find_sorted(meanings.values[first : meanings.first[type + 1]], value)
    return int(meanings.regions[first + found] if found >= 0 else meanings.unnamed[type])


@inlined
def _hide_state(thread: Any, out: Batch, time: int) -> None:
    if thread.is_shown:
        thread.is_shown = False
        _emit(thread, out, time, Kind.LEAVE, thread.state_region, 0)
        if thread.state == extrae.TRACING_DISABLED:
            _emit(thread, out, time, Kind.MEASUREMENT_ON, -1, 0)


@inlined
def _advance(
    thread: Any, stack: Stack, meanings: Meanings, out: Batch, time: int, is_last: bool
) -> None:
    """Only when time moves on is it known what all the records of the last instant add up to."""
    now, depth, state = thread.now, stack.depth[0], thread.state
    seems_to_work = not depth or meanings.is_work[stack.frames[depth]]
    is_news = seems_to_work and not (depth and state == extrae.RUNNING)
    if thread.is_flushing:
        _emit(thread, out, now, Kind.FLUSH, -1, time)
        # A flush has the state of the program's own I/O.
        is_news = is_news and state != extrae.IO
    if is_news and not thread.is_shown and thread.state_end > now:
        thread.is_shown = True
        if state == extrae.TRACING_DISABLED:
            _emit(thread, out, now, Kind.MEASUREMENT_OFF, -1, 0)
        _emit(thread, out, now, Kind.ENTER, thread.state_region, 0)
    if thread.state_end <= time:
        _hide_state(thread, out, thread.state_end)
    if 0 < thread.state_end < time and seems_to_work and not is_last:
        idle = _region(meanings, len(meanings.types), extrae.IDLE)
        _emit(thread, out, max(now, thread.state_end), Kind.ENTER, idle, 0)
        _emit(thread, out, time, Kind.LEAVE, idle, 0)
    thread.now = time


@inlined
def _end_collective(thread: Any, meanings: Meanings, out: Batch, region: int) -> None:
    if meanings.operation[region] >= 0:
        sent, received, is_root, number = thread.collective
        communicator = find_sorted(meanings.communicators, number)
        row = _emit(thread, out, thread.now, Kind.COLLECTIVE, communicator, sent)
        out.index[row], out.details[REQUEST, row] = ROOT_IS_SELF if is_root else -1, -1
        out.details[TAG, row], out.details[RECEIVED, row] = meanings.operation[region], received
    thread.collective[:] = 0


@inlined
def _call(thread: Any, stack: Stack, meanings: Meanings, out: Batch, type: int, value: int) -> None:
    """Ends the innermost call of a type, begins one, or both."""
    now, depth, frames = thread.now, stack.depth[0], stack.frames
    region = _region(meanings, type, value) if value else -1
    is_collective = meanings.types[type] == extrae.COLLECTIVE_CALL
    if (region < 0 or not meanings.nests[type]) and outermost_call(stack, depth, type):
        below = leave(stack, depth, type)
        if is_collective:
            _end_collective(thread, meanings, out, frames[below + 1])
        _hide_state(thread, out, now)
        # Any calls inside it are left and entered again.
        for level in range(depth, below, -1):
            _emit(thread, out, now, Kind.LEAVE, frames[level], 0)
        depth = remove(stack, depth, type)
        for level in range(below + 1, depth + 1):
            _emit(thread, out, now, Kind.ENTER, frames[level], 0)
    if region >= 0:
        _hide_state(thread, out, now)
        _emit(thread, out, now, Kind.ENTER, region, 0)
        depth = enter(stack, depth, type)
        frames[depth] = region
        if is_collective and meanings.operation[region] >= 0:
            out.details[REQUEST, _emit(thread, out, now, Kind.COLLECTIVE_BEGIN, -1, 0)] = -1
    stack.depth[0] = depth


@inlined
def _event(
    thread: Any, stack: Stack, meanings: Meanings, out: Batch, type: int, value: int
) -> None:
    number = meanings.types[type]
    if number == extrae.FLUSH:
        thread.is_flushing = value != 0
    elif extrae.COLLECTIVE_DETAILS[0] <= number <= extrae.COLLECTIVE_DETAILS[-1]:
        thread.collective[number - extrae.COLLECTIVE_DETAILS[0]] = value
    elif meanings.counter[type] >= 0:
        reading = np.float64(value).view(np.int64)
        _emit(thread, out, thread.now, Kind.METRIC, meanings.counter[type], int(reading))
    elif not meanings.is_mark[type]:
        _call(thread, stack, meanings, out, type, value)
    elif value:
        _emit(thread, out, thread.now, Kind.MARK, _region(meanings, type, value), 0)


@lean_kernel
def translate(
    tokens: Records,
    order: Ints,
    end: int,
    meanings: Meanings,
    thread: Any,
    stack: Stack,
    out: Batch,
) -> tuple[int, bool]:
    """Takes the tokens in `order`, while `out` has room. None at all stand for the trace's end.

    Returns how many it took, and whether the next has an impossible time.
    """
    thread.rows = thread.records = 0
    for done, row in enumerate(order):
        token = tokens[np.uint64(row)]
        what, time, value = token.what, token.time, token.value
        if thread.rows + 2 * stack.depth[0] + _SPARE_ROWS > len(out.time):
            return done, False
        # A message may be sorted by its physical send time, which is later than its logical one.
        if time > end or (time < thread.now and what != MESSAGE):
            return done, True
        if time > thread.now:
            _advance(thread, stack, meanings, out, time, False)
        thread.records += what < 0
        if what >= 0:
            _event(thread, stack, meanings, out, what, value)
        elif what == MESSAGE:
            at = _emit(thread, out, thread.now, Kind.SEND, -1, value)
            out.index[at], out.details[RECEIVER, at] = token.receiver_rank, token.receiver
            out.details[TAG, at], out.details[REQUEST, at] = token.tag, -1
            out.details[POSTED, at], out.details[RECEIVED, at] = token.posted, token.end
        # Until a thread is created it has no events, as in OTF2.
        elif (
            what == STATE and token.end > time and (value != extrae.NOT_CREATED or thread.state_end)
        ):
            _hide_state(thread, out, time)
            thread.state, thread.state_end = value, min(token.end, end)
            thread.state_region = _region(meanings, len(meanings.types), value)
    if not len(order) and thread.now < end:
        _advance(thread, stack, meanings, out, end, True)
    return len(order), False
