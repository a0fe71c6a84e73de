"""The calls in which a location can wait, or let another go on."""

import re
from enum import IntEnum

from cubetools.model.trace import SCHEDULING_STATE
from cubetools.profile.region import Category, Region


class Call(IntEnum):
    NONE = 0
    """Any other region. As a step, a location's first or last event, or a record outside calls."""
    MPI = 1
    NEIGHBOURS = 2
    """A collective in which a rank needs only some of the others."""
    SEND = 3
    """It can block until its message is received."""
    SENDRECV = 4
    WAIT = 5
    TEST = 6
    POLLING_PROBE = 7
    PROBE = 8
    INIT = 9
    FINALIZE = 10
    CRITICAL = 11
    LOCK = 12
    MUTEX = 13
    BARRIER = 14
    IMPLICIT_BARRIER = 15
    PARALLEL = 16
    """As steps, it becomes the next four."""
    FORK = 17
    JOIN = 18
    WORKER_BEGIN = 19
    WORKER_END = 20
    FUNCTION = 21
    """In Paraver, a worker's outermost function stands for its part in a parallel region."""


_MPI_CALLS = re.compile(
    r"""p?mpi_(?:(?P<SEND>s?send) | (?P<SENDRECV>sendrecv(_replace)?)
    | (?P<WAIT>wait(any|all|some)?) | (?P<NEIGHBOURS>i?neighbor_\w+)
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
