"""The kernels that walk a chunk of an event file.

A chunk's buffer has SLACK bytes after its end. No record reads further than that beyond a
position that was checked, so one comparison for each record keeps every read in bounds.
"""

from enum import IntEnum

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints
from cubetools.formats.otf2.layout import (
    BARE,
    HEADER_BYTES,
    INDEX_BITS,
    INDEX_MASK,
    LONG,
    MEASUREMENT_OFF,
    IdTable,
    Record,
)
from cubetools.model.trace import RECEIVED, REQUEST, TAG, Kind
from cubetools.runtime.kernels import inlined, kernel

Big = bool | None
"""Whether the file is big-endian. With None for False, a kernel is compiled without the test."""

SLACK = 256
MOST_ROWS_A_RECORD = 255
NO_TIME = -(2**63)


class Stop(IntEnum):
    """Why a kernel returned."""

    FULL = 0
    END_OF_CHUNK = 1
    END_OF_FILE = 2
    OVERRUN = 3
    BAD_RECORD = 4
    BAD_TIME = 5
    BAD_ID = 6


_BARE = sum(1 << type for type in BARE)
_INT64, _DOUBLE = 8, 10
_OPENMP = 3
# By record type, the kind of those that hold nothing but a request. 0 for the others.
_REQUEST_KINDS = np.zeros(256, np.uint8)
_REQUEST_KINDS[Record.ISEND_COMPLETE] = Kind.SEND_COMPLETE
_REQUEST_KINDS[Record.IRECV_REQUEST] = Kind.RECEIVE_POST
_REQUEST_KINDS[Record.REQUEST_TEST] = Kind.REQUEST_TEST
_REQUEST_KINDS[Record.REQUEST_CANCELLED] = Kind.REQUEST_CANCEL
_REQUEST_KINDS[Record.ICOLLECTIVE_REQUEST] = Kind.COLLECTIVE_BEGIN


@inlined
def _byte(data: Bytes, position: int) -> int:
    # An unsigned index spares the test for a negative one.
    return np.int64(data[np.uint64(position)])  # type: ignore[return-value]


@inlined
def _word(data: Bytes, position: int, big: Big) -> int:
    word = 0
    for place in range(8):  # compiles to one load
        word |= _byte(data, position + place) << 8 * place
    if big:
        word = (word & 0x00FF00FF00FF00FF) << 8 | (word >> 8) & 0x00FF00FF00FF00FF
        word = (word & 0x0000FFFF0000FFFF) << 16 | (word >> 16) & 0x0000FFFF0000FFFF
        word = word << 32 | (word >> 32) & 0xFFFFFFFF
    return word


@inlined
def _number(data: Bytes, position: int, big: Big) -> tuple[int, int]:
    """A number, -1 if undefined, and the position after it: past any record, if it is bad."""
    size = _byte(data, position)
    if size > 8:
        return -1, position + 1 if size == LONG else len(data) - SLACK // 2
    word = _word(data, position + 1, big)
    half = 4 * size  # A shift by all 64 bits is undefined, so shift twice.
    if big:
        word = word >> 32 - half >> 32 - half
    return word & ~(-1 << half << half), position + 1 + size


@inlined
def _extent(data: Bytes, position: int, big: Big) -> tuple[int, int]:
    """Where the fields of the record at a position begin and end."""
    type, length = _byte(data, position), _byte(data, position + 1)
    if type < 32 and _BARE >> type & 1:
        return position + 1, position + 2 + (0 if length == LONG else length)
    if length != LONG:
        return position + 2, position + 2 + length
    length = _word(data, position + 2, big)
    return position + 10, position + 10 + (length if 0 <= length < len(data) else len(data))


@inlined
def _look_up(table: IdTable, id: int) -> int:
    # Where ids count from 0, each stands in its own place.
    if 0 <= id < len(table) and table[np.uint64(id)] >> INDEX_BITS == id:
        return int(table[np.uint64(id)] & INDEX_MASK)
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        entry = table[np.uint64(middle)]
        if entry >> INDEX_BITS == id:
            return int(entry & INDEX_MASK)
        if entry >> INDEX_BITS < id:
            low = middle + 1
        else:
            high = middle
    return -1


