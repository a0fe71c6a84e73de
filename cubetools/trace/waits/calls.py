"""The calls in which a location can wait, or let another go on."""

import re
from enum import IntEnum

import numpy as np

from cubetools.model.trace import COLLECTIVE_OPERATIONS, SCHEDULING_STATE
from cubetools.profile.region import Category, Region

FIRST_HANDLE_PATTERN = len(COLLECTIVE_OPERATIONS)
"""From here on, OTF2's collective operations create and free communicators."""


def patterns(names: str) -> list[int]:
    return [COLLECTIVE_OPERATIONS.index(name) for name in names.split()]


N_TO_N_PATTERNS = patterns(
    "allgather allgatherv alltoall allreduce reduce_scatter reduce_scatter_block"
)
NEEDS_EVERYONE = np.isin(np.arange(256), [*patterns("barrier"), *N_TO_N_PATTERNS])


class Call(IntEnum):
    NONE = 0
    """Any other region. As a step, a location's first or last event, or a record outside calls."""
    MPI = 1
    SEND = 2
    """It can block until its message is received."""
    SENDRECV = 3
    WAIT = 4
    WAIT_ALL = 5
    NEIGHBOURS = 6
    """A collective in which a rank needs only some of the others."""
    TEST = 7
    POLLING_PROBE = 8
    PROBE = 9
    INIT = 10
    FINALIZE = 11
    CRITICAL = 12
    LOCK = 13
    MUTEX = 14
    BARRIER = 15
    IMPLICIT_BARRIER = 16
    PARALLEL = 17
    """As steps, it becomes the next four."""
    FORK = 18
    JOIN = 19
    WORKER_BEGIN = 20
    WORKER_END = 21
    FUNCTION = 22
    """In Paraver, a worker's outermost function stands for its part in a parallel region."""


_MPI_CALLS = re.compile(
    r"""p?mpi_(?:(?P<SEND>s?send) | (?P<SENDRECV>sendrecv(_replace)?)
    | (?P<WAIT>wait(any)?) | (?P<WAIT_ALL>wait(all|some)) | (?P<NEIGHBOURS>i?neighbor_\w+)
    | (?P<TEST>test(all|any|some)?|request_get_status) | (?P<POLLING_PROBE>im?probe)
    | (?P<PROBE>m?probe) | (?P<INIT>init(_thread)?) | (?P<FINALIZE>finalize))(_c)?_?""",
    re.VERBOSE | re.IGNORECASE,
)


def call_of(region: Region, is_paraver: bool) -> Call:
    if is_paraver and (region.paradigm == "compiler" or region == SCHEDULING_STATE):
        return Call.FUNCTION if region.paradigm == "compiler" else Call.JOIN
    if region.paradigm == "mpi":
        found = _MPI_CALLS.fullmatch(region.name)
        return Call[found.lastgroup] if found and found.lastgroup else Call.MPI
    if region.is_parallel:
        return Call.PARALLEL
    if region.category == Category.LOCKS:
        if region.paradigm == "pthread":
            return Call.MUTEX
        return Call.LOCK if "lock" in region.name.lower().split("@")[0] else Call.CRITICAL
    # OMPT gives taskwaits and taskgroups the role of a barrier.
    if region.category == Category.WAITING and region.paradigm == "openmp":
        construct = region.name.lower().split("@")[0]
        if "barrier" in construct:
            is_implicit = "implicit" in construct or region.role == "implicit barrier"
            return Call.IMPLICIT_BARRIER if is_implicit else Call.BARRIER
    return Call.NONE
