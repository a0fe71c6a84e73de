"""A trace of any format: its definitions, and its events as a stream of NumPy columns.

Opening a trace reads no more than its definitions and its two ends. An analysis then folds the
events of each part into something small, and merges the folds:

    def count_enters(part: Part) -> int:
        return sum(int((batch.kind == Kind.ENTER).sum()) for batch in part.batches())

    enters = sum(workers.map(count_enters, trace.parts(workers.count), "Counting"))

A part owns whole locations, so call stacks and running tasks never cross from one to another.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.narrowing import Narrowing
from cubetools.profile.region import Region

LocationType = Literal["cpu", "gpu", "metric"]


class Kind(IntEnum):
    """What a row stands for, and what its `ref`, `index` and `value` hold.

    Where nothing is said, `ref` is -1 and the other two are 0. Members work inside kernels.
    The details, such as `Batch.tag`, hold something only for the kinds that name them.
    """

    ENTER = 0
    """ref: region. In a sampled trace, index and value are as in SAMPLE."""
    LEAVE = 1
    """ref: region. A leave may be missing, or have no enter: real traces have both."""
    SEND = 2
    """ref: communicator or -1, index: the receiver's rank in it, value: bytes.

    Details: tag, request. In Paraver also receiver, posted and arrival.
    """
    RECEIVE = 3
    """As SEND, with the sender's rank. Paraver lists each message once, as its SEND."""
    COLLECTIVE = 4
    """The end of a collective. ref: communicator or -1, index: root, value: bytes sent.

    The root is -1 if there is none, and in Paraver on all but the root.
    Details: operation, request, bytes_received.
    """
    METRIC = 5
    """One counter's reading. ref: metric, value: see `Batch.reading`."""
    FLUSH = 6
    """The tool wrote its buffer out, from `time` until `value`, which may be past the end."""
    MEASUREMENT_OFF = 7
    MEASUREMENT_ON = 8
    FORK = 9
    """value: the number of threads that were requested."""
    JOIN = 10
    TEAM_BEGIN = 11
    """ref: the team, a communicator, or -1."""
    TEAM_END = 12
    """ref: the team or -1."""
    TASK_CREATE = 13
    """ref: team or -1, index: the creating thread's number in it, value: generation.

    The three name a task; generation 0 is a thread's implicit task. OTF2 1.0 and 1.1 had
    one number instead, which arrives in `value` with ref -1.
    """
    TASK_SWITCH = 14
    """The task that runs from now on, named as in TASK_CREATE."""
    TASK_COMPLETE = 15
    """The task that ended, named as in TASK_CREATE."""
    SAMPLE = 16
    """ref: the region that it hit, index: 1 + its place in `Trace.contexts`.

    value: the unwind distance, which is 1 + the number of calls entered since the last event.
    It is -1 where a window repeats the last sample before its start.
    """
    OTHER = 17
    """Any other OTF2 record. index: its type number."""
    SEND_COMPLETE = 18
    """The end of a non-blocking send. This and the next four have the detail request."""
    RECEIVE_POST = 19
    """The start of a non-blocking receive, which its RECEIVE completes."""
    REQUEST_TEST = 20
    """A test that found the request unfinished."""
    REQUEST_CANCEL = 21
    COLLECTIVE_BEGIN = 22
    LOCK_ACQUIRE = 23
    """index: the lock's number in its process and paradigm, value: the acquisition's number.

    The detail tag is OTF2's number for the paradigm.
    """
    LOCK_RELEASE = 24
    """As LOCK_ACQUIRE."""
    PARAMETER = 25
    """ref: parameter, index: its text in `Trace.strings` or -1, value: otherwise its number."""
    IO_BEGIN = 26
    """index: the file's handle, value: 0 to read, 1 to write, 2 to flush. Detail: request."""
    IO_COMPLETE = 27
    """As IO_BEGIN, but value: bytes."""
    RMA = 28
    """A one-sided transfer. value: bytes put. Detail: bytes_received."""
    MARK = 29
    """A user's event in Paraver, which takes no time. ref: a region that names it."""


