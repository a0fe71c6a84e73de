"""The kernels that turn lines of text into numbers.

A block ends with a newline, and no scan goes past one, which keeps every read in bounds.
"""

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints
from cubetools.formats.paraver.layout import EVENTS, MESSAGE, STATE, Tokens
from cubetools.runtime.kernels import inlined, kernel

BYTES_A_TOKEN = 10
"""No record is shorter, nor any event of a known type."""

_NEWLINE, _RETURN, _TAB, _SPACE = b"\n\r\t "
_COLON, _MINUS, _HASH, _ZERO, _FOUR, _LOWER_A, _LOWER_Z = b":-#04az"


@inlined
def _byte(text: Bytes, position: int) -> int:
    return np.int64(text[np.uint64(position)])  # type: ignore[return-value]


@inlined
def _digits(text: Bytes, position: int) -> tuple[int, int]:
    number = 0
    while True:
        digit = _byte(text, position) - _ZERO
        if digit < 0 or digit > 9:
            return number, position
        number = 10 * number + digit
        position += 1


@inlined
def _field(text: Bytes, position: int) -> tuple[int, int]:
    """The number after a colon, or -1. On a fault it stays put, so later fields fail too."""
    if _byte(text, position) != _COLON:
        return -1, position
    number, end = _digits(text, position + 1)
    return (number, end) if 1 < end - position < 20 else (-1, position)


@inlined
def _thread(text: Bytes, position: int, tasks: Int32s, threads: Int32s) -> tuple[int, int, int]:
    """From CPU, application, task and thread: the rank, the location or -1, and the position."""
    _, position = _field(text, position)
    application, position = _field(text, position)
    task, position = _field(text, position)
    thread, position = _field(text, position)
    if 0 < application < len(tasks) and 0 < task <= tasks[application] - tasks[application - 1]:
        rank = tasks[application - 1] + task - 1
        if 0 < thread <= threads[rank + 1] - threads[rank]:
            return rank, threads[rank] + thread - 1, position
    return -1, -1, position


@inlined
def _next_line(text: Bytes, position: int) -> int:
    while _byte(text, position) != _NEWLINE:
        position += 1
    return position + 1


@inlined
def _is_blank(text: Bytes, position: int) -> bool:
    while _byte(text, position) in (_SPACE, _TAB, _RETURN):
        position += 1
    return _byte(text, position) == _NEWLINE


@inlined
def _is_ignored(text: Bytes, line: int) -> bool:
    """Blank lines, comments, global operations, and definitions such as `c:`."""
    first = _byte(text, line)
    if first == _FOUR or _LOWER_A <= first <= _LOWER_Z:
        return _byte(text, line + 1) == _COLON
    return first == _HASH or _is_blank(text, line)


@inlined
def find_sorted(values: Ints, low: int, high: int, value: int) -> int:
    """Where a value is between `low` and `high`, or -1."""
    while low < high:
        middle = (low + high) >> 1
        found = values[np.uint64(middle)]
        if found == value:
            return middle
        if found < value:
            low = middle + 1
        else:
            high = middle
    return -1


@inlined
def _put(
    tokens: Tokens, row: int, what: int, location: int, time: int, value: int, line: int
) -> int:
    place = np.uint64(row)
    tokens.what[place], tokens.location[place], tokens.time[place] = what, location, time
    tokens.value[place], tokens.line[place] = value, line
    return row + 1


@kernel
def tokenize(
    text: Bytes, tasks: Int32s, threads: Int32s, low: int, high: int, types: Ints, tokens: Tokens
) -> tuple[int, int]:
    """Takes the locations from `low` up to `high`. Returns the rows, and a bad line's start or -1.

    `tasks` has each application's first rank, and `threads` each rank's first location.
    """
    position, row = 0, 0
    while position < len(text):
        line, record = position, _byte(text, position) - _ZERO
        if not 1 <= record <= 3:
            if not _is_ignored(text, line):
                return row, line
            position = _next_line(text, position)
            continue
        _, location, position = _thread(text, position + 1, tasks, threads)
        if location < 0:
            return row, line
        if not low <= location < high:
            position = _next_line(text, position)
            continue
        time, position = _field(text, position)
        if record == 1:
            end, position = _field(text, position)
            state, position = _field(text, position)
            if state < 0 or end < time:
                return row, line
            tokens.extra[row] = end
            row = _put(tokens, row, STATE, location, time, state, line)
        elif record == 2:
            if time < 0:
                return row, line
            row = _put(tokens, row, EVENTS, location, time, 0, line)
            while _byte(text, position) == _COLON:
                type, position = _field(text, position)
                if type < 0 or _byte(text, position) != _COLON:
                    return row, line
                start = position + 1 + (_byte(text, position + 1) == _MINUS)
                value, end = _digits(text, start)
                if end == start:
                    return row, line
                what = find_sorted(types, 0, len(types), type)
                if what >= 0:
                    value = value if start == position + 1 else -value
                    row = _put(tokens, row, what, location, time, value, line)
                position = end
        else:
            _, position = _field(text, position)
            rank, receiver, position = _thread(text, position, tasks, threads)
            posted, position = _field(text, position)
            arrival, position = _field(text, position)
            size, position = _field(text, position)
            if rank < 0 or size < 0 or _byte(text, position) != _COLON:
                return row, line
            is_negative = _byte(text, position + 1) == _MINUS
            tag, position = _digits(text, position + 1 + is_negative)
            tokens.message[row, 0], tokens.message[row, 1] = -tag if is_negative else tag, receiver
            tokens.message[row, 2], tokens.message[row, 3] = posted, arrival
            tokens.extra[row] = rank
            row = _put(tokens, row, MESSAGE, location, time, size, line)
        if not _is_blank(text, position):
            return row, line
        position = _next_line(text, position)
    return row, -1


@kernel
def group_by_location(locations: Int32s, low: int, count: int) -> tuple[Int32s, Int32s]:
    """The rows in order of location, and where each location's start among them."""
    starts = np.zeros(count + 2, np.int32)
    for location in locations:
        starts[np.uint32(location - low + 2)] += 1
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]
    order = np.empty(len(locations), np.int32)
    for row, location in enumerate(locations):
        own = np.uint32(location - low + 1)
        order[np.uint32(starts[own])] = row
        starts[own] += 1
    return order, starts[:-1]
