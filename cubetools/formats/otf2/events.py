"""Streams the event files of some locations, with their ids and clocks made global.

The `otf2` package hands out a location's own definitions one Python call for each entry, which
for thousands of locations takes longer than all of their events. So those are read here too.
"""

import os
import struct
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from io import FileIO
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Bytes, Ints
from cubetools.formats.otf2 import decoder
from cubetools.formats.otf2.decoder import NO_TIME, SLACK, decode, time_span
from cubetools.formats.otf2.layout import (
    BARE,
    BYTE_ORDERS,
    HEADER_BYTES,
    ByteOrder,
    Ids,
    MalformedError,
    Record,
    Stored,
    id_table,
    number_at,
    reading,
    record_at,
    split_definitions,
)
from cubetools.model.trace import Batch, Part
from cubetools.workers.progress import has_read

# A batch and the chunk that it comes from stay in the processor's cache.
BATCH_ROWS = 2**15
PARTS_A_WORKER = 4
_LARGEST_PART_BYTES = 2**30
# Opening a location's files costs about as much as decoding this many bytes.
_LOCATION_BYTES = 2**16
_MAPPING_TABLE, _CLOCK_OFFSET = 5, 6
_MAPPED = dict(zip((3, 6, 7, 0, 10, 5), Ids._fields, strict=False))
"""By a mapping table's first byte, the table of `Ids` that it leads to."""


class Survey(NamedTuple):
    """What a location's files show without being read through."""

    id: int
    first: int
    last: int
    """Both are NO_TIME if it has no events."""
    event_bytes: int
    """0 if the file is missing, like `definition_bytes`."""
    definition_bytes: int


class _EventFile(FileIO):
    """Reads a chunk at a time into `data`. Its attributes describe the last one."""

    def __init__(self, path: str, data: Bytes) -> None:
        super().__init__(path)
        self.size = os.fstat(self.fileno()).st_size
        self._data, self._chunk_bytes = data, len(data) - SLACK
        self.last_chunk = max(self.size - 1, 0) // self._chunk_bytes

    def load(self, chunk: int, most: int | None = None) -> None:
        room = self._data.data[: most or self._chunk_bytes]
        self.end = os.preadv(self.fileno(), [room], chunk * self._chunk_bytes)
        has_read(self.end)
        if self.end <= HEADER_BYTES:
            raise EOFError("it is cut short" if self.size else "it is empty")
        if room[0] != Record.CHUNK_HEADER or room[1] not in BYTE_ORDERS:
            raise MalformedError("a chunk has no header")
        self.is_last, self.big = chunk == self.last_chunk, BYTE_ORDERS[room[1]] == "big"
        self.first_event, self.last_event = struct.unpack_from(
            ">qq" if self.big else "<qq", room, 2
        )

    def check_ending(self, position: int) -> None:
        """What stands after the chunk's last event must say whether another chunk follows."""
        ending = int(self._data[position]) if position < self.end else -1
        if self.is_last and ending in (-1, Record.END_OF_CHUNK):
            raise EOFError
        if ending != (Record.END_OF_FILE if self.is_last else Record.END_OF_CHUNK):
            causes = {-1: "a record is too long", Record.END_OF_FILE: "it goes on after its end"}
            raise MalformedError(causes.get(ending, "a record is malformed"))


class Folder(NamedTuple):
    """The folder of local files. Paths are plain strings: there can be very many."""

    path: str
    event_chunk_bytes: int
    definition_chunk_bytes: int

    def file(self, id: int, suffix: str) -> str:
        return f"{self.path}{os.sep}{id}.{suffix}"

    def definitions(self, id: int) -> tuple[Ints, list[Stored], int]:
        """A location's clock offsets, its other definitions, and the size of the optional file."""
        path, data, records = self.file(id, "def"), b"", []
        with reading(path):
            with suppress(FileNotFoundError), FileIO(path) as file:
                data = file.readall()
                records = split_definitions(data, self.definition_chunk_bytes)
            clock = _clock([each for each in records if each.type == _CLOCK_OFFSET])
        return clock, [each for each in records if each.type != _CLOCK_OFFSET], len(data)

    def survey(self, ids: list[int]) -> list[Survey]:
        data = np.zeros(self.event_chunk_bytes + SLACK, np.uint8)
        return [self._survey(id, data) for id in ids]

    def _survey(self, id: int, data: Bytes) -> Survey:
        path, (clock, _, definition_bytes) = self.file(id, "evt"), self.definitions(id)
        with reading(path), suppress(FileNotFoundError), _EventFile(path, data) as file:
            file.load(file.last_chunk)
            position, first, last = time_span(data, file.end, file.big, clock)
            file.check_ending(position)
            if file.last_chunk:
                file.load(0, most=HEADER_BYTES + 9)
                first = time_span(data, file.end, file.big, clock)[1]
            if first == NO_TIME and (file.last_chunk or file.last_event >= file.first_event):
                raise MalformedError("its events have no timestamps")
            if last < first or (first != NO_TIME and max(-first, last) >= 2**62):
                raise MalformedError(decoder.OUT_OF_ORDER)
            return Survey(id, first, last, file.size, definition_bytes)
        return Survey(id, NO_TIME, NO_TIME, 0, definition_bytes)


