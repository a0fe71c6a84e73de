"""An OTF2 archive's records as they are stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cubetools.arrays import Ints
from cubetools.errors import InputError, cannot_read
from cubetools.formats.faults import damaged, incomplete, stand_in
from cubetools.model.trace import Kind

ByteOrder = Literal["little", "big"]

BYTE_ORDERS: dict[int, ByteOrder] = {0x42: "little", 0x23: "big"}
HEADER_BYTES = 18
"""A chunk starts with its mark, its byte order, and its first and last event's numbers."""
LONG = 0xFF
"""As a record's length: the real one follows in 8 bytes. As a number's size: undefined."""
BARE = (12, 13, 16, 17, 20, 21, 24, 28, 29, 30)
"""The records that are one number, with no length before it."""
MEASUREMENT_ON, MEASUREMENT_OFF = 1, 2


class Record(IntEnum):
    """A record of an event file: its first byte, the kind of row that it becomes, and its fields.

    A field is named by the column that it goes to. An `id` is looked up, and gives the `ref`.
    Fields are numbers in short form, unless they are marked as one byte.
    """

    kind: Kind
    fields: list[str]

    def __new__(cls, number: int, kind: Kind = Kind.OTHER, fields: str = "") -> Self:
        record = int.__new__(cls, number)
        record._value_, record.kind, record.fields = number, kind, fields.split()
        return record

    END_OF_CHUNK = 0
    END_OF_BUFFER = 1
    END_OF_FILE = 2
    CHUNK_HEADER = 3
    TIMESTAMP = 5
    ATTRIBUTES = 6
    FLUSH = 10, Kind.FLUSH
    MEASUREMENT = 11, Kind.MEASUREMENT_ON, "value:byte"
    ENTER = 12, Kind.ENTER
    LEAVE = 13, Kind.LEAVE
    SEND = 14, Kind.SEND, "index id tag value"
    ISEND = 15, Kind.SEND, "index id tag value request"
    ISEND_COMPLETE = 16, Kind.SEND_COMPLETE, "request"
    IRECV_REQUEST = 17, Kind.RECEIVE_POST, "request"
    RECV = 18, Kind.RECEIVE, "index id tag value"
    IRECV = 19, Kind.RECEIVE, "index id tag value request"
    REQUEST_TEST = 20, Kind.REQUEST_TEST, "request"
    REQUEST_CANCELLED = 21, Kind.REQUEST_CANCEL, "request"
    COLLECTIVE_BEGIN = 22, Kind.COLLECTIVE_BEGIN
    COLLECTIVE_END = 23, Kind.COLLECTIVE, "tag:byte id index value received"
    OMP_FORK = 24, Kind.FORK, "value"
    OMP_JOIN = 25, Kind.JOIN
    OMP_ACQUIRE_LOCK = 26, Kind.LOCK_ACQUIRE, "index value"
    OMP_RELEASE_LOCK = 27, Kind.LOCK_RELEASE, "index value"
    OMP_TASK_CREATE = 28, Kind.TASK_CREATE, "value"
    OMP_TASK_SWITCH = 29, Kind.TASK_SWITCH, "value"
    OMP_TASK_COMPLETE = 30, Kind.TASK_COMPLETE, "value"
    METRIC = 31, Kind.METRIC, "id value:byte"
    PARAMETER_STRING = 32, Kind.PARAMETER, "id value"
    PARAMETER_INT = 33, Kind.PARAMETER, "id value"
    PARAMETER_UNSIGNED = 34, Kind.PARAMETER, "id value"
    RMA_COLLECTIVE_BEGIN = 37
    RMA_COLLECTIVE_END = 38
    RMA_PUT = 46, Kind.RMA, "unused unused value"
    RMA_GET = 47, Kind.RMA, "unused unused received"
    RMA_ATOMIC = 48, Kind.RMA, "unused unused unused:byte value received"
    FORK = 53, Kind.FORK, "unused:byte value"
    JOIN = 54, Kind.JOIN
    TEAM_BEGIN = 55, Kind.TEAM_BEGIN, "id"
    TEAM_END = 56, Kind.TEAM_END, "id"
    ACQUIRE_LOCK = 57, Kind.LOCK_ACQUIRE, "tag:byte index value"
    RELEASE_LOCK = 58, Kind.LOCK_RELEASE, "tag:byte index value"
    TASK_CREATE = 59, Kind.TASK_CREATE, "id index value"
    TASK_SWITCH = 60, Kind.TASK_SWITCH, "id index value"
    TASK_COMPLETE = 61, Kind.TASK_COMPLETE, "id index value"
    THREAD_BEGIN = 63
    THREAD_END = 65
    CONTEXT_ENTER = 66, Kind.ENTER, "id value"
    CONTEXT_LEAVE = 67, Kind.LEAVE, "id"
    CONTEXT_SAMPLE = 68, Kind.SAMPLE, "id value"
    IO_BEGIN = 75, Kind.IO_BEGIN, "index value:byte unused unused request"
    IO_COMPLETE = 78, Kind.IO_COMPLETE, "index value request"
    PROGRAM_BEGIN = 83
    PROGRAM_END = 84
    ICOLLECTIVE_REQUEST = 85, Kind.COLLECTIVE_BEGIN, "request"
    ICOLLECTIVE_COMPLETE = 86, Kind.COLLECTIVE, "tag:byte id index value received request"


