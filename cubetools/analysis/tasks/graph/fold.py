"""Folds each thread's events into its tasks. Parts are independent, and everything pickles."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np

from cubetools.analysis.tasks.directives import (
    construct_numbers,
    in_source_order,
    is_depend_wait,
    is_lock,
    is_taskgroup,
    is_taskwait,
)
from cubetools.analysis.tasks.graph import fold_kernel as kernels
from cubetools.analysis.tasks.graph.fold_kernel import Role, Status
from cubetools.analysis.tasks.task_graph import STEP, TASK, Records
from cubetools.arrays import Floats, with_room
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


class TaskFold:
    def __init__(self, trace: Trace) -> None:
        self.directives = in_source_order(filter(_is_construct, trace.regions))
        """All that the trace defines, whether they ran or not."""
        if len(self.directives) > MOST_CONSTRUCTS:
            raise InputError(
                f"{trace.path} has {len(self.directives):,} task constructs, and the limit is "
                f"{MOST_CONSTRUCTS:,}. Instrument a part of the program."
            )
        self.roles = np.array([_role(each) for each in trace.regions], np.int64)
        self.directive_of = construct_numbers(self.directives, trace.regions)
        self.teams, self.tick_s = len(trace.communicators), 1 / trace.ticks_per_second
        snapshots = _SNAPSHOTS_OF_ALL_THREADS // len(trace.locations)
        snapshots = min(max(snapshots, _LEAST_SNAPSHOTS), _MOST_SNAPSHOTS)
        between = (trace.end - trace.start) // snapshots + 1
        self.instants = range(trace.start + between // 2, trace.end, between)
        """The ticks at which every thread's snapshots are taken."""

    def follow(self, part: Part) -> list["ThreadTasks"]:
        # An OTF2 part gives one location after another.
        by_location = groupby(part.batches(), lambda batch: batch.location)
        return [ThreadTasks(self, location, batches) for location, batches in by_location]

    def count(self, part: Part) -> Floats:
        """The creations and starts of each directive, for tasks that cannot be followed."""
        visits = np.zeros(len(self.roles))
        for batch in part.batches():
            visits += np.bincount(batch.ref[batch.kind == Kind.ENTER], minlength=len(visits))
        by_role = np.zeros((len(Role), len(self.directives) + 1))
        np.add.at(by_role, (self.roles, self.directive_of), visits)
        return by_role[[Role.CREATION, Role.TASK], :-1]


class ThreadTasks:
    """The tasks that ended on one thread. Their steps create generation numbers, not tasks.

    `steps`, `tasks` and each task's `waiting_s` are lists of blocks. `fold_kernel` has the records.
    """

    def __init__(self, fold: TaskFold, location: int, batches: Iterable[Batch]) -> None:
        self.location, self.status = location, Status.OK.value
        totals = np.zeros(1, kernels.THREAD)
        self.totals = thread = totals[0]
        self.by_construct = np.zeros(len(fold.directives), kernels.CONSTRUCT)
        self.snapshots = np.zeros(len(fold.instants), kernels.SNAPSHOT)
        thread["shortest"] = self.by_construct["fastest_creation"] = kernels.NEVER
        thread["lock"] = self.by_construct["created_in"] = -1
        thread["next_snapshot"], thread["snapshot_ticks"] = fold.instants.start, fold.instants.step
        intervals, regions = np.zeros(fold.teams + 1, np.int64), (fold.roles, fold.directive_of)
        stack = Stack.empty(len(fold.roles) + 1, kernels.FRAME)
        open_steps, origins = np.empty(0, STEP), np.empty(0, kernels.ORIGIN)
        implicits = np.empty(0, kernels.IMPLICIT_TASK)
        steps, tasks, waiting_s = map(_Blocks, (STEP, TASK, np.dtype("f4")))
        for batch in (batch for batch in batches if len(batch.time)):
            room = len(batch.time) + int(thread["top"]) + 2
            stack = stack.with_room(room)
            implicits = with_room(implicits, thread["implicits"], room)
            origins = with_room(origins, thread["origins"], room)
            open_steps = with_room(open_steps, thread["open"], room)
            out = (
                fold.tick_s,
                open_steps,
                self.snapshots,
                steps.room(room + thread["open"], thread["steps"]),
                tasks.room(room, thread["tasks"]),
                waiting_s.room(room, thread["tasks"]),
                int(thread["steps"]),
                int(thread["tasks"]),
            )
            events = (batch.time, batch.kind, batch.ref, batch.index, batch.value)
            state = (totals, intervals, implicits, self.by_construct, origins)
            self.status = kernels.follow(events, regions, state, stack, out)
            if self.status:
                break
        if thread["top"] and not self.status:
            self.status = kernels.close(totals, implicits, stack, out)
        self.snapshots["unstarted"][thread["snapshots"] :] = thread["unstarted"]
        self.steps = steps.sealed(thread["steps"])
        self.tasks = tasks.sealed(thread["tasks"])
        self.waiting_s = waiting_s.sealed(thread["tasks"])
        self.origins = origins[: thread["origins"]].copy()
        self.implicits = implicits[: thread["implicits"]].copy()
        self.implicits["location"] = location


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