@inlined
def _interval(clock: Ints, time: int) -> tuple[int, int, float, int]:
    """The line that corrects a time: origin, offset there, slope, and the last time it serves."""
    if len(clock) < 2:
        return 0, 0, 0.0, 2**63 - 1
    low, high = 0, len(clock) - 2
    while low < high:
        middle = (low + high) // 2
        if time > clock[middle + 1, 0]:
            low = middle + 1
        else:
            high = middle
    slope = (clock[low + 1, 1] - clock[low, 1]) / (clock[low + 1, 0] - clock[low, 0])
    until = clock[low + 1, 0] if low + 2 < len(clock) else 2**63 - 1
    return clock[low, 0], clock[low, 1], slope, until


@inlined
def _shift(time: int, origin: int, offset: int, slope: float) -> int:
    return time + offset + int(np.rint(slope * (time - origin)))


@inlined
def _corrected(clock: Ints, time: int) -> int:
    origin, offset, slope, _ = _interval(clock, time)
    return _shift(time, origin, offset, slope)


@inlined
def _ending(type: int) -> Stop:
    if type == Record.END_OF_CHUNK:
        return Stop.END_OF_CHUNK
    return Stop.END_OF_FILE if type == Record.END_OF_FILE else Stop.BAD_RECORD


@kernel
def read_numbers(data: Bytes, position: int, end: int, big: Big, numbers: Ints) -> bool:
    """Fills `numbers`, and says whether they all lay before `end`."""
    for place in range(len(numbers)):
        if position >= end:
            return False
        numbers[place], position = _number(data, position, big)
    return position <= end


@kernel
def time_span(data: Bytes, end: int, big: Big, clock: Ints) -> tuple[int, int, int]:
    """A Stop, and the chunk's first and last time."""
    position, first, last, stop = HEADER_BYTES, NO_TIME, NO_TIME, Stop.OVERRUN
    while position < end:
        type = _byte(data, position)
        if type == Record.TIMESTAMP:
            last = _word(data, position + 1, big)
            first = last if first == NO_TIME else first
            position += 9
        elif type < Record.TIMESTAMP:
            stop = _ending(type)
            break
        else:
            position = _extent(data, position, big)[1]
    if first == NO_TIME:
        return stop.value, first, last
    return stop.value, _corrected(clock, first), _corrected(clock, last)


