"""Joins the threads' tasks into one graph, by matching each creation with a start."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import Status
from cubetools.analysis.tasks.graph.model import (
    END,
    IMPLICIT,
    TASK,
    BarrierIntervals,
    Indexes,
    Records,
    TaskGraph,
)
from cubetools.arrays import Ints, Mask
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.runtime.kernels import inlined, kernel

MOST_STEPS = 2**31 - 1
# Score-P numbers a thread's tasks without gaps. This leaves room for tools that share a counter.
_MOST_GENERATIONS_A_TASK = 256


class UnfollowableError(Exception):
    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass(frozen=True, eq=False)
class Linked:
    graph: TaskGraph
    implicits: Records
    """The `fold_kernel.IMPLICIT_TASK` of each of `graph.intervals.implicits`."""
    locations: Ints
    first_tasks: Ints
    """Location k ran the tasks from `first_tasks[k]` up to `first_tasks[k + 1]`."""
    begin: Ints
    end: Ints
    """Both are ticks, by barrier interval."""
    origins: Indexes
    """For each of the threads' origins, in their order, the task that was created."""
    waiting_s: list[Records]
    """By task. It is in a list so that the one pass that needs it can take it away."""


def link(trace: Trace, threads: Sequence[ThreadTasks]) -> Linked:
    """Takes the threads' large arrays away, so that they are in memory only once."""
    if failures := [each.status for each in threads if each.status]:
        raise UnfollowableError(min(failures))
    if all(each.totals["tasks"] == len(each.implicits) for each in threads):
        raise UnfollowableError(Status.MISSING)
    if sum(each.totals["steps"] for each in threads) > MOST_STEPS:
        raise InputError(f"{trace.path} has too many tasks: the limit is 700 million. Trace less.")
    counts = np.zeros(len(trace.locations) + 1, np.int64)
    counts[[each.location + 1 for each in threads]] = [each.totals["tasks"] for each in threads]
    locations = np.concatenate([np.full(len(each.implicits), each.location) for each in threads])
    implicits = np.concatenate([each.implicits for each in threads])
    first_implicit = np.searchsorted(locations, locations)
    for field in ("task", "first_task"):
        implicits[field] += np.cumsum(counts)[locations]
    implicits["outer"] += first_implicit
    # One after another, since each holds a block twice while it is copied.
    steps = _joined(threads, "steps")
    tasks = _joined(threads, "tasks", "first_step", "steps")
    waiting_s = _joined(threads, "waiting_s")
    ranks = np.array([location.rank for location in trace.locations])[locations]
    interval = _interval_numbers(trace, implicits, locations, ranks)
    origins = np.concatenate([each.origins for each in threads])
    origins["implicit"] += np.repeat(
        np.unique(first_implicit), [len(each.origins) for each in threads]
    )
    first_of_origins = _match(implicits, interval, origins, tasks, steps)
    tasks = tasks.view(TASK)

    kept = _in_intervals_with_tasks(implicits, interval)
    first = np.flatnonzero(np.diff(interval[kept], prepend=-1))
    begins = np.where(implicits["path"] >= 0, implicits["begin"], np.iinfo(np.int64).max)
    # A worker may leave a barrier only when it is next needed, so the first thread sets the end.
    begin, end = np.minimum.reduceat(begins[kept], first), implicits["end"][kept[first]]
    intervals = BarrierIntervals(
        implicits=implicits["task"][kept].astype(np.int32),
        bounds=np.append(first, len(kept)),
        rank=ranks[kept[first]],
        wall_s=(end - begin) / trace.ticks_per_second,
        are_nested=bool(implicits["is_nested"][kept].any()),
    )
    order = np.empty(len(tasks), np.int32)
    reached = _descend(intervals.implicits, tasks, steps, order)
    if reached != len(kept) + len(tasks) - len(implicits):
        raise UnfollowableError(Status.MISSING)
    takes_any = _waits_take_any_task(threads, intervals)
    return Linked(
        TaskGraph(tasks, steps, intervals, order[:reached], takes_any),
        implicits[kept],
        locations[kept],
        np.cumsum(counts),
        begin,
        end,
        first_of_origins,
        [waiting_s],
    )


