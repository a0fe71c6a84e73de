"""The kernels that walk a chunk of an event file.

A chunk's buffer has SLACK bytes after its end. No record reads further than that beyond a
position that was checked, so one comparison for each record keeps every read in bounds.
"""

from typing import Any

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints
from cubetools.formats.otf2.layout import (
    BARE,
    HEADER_BYTES,
    LONG,
    MEASUREMENT_OFF,
    Ids,
    MalformedError,
    Record,
)
from cubetools.model.trace import RECEIVED, REQUEST, TAG, Batch, Kind
from cubetools.runtime.kernels import inlined, kernel, lean_kernel
from cubetools.trace.rows import byte_at, count_below, find_sorted, put_row, word_at

Big = bool | None
"""Whether the file is big-endian. With None for False, a kernel is compiled without the test."""

SLACK = 256
MOST_ROWS_A_RECORD = 255
NO_TIME = -(2**63)
OUT_OF_ORDER = "its timestamps are out of order"
_UNDEFINED = "an event refers to something that is not defined"

_BARE = sum(1 << type for type in BARE)
_INT64, _DOUBLE, _OPENMP, _DENSE = 8, 10, 3, 0
COLUMNS = ("id", "index", "value", "tag", "request", "received", "unused")
_ID, _INDEX, _VALUE, _TAG, _REQUEST, _RECEIVED = range(6)
_DEFAULTS = (-1, 0, 0, _OPENMP, -1, 0, 0)
"""Where a record lacks the field. OTF2 1.0's locks have no paradigm, since all were OpenMP's."""


def _layouts() -> tuple[Bytes, Bytes, Bytes]:
    """By record type: its kind, its number of fields, and each one's column and if it is a byte."""
    kinds, counts = np.full(256, Kind.OTHER, np.uint8), np.zeros(256, np.uint8)
    fields = np.zeros((256, len(COLUMNS), 2), np.uint8)
    for record in Record:
        kinds[record], counts[record] = record.kind, len(record.fields)
        for at, field in enumerate(record.fields):
            column, _, size = field.partition(":")
            fields[record, at] = COLUMNS.index(column), size == "byte"
    return kinds, counts, fields


_KINDS, _FIELD_COUNTS, _FIELDS = _layouts()


@inlined
def _number(data: Bytes, position: int, big: Big) -> tuple[int, int]:
    """A number, -1 if undefined, and the position after it: past any record, if it is bad."""
    size = byte_at(data, position)
    if size > 8:
        return -1, position + 1 if size == LONG else len(data) - SLACK // 2
    word = word_at(data, position + 1, big)
    half = 4 * size  # A shift by all 64 bits is undefined, so shift twice.
    if big:
        word = word >> 32 - half >> 32 - half
    return word & ~(-1 << half << half), position + 1 + size


@inlined
def _extent(data: Bytes, position: int, big: Big) -> tuple[int, int]:
    """Where the fields of the record at a position begin and end."""
    type, length = byte_at(data, position), byte_at(data, position + 1)
    if type < 32 and _BARE >> type & 1:
        return position + 1, position + 2 + (0 if length == LONG else length)
    if length != LONG:
        return position + 2, position + 2 + length
    length = word_at(data, position + 2, big)
    return position + 10, position + 10 + (length if 0 <= length < len(data) else len(data))


@inlined
def _look_up(table: Ints, id: int) -> int:
    """An id's index, or -1. Where ids count from 0, each stands in its own place."""
    if 0 <= id < len(table) and table[np.uint64(id), 0] == id:
        return int(table[np.uint64(id), 1])
    place = find_sorted(table[:, 0], id)
    return int(table[place, 1]) if place >= 0 else -1


@inlined
def _defined(table: Ints, id: int) -> int:
    index = _look_up(table, id)
    if index < 0:
        raise MalformedError(_UNDEFINED)
    return index


