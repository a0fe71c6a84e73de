"""What Extrae's numbers stand for, after its `events.h` and its merger's `*_semantics.c`."""

import re
from dataclasses import replace

from cubetools.formats.paraver.layout import USER_EVENT, EventType
from cubetools.model.trace import COLLECTIVE_OPERATIONS, RUNNING_STATE, SCHEDULING_STATE, Counter
from cubetools.profile.region import Region

IDLE, RUNNING, NOT_CREATED, IO, TRACING_DISABLED = 0, 1, 2, 12, 14
APPLICATION, FLUSH, COLLECTIVE_CALL = 40000001, 40000003, 50000002
COLLECTIVE_DETAILS = tuple(range(50100001, 50100005))
"""They come with a collective's entry: bytes sent and received, being root, and communicator."""
DEVICE_ROWS = ("CUDA", "GPU", "OpenCL-")

Table = tuple[dict[int, Region], Region | None]
"""The regions that a type's values enter, and the one for any other value but 0."""


def runtime(name: str) -> Region:
    return Region(name, "none", "runtime")


STATES = {
    IDLE: Region("IDLE", "measurement", "artificial"),
    RUNNING: RUNNING_STATE,
    NOT_CREATED: Region("IDLE", "measurement", "artificial"),
    3: Region("Waiting a message", "mpi", "point2point"),
    4: Region("Blocking Send", "mpi", "point2point"),
    5: Region("Synchronization", "openmp", "barrier"),
    6: Region("Test/Probe", "mpi", "point2point"),
    7: SCHEDULING_STATE,
    8: Region("Wait/WaitAll", "mpi", "point2point"),
    9: Region("Blocked", "mpi", "point2point"),
    10: Region("Immediate Send", "mpi", "point2point"),
    11: Region("Immediate Receive", "mpi", "point2point"),
    IO: Region("I/O", "user", "file io"),
    13: Region("Group Communication", "mpi", "other collective"),
    TRACING_DISABLED: Region("MEASUREMENT OFF", "measurement", "artificial"),
    15: runtime("Others"),
    16: Region("Send Receive", "mpi", "point2point"),
    17: runtime("Memory transfer"),
    18: Region("Profiling", "none", "measurement"),
    19: Region("On-line analysis", "none", "measurement"),
    20: Region("Remote memory access", "shmem", "rma"),
    21: Region("Atomic memory operation", "shmem", "rma"),
    22: Region("Memory ordering operation", "shmem", "rma"),
    23: Region("Distributed locking", "shmem", "rma"),
    24: runtime("Overhead"),
    25: Region("One-sided op", "mpi", "rma"),
    # Dimemas writes these four, for the parts of a simulated message.
    26: Region("Startup latency", "mpi", "point2point"),
    27: Region("Waiting links", "mpi", "point2point"),
    28: Region("Data copy", "mpi", "point2point"),
    29: Region("RTT", "mpi", "point2point"),
    30: runtime("Allocating memory"),
    31: runtime("Freeing memory"),
    32: runtime("Configuring accelerator"),
    33: runtime("Stream Registration"),
}

# A call whose value has no name gets its type's.
_NAMED_CALLS = {
    EventType(40000004): Region("I/O call", "none", "file io"),
    EventType(50000001): Region("MPI point-to-point", "mpi", "point2point"),
    EventType(COLLECTIVE_CALL): Region("MPI collective", "mpi", "other collective"),
    EventType(50000003): Region("MPI other", "mpi", "function"),
    EventType(50000004): Region("MPI one-sided", "mpi", "rma"),
    EventType(50000005): Region("MPI I/O", "mpi", "file io"),
    EventType(52000000): Region("OpenSHMEM call", "shmem", "rma"),
    EventType(60000018, nests=True): Region("Parallel function", "compiler", "function"),
    EventType(60000019, nests=True): Region("User function", "compiler", "function"),
    EventType(60000020, nests=True): Region("Thread function", "compiler", "function"),
    EventType(60000023, nests=True): Region("Task function", "openmp", "task"),
    EventType(61000000): Region("pthread_call", "pthread", "wrapper"),
    EventType(63000000): Region("CUDA call", "cuda", "wrapper"),
    EventType(63500000): Region("HIP call", "hip", "wrapper"),
    EventType(63500006): Region("HIP kernel", "hip", "kernel"),
    EventType(64000000): Region("OpenCL call", "opencl", "wrapper"),
    EventType(64200000): Region("OpenCL kernel", "opencl", "kernel"),
    EventType(66000000, nests=True): Region("OpenACC call", "openacc", "wrapper"),
    EventType(69000000): runtime("GASPI call"),
}
# CUDA's numbers differ between releases, and the newer OpenMP's, from 60000, may be a user's own.
_CALLS_BY_TITLE = {
    "CUDA library call": Region("CUDA call", "cuda", "wrapper"),
    "CUDA kernel": Region("CUDA kernel", "cuda", "kernel"),
    "CUDA kernel execution": Region("CUDA kernel", "cuda", "kernel"),
    "OpenMP RT Call": runtime("OpenMP call"),
    "OpenMP Outlined function": Region("Parallel function", "compiler", "function"),
    "OpenMP executed task": Region("Task function", "openmp", "task"),
}
_ROLE_BY_CALL = re.compile(
    r"""(?P<startup>gaspi_proc_(init|term)|acc_ev_device_(init|shutdown))
    | GOMP_(?:(?P<barrier>barrier|(loop|sections)_end)
        | (?P<taskwait>taskwait|taskyield|taskgroup_end)
        | (?P<task_create>task|taskloop))
    | (?P<critical>GOMP_((atomic|critical|ordered|doacross)_\w+|(un)?set_lock))""",
    re.VERBOSE,
)