def _clock(offsets: Sequence[Stored]) -> Ints:
    """Rows of a local time and the offset at it. Both are signed."""
    rows = [
        (int.from_bytes(body[:8], order), number_at(body, 8, order)[0] % 2**64)
        for _, body, order in offsets
    ]
    if any(later[0] <= earlier[0] for earlier, later in pairwise(rows)):
        raise MalformedError("its clock offsets are out of order")
    return np.array(rows, np.uint64).view(np.int64).reshape(-1, 2)


def _mapped(ids: Ids, mapping: Stored) -> tuple[str, Ints] | None:
    """The table that takes the place of one of the global ones, with its name."""
    if not mapping.body:
        raise MalformedError("a mapping table is malformed")
    name = _MAPPED.get(mapping.body[0])
    if name is None or not len(known := getattr(ids, name)):
        return None
    padded = np.frombuffer(bytearray(mapping.body) + bytes(SLACK), np.uint8)
    mapped = decoder.read_mapping(padded, len(mapping.body), mapping.order == "big", known)
    # An id that the table leaves out is global already.
    return name, id_table(np.concatenate([mapped, known]))


@dataclass(frozen=True, eq=False)
class Otf2Part(Part):
    folder: Folder
    ids: Ids
    surveys: list[Survey]

    def parts(self, workers: int) -> list["Otf2Part"]:
        """Runs of locations that take about equally long."""
        sizes = np.array([each.event_bytes for each in self.surveys])
        cost = np.cumsum(sizes + _LOCATION_BYTES)
        count = max(PARTS_A_WORKER * workers, int(cost[-1]) // _LARGEST_PART_BYTES)
        cuts = np.searchsorted(cost, np.arange(1, count) * (cost[-1] / count), side="right")
        return [
            replace(
                self,
                locations=range(low, high),
                bytes_to_read=int(sizes[low:high].sum()),
                surveys=self.surveys[low:high],
            )
            for low, high in pairwise(sorted({0, *cuts.tolist(), len(cost)}))
        ]

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        reader = EventReader(self)
        for location in self.locations:
            for batch in reader.batches(location):
                yield batch
                if location in finished:
                    break


class EventReader:
    """Decodes a part's locations into the same memory. Its attributes describe the last batch."""

    def __init__(self, part: Otf2Part) -> None:
        self._part, self._out = part, Batch.empty(BATCH_ROWS)
        # Many locations share a table.
        self._mapped = lru_cache(maxsize=16)(partial(_mapped, part.ids))
        self.data = np.zeros(part.folder.event_chunk_bytes + SLACK, np.uint8)
        self.bounds = np.empty(BATCH_ROWS + 1, np.int32)
        """Where in `data` each row's record lies. Of a record's several rows, the first has it."""
        self.order: ByteOrder = "little"
        self.chunk = (0, 0)
        """Its number, and the time before it. Reading can start there again."""

    def record(self, row: int) -> Stored:
        """Without the timestamp and the attributes that may come before it."""
        stored, at = self.data[self.bounds[row] : self.bounds[row + 1]].tobytes(), 0
        while stored[at] in (Record.TIMESTAMP, Record.ATTRIBUTES):
            at = at + 9 if stored[at] == Record.TIMESTAMP else record_at(stored, at, self.order)[1]
        if stored[at] in BARE:
            return Stored(stored[at], stored[at + 1 :], self.order)
        return record_at(stored, at, self.order)[0]

    def batches(self, location: int, since: tuple[int, int] | None = None) -> Iterator[Batch]:
        folder, survey = self._part.folder, self._part.surveys[self._part.locations.index(location)]
        if survey.first == NO_TIME:
            return
        clock, definitions, _ = folder.definitions(survey.id)
        with reading(folder.file(survey.id, "def")):
            tables = (self._mapped(each) for each in definitions if each.type == _MAPPING_TABLE)
            ids = self._part.ids._replace(**dict(filter(None, tables)))
        path, (first_chunk, time), seen = (
            folder.file(survey.id, "evt"),
            since or (0, survey.first),
            0,
        )
        outputs = self._out, self.bounds, np.empty(len(decoder.COLUMNS), np.int64)
        with reading(path), _EventFile(path, self.data) as file:
            for chunk in range(first_chunk, file.last_chunk + 1):
                file.load(chunk)
                self.chunk, self.order = (chunk, time), "big" if file.big else "little"
                seen = file.first_event - 1 if chunk == first_chunk > 0 else seen
                position, is_full = HEADER_BYTES, True
                while is_full:
                    stored = self.data, position, file.end, file.big or None
                    position, time, rows, events = decode(
                        *stored, clock, time, survey.last, ids, *outputs
                    )
                    seen, is_full = seen + events, rows >= BATCH_ROWS - decoder.MOST_ROWS_A_RECORD
                    if not is_full:
                        file.check_ending(position)
                    if not is_full and seen != file.last_event:
                        cause = f"{seen:,} events stand where there should be {file.last_event:,}"
                        raise MalformedError(cause)
                    if events:
                        yield self._out.filled(location, rows, events)
