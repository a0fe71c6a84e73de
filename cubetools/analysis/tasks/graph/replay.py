"""Runs a task graph on simulated threads, with some tasks merged into their creators.

The schedule is that of OpenMP runtimes: a waiting task runs its newest child, and a free thread
takes the oldest task of all. Threads are alike, so only the number of free ones is kept. A task
holds a slot from its creation until it and its children are done, and so does a taskgroup.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from cubetools.analysis.tasks.task_graph import (
    END,
    GROUP_BEGIN,
    GROUP_END,
    IMPLICIT,
    TASKWAIT,
    Records,
    TaskGraph,
)
from cubetools.arrays import Floats, Ints, Mask, int_record
from cubetools.runtime.kernels import inlined, kernel


class Treatment(IntEnum):
    """What a replay does with a construct's tasks."""

    LEFT_OUT = 0
    KEPT = 1
    CUT = 2
    """Merged from some depth on, or below some size."""


class Setting(NamedTuple):
    """Give Python's own numbers. Each other type would have the kernel compiled again."""

    threads: int
    creation_s: float = 0.0
    dispatch_s: float = 0.0
    waits_take_any_task: bool = True
    cutoff: int = 2**31
    least_bulk: int = 0
    jitter: float = 0.0
    """Each stretch of work takes up to this share more or less, which varies who gets what."""
    seed: int = 0
    sizes_creators: bool = False
    """Whether the least bulk is that of a task's creator, as in `if (n < 1000)`, or its own."""
    skips_leaves: bool = False


_NUMBERS = ("task", "step", "pending", "unstarted")
_LINKS = ("parent", "group", "newest", "sibling", "before", "after")
_FLAGS = ("is_hosted", "is_asleep", "holds_thread", "is_done")
_SLOT = np.dtype([(name, "i4") for name in _NUMBERS + _LINKS] + [(name, "?") for name in _FLAGS])
"""A hosted task runs on the thread of its waiting parent.

A taskgroup uses `parent` for its owner, `group` for the one around it, and `pending`.
"""
_RUN = int_record("used spare idle running")
# Slot 0 closes the ring of queued tasks, and stands for no parent and no group.
_NONE = 0


class Replayer:
    """Replays the chosen barrier intervals of a graph. `treatments` is by construct."""

    def __init__(self, graph: TaskGraph, treatments: Ints, chosen: Mask) -> None:
        self._ranks = graph.rank[chosen]
        self._arrays = (graph.tasks, graph.steps, graph.bulks, treatments)
        self._intervals = (graph.implicits, graph.bounds, np.flatnonzero(chosen))
        # Slots are reused, so little of this memory is ever touched.
        heap = (np.empty(len(graph.tasks) + 1), np.empty(len(graph.tasks) + 1, np.int64))
        self._state = (np.zeros(1, _RUN), np.empty(len(graph.steps) + 1, _SLOT), heap)

    def run(self, setting: Setting) -> tuple[float, float]:
        """The time of the slowest rank, and the longest stretch of work of an explicit task."""
        time_s = np.zeros(len(self._ranks))
        longest_s = _replay(self._arrays, self._intervals, setting, self._state, time_s)
        return float(np.bincount(self._ranks, time_s).max()), longest_s


@inlined
def _schedule(run: Any, heap: Any, time: float, slot: int) -> None:
    times, slots = heap
    at = run.running
    run.running += 1
    while at and times[(at - 1) >> 1] > time:
        times[at], slots[at] = times[(at - 1) >> 1], slots[(at - 1) >> 1]
        at = (at - 1) >> 1
    times[at], slots[at] = time, slot


@inlined
def _next_event(run: Any, heap: Any) -> tuple[float, int]:
    times, slots = heap
    earliest = times[0], slots[0]
    run.running -= 1
    at, last = 0, run.running
    while 2 * at + 1 < last:
        below = 2 * at + 1
        below += below + 1 < last and times[below + 1] < times[below]
        if times[below] >= times[last]:
            break
        times[at], slots[at] = times[below], slots[below]
        at = below
    times[at], slots[at] = times[last], slots[last]
    return earliest


@inlined
def _take_slot(run: Any, slots: Records, parent: int, group: int) -> int:
    number: int = run.spare
    if number == _NONE:
        number = run.used = run.used + 1
    else:
        run.spare = slots[number].after
    slot = slots[number]
    slot.parent, slot.group, slot.pending, slot.unstarted = parent, group, 0, 0
    slot.is_hosted = slot.is_asleep = slot.is_done = False
    return number


@inlined
def _free_slot(run: Any, slots: Records, number: int) -> None:
    slots[number].after, run.spare = run.spare, number


@inlined
def _enqueue(run: Any, slots: Records, tasks: Records, task: int, creator: int) -> None:
    parent = slots[creator]
    number = _take_slot(run, slots, creator, parent.group)
    slot = slots[number]
    slot.task, slot.step = task, tasks[task].first_step
    slot.sibling, parent.newest = parent.newest, number
    parent.pending += 1
    parent.unstarted += 1
    if slot.group != _NONE:
        slots[slot.group].pending += 1
    slot.before, slot.after = slots[_NONE].before, _NONE
    slots[slot.before].after = slots[_NONE].before = number


@inlined
def _dequeue(slots: Records, number: int) -> None:
    slot = slots[number]
    slots[slot.before].after, slots[slot.after].before = slot.after, slot.before
    slots[slot.parent].unstarted -= 1


@inlined
def _noise(step: int, seed: int) -> float:
    """From -1 to 1, and the same for a step whenever it runs."""
    mixed = (step + (seed << 32)) * 6364136223846793005
    return (mixed ^ mixed >> 29) * 2685821657736338717 / 2.0**63


