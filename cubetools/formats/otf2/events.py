"""Streams the event files of some locations."""

import os
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass
from io import FileIO
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Bytes, Ints
from cubetools.formats.faults import damaged
from cubetools.formats.otf2.decoder import (
    NO_TIME,
    SLACK,
    Stop,
    decode,
    time_span,
)
from cubetools.formats.otf2.definitions import Ids
from cubetools.formats.otf2.files import (
    cut_short,
    malformed,
    reading,
    split_definitions,
    unreadable,
)
from cubetools.formats.otf2.layout import (
    BYTE_ORDERS,
    HEADER_BYTES,
    ByteOrder,
    Record,
    Stored,
)
from cubetools.formats.otf2.local import IdMapper, clock_offsets
from cubetools.model.trace import Batch, Columns
from cubetools.workers.progress import has_read

# A batch and the chunk that it comes from stay in the processor's cache.
BATCH_ROWS = 2**15

_CAUSES = {
    Stop.END_OF_FILE: "it goes on after its end",
    Stop.OVERRUN: "a record is too long",
    Stop.BAD_RECORD: "a record is malformed",
    Stop.BAD_TIME: "its timestamps are out of order",
    Stop.BAD_ID: "an event refers to something that is not defined",
}


class Survey(NamedTuple):
    """What a location's files show without being read through."""

    first: int
    last: int
    """Both are NO_TIME if it has no events."""
    event_bytes: int
    """-1 if the file is missing, like `definition_bytes`."""
    definition_bytes: int


class _Header(NamedTuple):
    size: int
    big: bool
    first_event: int
    last_event: int


class _EventFile(FileIO):
    def __init__(self, path: str, buffer: Bytes) -> None:
        super().__init__(path)
        self.size = os.fstat(self.fileno()).st_size
        self._buffer = buffer
        self._chunk_bytes = len(buffer) - SLACK
        self.last_chunk = max(self.size - 1, 0) // self._chunk_bytes

    def load(self, chunk: int, most: int | None = None) -> _Header:
        """Reads a chunk into the buffer."""
        room = self._buffer.data[: most or self._chunk_bytes]
        size = os.preadv(self.fileno(), [room], chunk * self._chunk_bytes)
        has_read(size)
        if size <= HEADER_BYTES:
            raise cut_short(str(self.name), "it is cut short" if self.size else "it is empty")
        if room[0] != Record.CHUNK_HEADER or room[1] not in BYTE_ORDERS:
            raise malformed(str(self.name), "a chunk has no header")
        big = BYTE_ORDERS[room[1]] == "big"
        return _Header(size, big, *struct.unpack_from(">qq" if big else "<qq", room, 2))

    def check(self, stop: int, chunk: int) -> None:
        if chunk == self.last_chunk and stop in (Stop.END_OF_CHUNK, Stop.OVERRUN):
            raise cut_short(str(self.name))
        if stop != (Stop.END_OF_FILE if chunk == self.last_chunk else Stop.END_OF_CHUNK):
            raise damaged(str(self.name), _CAUSES[Stop(stop)])