def _joined(threads: Sequence[ThreadTasks], name: str, index: str = "", into: str = "") -> Records:
    """The field `index` counts a thread's own `into`, and afterwards those of all threads."""
    by_thread: list[list[Records]] = [getattr(each, name) for each in threads]
    joined = np.empty(sum(map(len, chain.from_iterable(by_thread))), by_thread[0][0].dtype)
    at = before = 0
    for thread, blocks in zip(threads, by_thread, strict=True):
        while blocks:
            block = blocks.pop(0)
            place = joined[at : at + len(block)]
            # As bytes, because NumPy copies records field by field.
            place.view(np.uint8)[:] = block.view(np.uint8)
            at += len(block)
            if before:
                place[index] += before
        before += int(thread.totals[into]) if into else 0
    return joined


def _interval_numbers(trace: Trace, implicits: Records, locations: Ints, ranks: Ints) -> Ints:
    """All threads of a team pass the same barriers, so they count its intervals alike."""
    # Teams of one share a definition. The last entry is for implicit tasks outside any team.
    is_alone = np.array([len(each.members) < 2 for each in trace.communicators] + [False])
    lone_location = np.where(is_alone[implicits["team"]], locations, -1)
    keys = np.stack([implicits["number"], implicits["team"], lone_location, ranks])
    order = np.lexsort(keys)
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
    return numbers


def _match(
    implicits: Records, interval: Ints, origins: Records, tasks: Records, steps: Records
) -> Indexes:
    """Makes steps name tasks, and tasks a `TASK`. Gives the task of each origin."""
    slots = np.append(0, np.cumsum(implicits["high"] - implicits["low"] + 1))
    if slots[-1] > _MOST_GENERATIONS_A_TASK * len(tasks) or not len(origins):
        raise UnfollowableError(Status.MISSING)
    creators = np.flatnonzero(implicits["thread"] >= 0)
    keys = interval[creators] << 32 | implicits["thread"][creators]
    rising = np.argsort(keys)
    started, is_late = np.full(slots[-1], -1, np.int32), np.zeros(len(implicits), np.bool_)
    tasks["generation"][implicits["task"]] = np.arange(len(implicits))
    by_key = (keys[rising], creators[rising])
    status = _note_starts(implicits, interval, by_key, slots, tasks, started, is_late)
    status = status or _name_children(implicits, slots, started, tasks, tasks.view(TASK), steps)
    if status:
        raise UnfollowableError(Status(status))
    _move_late_work(implicits, interval, np.flatnonzero(is_late[:-1]))
    found: Indexes = started[slots[origins["implicit"]] + origins["generation"]]
    return found