_CREATE_TASK = Region("!$omp create task", "openmp", "task create")
_LOCKING = {
    3: Region("OpenMP lock", "openmp", "critical"),
    5: Region("OpenMP unlock", "openmp", "critical"),
}
_ORDERING = dict.fromkeys((3, 5), Region("!$omp ordered", "openmp", "ordered"))
_CONSTRUCTS: dict[EventType, Table] = {
    EventType(40000002): ({}, Region("Trace initialization", "none", "measurement")),
    EventType(60000001, nests=True): ({}, Region("!$omp parallel", "openmp", "parallel")),
    EventType(60000002): ({}, Region("!$omp workshare", "openmp", "workshare")),
    EventType(60000005): ({}, Region("!$omp barrier", "openmp", "barrier")),
    EventType(60000006): (_LOCKING, None),
    EventType(60000007): (_LOCKING, None),
    EventType(60000016): (
        {2: runtime("!$omp end nowait")},
        Region("!$omp implicit barrier", "openmp", "implicit barrier"),
    ),
    EventType(60000021, nests=True): ({}, _CREATE_TASK),
    EventType(60000022, nests=True): ({}, Region("!$omp taskwait", "openmp", "taskwait")),
    EventType(60000024, nests=True): ({}, _CREATE_TASK),
    EventType(60000025, nests=True): (
        {1: runtime("!$omp begin taskgroup")},
        Region("!$omp taskgroup", "openmp", "taskgroup"),
    ),
    EventType(60000029, nests=True): ({}, Region("!$omp taskloop", "openmp", "task create")),
    EventType(60000033): (_ORDERING, None),
    EventType(60000035, nests=True): ({}, Region("!$omp taskyield", "openmp", "taskwait")),
}

# PAPI's preset, native and uncore counters, and PMAPI's. Other readings take the first few numbers
# of some of these millions: resource usage, memory usage and Java's events.
_COUNTER_MILLIONS = (42, 44, 46, 48)
_OTHER_READINGS = (range(45000000, 45000016), range(46000000, 46000005), range(48000001, 48000005))
_ABSOLUTE_TWIN = 1000000
_FIRST_OWN_TYPE = 30000000


def collective_operation(region: Region) -> int:
    """As `Batch.operation`, or -1 if the region is no blocking collective."""
    name = region.name.lower().removeprefix("mpi_").removeprefix("neighbor_")
    is_known = region.paradigm == "mpi" and name in COLLECTIVE_OPERATIONS
    return COLLECTIVE_OPERATIONS.index(name) if is_known else -1


def call_tables(
    titles: dict[int, str], values: dict[int, dict[int, str]]
) -> dict[EventType, Table]:
    """The types whose events begin and end a region, or are the user's marks."""
    calls = {type.number: (type, call) for type, call in _NAMED_CALLS.items()}
    for number, title in titles.items():
        if title in _CALLS_BY_TITLE and number // 10**3 in (60, 63000):
            calls[number] = EventType(number, title.startswith("OpenMP")), _CALLS_BY_TITLE[title]
        elif number < _FIRST_OWN_TYPE and number // 10**3 != 60:
            calls[number] = EventType(number, is_mark=True), Region(title, "compiler", USER_EVENT)
    tables = dict(_CONSTRUCTS)
    for number, (type, call) in calls.items():
        names = values.get(number, {})
        tables[type] = {value: _named(call, name) for value, name in names.items() if value}, call
    return tables


def _named(call: Region, name: str) -> Region:
    if name == "pthread_exit":
        # It never returns.
        return STATES[IDLE]
    found = None if call.paradigm == "compiler" else _ROLE_BY_CALL.fullmatch(name)
    if not found or not found.lastgroup:
        return replace(call, name=name)
    role = found.lastgroup.replace("_", " ")
    return Region(name, call.paradigm if role == "startup" else "openmp", role)


def counters(titles: dict[int, str]) -> dict[int, Counter]:
    """By type. A counter's running total is taken only where its increases are not listed."""
    found = {}
    for number, title in sorted(titles.items()):
        twin = number - _ABSOLUTE_TWIN
        if any(number in each for each in _OTHER_READINGS):
            continue
        if number // 10**6 in _COUNTER_MILLIONS:
            found[number] = Counter(title.split()[0], mode="delta")
        elif twin // 10**6 in _COUNTER_MILLIONS and twin not in found:
            found[number] = Counter(title.removeprefix("Absolute ").split()[0])
    return found