@dataclass(frozen=True)
class Folder:
    """The folder of local files. Paths are plain strings: there can be very many."""

    path: str
    event_chunk_bytes: int
    definition_chunk_bytes: int

    def events_path(self, id: int) -> str:
        return f"{self.path}{os.sep}{id}.evt"

    def definitions_path(self, id: int) -> str:
        return f"{self.path}{os.sep}{id}.def"

    def buffer(self) -> Bytes:
        return np.zeros(self.event_chunk_bytes + SLACK, np.uint8)

    def definitions(self, id: int) -> tuple[list[Stored], int]:
        """A location's definitions, and the size of their file, which is optional."""
        path = self.definitions_path(id)
        try:
            with FileIO(path) as file:
                data = file.readall()
        except FileNotFoundError:
            return [], -1
        except OSError as error:
            raise unreadable(error, path) from error
        return split_definitions(data, self.definition_chunk_bytes, path), len(data)

    def clock(self, id: int, definitions: list[Stored]) -> Ints:
        try:
            return clock_offsets(definitions)
        except IndexError as error:
            raise damaged(self.definitions_path(id), "a clock offset is malformed") from error

    def ids(self, id: int, definitions: list[Stored], mapper: IdMapper) -> Ids:
        try:
            return mapper.local_ids(definitions)
        except IndexError as error:
            raise damaged(self.definitions_path(id), "a mapping table is malformed") from error

    def survey(self, ids: list[int]) -> list[Survey]:
        buffer = self.buffer()
        return [self._survey(id, buffer) for id in ids]

    def _survey(self, id: int, buffer: Bytes) -> Survey:
        definitions, definition_bytes = self.definitions(id)
        clock = self.clock(id, definitions)
        try:
            with _EventFile(self.events_path(id), buffer) as file:
                header = file.load(file.last_chunk)
                stop, first, last = time_span(buffer, header.size, header.big, clock)
                file.check(stop, file.last_chunk)
                if file.last_chunk:
                    header = file.load(0, most=HEADER_BYTES + 9)
                    first = time_span(buffer, header.size, header.big, clock)[1]
        except FileNotFoundError:
            return Survey(NO_TIME, NO_TIME, -1, definition_bytes)
        except OSError as error:
            raise unreadable(error, self.events_path(id)) from error
        if first == NO_TIME and (file.last_chunk or header.last_event >= header.first_event):
            raise damaged(self.events_path(id), "its events have no timestamps")
        if last < first or (first != NO_TIME and max(-first, last) >= 2**62):
            raise damaged(self.events_path(id), _CAUSES[Stop.BAD_TIME])
        return Survey(first, last, file.size, definition_bytes)


@dataclass(frozen=True)
class Otf2Part:
    folder: Folder
    global_ids: Ids
    locations: range
    surveys: list[tuple[int, Survey]]
    """For each location, its id and its survey."""

    @property
    def bytes_to_read(self) -> int:
        return sum(max(survey.event_bytes, 0) for _, survey in self.surveys)

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        reader = EventReader(self)
        for location in self.locations:
            for batch in reader.batches(location):
                yield batch
                if location in finished:
                    break


class EventReader:
    """Decodes a part's locations into the same memory. Its attributes describe the last batch."""

    def __init__(self, part: Otf2Part, keeps_bounds: bool = False) -> None:
        self._part, self._mapper = part, IdMapper(part.global_ids)
        self._columns, self._keeps_bounds = Columns.empty(BATCH_ROWS), keeps_bounds
        self.data = part.folder.buffer()
        self.bounds = np.empty(BATCH_ROWS + 1, np.int32)
        """Where in `data` each row's record lies. Of a record's several rows, the first has it."""
        self.order: ByteOrder = "little"
        self.chunk = (0, 0)
        """Its number, and the time before it. Reading can start there again."""

    def stored(self, row: int) -> bytes:
        return self.data[self.bounds[row] : self.bounds[row + 1]].tobytes()

    def batches(self, location: int, since: tuple[int, int] | None = None) -> Iterator[Batch]:
        folder, (id, survey) = (
            self._part.folder,
            self._part.surveys[location - self._part.locations.start],
        )
        if survey.first == NO_TIME:
            return
        definitions = folder.definitions(id)[0]
        clock, ids = folder.clock(id, definitions), folder.ids(id, definitions, self._mapper)
        outputs = (*self._columns, self.bounds if self._keeps_bounds else None)
        path, (first_chunk, time), seen = folder.events_path(id), since or (0, survey.first), 0
        with reading(path), _EventFile(path, self.data) as file:
            for chunk in range(first_chunk, file.last_chunk + 1):
                size, big, first_event, last_event = file.load(chunk)
                self.chunk, self.order = (chunk, time), "big" if big else "little"
                seen = first_event - 1 if chunk == first_chunk > 0 else seen
                stop, position = Stop.FULL.value, HEADER_BYTES
                while stop == Stop.FULL:
                    stop, position, time, rows, events = decode(
                        self.data,
                        position,
                        size,
                        big or None,
                        clock,
                        time,
                        survey.last,
                        *ids,
                        *outputs,
                    )
                    seen += events
                    if stop != Stop.FULL:
                        file.check(stop, chunk)
                        if seen != last_event:
                            cause = f"{seen:,} events stand where there should be {last_event:,}"
                            raise damaged(path, cause)
                    if events:
                        yield self._columns.batch(location, rows, events)