def _move_late_work(implicits: Records, interval: Ints, late: Ints) -> None:
    """A thread that is slow to leave a barrier runs tasks of the next interval inside it."""
    if not len(late):
        return
    ends = np.full(interval.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(ends, interval, implicits["end"])
    late = late[interval[late + 1] == interval[late] + 1]
    overstay = implicits["end"][late] - ends[interval[late]]
    moved = {name: implicits[name][late] for name in ("busy", "started", "library")}
    moved["waiting"] = np.clip(overstay - moved["busy"], 0, implicits["waiting"][late])
    for name, amounts in moved.items():
        implicits[name][late] -= amounts
        implicits[name][late + 1] += amounts
    implicits["end"][late] = implicits["begin"][late + 1] = ends[interval[late]]


@inlined
def _first_not_below(rising: Ints, key: int) -> int:
    """A kernel that calls `numpy.searchsorted` would load SciPy in every run."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < key else (low, middle)
    return low


@inlined
def _implicit_around(implicits: Records, tasks: Records, task: int, implicit: int) -> int:
    """The implicit task in which a task ran, given that of the task which ended next."""
    if tasks[task].construct == IMPLICIT:
        return int(tasks[task].generation)
    while task < implicits[implicit].first_task:
        implicit = implicits[implicit].outer
    return implicit


@inlined
def _has_created(implicit: Any, task: Any) -> bool:
    is_creator: bool = implicit.thread == task.creator
    return is_creator and implicit.low <= task.generation <= implicit.high


@inlined
def _creator(implicits: Records, interval: Ints, by_key: Any, implicit: int, task: Any) -> int:
    """The implicit task in which a task was created, or -1.

    It is of the same barrier interval, unless either thread was late in leaving a barrier.
    """
    keys, creators = by_key
    if _has_created(implicits[implicit], task):
        return implicit
    for shift in (0, 1, -1):
        key = interval[implicit] + shift << 32 | task.creator
        at = _first_not_below(keys, key)
        if at < len(keys) and keys[at] == key:
            found = implicits[creators[at]]
            if found.team == implicits[implicit].team and _has_created(found, task):
                return int(creators[at])
    return -1


@kernel
def _note_starts(
    implicits: Records,
    interval: Ints,
    by_key: Any,
    slots: Ints,
    tasks: Records,
    started: Indexes,
    is_late: Mask,
) -> int:
    """Each implicit task has a slot for each generation that it created. This fills in the task."""
    implicit = 0
    for task in range(len(tasks) - 1, -1, -1):
        implicit = _implicit_around(implicits, tasks, task, implicit)
        if tasks[task].construct == IMPLICIT:
            continue
        source = _creator(implicits, interval, by_key, implicit, tasks[task])
        if source < 0:
            return Status.MISSING.value
        if interval[source] > interval[implicit]:
            is_late[implicit] = True
        slot = slots[source] + tasks[task].generation - implicits[source].low
        if started[slot] >= 0:
            return Status.MIGRATED.value
        started[slot] = task
    return Status.OK.value


@kernel
def _name_children(
    implicits: Records,
    slots: Ints,
    started: Indexes,
    named: Records,
    tasks: Records,
    steps: Records,
) -> int:
    """`named` and `tasks` are the same memory."""
    implicit = 0
    for task in range(len(tasks) - 1, -1, -1):
        implicit = _implicit_around(implicits, named, task, implicit)
        at, own_s = tasks[task].first_step, 0.0
        while True:
            own_s += steps[at].own_s
            if steps[at].then == END:
                break
            if steps[at].then >= 0:
                child = started[slots[implicit] + steps[at].then]
                if child < 0:
                    return Status.MISSING.value
                steps[at].then = child
            at += 1
        tasks[task].depth, tasks[task].own_s = -1, own_s
    return Status.OK.value


def _in_intervals_with_tasks(implicits: Records, interval: Ints) -> Ints:
    """By interval. Outside a team, a thread that takes no part may not even be awake."""
    creates = implicits["path"] >= 0
    takes_part = (implicits["team"] >= 0) | creates | (implicits["started"] > 0)
    kept = np.flatnonzero(np.isin(interval, interval[creates]) & takes_part)
    return kept[np.argsort(interval[kept], kind="stable")]


@kernel
def _descend(implicits: Indexes, tasks: Records, steps: Records, order: Indexes) -> int:
    """Sets depths and the order, and says how many tasks it reached."""
    done = 0
    for implicit in implicits:
        # The tasks that are still to do stand at the far end of the order.
        top = len(order) - 1
        order[top] = implicit
        while top < len(order):
            task = order[top]
            top += 1
            order[done] = task
            done += 1
            depth = 0 if tasks[task].construct == IMPLICIT else tasks[task].depth + 1
            first = last = np.int64(tasks[task].first_step)
            while steps[last].then != END:
                last += 1
            # The oldest child mostly ran last, so taking it first goes straight through memory.
            for at in range(last - 1, first - 1, -1):
                if steps[at].then >= 0:
                    top -= 1
                    order[top], tasks[steps[at].then].depth = steps[at].then, depth
    return done


def _waits_take_any_task(threads: Sequence[ThreadTasks], intervals: BarrierIntervals) -> bool:
    """Only a team can show that they do not. OMPT, with no creation times, is never libgomp."""
    is_timed = any(each.by_construct["creation"].any() for each in threads)
    has_team = len(intervals.implicits) > len(intervals.rank)
    return any(each.totals["steals"] for each in threads) or not (is_timed and has_team)
