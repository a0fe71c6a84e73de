"""The kernels that turn lines of text into numbers.

A block ends with a newline, and no scan goes past one, which keeps every read in bounds.
"""

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints
from cubetools.formats.paraver.layout import EVENTS, MESSAGE, STATE
from cubetools.runtime.kernels import inlined, lean_kernel
from cubetools.trace.paths import Records
from cubetools.trace.rows import byte_at, find_sorted, word_at

BYTES_A_TOKEN = 10
"""No record is shorter, nor any event of a known type."""

_NEWLINE, _RETURN, _TAB, _SPACE = b"\n\r\t "
_COLON, _MINUS, _HASH, _ZERO, _FOUR, _LOWER_A, _LOWER_Z = b":-#04az"
_EACH_BYTE = 0x0101010101010101


@inlined
def _digits(text: Bytes, position: int) -> tuple[int, int]:
    number = 0
    while True:
        digit = byte_at(text, position) - _ZERO
        if digit < 0 or digit > 9:
            return number, position
        number = 10 * number + digit
        position += 1


@inlined
def _field(text: Bytes, position: int) -> tuple[int, int]:
    """The number after a colon, or -1. On a fault it stays put, so later fields fail too."""
    if byte_at(text, position) != _COLON:
        return -1, position
    number, end = _digits(text, position + 1)
    return (number, end) if 1 < end - position < 20 else (-1, position)


@inlined
def _signed_field(text: Bytes, position: int) -> tuple[int, int, bool]:
    """The number after a colon, the position after it, and whether there was one."""
    if byte_at(text, position) != _COLON:
        return 0, position, False
    is_negative = byte_at(text, position + 1) == _MINUS
    number, end = _digits(text, position + 1 + is_negative)
    return -number if is_negative else number, end, end > position + 1 + is_negative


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
    """Most lines are other locations', so it looks at eight bytes at once."""
    while position + 8 <= len(text):
        word = word_at(text, position, False) ^ _NEWLINE * _EACH_BYTE
        zeros = (word - _EACH_BYTE & ~word) >> 7 & _EACH_BYTE
        if zeros:
            # The product's top byte counts the bytes up to the first zero.
            return position + ((zeros & -zeros) * 0x0102030405060708 >> 56)
        position += 8
    while byte_at(text, position) != _NEWLINE:
        position += 1
    return position + 1


@inlined
def _is_blank(text: Bytes, position: int) -> bool:
    while byte_at(text, position) in (_SPACE, _TAB, _RETURN):
        position += 1
    return byte_at(text, position) == _NEWLINE


@inlined
def _is_ignored(text: Bytes, line: int) -> bool:
    """Blank lines, comments, global operations, and definitions such as `c:`."""
    first = byte_at(text, line)
    if first == _FOUR or _LOWER_A <= first <= _LOWER_Z:
        return byte_at(text, line + 1) == _COLON
    return first == _HASH or _is_blank(text, line)


@lean_kernel
def tokenize(
    text: Bytes, tasks: Int32s, threads: Int32s, low: int, high: int, types: Ints, tokens: Records
) -> tuple[int, int]:
    """Takes the locations from `low` up to `high`. Returns the rows, and a bad line's start or -1.

    `tasks` has each application's first rank, and `threads` each rank's first location.
    """
    position, row = 0, 0
    while position < len(text):
        line, what = position, _ZERO - byte_at(text, position)
        if not MESSAGE <= what <= STATE:
            if not _is_ignored(text, line):
                return row, line
            position = _next_line(text, position)
            continue
        _, location, position = _thread(text, position + 1, tasks, threads)
        if location < 0:
            return row, line
        if low <= location < high:
            time, position = _field(text, position)
            token, row = tokens[np.uint64(row)], row + 1
            token.what, token.location, token.line, token.time = what, location, line, time
            is_sound = time >= 0
            if what == STATE:
                token.end, position = _field(text, position)
                token.value, position = _field(text, position)
                is_sound = token.value >= 0 and token.end >= time
            elif what == MESSAGE:
                _, position = _field(text, position)
                rank, token.receiver, position = _thread(text, position, tasks, threads)
                token.posted, position = _field(text, position)
                token.end, position = _field(text, position)
                token.value, position = _field(text, position)
                token.tag, position, is_sound = _signed_field(text, position)
                token.receiver_rank, is_sound = rank, is_sound and min(rank, token.value) >= 0
            while what == EVENTS and is_sound and byte_at(text, position) == _COLON:
                type, position = _field(text, position)
                value, position, is_sound = _signed_field(text, position)
                is_sound, known = is_sound and type >= 0, find_sorted(types, type)
                if known >= 0:
                    token, row = tokens[np.uint64(row)], row + 1
                    token.what, token.location, token.line = known, location, line
                    token.time, token.value = time, value
            if not (is_sound and _is_blank(text, position)):
                return row, line
        position = _next_line(text, position)
    return row, -1