COLLECTIVE_OPERATIONS = (
    *("barrier", "bcast", "gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv"),
    *("alltoall", "alltoallv", "alltoallw", "allreduce", "reduce", "reduce_scatter"),
    *("scan", "exscan", "reduce_scatter_block"),
)
"""MPI's names for the first values of `Batch.operation`."""
RUNNING_STATE = Region("Running", "user", "code")
"""In Paraver, the work that no call explains."""
SCHEDULING_STATE = Region("Scheduling and Fork/Join", "none", "runtime")
"""In Paraver, a main thread ends a parallel region in it, while it waits for the workers."""
ROOT_IS_SELF = -2
"""In place of a collective's root, where the trace only marks the root's own part."""

TAG, REQUEST, RECEIVED, POSTED, RECEIVER = range(5)
"""The rows of `Batch.details`, for kernels."""


class Batch(NamedTuple):
    """Consecutive events of one location. The columns are contiguous and equally long.

    Their memory is reused for the next batch, so copy what you keep. Readers make sure that
    a `ref` is a valid index (or -1 where `Kind` allows it), that a location's times never
    decrease, and that they lie between the trace's `start` and `end`.
    """

    location: int
    """An index into `Trace.locations`."""
    time: NDArray[np.int64]
    """Ticks of the trace's global clock."""
    kind: NDArray[np.uint8]
    ref: NDArray[np.int32]
    index: NDArray[np.int32]  # type: ignore[assignment]
    value: NDArray[np.int64]
    records: int
    """How many of the file's records these rows stand for. The sum is the trace's event count."""
    details: NDArray[np.int64]
    """More columns, one in each row. The properties below name them."""

    @property
    def reading(self) -> NDArray[np.float64]:
        """The `value` column as METRIC rows mean it."""
        return self.value.view(np.float64)

    @property
    def tag(self) -> NDArray[np.int64]:
        return self.details[TAG, :]

    @property
    def request(self) -> NDArray[np.int64]:
        """Links the records of a non-blocking call. It is -1 for a blocking one."""
        return self.details[REQUEST, :]

    @property
    def bytes_received(self) -> NDArray[np.int64]:
        return self.details[RECEIVED, :]

    @property
    def posted(self) -> NDArray[np.int64]:
        """The tick at which the receiver asked for the message: Paraver's logical receive."""
        return self.details[POSTED, :]

    @property
    def receiver(self) -> NDArray[np.int64]:
        """The receiving location."""
        return self.details[RECEIVER, :]

    @property
    def arrival(self) -> NDArray[np.int64]:
        """The tick at which the receiver had the message: Paraver's physical receive."""
        return self.details[RECEIVED, :]

    @property
    def operation(self) -> NDArray[np.int64]:
        """A collective's OTF2_CollectiveOp: 0 is a barrier, 1 a broadcast."""
        return self.details[TAG, :]

    @classmethod
    def empty(cls, rows: int) -> "Batch":
        """The memory that a reader fills again and again."""
        time, value = np.empty(rows, np.int64), np.empty(rows, np.int64)
        ref, index = np.empty(rows, np.int32), np.empty(rows, np.int32)
        details = np.empty((RECEIVER + 1, rows), np.int64)
        return cls(0, time, np.empty(rows, np.uint8), ref, index, value, 0, details)

    def filled(self, location: int, rows: int, records: int) -> "Batch":
        """Its first rows."""
        columns: list[Any] = [column[:rows] for column in self[1:6]]
        return Batch._make([location, *columns, records, self.details[:, :rows]])


