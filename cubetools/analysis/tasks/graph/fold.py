"""Folds each thread's events into its tasks. Parts are independent, and everything pickles."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from cubetools.analysis.tasks.directives import (
    construct_key,
    in_source_order,
    is_depend_wait,
    is_lock,
    is_taskgroup,
    is_taskwait,
)
from cubetools.analysis.tasks.graph import fold_kernel as kernels
from cubetools.analysis.tasks.graph.fold_kernel import Role, Status
from cubetools.analysis.tasks.graph.model import STEP, Indexes, Records
from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.model.trace import Batch, Kind, Part, Trace
from cubetools.profile.region import Category, Region
from cubetools.trace.stack import Stack

MOST_CONSTRUCTS = 4096
# The C library hands a block of this size back to the system when it is freed.
_BLOCK_BYTES = 34 * 2**20
_SNAPSHOTS_OF_ALL_THREADS = 2**20
_LEAST_SNAPSHOTS, _MOST_SNAPSHOTS = 2**9, 2**15
_LIBRARIES = (Category.MPI, Category.IO, Category.RUNTIME, Category.STARTUP)


@dataclass(eq=False)
class ThreadTasks:
    """The tasks that ended on one thread. Their steps create generation numbers, not tasks."""

    location: int
    status: Status
    totals: np.void
    """A `fold_kernel.THREAD`."""
    steps: list[Records]
    tasks: list[Records]
    waiting_s: list[Records]
    """These three come in blocks."""
    implicits: Records
    by_construct: Records
    snapshots: Records
    origins: Records
    paths: Indexes
    """For each path of the origins, its regions from the innermost on, and then -1."""


@dataclass(frozen=True, eq=False)
class TaskFold:
    constructs: list[Region]
    """All that the trace defines, whether they ran or not."""
    roles: Ints
    construct_of: Ints
    """Like `roles`, by region."""
    teams: int
    tick_s: float
    instants: range
    """The ticks at which every thread's snapshots are taken."""

    @classmethod
    def of(cls, trace: Trace) -> "TaskFold":
        constructs = in_source_order(filter(_is_construct, trace.regions))
        if len(constructs) > MOST_CONSTRUCTS:
            raise InputError(
                f"{trace.path} has {len(constructs):,} task constructs, and the limit is "
                f"{MOST_CONSTRUCTS:,}. Instrument a part of the program."
            )
        numbers = {construct_key(region): at for at, region in enumerate(constructs)}
        snapshots = _SNAPSHOTS_OF_ALL_THREADS // len(trace.locations)
        snapshots = min(max(snapshots, _LEAST_SNAPSHOTS), _MOST_SNAPSHOTS)
        between = (trace.end - trace.start) // snapshots + 1
        return cls(
            constructs,
            np.array([_role(region) for region in trace.regions], np.int64),
            np.array([numbers.get(construct_key(each), -1) for each in trace.regions], np.int64),
            len(trace.communicators),
            1 / trace.ticks_per_second,
            range(trace.start + between // 2, trace.end, between),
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
        totals, status = np.zeros(1, kernels.THREAD), Status.OK.value
        thread, by_construct = totals[0], np.zeros(len(self.constructs), kernels.CONSTRUCT)
        totals["shortest"] = by_construct["fastest_creation"] = kernels.NEVER
        totals["lock"] = by_construct["created_in"] = -1
        totals["next_snapshot"], totals["snapshot_ticks"] = self.instants.start, self.instants.step
        intervals, regions = np.zeros(self.teams + 1, np.int64), (self.roles, self.construct_of)
        stack = Stack.empty(len(self.roles) + 1, kernels.FRAME)
        open_steps, implicits = np.empty(0, STEP), np.empty(0, kernels.IMPLICIT_TASK)
        snapshots = np.zeros(len(self.instants), kernels.SNAPSHOT)
        origins = np.empty(0, kernels.ORIGIN)
        paths = np.empty((kernels.MOST_PATHS + 1, kernels.PATH_LENGTH), np.int32)
        steps, tasks, waiting_s = map(_Blocks, (STEP, kernels.UNLINKED_TASK, np.dtype("f4")))
        for batch in (batch for batch in batches if len(batch.time)):
            room = len(batch.time) + int(thread["top"]) + 2
            stack = stack.with_room(room)
            implicits = _with_room(implicits, room + thread["implicits"])
            origins = _with_room(origins, room + thread["origins"])
            open_steps = _with_room(open_steps, room + thread["open"])
            out = (
                self.tick_s,
                open_steps,
                snapshots,
                steps.room(room + thread["open"], thread["steps"]),
                tasks.room(room, thread["tasks"]),
                waiting_s.room(room, thread["tasks"]),
                int(thread["steps"]),
                int(thread["tasks"]),
            )
            events = (batch.time, batch.kind, batch.ref, batch.index, batch.value)
            state = (totals, intervals, implicits, by_construct, (origins, paths))
            if status := kernels.follow(events, regions, state, stack, out):
                break
        if thread["top"] and not status:
            status = kernels.close(totals, implicits, stack, out)
        snapshots["unstarted"][thread["snapshots"] :] = thread["unstarted"]
        return ThreadTasks(
            location,
            Status(status),
            thread.copy(),
            steps.sealed(thread["steps"]),
            tasks.sealed(thread["tasks"]),
            waiting_s.sealed(thread["tasks"]),
            implicits[: thread["implicits"]].copy(),
            by_construct,
            snapshots,
            origins[: thread["origins"]].copy(),
            paths[: thread["paths"] + 1],
        )


class _Blocks:
    """Records in blocks. One growing array would be copied, or get small pages, which are slow."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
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
        # With many threads, the unused ends of small blocks would add up.
        if self._block.nbytes < _BLOCK_BYTES // 2:
            last = last.view(np.uint8).copy().view(last.dtype)
        return [*self._full, last]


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
    if is_lock(region):
        return Role.LOCK
    if is_depend_wait(region):
        return Role.DEPEND_WAIT
    if region.category != Category.WAITING:
        return Role.LIBRARY if region.category in _LIBRARIES else Role.WORK
    if is_taskwait(region):
        return Role.TASKWAIT
    return Role.TASKGROUP if is_taskgroup(region) else Role.BARRIER
