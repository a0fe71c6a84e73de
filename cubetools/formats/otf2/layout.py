"""An OTF2 archive's records as they are stored, which is what writing a part of it takes."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

ByteOrder = Literal["little", "big"]

BYTE_ORDERS: dict[int, ByteOrder] = {0x42: "little", 0x23: "big"}
HEADER_BYTES = 18
"""A chunk starts with its mark, its byte order, and its first and last event's numbers."""
LONG = 0xFF
"""As a record's length: the real one follows in 8 bytes. As a number's size: undefined."""
FIELDS = 6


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
    PROGRAM_BEGIN = 83
    PROGRAM_END = 84
    ICOLLECTIVE_REQUEST = 85
    ICOLLECTIVE_COMPLETE = 86


MEASUREMENT_ON, MEASUREMENT_OFF = 1, 2
MAPPING_TABLE, CLOCK_OFFSET = 5, 6
"""The types of local definition that change what events mean."""

BARE = (12, 13, 16, 17, 20, 21, 24, 28, 29, 30)
"""The records that are one number, with no length before it."""

LAYOUTS: dict[int, str] = dict.fromkeys(BARE, "n") | {
    Record.MEASUREMENT: "b",
    Record.SEND: "nnnn",  # peer, communicator, tag, bytes
    Record.RECV: "nnnn",
    Record.ISEND: "nnnnn",  # the same, and the request
    Record.IRECV: "nnnnn",
    Record.COLLECTIVE_END: "bnnn",  # operation, communicator, root, bytes sent
    Record.OMP_JOIN: "",
    Record.OMP_ACQUIRE_LOCK: "nn",  # lock, order
    Record.OMP_RELEASE_LOCK: "nn",
    Record.FORK: "bn",  # paradigm, threads
    Record.JOIN: "b",
    Record.TEAM_BEGIN: "n",
    Record.TEAM_END: "n",
    Record.ACQUIRE_LOCK: "bnn",  # paradigm, lock, order
    Record.RELEASE_LOCK: "bnn",
    Record.TASK_SWITCH: "nnn",  # team, creating thread, generation
    Record.TASK_COMPLETE: "nnn",
    Record.CONTEXT_ENTER: "nn",  # calling context, unwind distance
    Record.CONTEXT_LEAVE: "n",
    Record.ICOLLECTIVE_REQUEST: "n",
    Record.ICOLLECTIVE_COMPLETE: "bnnnnn",  # as COLLECTIVE_END, bytes received, request
}
"""The leading fields of a record: `b` is a byte, `n` a size byte and that many bytes."""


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


class Definition(NamedTuple):
    type: int
    body: bytes
    order: ByteOrder


class Chunk(NamedTuple):
    """The events of one chunk of an event file. Its memory is reused for the next."""

    number: int
    order: ByteOrder
    data: NDArray[np.uint8]
    type: NDArray[np.uint8]
    time: NDArray[np.int64]
    """On the global clock."""
    begin: NDArray[np.int32]
    """Where in `data` the event starts, with its attributes but without its timestamp."""
    end: NDArray[np.int32]
    fields: NDArray[np.int64]
    """A row for each event, as in LAYOUTS and with local ids. A flush has its stop time."""


class Archive(Protocol):
    """The `source` of a trace in this format."""

    @property
    def event_chunk_bytes(self) -> int: ...

    @property
    def definition_chunk_bytes(self) -> int: ...

    def anchor(self) -> bytes: ...

    def definitions(self, location: int | None) -> list[Definition]:
        """The location's own definitions, or the global ones."""

    def communicators(self, location: int) -> IdTable:
        """From the location's ids to indexes into `Trace.communicators`."""

    def chunks(self, location: int, first: int = 0) -> Iterator[Chunk]: ...


def number_at(body: bytes, position: int, order: ByteOrder) -> tuple[int, int]:
    """A number in OTF2's short form, -1 if undefined, and the position after it."""
    size = body[position]
    if size == LONG:
        return -1, position + 1
    end = position + 1 + size
    if size > 8 or end > len(body):
        raise IndexError("a number runs past its record")
    return int.from_bytes(body[position + 1 : end], order), end
