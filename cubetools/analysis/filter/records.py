"""How many bytes of OTF2 records a visit of each call path writes, as Score-P 8 records it."""

import re

import numpy as np

from cubetools.arrays import Floats
from cubetools.profile.calltree import NodeKind
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category, Region

BYTES_PER_VISIT = 24
"""An enter and a leave record, each with its timestamp."""
BYTES_PER_SAMPLE = 16
_LONG_ID, _CALLING_CONTEXT, _PARAMETER = 2, 4, 15
_TEAM, _FORK_AND_JOIN = 36, 26
_TIMESTAMP, _TASK_RECORD = 9, 6
"""A creation, a switch or a completion, without the digits of the task's number."""
_UNITS_OF_NO_COUNTER = ("sec", "occ", "bytes", "threads", "ticks")
# A non-blocking call is charged for its completion too, since one wait can complete any number.
_BY_NAME = {
    r"MPI_Sendrecv": 38,
    r"MPI_([BRS]?[Ss]end|Recv|Mrecv)$": 19,
    r"MPI_(I[brs]?send|Im?recv|Start)$": 33,
    r"MPI_Startall": 66,
    r"MPI_(Init|Finalize|Comm_(dup|split|create|free)|Cart_(create|sub))": 36,
    r"MPI_Win_fence": 29,
    r"MPI_Win_(un)?lock": 6,
    r"omp_(un)?set_\w*lock|pthread_(create|join|mutex_(un|try)?lock)": 15,
    r"pthread_cond_\w*wait": 30,
}
_BY_ROLE = {
    **dict.fromkeys(("one2all", "all2one", "all2all", "other collective"), 21),
    **dict.fromkeys(("rma", "data transfer"), 33),
    **dict.fromkeys(("critical", "ordered"), 30),
    **dict.fromkeys(("allocate", "deallocate", "reallocate", "file io metadata"), 20),
    "file io": 40,
}


def bytes_per_visit(profile: Profile, counters: list[float]) -> Floats:
    tree, visits = profile.tree, profile.totals("visits")
    threads = profile.locations.threads_per_rank
    call = BYTES_PER_VISIT
    if counters:  # Two records, with every counter's type, length and digits.
        call += 2 * (5 + sum(2 + _digits(each) for each in counters))
    if profile.has("hits") and profile.totals("hits").any():
        call += _CALLING_CONTEXT
    of_regions = [call + _more(each, threads) if _is_recorded(each) else 0 for each in tree.regions]
    size = np.array(of_regions, np.float64)[tree.region]
    for node, parameters in tree.parameters.items():
        size[node] += _PARAMETER * len(parameters)

    is_stub, is_task = tree.kind == NodeKind.STUB, tree.kind == NodeKind.TASK
    is_creation = profile.category == Category.CREATION
    record = _TASK_RECORD + _digits(visits[is_task].sum() / max(profile.locations.workers, 1))
    switch = _TIMESTAMP + record
    size[is_creation] += record
    # A task is entered at the moment of the switch to it.
    size[is_task] += record - _TIMESTAMP
    if is_creation.any() and not profile.totals("time", True)[is_creation].any():
        # With OMPT a creation takes no time, and a thread switches back after every task.
        size[is_creation] -= _TIMESTAMP
        size[is_task] += 2 * switch
        size[is_stub] = 0
    else:
        # A stub's visits are the switches to its tasks. Its caller ends with one switch back.
        ran = tree.children_sum(visits * is_stub)[tree.parent[is_stub]]
        returns = np.minimum(visits[tree.parent[is_stub]] / np.maximum(ran, 1), 1)
        size[is_stub] = switch * (1 + returns)
    return size


def _is_recorded(region: Region) -> bool:
    """Samples are counted apart, and a profile made from a trace adds regions of its own."""
    return region.paradigm != "sampling" and region.category != Category.MEASUREMENT


def _more(region: Region, threads: int) -> float:
    more = _LONG_ID if region.has_long_id else 0
    if region.paradigm in ("compiler", "user"):
        return more
    if region.is_parallel:
        return more + _TEAM + _FORK_AND_JOIN / threads
    for pattern, size in _BY_NAME.items():
        if re.match(pattern, region.name):
            return more + size
    if region.paradigm == "mpi" and region.role in ("barrier", "atomic"):
        return more + _BY_ROLE["all2all"]
    return more + _BY_ROLE.get(region.role, 0)


def counter_totals(profile: Profile) -> list[float]:
    """For each counter that is read at every enter and leave, a thread's last reading."""
    is_as_measured = not (profile.is_from_trace or profile.narrowing)
    return [
        abs(float(np.nan_to_num(profile.total(name)))) / max(profile.locations.workers, 1)
        for name, each in profile.metrics.items()
        if profile.has(name) and not each.formula and each.unit not in _UNITS_OF_NO_COUNTER
        if each.combines_by == "sum" and not name.startswith("task_migration_")
        # Score-P stores just those inclusive. What it reads apart from calls stands at the root.
        if (each.stored_inclusive if is_as_measured else profile.totals(name)[1:].any())
    ]


def _digits(number: float) -> int:
    """OTF2 leaves out a number's leading zero bytes."""
    return (int(number).bit_length() + 7) // 8
