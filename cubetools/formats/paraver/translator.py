"""The kernel that turns one location's states and events into properly nested regions.

Calls form the stack. The state is shown as one more region on top of it, where it says something
that the calls do not: when no call is open, or when a thread that seems to work is not running.
Extrae does not write the state Idle, so a gap between two states is that.
"""

from enum import IntEnum

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.formats.paraver.extrae import IDLE, IO, NOT_CREATED, RUNNING, TRACING_DISABLED
from cubetools.formats.paraver.labels import Meanings
from cubetools.formats.paraver.layout import MESSAGE, STATE, Tokens
from cubetools.formats.paraver.tokenizer import find_sorted
from cubetools.model.trace import (
    POSTED,
    RECEIVED,
    RECEIVER,
    REQUEST,
    ROOT_IS_SELF,
    TAG,
    Columns,
    Kind,
)
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.stack import Stack, enter, leave, outermost_call

_SPARE_ROWS = 14


class Stop(IntEnum):
    DONE = 0
    FULL = 1
    """The columns need more room."""
    UNSORTED = 2
    LATE = 3


# A location's memory is a row of these numbers.
MEMORY = range(10)
NOW, STATE_REGION, STATE_END, STATE_NUMBER, IS_SHOWN, IS_FLUSHING = MEMORY[:6]
DETAILS = BYTES_SENT, BYTES_RECEIVED, IS_ROOT, COMMUNICATOR = tuple(MEMORY[6:])


@inlined
def _emit(columns: Columns, row: int, time: int, kind: Kind, ref: int, value: int) -> int:
    place = np.uint64(row)
    columns.time[place], columns.kind[place], columns.ref[place] = time, kind.value, ref
    columns.number[place], columns.value[place] = 0, value
    return row + 1


@inlined
def _region(meanings: Meanings, type: int, value: int) -> int:
    found = find_sorted(meanings.values, meanings.first[type], meanings.first[type + 1], value)
    return int(meanings.regions[found] if found >= 0 else meanings.unnamed[type])


@inlined
def _hide_state(memory: Ints, time: int, columns: Columns, row: int) -> int:
    if memory[IS_SHOWN]:
        memory[IS_SHOWN] = False
        row = _emit(columns, row, time, Kind.LEAVE, memory[STATE_REGION], 0)
        if memory[STATE_NUMBER] == TRACING_DISABLED:
            row = _emit(columns, row, time, Kind.MEASUREMENT_ON, -1, 0)
    return row


@inlined
def _advance(
    memory: Ints, stack: Stack, time: int, meanings: Meanings, columns: Columns, row: int
) -> int:
    """Only when time moves on is it known what all the records of the last instant add up to."""
    now, depth, state = memory[NOW], stack.depth[0], memory[STATE_NUMBER]
    if memory[IS_FLUSHING]:
        row = _emit(columns, row, now, Kind.FLUSH, -1, time)
    if (
        not memory[IS_SHOWN]
        and memory[STATE_END] > now
        and (depth == 0 or (state != RUNNING and meanings.is_work[stack.frames[depth]]))
        # A flush has the state of the program's own I/O.
        and not (memory[IS_FLUSHING] and state == IO)
    ):
        memory[IS_SHOWN] = True
        if state == TRACING_DISABLED:
            row = _emit(columns, row, now, Kind.MEASUREMENT_OFF, -1, 0)
        row = _emit(columns, row, now, Kind.ENTER, memory[STATE_REGION], 0)
    if memory[STATE_END] <= time:
        row = _hide_state(memory, memory[STATE_END], columns, row)
    memory[NOW] = time
    return row


@inlined
def _idle(
    memory: Ints, stack: Stack, since: int, meanings: Meanings, columns: Columns, row: int
) -> int:
    if stack.depth[0] and not meanings.is_work[stack.frames[stack.depth[0]]]:
        return row
    idle = _region(meanings, len(meanings.nests), IDLE)
    row = _emit(columns, row, since, Kind.ENTER, idle, 0)
    return _emit(columns, row, memory[NOW], Kind.LEAVE, idle, 0)


@inlined
def _close(memory: Ints, stack: Stack, type: int, columns: Columns, row: int) -> int:
    """Leaves the innermost call of a type. Any calls inside it are left and entered again."""
    top = stack.depth[0]
    depth = leave(stack, top, type)
    for level in range(top, depth, -1):
        row = _emit(columns, row, memory[NOW], Kind.LEAVE, stack.frames[level], 0)
    for inner in range(depth + 2, top + 1):
        depth = enter(stack, depth, stack.regions[inner])
        stack.frames[depth] = stack.frames[inner]
        row = _emit(columns, row, memory[NOW], Kind.ENTER, stack.frames[depth], 0)
    stack.depth[0] = depth
    return row