@kernel
def decode(
    data: Bytes,
    position: int,
    end: int,
    big: Big,
    clock: Ints,
    time: int,
    latest: int,
    regions: IdTable,
    communicators: IdTable,
    parameters: IdTable,
    strings: IdTable,
    contexts: IdTable,
    context_regions: Int32s,
    metrics: IdTable,
    members: Int32s,
    times: Ints,
    kinds: Bytes,
    refs: Int32s,
    indexes: Int32s,
    values: Ints,
    details: Ints,
    bounds: Int32s | None,
) -> tuple[int, int, int, int, int]:
    """Fills the columns from `position` on, with times from `time` to `latest`.

    Returns a Stop, the position and time to go on from, and the numbers of rows and of events.
    Row n's record lies between `bounds[n]` and `bounds[n + 1]`, after any timestamp.
    It is one function, and takes plain arrays, because that is what runs and dispatches fastest.
    """
    readings, tags, requests = values.view(np.float64), details[TAG], details[REQUEST]
    origin, offset, slope, until = 0, 0, 0.0, NO_TIME
    row, extra_rows, room, stop = 0, 0, len(times) - MOST_ROWS_A_RECORD, Stop.FULL
    if bounds is not None:
        bounds[0] = position
    while row < room:
        if position < end and _byte(data, position) == Record.TIMESTAMP:
            local = _word(data, position + 1, big)
            if local > until:
                origin, offset, slope, until = _interval(clock, local)
            now = _shift(local, origin, offset, slope)
            # Rounding the correction can step back by one tick.
            if not time - 1 <= now <= latest:
                stop = Stop.BAD_TIME
                break
            time = max(time, now)
            position += 9
        if position >= end:
            stop = Stop.OVERRUN
            break
        type, place = _byte(data, position), np.uint64(row)
        kind, ref, index, value = Kind.OTHER.value, -1, 0, 0

        if type == Record.ENTER or type == Record.LEAVE:
            id, position = _number(data, position + 1, big)
            kind, ref = Kind.ENTER.value + type - Record.ENTER.value, _look_up(regions, id)
            if ref < 0:
                stop = Stop.BAD_ID
                break
        elif type <= Record.TIMESTAMP:
            stop = _ending(type)
            break
        else:
            at, position = _extent(data, position, big)
            if position > end:
                stop = Stop.OVERRUN
                break
            if type == Record.SEND or type == Record.ISEND or Record.RECV <= type <= Record.IRECV:
                kind = Kind.SEND.value if type < Record.RECV else Kind.RECEIVE.value
                index, at = _number(data, at, big)
                id, at = _number(data, at, big)
                tags[place], at = _number(data, at, big)
                value, at = _number(data, at, big)
                ref, value, requests[place] = _look_up(communicators, id), max(value, 0), -1
                if type == Record.ISEND or type == Record.IRECV:
                    requests[place], at = _number(data, at, big)
            elif _REQUEST_KINDS[type]:
                kind = int(_REQUEST_KINDS[type])
                requests[place], at = _number(data, at, big)
            elif Record.TASK_CREATE <= type <= Record.TASK_COMPLETE:
                kind = Kind.TASK_CREATE.value + type - Record.TASK_CREATE.value
                id, at = _number(data, at, big)
                index, at = _number(data, at, big)
                value, at = _number(data, at, big)
                ref = _look_up(communicators, id)
                stop = Stop.BAD_ID if ref < 0 <= id else stop
            elif type == Record.COLLECTIVE_BEGIN:
                kind, requests[place] = Kind.COLLECTIVE_BEGIN.value, -1
            elif type == Record.COLLECTIVE_END or type == Record.ICOLLECTIVE_COMPLETE:
                tags[place], requests[place] = _byte(data, at), -1
                id, at = _number(data, at + 1, big)
                index, at = _number(data, at, big)
                value, at = _number(data, at, big)
                received, at = _number(data, at, big)
                details[RECEIVED, place] = max(received, 0)
                if type == Record.ICOLLECTIVE_COMPLETE:
                    requests[place], at = _number(data, at, big)
                kind, ref, value = Kind.COLLECTIVE.value, _look_up(communicators, id), max(value, 0)
            elif type == Record.METRIC:
                id, at = _number(data, at, big)
                first, count = _look_up(metrics, id), _byte(data, at)
                if first < 0 or count > members[first]:
                    stop = Stop.BAD_ID
                    break
                at += 1
                for member in range(first + 1, first + 1 + count):
                    form = _byte(data, at)
                    values[row], at = _number(data, at + 1, big)
                    if form == _INT64:
                        readings[row] = values[row]
                    elif form != _DOUBLE:
                        readings[row] = np.uint64(values[row])
                    times[row], kinds[row] = time, Kind.METRIC.value
                    refs[row], indexes[row] = members[member], 0
                    row += 1
                    if bounds is not None:
                        bounds[row] = position
                    if at > position:
                        break
                if count and at <= position:
                    extra_rows += count - 1
                    continue
                index = type
            elif type == Record.ATTRIBUTES:
                continue
            elif type == Record.TEAM_BEGIN or type == Record.TEAM_END:
                id, at = _number(data, at, big)
                kind = Kind.TEAM_BEGIN.value + type - Record.TEAM_BEGIN.value
                # EZTrace leaves a team undefined if it got fewer threads than it asked for.
                ref = _look_up(communicators, id)
            elif type == Record.FORK or type == Record.OMP_FORK:
                kind = Kind.FORK.value
                value, at = _number(data, at + (type == Record.FORK), big)
            elif type == Record.JOIN or type == Record.OMP_JOIN:
                kind = Kind.JOIN.value
            elif Record.OMP_TASK_CREATE <= type <= Record.OMP_TASK_COMPLETE:
                kind = Kind.TASK_CREATE.value + type - Record.OMP_TASK_CREATE.value
                value, at = _number(data, at, big)
            elif Record.CONTEXT_ENTER <= type <= Record.CONTEXT_SAMPLE:
                id, at = _number(data, at, big)
                kind, index = Kind.SAMPLE.value, _look_up(contexts, id) + 1
                ref = context_regions[index]
                if type != Record.CONTEXT_LEAVE:
                    value, at = _number(data, at, big)
                if type != Record.CONTEXT_SAMPLE:
                    kind = Kind.ENTER.value + type - Record.CONTEXT_ENTER.value
                if ref < 0:
                    # A sample that the unwinder could not place names no context.
                    stop = stop if id < 0 and type == Record.CONTEXT_SAMPLE else Stop.BAD_ID
                    kind, index, value = Kind.OTHER.value, type, 0
            elif type == Record.IO_BEGIN or type == Record.IO_COMPLETE:
                kind = Kind.IO_COMPLETE.value - (type == Record.IO_BEGIN)
                index, at = _number(data, at, big)
                if type == Record.IO_BEGIN:
                    value = _byte(data, at)
                    _, at = _number(data, _number(data, at + 1, big)[1], big)
                else:
                    value, at = _number(data, at, big)
                requests[place], at = _number(data, at, big)
            elif Record.RMA_PUT <= type <= Record.RMA_ATOMIC:
                _, at = _number(data, _number(data, at, big)[1], big)
                value, at = _number(data, at + (type == Record.RMA_ATOMIC), big)
                kind, details[RECEIVED, place] = Kind.RMA.value, 0
                if type == Record.RMA_ATOMIC:
                    details[RECEIVED, place], at = _number(data, at, big)
                elif type != Record.RMA_PUT:
                    details[RECEIVED, place], value = value, 0
            elif Record.ACQUIRE_LOCK <= type <= Record.RELEASE_LOCK or (
                Record.OMP_ACQUIRE_LOCK <= type <= Record.OMP_RELEASE_LOCK
            ):
                is_old = type < Record.ACQUIRE_LOCK
                first = Record.OMP_ACQUIRE_LOCK.value if is_old else Record.ACQUIRE_LOCK.value
                kind = Kind.LOCK_ACQUIRE.value + type - first
                tags[place] = _OPENMP if is_old else _byte(data, at)
                index, at = _number(data, at + (not is_old), big)
                value, at = _number(data, at, big)
            elif Record.PARAMETER_STRING <= type <= Record.PARAMETER_UNSIGNED:
                id, at = _number(data, at, big)
                value, at = _number(data, at, big)
                kind, ref, index = Kind.PARAMETER.value, _look_up(parameters, id), -1
                if type == Record.PARAMETER_STRING:
                    index, value = _look_up(strings, value), 0
                if ref < 0:
                    kind, index, value = Kind.OTHER.value, type, 0
            elif type == Record.FLUSH:
                kind, value = Kind.FLUSH.value, max(_corrected(clock, _word(data, at, big)), time)
                at += 8
            elif type == Record.MEASUREMENT:
                off = _byte(data, at) == MEASUREMENT_OFF
                kind, at = Kind.MEASUREMENT_OFF.value if off else Kind.MEASUREMENT_ON.value, at + 1
            else:
                index = type
            if at > position:
                stop = Stop.BAD_RECORD
            if stop != Stop.FULL:
                break

        times[place], kinds[place], refs[place] = time, kind, ref
        indexes[place], values[place] = index, value
        row += 1
        if bounds is not None:
            bounds[row] = position
    return stop.value, position, time, row, row - extra_rows
