"""Joins the threads' tasks into one graph, by matching each creation with a start."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import Status
from cubetools.analysis.tasks.graph.model import (
    END,
    IMPLICIT,
    BarrierIntervals,
    Indexes,
    Records,
    TaskGraph,
)
from cubetools.arrays import Ints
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
    implicits["task"] += np.cumsum(counts)[locations]
    # One after another, since each holds a block twice while it is copied.
    steps = _joined(threads, "steps")
    tasks = _joined(threads, "tasks", "first_step", "steps")
    names = _joined(threads, "names", "implicit", "implicits")
    ranks = np.array([location.rank for location in trace.locations])[locations]
    interval = _interval_numbers(trace, implicits, locations, ranks)
    _match(implicits, interval, names, tasks, steps)
    del names

    kept = _in_intervals_with_tasks(implicits, interval)
    intervals = _barrier_intervals(trace, implicits[kept], interval[kept], ranks[kept])
    order = np.empty(len(tasks), np.int32)
    reached = _descend(intervals.implicits, tasks, steps, order)
    if reached != len(kept) + len(tasks) - len(implicits):
        raise UnfollowableError(Status.MISSING)
    takes_any = _waits_take_any_task(threads, intervals)
    graph = TaskGraph(tasks, steps, intervals, order[:reached], takes_any)
    return Linked(graph, implicits[kept], locations[kept], np.cumsum(counts))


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
    implicits: Records, interval: Ints, names: Records, tasks: Records, steps: Records
) -> None:
    slots = np.append(0, np.cumsum(implicits["high"] - implicits["low"] + 1))
    if slots[-1] > _MOST_GENERATIONS_A_TASK * len(tasks):
        raise UnfollowableError(Status.MISSING)
    creators = np.flatnonzero(implicits["thread"] >= 0)
    keys = interval[creators] << 32 | implicits["thread"][creators]
    rising = np.argsort(keys)
    started = np.full(slots[-1], -1, np.int32)
    status = _note_starts(
        implicits, interval, keys[rising], creators[rising], slots, names, started
    )
    if status := status or _name_children(slots, started, names, tasks, steps):
        raise UnfollowableError(Status(status))


@inlined
def _first_not_below(rising: Ints, key: int) -> int:
    """A kernel that calls `numpy.searchsorted` would load SciPy in every run."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < key else (low, middle)
    return low


@kernel
def _note_starts(
    implicits: Records,
    interval: Ints,
    keys: Ints,
    creators: Ints,
    slots: Ints,
    names: Records,
    started: Indexes,
) -> int:
    """Each implicit task has a slot for each generation that it created. This fills in the task."""
    for task in range(len(names)):
        name = names[task]
        source = np.int64(name.implicit)
        if implicits[source].task == task:
            continue
        if implicits[source].thread != name.creator:
            key = interval[source] << 32 | name.creator
            at = _first_not_below(keys, key)
            if at == len(keys) or keys[at] != key:
                return Status.MISSING.value
            source = creators[at]
        if not implicits[source].low <= name.generation <= implicits[source].high:
            return Status.MISSING.value
        slot = slots[source] + name.generation - implicits[source].low
        if started[slot] >= 0:
            return Status.MIGRATED.value
        started[slot] = task
    return Status.OK.value


@kernel
def _name_children(
    slots: Ints, started: Indexes, names: Records, tasks: Records, steps: Records
) -> int:
    for task in range(len(tasks)):
        at = tasks[task].first_step
        while steps[at].then != END:
            if steps[at].then >= 0:
                child = started[slots[names[task].implicit] + steps[at].then]
                if child < 0:
                    return Status.MISSING.value
                steps[at].then = child
            at += 1
    return Status.OK.value


def _in_intervals_with_tasks(implicits: Records, interval: Ints) -> Ints:
    """By interval. Outside a team, a thread that takes no part may not even be awake."""
    creates = implicits["thread"] >= 0
    takes_part = (implicits["team"] >= 0) | creates | (implicits["started"] > 0)
    kept = np.flatnonzero(np.isin(interval, interval[creates]) & takes_part)
    return kept[np.argsort(interval[kept], kind="stable")]


def _barrier_intervals(
    trace: Trace, implicits: Records, interval: Ints, ranks: Ints
) -> BarrierIntervals:
    first = np.flatnonzero(np.diff(interval, prepend=-1))
    begin = np.where(implicits["thread"] >= 0, implicits["begin"], np.iinfo(np.int64).max)
    # A worker may leave a barrier only when it is next needed, so the first thread sets the end.
    wall = implicits["end"][first] - np.minimum.reduceat(begin, first)
    return BarrierIntervals(
        implicits=implicits["task"].astype(np.int32),
        bounds=np.append(first, len(implicits)),
        rank=ranks[first],
        wall_s=wall / trace.ticks_per_second,
        are_nested=bool(implicits["is_nested"].any()),
    )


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
