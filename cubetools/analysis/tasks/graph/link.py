"""Joins the threads' tasks into one graph, by matching each creation with a start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import Status
from cubetools.analysis.tasks.task_graph import END, IMPLICIT, Records, TaskGraph
from cubetools.arrays import Int32s, Ints, Mask
from cubetools.errors import InputError
from cubetools.model.trace import Trace
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.rows import find_sorted

MOST_STEPS, _LATEST = 2**31 - 1, 2**63 - 1
# Score-P numbers a thread's tasks without gaps. This leaves room for tools that share a counter.
_MOST_GENERATIONS_A_TASK = 256


class UnfollowableError(Exception):
    """Its argument is a `Status`."""


def link(trace: Trace, threads: Sequence[ThreadTasks]) -> TaskGraph:
    """Takes the threads' tasks and steps away, so that they are in memory only once."""
    if failures := [each.status for each in threads if each.status]:
        raise UnfollowableError(min(failures))
    if sum(each.totals["steps"] for each in threads) > MOST_STEPS:
        raise InputError(f"{trace.path} has too many tasks: the limit is 700 million. Trace less.")
    if not any(each.totals["origins"] for each in threads):
        raise UnfollowableError(Status.MISSING)
    _number_consecutively(threads)
    steps = _joined([each.steps for each in threads])
    tasks = _joined([each.tasks for each in threads])
    implicits = np.concatenate([each.implicits for each in threads])
    origins = np.concatenate([each.origins for each in threads])
    ranks = np.array([each.rank for each in trace.locations])[implicits["location"]]
    interval = _interval_numbers(trace, implicits, ranks)
    _match(implicits, interval, origins, tasks, steps)

    # Outside a team, a thread that takes no part may not even be awake.
    creates = implicits["origin"] >= 0
    takes_part = (implicits["team"] >= 0) | creates | (implicits["started"] > 0)
    kept = np.flatnonzero(np.isin(interval, interval[creates]) & takes_part)
    kept = kept[np.argsort(interval[kept], kind="stable")]
    first = np.flatnonzero(np.diff(interval[kept], prepend=-1))
    order = np.empty(len(kept) + len(tasks) - len(implicits), np.int32)
    if _descend(implicits["task"][kept], tasks, steps, order) != len(order):
        raise UnfollowableError(Status.MISSING)
    # Only a team can show libgomp's taskwait. OMPT, with no creation times, is never libgomp.
    is_timed = any(each.by_construct["creation"].any() for each in threads)
    has_team, has_stolen = len(kept) > len(first), any(each.totals["steals"] for each in threads)
    return TaskGraph(
        tasks=tasks,
        steps=steps,
        order=order,
        implicits=implicits[kept],
        origins=origins,
        bounds=np.append(first, len(kept)),
        rank=ranks[kept[first]],
        begin=np.minimum.reduceat(np.where(creates, implicits["begin"], _LATEST)[kept], first),
        # A worker may leave a barrier only when it is next needed, so the first one sets the end.
        end=implicits["end"][kept[first]],
        bulks=np.zeros(len(tasks), np.uint8),
        waits_take_any_task=has_stolen or not (is_timed and has_team),
    )


def _number_consecutively(threads: Sequence[ThreadTasks]) -> None:
    """Each thread has counted its own tasks, steps and implicit tasks from 0."""
    tasks = steps = implicits = 0
    for each in threads:
        for block in each.tasks:
            block["first_step"] += steps
        each.implicits["task"] += tasks
        each.implicits["first_task"] += tasks
        each.implicits["outer"] += implicits
        each.origins["implicit"] += implicits
        tasks += int(each.totals["tasks"])
        steps += int(each.totals["steps"])
        implicits += len(each.implicits)


def _joined(by_thread: list[list[Records]]) -> Records:
    """Frees each block as soon as it is copied."""
    size = sum(len(block) for blocks in by_thread for block in blocks)
    joined, at = np.empty(size, by_thread[0][0].dtype), 0
    for blocks in by_thread:
        while blocks:
            block = blocks.pop(0)
            # As bytes, because NumPy copies records field by field.
            joined[at : at + len(block)].view(np.uint8)[:] = block.view(np.uint8)
            at += len(block)
    return joined


