"""What each region of a trace means to the walker."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.model.trace import RUNNING_STATE, Trace
from cubetools.profile.region import Category, Region

# These come before the trace's own regions.
FORK_AND_JOIN, BETWEEN_MPI_POLLS, BETWEEN_OTHER_POLLS, FLUSH, RESUMED, PROGRAM = range(6)
FORK_AND_JOIN_NAME, BETWEEN_POLLS = "(fork and join)", "(between polls)"
_ADDED = (
    Region(FORK_AND_JOIN_NAME, "none", "runtime"),
    Region(BETWEEN_POLLS, "mpi", "function"),
    Region(BETWEEN_POLLS, "none", "runtime"),
    Region("TRACE BUFFER FLUSH", "measurement", "artificial"),
    Region("(resumed untied task)", "openmp", "untied task"),
    Region("program", "measurement", "artificial"),
)


POLLS_IN_A_GAP = 10
"""A longer gap than so many polls may hide work, unless a request is open and `main` recorded."""


class Role(IntEnum):
    CALL = 0
    MAIN = 1
    PARALLEL = 2
    TASK = 3
    UNTIED_TASK = 4
    POLL = 5
    STATE = 6
    """Paraver's name for the work between two calls."""


class Roles(NamedTuple):
    region_of: NDArray[np.int32]
    """From the trace's regions to the profile's, by which the next three go."""
    role: NDArray[np.uint8]
    category: NDArray[np.uint8]
    is_probe: NDArray[np.bool_]
    contexts: NDArray[np.int32]
    """As `Trace.contexts`, with the profile's regions."""
    longest_chain: int
    """From a context through its parents."""
    has_parallel_regions: bool
    has_untied_tasks: bool
    has_fork_events: bool
    end: int


def roles_of(trace: Trace) -> tuple[Roles, tuple[Region, ...]]:
    """With the profile's regions."""
    regions = (*_ADDED, *trace.regions)
    roles = np.array([_role(each) for each in regions], np.uint8)
    region_of = _first_definitions(trace.regions) + len(_ADDED)
    contexts = np.array(trace.contexts, np.int32).reshape(-1, 2)
    contexts[:, 0] = region_of[contexts[:, 0]]
    length, above = 0, np.arange(len(contexts))
    # Damaged definitions may lead in a circle.
    while len(above) and length < len(contexts):
        length, above = length + 1, np.setdiff1d(contexts[above, 1], [-1])
    return Roles(
        region_of=region_of,
        role=roles,
        category=np.array([each.category for each in regions], np.uint8),
        is_probe=np.array([each.is_probe for each in regions], np.bool_),
        contexts=contexts,
        longest_chain=length,
        has_parallel_regions=bool((roles == Role.PARALLEL).any()),
        has_untied_tasks=any(each.role == "untied task" for each in trace.regions),
        has_fork_events=trace.format == "otf2",
        end=int(trace.end),
    ), regions


def _role(region: Region) -> Role:
    if region.is_task:
        return Role.TASK if region.role == "task" else Role.UNTIED_TASK
    if region.is_parallel:
        return Role.PARALLEL
    if region.is_polling:
        return Role.POLL
    if region == RUNNING_STATE:
        return Role.STATE
    return Role.MAIN if region.is_main else Role.CALL


def _first_definitions(regions: Sequence[Region]) -> NDArray[np.int32]:
    """A producer may define a function once for each rank or line. Files tell namesakes apart."""
    files: dict[tuple[str, Role, Category], dict[str, int]] = defaultdict(dict)
    first = np.empty(len(regions), np.int32)
    for at, region in sorted(enumerate(regions), key=lambda each: not each[1].file):
        known = files[region.name, _role(region), region.category]
        file = next(iter(known)) if len(known) == 1 and not region.file else region.file
        first[at] = known.setdefault(file, at)
    return first