@inlined
def _work(slot: Any, arrays: Any, setting: Setting) -> float:
    """Moves on to the next step that others can notice, and gives the time until then."""
    tasks, steps, bulks, treatments = arrays
    work_s = cost_s = 0.0
    while True:
        then = steps[slot.step].then
        work_s += steps[slot.step].own_s
        if then >= 0:
            treatment = treatments[tasks[then].construct]
            if treatment == Treatment.CUT and (
                tasks[then].depth >= setting.cutoff
                or bulks[slot.task if setting.sizes_creators else then] < setting.least_bulk
            ):
                work_s += tasks[then].size_s
            elif treatment != Treatment.LEFT_OUT:
                cost_s = setting.creation_s
                break
        elif then != TASKWAIT or slot.pending:
            break
        slot.step += 1
    construct = tasks[slot.task].construct
    is_skipped = setting.skips_leaves and construct != IMPLICIT and bulks[slot.task] == 0
    if is_skipped and treatments[construct] == Treatment.CUT:
        work_s = 0.0
    return float((work_s + cost_s) * (1 + setting.jitter * _noise(slot.step, setting.seed)))


@inlined
def _wake(run: Any, slots: Records, heap: Any, now: float, number: int) -> None:
    """A task that gave its thread away gets the one that has just come free."""
    slot = slots[number]
    run.idle -= not slot.holds_thread
    slot.is_asleep = False
    _schedule(run, heap, now, number)


@inlined
def _end(run: Any, slots: Records, steps: Records, heap: Any, now: float, number: int) -> None:
    slot = slots[number]
    parent, group = slots[slot.parent], slots[slot.group]
    parent.pending -= 1
    if slot.is_hosted:
        _schedule(run, heap, now, slot.parent)
    else:
        run.idle += 1
    if parent.is_asleep and not parent.pending and steps[parent.step].then == TASKWAIT:
        _wake(run, slots, heap, now, slot.parent)
    if slot.group != _NONE:
        group.pending -= 1
        if group.is_asleep and not group.pending:
            _wake(run, slots, heap, now, group.parent)
    if parent.is_done and not parent.pending:
        _free_slot(run, slots, slot.parent)
    slot.is_done = True
    if not slot.pending:
        _free_slot(run, slots, number)


@inlined
def _wait(run: Any, slots: Records, slot: Any, then: int, takes_any_task: bool) -> int:
    """The child that the waiter's thread runs meanwhile, if there is one."""
    child: int = slot.newest
    if slot.unstarted and (then == TASKWAIT or slots[child].group == slot.group):
        slot.newest, slots[child].is_hosted = slots[child].sibling, True
        _dequeue(slots, child)
        return child
    slot.is_asleep, slot.holds_thread = True, then == TASKWAIT and not takes_any_task
    run.idle += not slot.holds_thread
    if then == GROUP_END:
        slots[slot.group].is_asleep = True
    return _NONE


@kernel
def _replay(arrays: Any, where: Any, setting: Setting, state: Any, time_s: Floats) -> float:
    """Fills in the time of each interval, and gives the longest stretch of work."""
    tasks, steps = arrays[:2]
    implicits, bounds, chosen = where
    dispatch_s, takes_any_task = setting.dispatch_s, setting.waits_take_any_task
    runs, slots, heap = state
    run, queue, longest_s = runs[0], slots[_NONE], 0.0
    for entry, interval in enumerate(chosen):
        run.used, run.spare, run.idle, now = -1, _NONE, setting.threads, 0.0
        _take_slot(run, slots, _NONE, _NONE)
        queue.before = queue.after = _NONE
        for implicit in implicits[bounds[interval] : bounds[interval + 1]]:
            _enqueue(run, slots, tasks, implicit.task, _NONE)
        while run.running or queue.after != _NONE:
            # Should every thread be held in a taskwait, one of them takes a task after all.
            if queue.after != _NONE and (run.idle > 0 or not run.running):
                number = int(queue.after)
                _dequeue(slots, number)
                run.idle -= 1
                delay_s = 0.0 if slots[number].parent == _NONE else dispatch_s
            else:
                now, number = _next_event(run, heap)
                slot, delay_s = slots[number], 0.0
                then, group = steps[slot.step].then, slot.group
                if then <= END:
                    _end(run, slots, steps, heap, now, number)
                    continue
                awaited = slots[group] if then == GROUP_END else slot
                if then in (TASKWAIT, GROUP_END) and awaited.pending:
                    number, delay_s = _wait(run, slots, slot, then, takes_any_task), dispatch_s
                    if number == _NONE:
                        continue
                else:
                    slot.step += 1
                    if then >= 0:
                        _enqueue(run, slots, tasks, then, number)
                        # A creator that waits right away gets to its child before any other thread.
                        rest_s = steps[slot.step].own_s
                        if steps[slot.step].then == TASKWAIT and rest_s <= dispatch_s:
                            number = _wait(run, slots, slot, TASKWAIT, takes_any_task)
                            delay_s = rest_s + dispatch_s
                    elif then == GROUP_BEGIN:
                        slot.group = _take_slot(run, slots, number, group)
                    elif then == GROUP_END:
                        slot.group = slots[group].group
                        _free_slot(run, slots, group)
            work_s = _work(slots[number], arrays, setting)
            if slots[number].parent != _NONE:
                longest_s = max(longest_s, work_s)
            _schedule(run, heap, now + delay_s + work_s, number)
        time_s[entry] = now
    return longest_s
