"""Puts OTF2 records into bytes, and bytes into chunks."""

import secrets
from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cubetools.arrays import Bytes, Int32s, Ints
from cubetools.formats.otf2.layout import (
    BARE,
    BYTE_ORDERS,
    HEADER_BYTES,
    LONG,
    ByteOrder,
    Record,
    Stored,
)
from cubetools.runtime.kernels import kernel

_ORDER_MARKS = {order: mark for mark, order in BYTE_ORDERS.items()}
_END = bytes([Record.END_OF_FILE, Record.END_OF_BUFFER])
_ANCHOR_FORMAT, _ANCHOR_STRINGS = 7, 46


def short_number(number: int, order: ByteOrder) -> bytes:
    if number == -1:
        return bytes([LONG])
    number %= 2**64
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, order)


def _with_length(type: int, body: bytes, order: ByteOrder) -> bytes:
    if len(body) < LONG:
        return bytes([type, len(body)]) + body
    return bytes([type, LONG]) + len(body).to_bytes(8, order) + body


def _header(order: ByteOrder, first_event: int, last_event: int) -> bytes:
    numbers = first_event.to_bytes(8, order) + last_event.to_bytes(8, order)
    return bytes([Record.CHUNK_HEADER, _ORDER_MARKS[order]]) + numbers


def write_definitions(path: Path, definitions: Sequence[Stored], chunk_bytes: int) -> None:
    header = _header(definitions[0].order if definitions else "little", 1, 0)
    chunks = [bytearray(header)]
    for record in starmap(_with_length, definitions):
        if len(chunks[-1]) + len(record) + len(_END) > chunk_bytes:
            chunks[-1:] = chunks[-1].ljust(chunk_bytes, b"\0"), bytearray(header)
        chunks[-1] += record
    path.write_bytes(b"".join(chunks) + _END)


def new_anchor(anchor: bytes) -> bytes:
    """The same, but with an id of its own and with no snapshots or thumbnails."""
    version = anchor[_ANCHOR_FORMAT]
    if version < 2:
        return anchor
    rest = anchor[_ANCHOR_STRINGS:].split(b"\0", 3)[-1]
    properties = int.from_bytes(rest[:4], BYTE_ORDERS[anchor[1]])
    id_at = len(anchor) - len(rest[4:].split(b"\0", 2 * properties)[-1])
    fresh = secrets.token_bytes(8) + bytes(8 if version > 2 else 0)
    return anchor[:id_at] + fresh + anchor[id_at + len(fresh) :]


class EventFile:
    """Takes events in time order. `finish` must come last."""

    def __init__(self, file: BinaryIO, chunk_bytes: int, order: ByteOrder) -> None:
        self.events = 0
        self._file, self._order = file, order
        self._chunk = np.empty(chunk_bytes, np.uint8)
        self._position, self._first_event, self._time = HEADER_BYTES, 1, -1

    def add(self, data: Bytes, begins: Int32s, ends: Int32s, times: Ints) -> None:
        while True:
            big = self._order == "big"
            done, self._position, self._time = _pack(
                data, begins, ends, times, big, self._chunk, self._position, self._time
            )
            self.events += done
            if done == len(times):
                return
            if self._position == HEADER_BYTES:
                raise OSError("an event is larger than a chunk")
            self._write(bytes(len(self._chunk) - self._position))
            begins, ends, times = begins[done:], ends[done:], times[done:]

    def add_records(self, records: Iterable[Stored], time: int) -> None:
        encoded = [
            bytes([each.type]) + each.body if each.type in BARE else _with_length(*each)
            for each in records
        ]
        if encoded:
            bounds = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
            data = np.frombuffer(bytearray().join(encoded), np.uint8)
            self.add(data, bounds[:-1], bounds[1:], np.full(len(encoded), time, np.int64))

    def finish(self) -> None:
        self._write(_END)

    def _write(self, ending: bytes) -> None:
        header = _header(self._order, self._first_event, self.events)
        self._file.writelines([header, self._chunk[HEADER_BYTES : self._position].data, ending])
        self._position, self._first_event, self._time = HEADER_BYTES, self.events + 1, -1


@kernel
def _pack(
    data: Bytes,
    begins: Int32s,
    ends: Int32s,
    times: Ints,
    big: bool,
    chunk: Bytes,
    position: int,
    time: int,
) -> tuple[int, int, int]:
    """Copies events while they fit. Returns how many did, the position, and the last time."""
    for event in range(len(times)):
        if position + 9 + ends[event] - begins[event] + 2 > len(chunk):
            return event, position, time
        if times[event] != time:
            time = times[event]
            chunk[position] = Record.TIMESTAMP.value
            for place in range(8):
                chunk[position + (8 - place if big else 1 + place)] = time >> 8 * place & 0xFF
            position += 9
        for source in range(begins[event], ends[event]):
            chunk[position] = data[source]
            position += 1
    return len(times), position, time
