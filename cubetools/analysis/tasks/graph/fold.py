"""Folds each thread's events into its tasks. Parts are independent, and everything pickles."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cubetools.analysis.tasks.directives import construct_key, in_source_order
from cubetools.analysis.tasks.graph import fold_kernel as kernels
from cubetools.analysis.tasks.graph.fold_kernel import Role, Status
from cubetools.analysis.tasks.graph.model import STEP, TASK, Records
from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.profile.region import Category, Region
from cubetools.trace.events import Batch, Kind, Part, Trace

MOST_CONSTRUCTS = 4096
# The C library hands a block of this size back to the system when it is freed.
_BLOCK_BYTES = 34 * 2**20


@dataclass(eq=False)
class ThreadTasks:
    """The tasks that ended on one thread. Their steps create generation numbers, not tasks."""

    location: int
    totals: np.void
    """A `fold_kernel.THREAD`."""
    steps: list[Records]
    tasks: list[Records]
    names: list[Records]
    """These three come in pieces."""
    implicits: Records
    creations: Records


@dataclass(frozen=True, eq=False)
class TaskFold:
    constructs: list[Region]
    """All that the trace defines, whether they ran or not."""
    roles: Ints
    construct_of: Ints
    """Like `roles`, by region."""
    teams: int
    tick_s: float

    @classmethod
    def of(cls, trace: Trace) -> "TaskFold":
        constructs = in_source_order(filter(_is_construct, trace.regions))
        if len(constructs) > MOST_CONSTRUCTS:
            raise InputError(
                f"{trace.path} has {len(constructs):,} task constructs, and the limit is "
                f"{MOST_CONSTRUCTS:,}. Instrument a part of the program."
            )
        numbers = {construct_key(region): at for at, region in enumerate(constructs)}
        return cls(
            constructs,
            np.array([_role(region) for region in trace.regions], np.int64),
            np.array([numbers.get(construct_key(each), -1) for each in trace.regions], np.int64),
            len(trace.communicators),
            1 / trace.ticks_per_second,
        )

    def follow(self, part: Part) -> list[ThreadTasks]:
        # An OTF2 part gives one location after another.
        by_location = groupby(part.batches(), lambda batch: batch.location)
        return [self._follow(location, batches) for location, batches in by_location]

    def count_visits(self, part: Part) -> Ints:
        visits = np.zeros(len(self.roles), np.int64)
        for batch in part.batches():
            visits += np.bincount(batch.ref[batch.kind == Kind.ENTER], minlength=len(visits))
        return visits

    def count_tasks(self, visits: Ints) -> list[int]:
        """By construct. It is all that can be said of tasks that cannot be followed."""
        created, started = (
            np.bincount(self.construct_of + 1, visits * (self.roles == role))[1:]
            for role in (Role.CREATION, Role.TASK)
        )
        # An untied task may be entered more than once.
        return [int(count) for count in np.where(created > 0, created, started)]

    def _follow(self, location: int, batches: Iterable[Batch]) -> ThreadTasks:
        state = np.zeros(1, kernels.THREAD)
        state["top"], state["shortest"] = -1, kernels.NEVER
        thread = state[0]
        creations = np.zeros(len(self.constructs), kernels.CREATIONS)
        creations["fastest"] = kernels.NEVER
        intervals = np.zeros(self.teams + 1, np.int64)
        frames, implicits = np.empty(0, kernels.FRAME), np.empty(0, kernels.IMPLICIT_TASK)
        open_steps, steps, tasks, names = (
            np.empty(0, STEP),
            *map(_Blocks, (STEP, TASK, kernels.NAME)),
        )
        for batch in (batch for batch in batches if len(batch.time)):
            room = len(batch.time) + int(thread["top"]) + 3
            frames = _with_room(frames, room)
            implicits = _with_room(implicits, room + thread["implicits"])
            open_steps = _with_room(open_steps, room + thread["open"])
            out = (
                open_steps,
                steps.room(room + thread["open"], thread["steps"]),
                tasks.room(room, thread["tasks"]),
                names.room(room, thread["tasks"]),
                int(thread["steps"]),
                int(thread["tasks"]),
            )
            events = (batch.time, batch.kind, batch.ref, batch.index, batch.value)
            regions = (self.roles, self.construct_of)
            kernels.follow(
                events, regions, self.tick_s, state, frames, intervals, implicits, creations, out
            )
            if thread["status"] != Status.OK:
                break
        if thread["status"] == Status.OK and thread["top"] >= 0:
            kernels.close(self.tick_s, state, frames, implicits, out)
        return ThreadTasks(
            location,
            thread.copy(),
            steps.sealed(thread["steps"]),
            tasks.sealed(thread["tasks"]),
            names.sealed(thread["tasks"]),
            implicits[: thread["implicits"]].copy(),
            creations,
        )


class _Blocks:
    """Records in blocks. One growing array would be copied, or get small pages, which are slow."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._full: list[Records] = []
        self._block, self._before = np.empty(0, dtype), 0

    def room(self, size: int, written: int) -> Records:
        """Where to go on, after so many records in all."""
        used = written - self._before
        if used + size > len(self._block):
            self._full.append(self._block[:used])
            usual = min(4 * written, _BLOCK_BYTES // self._block.itemsize)
            self._block = np.empty(max(2 * size, usual), self._block.dtype)
            self._before, used = written, 0
        return self._block[used:]

    def sealed(self, written: int) -> list[Records]:
        last = self._block[: written - self._before]
        return [*self._full, last.view(np.uint8).copy().view(last.dtype)]


def _with_room(records: Records, size: int) -> Records:
    if len(records) >= size:
        return records
    larger = np.empty(2 * size, records.dtype)
    larger[: len(records)] = records
    return larger


def _is_construct(region: Region) -> bool:
    """Other tools, such as APEX, give their own timers the role of a task."""
    return region.is_task and region.paradigm == "openmp"


def _role(region: Region) -> Role:
    if _is_construct(region):
        return Role.TASK
    if region.category == Category.CREATION:
        return Role.CREATION
    if region.category != Category.WAITING:
        return Role.WORK
    # OMPT gives taskwaits and taskgroups the role of a barrier.
    for role in (Role.TASKWAIT, Role.TASKGROUP):
        if region.role == role.name.lower() or region.name.startswith(f"!$omp {role.name.lower()}"):
            return role
    return Role.BARRIER
