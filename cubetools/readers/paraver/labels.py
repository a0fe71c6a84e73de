"""What states and events mean: Extrae's numbers, and the names in the .pcf and .row."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.model.region import Category, Region
from cubetools.model.trace import Counter
from cubetools.model.trace_paraver import EventType

RUNNING = 1
APPLICATION, FLUSH = EventType(40000001), EventType(40000003)
_COUNTER_TYPES = range(42000000, 43000000)
_LABEL = re.compile(r"\s*(\d{1,18})\s+(.*\S)")
_SHORTENED = re.compile(r"\S*\.\..* \[(.+)\]")

_STATES = {
    0: Region("IDLE", "measurement", "artificial"),
    1: Region("Running", "user", "code"),
    2: Region("IDLE", "measurement", "artificial"),
    3: Region("Waiting a message", "mpi", "point2point"),
    4: Region("Blocking Send", "mpi", "point2point"),
    5: Region("Synchronization", "openmp", "barrier"),
    6: Region("Test/Probe", "mpi", "point2point"),
    7: Region("Scheduling and Fork/Join", "openmp", "implicit barrier"),
    8: Region("Wait/WaitAll", "mpi", "point2point"),
    9: Region("Blocked", "mpi", "point2point"),
    10: Region("Immediate Send", "mpi", "point2point"),
    11: Region("Immediate Receive", "mpi", "point2point"),
    12: Region("I/O", "user", "file io"),
    13: Region("Group Communication", "mpi", "other collective"),
    14: Region("MEASUREMENT OFF", "measurement", "artificial"),
    15: Region("Others", "user", "artificial"),
    16: Region("Send Receive", "mpi", "point2point"),
    17: Region("Memory transfer", "cuda", "data transfer"),
    20: Region("Remote memory access", "shmem", "rma"),
    21: Region("Atomic memory operation", "shmem", "rma"),
    22: Region("Memory ordering operation", "shmem", "rma"),
    23: Region("Distributed locking", "shmem", "rma"),
    25: Region("One-sided op", "mpi", "rma"),
}
# A call whose value has no name gets its type's.
_NAMED_CALLS = {
    EventType(50000001): Region("MPI point-to-point", "mpi", "point2point"),
    EventType(50000002): Region("MPI collective", "mpi", "other collective"),
    EventType(50000003): Region("MPI other", "mpi", "function"),
    EventType(50000004): Region("MPI one-sided", "mpi", "rma"),
    EventType(50000005): Region("MPI I/O", "mpi", "file io"),
    EventType(60000018, nests=True): Region("Parallel function", "compiler", "function"),
    EventType(60000019, nests=True): Region("User function", "compiler", "function"),
    EventType(60000020, nests=True): Region("Thread function", "compiler", "function"),
    EventType(60000023, nests=True): Region("Task function", "openmp", "task"),
}
_CONSTRUCTS = {
    EventType(60000001, nests=True): Region("!$omp parallel", "openmp", "parallel"),
    EventType(60000002): Region("!$omp workshare", "openmp", "workshare"),
    EventType(60000005): Region("!$omp barrier", "openmp", "barrier"),
    EventType(60000016): Region("!$omp implicit barrier", "openmp", "implicit barrier"),
    EventType(60000021, nests=True): Region("!$omp create task", "openmp", "task create"),
    EventType(60000022, nests=True): Region("!$omp taskwait", "openmp", "taskwait"),
}
_LOCKS = (EventType(60000006), EventType(60000007))
_LOCKING = {
    3: Region("OpenMP lock", "openmp", "critical"),
    5: Region("OpenMP unlock", "openmp", "critical"),
}


@dataclass
class Labels:
    states: dict[int, str] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    values: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))


class Meanings(NamedTuple):
    """For the kernels. Entry k of the first four is about the k-th known type of event."""

    nests: NDArray[np.bool_]
    counter: NDArray[np.int32]
    """Its index among the counters, or -1."""
    unnamed: NDArray[np.int32]
    """The region for a value that is not listed, or -1. The last entry is for states."""
    first: NDArray[np.int32]
    """Where its sorted values start in the next two."""
    values: NDArray[np.int64]
    regions: NDArray[np.int32]
    is_work: NDArray[np.bool_]
    """By region."""


@dataclass(frozen=True)
class Vocabulary:
    types: tuple[EventType, ...]
    """Sorted by number, which puts APPLICATION and FLUSH first."""
    regions: tuple[Region, ...]
    counters: tuple[Counter, ...]
    meanings: Meanings


def parse_pcf(text: str) -> Labels:
    labels, section, types = Labels(), "", list[int]()
    for line in text.splitlines():
        if not (label := _LABEL.match(line)):
            if line[:1].isalpha():
                section = line.split()[0]
                types = [] if section == "EVENT_TYPE" else types
        elif section == "STATES":
            labels.states[int(label[1])] = label[2]
        elif section == "EVENT_TYPE" and (typed := _LABEL.match(label[2])):
            types.append(int(typed[1]))
            labels.types[types[-1]] = typed[2]
        elif section == "VALUES":
            whole = _SHORTENED.fullmatch(label[2])
            for type in types:
                labels.values[type][int(label[1])] = whole[1] if whole else label[2]
    return labels


def parse_row(text: str) -> list[str]:
    """The threads' names."""
    threads = re.search(r"^LEVEL THREAD SIZE.*\n((?:(?!LEVEL ).+\n?)*)", text, re.MULTILINE)
    return threads[1].splitlines() if threads else []


def build_vocabulary(labels: Labels) -> Vocabulary:
    counters = {type: name for type, name in sorted(labels.types.items()) if type in _COUNTER_TYPES}
    types = [APPLICATION, FLUSH, *(EventType(type, is_counter=True) for type in counters)]
    types = sorted([*types, *_NAMED_CALLS, *_CONSTRUCTS, *_LOCKS])
    states = {state: Region(name, "user", "artificial") for state, name in labels.states.items()}
    tables = [_regions_of(type, labels) for type in types]
    tables.append((states | _STATES, Region("Other state", "user", "artificial")))

    index: dict[Region, int] = {}
    named = [item for table, _ in tables for item in sorted(table.items())]
    regions = [index.setdefault(region, len(index)) for _, region in named]
    unnamed = [index.setdefault(region, len(index)) if region else -1 for _, region in tables]
    is_counter = np.array([type.is_counter for type in types])
    meanings = Meanings(
        nests=np.array([type.nests for type in types]),
        counter=np.where(is_counter, is_counter.cumsum() - 1, -1).astype(np.int32),
        unnamed=np.array(unnamed, np.int32),
        first=np.cumsum([0, *(len(table) for table, _ in tables)], dtype=np.int32),
        values=np.array([value for value, _ in named], np.int64),
        regions=np.array(regions, np.int32),
        is_work=np.array([region.category == Category.WORK for region in index]),
    )
    metrics = tuple(Counter(name.split()[0], mode="delta") for name in counters.values())
    return Vocabulary(tuple(types), tuple(index), metrics, meanings)


def _regions_of(type: EventType, labels: Labels) -> tuple[dict[int, Region], Region | None]:
    """The regions that a type's values enter, and the one for any other value but 0."""
    if type in _NAMED_CALLS:
        call, names = _NAMED_CALLS[type], labels.values[type.number]
        return {value: replace(call, name=name) for value, name in names.items() if value}, call
    return (_LOCKING if type in _LOCKS else {}), _CONSTRUCTS.get(type)