@inlined
def _interval(clock: Ints, time: int) -> tuple[tuple[int, int, float], int]:
    """The line that corrects a time (origin, offset there, slope), and the last time it serves."""
    if len(clock) < 2:
        return (0, 0, 0.0), 2**63 - 1
    at = count_below(clock[1:-1, 0], time)
    (origin, offset), (until, next_offset) = clock[at], clock[at + 1]
    slope = (next_offset - offset) / (until - origin)
    return (origin, offset, slope), until if at + 2 < len(clock) else 2**63 - 1


@inlined
def _shift(time: int, line: tuple[int, int, float]) -> int:
    origin, offset, slope = line
    return time + offset + int(np.rint(slope * (time - origin)))


@inlined
def _corrected(clock: Ints, time: int) -> int:
    return time if time == NO_TIME else _shift(time, _interval(clock, time)[0])


@kernel
def read_mapping(data: Bytes, end: int, big: Big, known: Ints) -> Ints:
    """A mapping table's local ids, each with the index that `known` gives its global id."""
    count, at = _number(data, 1, big)
    if not 0 <= count <= end:
        raise MalformedError("a mapping table is malformed")
    pairs, is_dense, at = np.empty((count, 2), np.int64), data[at] == _DENSE, at + 1
    for entry in range(count):
        local, at = (entry, at) if is_dense else _number(data, at, big)
        mapped, at = _number(data, at, big)
        if at > end or not 0 <= local < 2**32:
            raise MalformedError("a mapping table is malformed")
        pairs[entry, 0], pairs[entry, 1] = local, _look_up(known, mapped)
    return pairs


@kernel
def time_span(data: Bytes, end: int, big: Big, clock: Ints) -> tuple[int, int, int]:
    """The position after the chunk's last event, and its first and last time."""
    position, first, last = HEADER_BYTES, NO_TIME, NO_TIME
    while position < end and byte_at(data, position) >= Record.TIMESTAMP:
        if byte_at(data, position) == Record.TIMESTAMP:
            last = word_at(data, position + 1, big)
            first = last if first == NO_TIME else first
            position += 9
        else:
            position = _extent(data, position, big)[1]
    return position, _corrected(clock, first), _corrected(clock, last)


@inlined
def _reading(data: Bytes, position: int, big: Big) -> tuple[int, int]:
    """A counter's reading as the bits of a float, and the position after it."""
    form = byte_at(data, position)
    number, position = _number(data, position + 1, big)
    if form != _DOUBLE:
        reading = np.float64(number) if form == _INT64 else np.float64(np.uint64(number))
        number = int(np.float64(reading).view(np.int64))
    return number, position


@inlined
def _read_fields(data: Bytes, position: int, big: Big, type: Any, fields: Ints) -> int:
    """Returns the position after them."""
    for column in range(len(_DEFAULTS)):
        fields[column] = _DEFAULTS[column]
    for field in range(_FIELD_COUNTS[type]):
        column, is_byte = _FIELDS[type, np.uint8(field), 0], _FIELDS[type, np.uint8(field), 1]
        if is_byte:
            fields[column], position = byte_at(data, position), position + 1
        else:
            fields[column], position = _number(data, position, big)
    return position


@inlined
def _interpret(type: Any, fields: Ints, ids: Ids) -> tuple[int, int, int, int]:
    """A record's kind, ref, index and value."""
    kind, id, index, value = int(_KINDS[type]), fields[_ID], fields[_INDEX], fields[_VALUE]
    if Kind.SEND <= kind <= Kind.COLLECTIVE:
        fields[_RECEIVED] = max(fields[_RECEIVED], 0)
        return kind, _look_up(ids.communicators, id), index, max(value, 0)
    if Record.TASK_CREATE <= type <= Record.TASK_COMPLETE and id >= 0:
        return kind, _defined(ids.communicators, id), index, value
    if kind == Kind.TEAM_BEGIN or kind == Kind.TEAM_END:
        # EZTrace leaves a team undefined if it got fewer threads than it asked for.
        return kind, _look_up(ids.communicators, id), 0, 0
    if Record.CONTEXT_ENTER <= type <= Record.CONTEXT_SAMPLE:
        # A sample that the unwinder could not place names no context.
        if id >= 0 or kind != Kind.SAMPLE:
            context = _defined(ids.contexts, id)
            return kind, ids.context_regions[context], context + 1, value
    elif kind == Kind.PARAMETER:
        ref = _look_up(ids.parameters, id)
        if ref >= 0 and type == Record.PARAMETER_STRING:
            return kind, ref, _look_up(ids.strings, value), 0
        if ref >= 0:
            return kind, ref, -1, value
    elif type == Record.MEASUREMENT:
        return Kind.MEASUREMENT_OFF.value if value == MEASUREMENT_OFF else kind, -1, 0, 0
    elif kind != Kind.OTHER and kind != Kind.METRIC:
        return kind, -1, index, value
    return Kind.OTHER.value, -1, int(type), 0


