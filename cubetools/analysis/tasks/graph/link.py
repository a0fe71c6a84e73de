"""Joins the threads' tasks into one graph, by matching each creation with a start."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from cubetools.analysis.tasks.graph.fold import ThreadTasks
from cubetools.analysis.tasks.graph.follow import Trouble
from cubetools.analysis.tasks.graph.side_by_side import side_by_side
from cubetools.analysis.tasks.task_graph import END, OUTSIDE, Indexes, Phases, Records, TaskGraph
from cubetools.arrays import Ints
from cubetools.errors import InputError
from cubetools.runtime.kernels import inlined, kernel
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace

MOST_STEPS = 2**31 - 1
# Score-P numbers a thread's tasks without gaps. This leaves room for tools that share a counter.
_MOST_GENERATIONS_A_TASK = 256


class UnfollowableError(Exception):
    def __init__(self, trouble: Trouble) -> None:
        self.trouble = trouble


@dataclass(frozen=True, eq=False)
class Linked:
    graph: TaskGraph
    strands: Records
    """The `follow.STRAND` of each of `graph.phases.strands`."""
    strand_locations: Ints
    first_tasks: Ints
    """Location k ran the tasks from `first_tasks[k]` up to `first_tasks[k + 1]`."""


def link(trace: Trace, threads: Sequence[ThreadTasks], workers: Workers) -> Linked:
    """Takes the threads' large arrays away, so that they are in memory only once."""
    if troubles := [each.totals["trouble"] for each in threads if each.totals["trouble"]]:
        raise UnfollowableError(Trouble(min(troubles)))
    if sum(each.totals["steps"] for each in threads) > MOST_STEPS:
        raise InputError(f"{trace.path} has too many tasks: the limit is 700 million. Trace less.")
    counts = np.zeros(len(trace.locations) + 1, np.int64)
    counts[[each.location + 1 for each in threads]] = [each.totals["tasks"] for each in threads]
    locations = np.concatenate([np.full(len(each.strands), each.location) for each in threads])
    strands = np.concatenate([each.strands for each in threads])
    strands["task"] += np.cumsum(counts)[locations]
    steps, tasks, names = side_by_side(
        workers,
        partial(_joined, threads, "steps"),
        partial(_joined, threads, "tasks", "first_step", "steps"),
        partial(_joined, threads, "names", "strand", "strands"),
    )
    ranks = np.array([location.rank for location in trace.locations])[locations]
    phase = _phase_numbers(trace, strands, locations, ranks)
    _match(strands, phase, names, tasks, steps)
    del names

    kept = _strands_with_tasks(strands, phase)
    phases = _phases(strands[kept], phase[kept], ranks[kept], trace.ticks_per_second)
    order = np.empty(len(tasks), np.int32)
    reached = _descend(phases.strands, tasks, steps, order)
    if reached != len(kept) + len(tasks) - len(strands):
        raise UnfollowableError(Trouble.MISSING)
    graph = TaskGraph(tasks, steps, phases, order[:reached], _waits_take_any_task(threads, phases))
    return Linked(graph, strands[kept], locations[kept], np.cumsum(counts))


def _joined(threads: Sequence[ThreadTasks], name: str, index: str = "", into: str = "") -> Records:
    """The field `index` counts a thread's own `into`, and afterwards those of all threads."""
    by_thread: list[list[Records]] = [getattr(each, name) for each in threads]
    joined = np.empty(sum(map(len, chain.from_iterable(by_thread))), by_thread[0][0].dtype)
    at = before = 0
    for thread, pieces in zip(threads, by_thread, strict=True):
        while pieces:
            piece = pieces.pop(0)
            place = joined[at : at + len(piece)]
            # As bytes, because NumPy copies records field by field.
            place.view(np.uint8)[:] = piece.view(np.uint8)
            at += len(piece)
            if before:
                place[index] += before
        before += int(thread.totals[into]) if into else 0
    return joined


def _phase_numbers(trace: Trace, strands: Records, locations: Ints, ranks: Ints) -> Ints:
    """All threads of a team pass the same barriers, so they count its phases alike."""
    # Teams of one share a definition. The last entry is for strands outside any team.
    is_alone = np.array([len(each.members) < 2 for each in trace.communicators] + [False])
    loner = np.where(is_alone[strands["team"]], locations, -1)
    keys = np.stack([strands["number"], strands["team"], loner, ranks])
    order = np.lexsort(keys)
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
    return numbers