def _interval_numbers(trace: Trace, implicits: Records, ranks: Ints) -> Ints:
    """All threads of a team pass the same barriers, so they count its intervals alike."""
    # Teams of one share a definition. The last entry is for implicit tasks outside any team.
    is_alone = np.array([len(each.members) < 2 for each in trace.communicators] + [False])
    lone_location = np.where(is_alone[implicits["team"]], implicits["location"], -1)
    keys = np.stack([implicits["number"], implicits["team"], lone_location, ranks])
    order = np.lexsort(keys)
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
    return numbers


def _match(
    implicits: Records, interval: Ints, origins: Records, tasks: Records, steps: Records
) -> None:
    """Makes steps and origins name tasks, in place of generation numbers."""
    slots = np.append(0, np.cumsum(implicits["high"] - implicits["low"] + 1))
    if slots[-1] > _MOST_GENERATIONS_A_TASK * len(tasks):
        raise UnfollowableError(Status.MISSING)
    creators = np.flatnonzero(implicits["thread"] >= 0)
    keys = interval[creators] << 32 | implicits["thread"][creators]
    rising = np.argsort(keys)
    started, is_late = np.full(slots[-1], -1, np.int32), np.zeros(len(implicits), np.bool_)
    tasks["generation"][implicits["task"]] = np.arange(len(implicits))
    by_key = (keys[rising], creators[rising])
    _note_starts(implicits, interval, by_key, slots, tasks, started, is_late)
    _name_children(implicits, slots, started, tasks, steps)
    _move_late_work(implicits, interval, np.flatnonzero(is_late[:-1]))
    origins["task"] = started[slots[origins["implicit"]] + origins["task"]]


def _move_late_work(implicits: Records, interval: Ints, late: Ints) -> None:
    """A thread that is slow to leave a barrier runs tasks of the next interval inside it."""
    ends = np.full(interval.max() + 1, _LATEST)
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
        at = find_sorted(keys, interval[implicit] + shift << 32 | task.creator)
        if at >= 0:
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
    started: Int32s,
    is_late: Mask,
) -> None:
    """Each implicit task has a slot for each generation that it created. This fills in the task."""
    implicit = 0
    for task in range(len(tasks) - 1, -1, -1):
        implicit = _implicit_around(implicits, tasks, task, implicit)
        if tasks[task].construct == IMPLICIT:
            continue
        source = _creator(implicits, interval, by_key, implicit, tasks[task])
        if source < 0:
            raise UnfollowableError(Status.MISSING)
        if interval[source] > interval[implicit]:
            is_late[implicit] = True
        slot = slots[source] + tasks[task].generation - implicits[source].low
        if started[slot] >= 0:
            raise UnfollowableError(Status.MIGRATED)
        started[slot] = task


@kernel
def _name_children(
    implicits: Records, slots: Ints, started: Int32s, tasks: Records, steps: Records
) -> None:
    """Also gives each task its own time."""
    implicit = 0
    for task in range(len(tasks) - 1, -1, -1):
        implicit = _implicit_around(implicits, tasks, task, implicit)
        at, own_s = tasks[task].first_step, 0.0
        while True:
            own_s += steps[at].own_s
            if steps[at].then <= END:
                break
            if steps[at].then >= 0:
                child = started[slots[implicit] + steps[at].then]
                if child < 0:
                    raise UnfollowableError(Status.MISSING)
                steps[at].then = child
            at += 1
        tasks[task].depth, tasks[task].own_s = -1, own_s


@kernel
def _descend(implicits: Ints, tasks: Records, steps: Records, order: Int32s) -> int:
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
            while steps[last].then > END:
                last += 1
            # The oldest child mostly ran last, so taking it first goes straight through memory.
            for at in range(last - 1, first - 1, -1):
                if steps[at].then >= 0:
                    top -= 1
                    order[top], tasks[steps[at].then].depth = steps[at].then, depth
    return done