@lean_kernel
def decode(
    data: Bytes,
    position: int,
    end: int,
    big: Big,
    clock: Ints,
    time: int,
    latest: int,
    ids: Ids,
    out: Batch,
    bounds: Int32s,
    fields: Ints,
) -> tuple[int, int, int, int]:
    """Fills `out` from `position` on, with times from `time` to `latest`.

    Returns the position and time to go on from, and the numbers of rows and of events.
    Row n's record lies between `bounds[n]` and `bounds[n + 1]`, after any timestamp.
    `fields` is room for one number of each of the `COLUMNS`.
    """
    line, until = (0, 0, 0.0), NO_TIME
    row, events, bounds[0] = 0, 0, position
    while row < len(out.time) - MOST_ROWS_A_RECORD:
        if position < end and byte_at(data, position) == Record.TIMESTAMP:
            local = word_at(data, position + 1, big)
            if local > until:
                line, until = _interval(clock, local)
            now = _shift(local, line)
            # Rounding the correction can step back by one tick.
            if not time - 1 <= now <= latest:
                raise MalformedError(OUT_OF_ORDER)
            time, position = max(time, now), position + 9
        type = data[np.uint64(position)]
        if position >= end or type <= Record.TIMESTAMP:
            break
        if type == Record.ENTER or type == Record.LEAVE:
            id, position = _number(data, position + 1, big)
            put_row(out, row, time, _KINDS[type], _defined(ids.regions, id), 0, 0)
        elif type == Record.SEND or type == Record.RECV:
            # These are so common that going by their layout would slow decoding by a tenth.
            at, position = _extent(data, position, big)
            if position > end:
                break
            peer, at = _number(data, at, big)
            id, at = _number(data, at, big)
            out.details[TAG, np.uint64(row)], at = _number(data, at, big)
            size, at = _number(data, at, big)
            out.details[REQUEST, np.uint64(row)], ref = -1, _look_up(ids.communicators, id)
            put_row(out, row, time, _KINDS[type], ref, peer, max(size, 0))
            if at > position:
                raise MalformedError("a record is malformed")
        else:
            at, position = _extent(data, position, big)
            if position > end:
                break
            if type == Record.ATTRIBUTES:
                continue
            at = _read_fields(data, at, big, type, fields)
            kind, ref, index, value = _interpret(type, fields, ids)
            if type == Record.FLUSH:
                value, at = max(_corrected(clock, word_at(data, at, big)), time), at + 8
            put_row(out, row, time, kind, ref, index, value)
            for detail, column in ((TAG, _TAG), (REQUEST, _REQUEST), (RECEIVED, _RECEIVED)):
                out.details[detail, np.uint64(row)] = fields[column]
            if type == Record.METRIC:
                first, count = _defined(ids.metrics, fields[_ID]), fields[_VALUE]
                if count > ids.members[first]:
                    raise MalformedError(_UNDEFINED)
                for member in range(count):
                    value, at = _reading(data, min(at, position), big)
                    counter = ids.members[first + 1 + member]
                    put_row(out, row + member, time, Kind.METRIC, counter, 0, value)
                    bounds[row + member + 1] = position
                row += max(count - 1, 0)
            if at > position:
                raise MalformedError("a record is malformed")
        row, events = row + 1, events + 1
        bounds[np.uint64(row)] = position
    return position, time, row, events