def _match(strands: Records, phase: Ints, names: Records, tasks: Records, steps: Records) -> None:
    slots = np.append(0, np.cumsum(strands["high"] - strands["low"] + 1))
    if slots[-1] > _MOST_GENERATIONS_A_TASK * len(tasks):
        raise UnfollowableError(Trouble.MISSING)
    creators = np.flatnonzero(strands["thread"] >= 0)
    keys = phase[creators] << 32 | strands["thread"][creators]
    rising = np.argsort(keys)
    started = np.full(slots[-1], -1, np.int32)
    trouble = _note_starts(strands, phase, keys[rising], creators[rising], slots, names, started)
    if trouble := trouble or _name_children(slots, started, names, tasks, steps):
        raise UnfollowableError(Trouble(trouble))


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
    strands: Records,
    phase: Ints,
    keys: Ints,
    creators: Ints,
    slots: Ints,
    names: Records,
    started: Indexes,
) -> int:
    """Each strand has a slot for each generation that it created. This fills in the task."""
    for task in range(len(names)):
        name = names[task]
        source = np.int64(name.strand)
        if strands[source].task == task:
            continue
        if strands[source].thread != name.creator:
            key = phase[source] << 32 | name.creator
            at = _first_not_below(keys, key)
            if at == len(keys) or keys[at] != key:
                return Trouble.MISSING.value
            source = creators[at]
        if not strands[source].low <= name.generation <= strands[source].high:
            return Trouble.MISSING.value
        slot = slots[source] + name.generation - strands[source].low
        if started[slot] >= 0:
            return Trouble.MOVED.value
        started[slot] = task
    return Trouble.NONE.value


@kernel
def _name_children(
    slots: Ints, started: Indexes, names: Records, tasks: Records, steps: Records
) -> int:
    for task in range(len(tasks)):
        at = tasks[task].first_step
        while steps[at].then != END:
            if steps[at].then >= 0:
                child = started[slots[names[task].strand] + steps[at].then]
                if child < 0:
                    return Trouble.MISSING.value
                steps[at].then = child
            at += 1
    return Trouble.NONE.value


def _strands_with_tasks(strands: Records, phase: Ints) -> Ints:
    """By phase. Outside a team, a thread that takes no part in the tasks may not even be awake."""
    creates = strands["thread"] >= 0
    takes_part = (strands["team"] >= 0) | creates | (strands["started"] > 0)
    kept = np.flatnonzero(np.isin(phase, phase[creates]) & takes_part)
    return kept[np.argsort(phase[kept], kind="stable")]


def _phases(strands: Records, phase: Ints, ranks: Ints, ticks_per_second: int) -> Phases:
    first = np.flatnonzero(np.diff(phase, prepend=-1))
    begin = np.where(strands["thread"] >= 0, strands["begin"], np.iinfo(np.int64).max)
    # A worker may leave a barrier only when it is next needed, so the first thread ends a phase.
    wall = strands["end"][first] - np.minimum.reduceat(begin, first)
    return Phases(
        strands=strands["task"].astype(np.int32),
        bounds=np.append(first, len(strands)),
        rank=ranks[first],
        wall_s=wall / ticks_per_second,
        are_nested=bool(strands["is_nested"].any()),
    )


@kernel
def _descend(strands: Indexes, tasks: Records, steps: Records, order: Indexes) -> int:
    """Sets depths and the order, and says how many tasks it reached."""
    done = 0
    for strand in strands:
        # The tasks that are still to do stand at the far end of the order.
        top = len(order) - 1
        order[top] = strand
        while top < len(order):
            task = order[top]
            top += 1
            order[done] = task
            done += 1
            depth = 0 if tasks[task].construct == OUTSIDE else tasks[task].depth + 1
            first = last = np.int64(tasks[task].first_step)
            while steps[last].then != END:
                last += 1
            # The oldest child mostly ran last, so taking it first goes straight through memory.
            for at in range(last - 1, first - 1, -1):
                if steps[at].then >= 0:
                    top -= 1
                    order[top], tasks[steps[at].then].depth = steps[at].then, depth
    return done


def _waits_take_any_task(threads: Sequence[ThreadTasks], phases: Phases) -> bool:
    """Only a team can show that they do not. OMPT, with no creation times, is never libgomp."""
    is_timed = any(each.creations["ticks"].any() for each in threads)
    has_team = len(phases.strands) > len(phases.rank)
    return any(each.totals["steals"] for each in threads) or not (is_timed and has_team)