class Ids(NamedTuple):
    """From the ids that events use to indexes into the model's definitions.

    The first six are `id_table`s, since ids may lie far apart: EZTrace gives each rank its own
    share of 2³¹.
    """

    regions: Ints
    communicators: Ints
    parameters: Ints
    strings: Ints
    contexts: Ints
    metrics: Ints
    """A metric leads to a place in `members`."""
    members: Ints
    """For each metric the number of its counters, then each one's index."""
    context_regions: Ints


def id_table(pairs: ArrayLike) -> Ints:
    """Rows of an id and its index, sorted. Of an id that is listed twice, the first counts."""
    rows = np.asarray(pairs, np.int64).reshape(-1, 2)
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


class MalformedError(Exception):
    """Says what is wrong with a file, whose name `reading` adds."""


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turns whatever goes wrong with a file into a message for the user."""
    try:
        yield
    except FileNotFoundError as error:
        raise missing(path) from error
    except OSError as error:
        raise cannot_read(path, error) from error
    except EOFError as error:
        raise stand_in(path) or incomplete(path, *error.args) from error
    except MalformedError as error:
        raise stand_in(path) or damaged(path, str(error)) from error


def missing(path: Path | str) -> InputError:
    return InputError(f"{path} is missing. Copy the trace with all of its files.")


class Stored(NamedTuple):
    """A definition or an event, with its fields still encoded."""

    type: int
    body: bytes
    order: ByteOrder


def record_at(data: bytes, position: int, order: ByteOrder) -> tuple[Stored, int]:
    """A record that states its length, and the position after it."""
    body, length = position + 2, data[position + 1]
    if length == LONG:
        body, length = body + 8, int.from_bytes(data[body : body + 8], order)
    return Stored(data[position], data[body : body + length], order), body + length


def number_at(body: bytes, position: int, order: ByteOrder) -> tuple[int, int]:
    """A number in OTF2's short form, -1 if undefined, and the position after it."""
    size = body[position] if position < len(body) else 0
    if size == LONG:
        return -1, position + 1
    end = position + 1 + size
    if size > 8 or end > len(body):
        raise MalformedError("a number runs past its record")
    return int.from_bytes(body[position + 1 : end], order), end


def split_definitions(data: bytes, chunk_bytes: int) -> list[Stored]:
    found = []
    try:
        for start in range(0, len(data), chunk_bytes):
            chunk, position = data[start : start + chunk_bytes], HEADER_BYTES
            order = BYTE_ORDERS[chunk[1]]
            while chunk[position] > Record.END_OF_FILE:
                definition, position = record_at(chunk, position, order)
                found.append(definition)
            if chunk[position] == Record.END_OF_FILE:
                return found
    except KeyError:
        raise MalformedError("a chunk has no header") from None
    except IndexError:
        pass
    raise EOFError
