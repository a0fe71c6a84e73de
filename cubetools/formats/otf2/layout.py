"""An OTF2 archive's records as they are stored."""

from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

ByteOrder = Literal["little", "big"]

BYTE_ORDERS: dict[int, ByteOrder] = {0x42: "little", 0x23: "big"}
HEADER_BYTES = 18
"""A chunk starts with its mark, its byte order, and its first and last event's numbers."""
LONG = 0xFF
"""As a record's length: the real one follows in 8 bytes. As a number's size: undefined."""


class Record(IntEnum):
    """The first byte of the records in an event file that need more than skipping."""

    END_OF_CHUNK = 0
    END_OF_BUFFER = 1
    END_OF_FILE = 2
    CHUNK_HEADER = 3
    TIMESTAMP = 5
    ATTRIBUTES = 6
    FLUSH = 10
    MEASUREMENT = 11
    ENTER = 12
    LEAVE = 13
    SEND = 14
    ISEND = 15
    ISEND_COMPLETE = 16
    IRECV_REQUEST = 17
    RECV = 18
    IRECV = 19
    REQUEST_TEST = 20
    REQUEST_CANCELLED = 21
    COLLECTIVE_BEGIN = 22
    COLLECTIVE_END = 23
    OMP_FORK = 24
    OMP_JOIN = 25
    OMP_ACQUIRE_LOCK = 26
    OMP_RELEASE_LOCK = 27
    OMP_TASK_CREATE = 28
    OMP_TASK_SWITCH = 29
    OMP_TASK_COMPLETE = 30
    METRIC = 31
    PARAMETER_STRING = 32
    PARAMETER_INT = 33
    PARAMETER_UNSIGNED = 34
    RMA_COLLECTIVE_BEGIN = 37
    RMA_COLLECTIVE_END = 38
    RMA_PUT = 46
    RMA_ATOMIC = 48
    FORK = 53
    JOIN = 54
    TEAM_BEGIN = 55
    TEAM_END = 56
    ACQUIRE_LOCK = 57
    RELEASE_LOCK = 58
    TASK_CREATE = 59
    TASK_SWITCH = 60
    TASK_COMPLETE = 61
    THREAD_BEGIN = 63
    THREAD_END = 65
    CONTEXT_ENTER = 66
    CONTEXT_LEAVE = 67
    CONTEXT_SAMPLE = 68
    IO_BEGIN = 75
    IO_COMPLETE = 78
    PROGRAM_BEGIN = 83
    PROGRAM_END = 84
    ICOLLECTIVE_REQUEST = 85
    ICOLLECTIVE_COMPLETE = 86


MEASUREMENT_ON, MEASUREMENT_OFF = 1, 2
MAPPING_TABLE, CLOCK_OFFSET = 5, 6
"""The types of local definition that change what events mean."""

BARE = (12, 13, 16, 17, 20, 21, 24, 28, 29, 30)
"""The records that are one number, with no length before it."""


IdTable = NDArray[np.int64]
"""Leads from ids to indexes: `id << INDEX_BITS | index`, in rising order.

Ids may lie far apart: EZTrace gives each rank its own share of 2³¹.
"""
INDEX_BITS = 31
INDEX_MASK = 2**INDEX_BITS - 1


def id_table(ids: ArrayLike, indexes: ArrayLike) -> IdTable:
    """Leaves out the ids whose index is -1. Of one that is listed twice, the first counts."""
    distinct, first = np.unique(np.asarray(ids, np.int64), return_index=True)
    found = np.asarray(indexes, np.int64)[first]
    return (distinct << INDEX_BITS | found)[found >= 0]


def look_up(table: IdTable, ids: ArrayLike) -> NDArray[np.int64]:
    """Each id's index, or -1."""
    wanted = np.asarray(ids, np.int64)
    if not len(table):
        return np.full(wanted.shape, -1)
    counts_from_0 = table[-1] >> INDEX_BITS == len(table) - 1
    places = wanted if counts_from_0 else table.searchsorted(wanted << INDEX_BITS)
    entries = table.take(places, mode="clip")
    return np.where(entries >> INDEX_BITS == wanted, entries & INDEX_MASK, -1)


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
    size = body[position]
    if size == LONG:
        return -1, position + 1
    end = position + 1 + size
    if size > 8 or end > len(body):
        raise IndexError("a number runs past its record")
    return int.from_bytes(body[position + 1 : end], order), end