class Window(NamedTuple):
    """A stretch of a trace, in ticks."""

    start: int
    end: int
    stop: int
    """The first tick whose events are left out: `end`, unless the last event lies there."""

    def rows(self, batch: Batch) -> tuple[int, int]:
        low, high = batch.time.searchsorted((self.start, self.stop)).tolist()
        return low, high


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """Some locations of a trace. It pickles, and can be read any number of times."""

    path: Path
    """Like `Trace.path`, but absolute."""
    locations: range
    """Indexes into `Trace.locations`. The parts' ranges follow one another."""
    bytes_to_read: int
    """What one pass over its batches reads, for the progress bar."""

    @abstractmethod
    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        """Each location's batches come in time order, and an empty location has none.

        Batches of different locations may alternate (Paraver's do), so keep a fold's state
        by location. Raises InputError on a damaged record. The caller may add to `finished`
        the locations of which it needs no more.
        """

    @abstractmethod
    def parts(self, workers: int) -> Sequence["Part"]:
        """Cuts the part that has all locations: see `Trace.parts`."""


@dataclass(frozen=True, slots=True)
class Location:
    """A thread, an accelerator's stream, or a source of counter readings."""

    name: str
    rank: int
    """The number of its process, from 0."""
    thread: int
    """Its number among the process's locations of the same type, from 0."""
    type: LocationType = "cpu"
    id: int = 0
    """Its number in the file."""


def number_locations(rows: Iterable[tuple[int, LocationType, int, str]]) -> tuple[Location, ...]:
    """Gives each rank, type, id and name its thread number."""
    last: dict[tuple[int, str], int] = {}
    locations = []
    for rank, type, id, name in rows:
        thread = last[rank, type] = last.get((rank, type), -1) + 1
        locations.append(Location(name, rank, thread, type, id))
    return tuple(locations)


@dataclass(frozen=True, slots=True)
class Counter:
    name: str
    unit: str = ""
    mode: Literal["accumulated", "delta", "absolute"] = "accumulated"
    """A reading is a running total, the increase since the last reading, or a level."""
    scale: float = 1.0
    """A reading times this is in `unit`."""
    is_amount: bool = False
    """Whether the program itself reported each reading, which a profile then adds up."""


@dataclass(frozen=True, slots=True)
class Communicator:
    """An MPI communicator or a team of threads."""

    name: str
    members: Sequence[int] = ()
    """For each rank or thread number, an index into `Trace.locations`.

    Empty if not known, and where each user is alone in it: MPI_COMM_SELF, or a team of one.
    """
    remote: Sequence[int] = ()
    """The other side of an intercommunicator, on which a message's peer is counted."""


@dataclass(frozen=True, eq=False)
class Trace:
    path: Path
    """The anchor file, or the .prv."""
    format: Literal["otf2", "paraver"]
    ticks_per_second: int
    start: int
    """The tick of the first event."""
    end: int
    """The tick of the last event."""
    size: int
    """The bytes that all of its files take."""
    locations: tuple[Location, ...] = field(repr=False)
    regions: tuple[Region, ...] = field(repr=False)
    source: Part = field(repr=False)
    """The part that has all locations."""
    metrics: tuple[Counter, ...] = field(default=(), repr=False)
    communicators: tuple[Communicator, ...] = field(default=(), repr=False)
    parameters: tuple[str, ...] = field(default=(), repr=False)
    """Their names."""
    strings: tuple[str, ...] = field(default=(), repr=False)
    """What the text of a parameter can be."""
    contexts: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    """The calling contexts of samples: each one's region, and its parent or -1."""
    warnings: tuple[str, ...] = ()
    """What is missing from the trace. Every result must pass these on."""
    narrowing: Narrowing = field(default_factory=Narrowing)
    whole: "Trace | None" = field(default=None, repr=False)
    """The trace that this one was narrowed from."""

    @property
    def duration_s(self) -> float:
        return (self.end - self.start) / self.ticks_per_second

    def seconds(self, tick: int) -> float:
        """The time as users see it: since the whole trace's first event."""
        return (tick - (self.whole or self).start) / self.ticks_per_second

    def tick(self, seconds: float) -> int:
        """The inverse of `seconds`."""
        return (self.whole or self).start + round(seconds * self.ticks_per_second)

    def parts(self, workers: int = 1) -> Sequence[Part]:
        """Independent parts that cover all locations, cut to keep so many workers busy."""
        return self.source.parts(workers)

    def batches(self) -> Iterator[Batch]:
        """All events, on the calling thread."""
        for part in self.parts():
            yield from part.batches()