@inlined
def _end_collective(
    memory: Ints, region: int, meanings: Meanings, columns: Columns, row: int
) -> int:
    if meanings.operation[region] >= 0:
        known = meanings.communicators
        communicator = find_sorted(known, 0, len(known), memory[COMMUNICATOR])
        row = _emit(columns, row, memory[NOW], Kind.COLLECTIVE, communicator, memory[BYTES_SENT])
        columns.number[row - 1] = ROOT_IS_SELF if memory[IS_ROOT] else -1
        columns.details[TAG, row - 1] = meanings.operation[region]
        columns.details[REQUEST, row - 1] = -1
        columns.details[RECEIVED, row - 1] = memory[BYTES_RECEIVED]
    for detail in DETAILS:
        memory[detail] = 0
    return row


@kernel
def translate(
    tokens: Tokens,
    order: Int32s,
    end: int,
    is_last: bool,
    meanings: Meanings,
    memory: Ints,
    stack: Stack,
    columns: Columns,
) -> tuple[int, int, int, int]:
    """Takes the tokens in `order`. Returns a Stop, and the tokens, rows and records done.

    A call ends by its type of event, so types stand on the stack, with regions as their frames.
    """
    readings = columns.value.view(np.float64)
    row, records = 0, 0
    # An unsigned index spares the test for a negative one.
    for done, token in enumerate(order.view(np.uint32)):
        if row + 2 * stack.depth[0] + _SPARE_ROWS > len(readings):
            return Stop.FULL.value, done, row, records
        what, time, value = tokens.what[token], tokens.time[token], tokens.value[token]
        if time > end:
            return Stop.LATE.value, done, row, records
        records += what < 0
        # A message may be sorted by its physical send time, which is later than its logical one.
        if time < memory[NOW] and what != MESSAGE:
            return Stop.UNSORTED.value, done, row, records
        if time > memory[NOW]:
            now = memory[NOW]
            row = _advance(memory, stack, time, meanings, columns, row)
            if 0 < memory[STATE_END] < time:
                row = _idle(memory, stack, max(now, memory[STATE_END]), meanings, columns, row)
        if what == STATE:
            # Until a thread is created it has no events, as in OTF2.
            if tokens.extra[token] > time and (value != NOT_CREATED or memory[STATE_END]):
                row = _hide_state(memory, time, columns, row)
                memory[STATE_REGION] = _region(meanings, len(meanings.nests), value)
                memory[STATE_END] = min(tokens.extra[token], end)
                memory[STATE_NUMBER] = value
        elif what == MESSAGE:
            row = _emit(columns, row, memory[NOW], Kind.SEND, -1, value)
            columns.number[row - 1], columns.details[REQUEST, row - 1] = tokens.extra[token], -1
            for field, detail in enumerate((TAG, RECEIVER, POSTED, RECEIVED)):
                columns.details[detail, row - 1] = tokens.message[token, field]
        elif what < 0:
            continue
        elif what == meanings.flush:
            memory[IS_FLUSHING] = value != 0
        elif 0 <= what - meanings.first_detail < len(DETAILS):
            memory[BYTES_SENT + what - meanings.first_detail] = value
        elif meanings.counter[what] >= 0:
            row = _emit(columns, row, time, Kind.METRIC, meanings.counter[what], 0)
            readings[row - 1] = value
        elif meanings.is_mark[what]:
            if value:
                row = _emit(columns, row, time, Kind.MARK, _region(meanings, what, value), 0)
        else:
            region = _region(meanings, what, value) if value else -1
            ends_one = region < 0 or not meanings.nests[what]
            if ends_one and outermost_call(stack, stack.depth[0], what):
                if what == meanings.collective:
                    ended = stack.frames[outermost_call(stack, stack.depth[0], what)]
                    row = _end_collective(memory, ended, meanings, columns, row)
                row = _close(memory, stack, what, columns, _hide_state(memory, time, columns, row))
            if region >= 0:
                row = _hide_state(memory, time, columns, row)
                row = _emit(columns, row, time, Kind.ENTER, region, 0)
                stack.depth[0] = enter(stack, stack.depth[0], what)
                stack.frames[stack.depth[0]] = region
                if what == meanings.collective and meanings.operation[region] >= 0:
                    row = _emit(columns, row, time, Kind.COLLECTIVE_BEGIN, -1, 0)
                    columns.details[REQUEST, row - 1] = -1
    if is_last and memory[NOW] < end:
        row = _advance(memory, stack, end, meanings, columns, row)
    return Stop.DONE.value, len(order), row, records
