"""The kernel that follows one thread's events from task to task.

A tied task runs on top of the one that it interrupts, so the open tasks form a stack. Their steps
wait on a second stack, and move to the output in one piece when the task ends.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from cubetools.analysis.tasks.graph.model import (
    END,
    GROUP_BEGIN,
    GROUP_END,
    IMPLICIT,
    TASKWAIT,
    Records,
)
from cubetools.arrays import Ints
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.events import Kind


class Role(IntEnum):
    """What a region means to the graph. It is also what an open task is busy with."""

    WORK = 0
    TASK = 1
    CREATION = 2
    TASKWAIT = 3
    TASKGROUP = 4
    BARRIER = 5


class Status(IntEnum):
    OK = 0
    MIGRATED = 1
    """A task was resumed out of turn, or on another thread."""
    MISSING = 2
    """A task's creation, start or end is not in the trace."""


def _longs(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, "i8") for name in names.split()])


# Times in these are ticks.
THREAD = _longs("last top open steps tasks implicits is_between flushed shortest steals status")
FRAME = _longs(
    "creator generation construct implicit base doing groups has_resumed creating creation "
    "unbooked own waiting segments"
)
IMPLICIT_TASK = _longs("task team number is_nested thread low high begin end started busy waiting")
"""`number` counts a team's barrier intervals. In it, the thread created `low` to `high`."""
CREATIONS = _longs("count ticks fastest")
NAME = np.dtype([("implicit", "i4"), ("creator", "i4"), ("generation", "u4")])
"""Where a task ran, and what the trace calls it."""

NEVER = 2**62
_UNNAMED = -2
_LAST_GENERATION = 2**32 - 1


@inlined
def _push(thread: Any, frames: Records, construct: int, implicit: int) -> None:
    thread.top += 1
    frame = frames[thread.top]
    frame.construct, frame.implicit, frame.base = construct, implicit, thread.open
    frame.creator = frame.generation = frame.doing = frame.groups = frame.has_resumed = 0
    frame.unbooked = frame.own = frame.waiting = frame.segments = 0


@inlined
def _step(thread: Any, frame: Any, open_steps: Records, then: int, tick_s: float) -> None:
    step = open_steps[thread.open]
    step.own_s, step.then = frame.unbooked * tick_s, then
    frame.own += frame.unbooked
    frame.unbooked = 0
    thread.open += 1


@inlined
def _finish(thread: Any, frame: Any, out: Any, tick_s: float) -> None:
    open_steps, steps, tasks, names, steps_before, tasks_before = out
    _step(thread, frame, open_steps, END, tick_s)
    task, name = tasks[thread.tasks - tasks_before], names[thread.tasks - tasks_before]
    task.first_step, task.construct, task.depth = thread.steps, frame.construct, -1
    task.own_s, task.waiting_s = frame.own * tick_s, frame.waiting * tick_s
    task.segments = frame.segments
    name.implicit, name.creator, name.generation = frame.implicit, frame.creator, frame.generation
    for at in range(frame.base, thread.open):
        steps[thread.steps - steps_before] = open_steps[at]
        thread.steps += 1
    thread.open = frame.base
    thread.tasks += 1
    thread.top -= 1


@inlined
def _begin_implicit(
    thread: Any, frames: Records, implicits: Records, intervals: Ints, team: int
) -> None:
    implicit = implicits[thread.implicits]
    implicit.team, implicit.number, implicit.is_nested = team, intervals[team], thread.top > 0
    implicit.thread, implicit.low, implicit.high, implicit.begin = -1, 0, -1, thread.last
    implicit.started = implicit.busy = implicit.waiting = 0
    intervals[team] += 1
    _push(thread, frames, IMPLICIT, thread.implicits)
    thread.implicits += 1


@inlined
def _end_implicit(
    thread: Any, frames: Records, implicits: Records, out: Any, tick_s: float
) -> None:
    frame = frames[thread.top]
    implicit = implicits[frame.implicit]
    implicit.task, implicit.end = thread.tasks, thread.last
    _finish(thread, frame, out, tick_s)
    # A parallel region without tasks is just work to the task that opened it.
    if implicit.is_nested and implicit.thread < 0:
        frames[thread.top].unbooked += frame.own


@inlined
def _book(thread: Any, frame: Any, implicit: Any, ticks: int, doing: int) -> None:
    if doing == Role.WORK and not thread.is_between:
        frame.unbooked += ticks
        frame.segments += 1
        thread.shortest = min(thread.shortest, ticks)
    # After a task that ran at once, a profile books the way back as creation only outside tasks.
    elif doing == Role.CREATION and (frame.construct == IMPLICIT or not thread.is_between):
        frame.creation += ticks
    else:
        frame.waiting += ticks if doing > Role.CREATION else 0
        implicit.waiting += ticks
        return
    if frame.construct != IMPLICIT:
        implicit.busy += ticks


@kernel
def follow(
    events: Any,
    regions: Any,
    tick_s: float,
    state: Records,
    frames: Records,
    intervals: Ints,
    implicits: Records,
    creations: Records,
    out: Any,
) -> None:
    """Takes in a batch. Arrays need room for an entry for each event and each open task."""
    times, kinds, refs, indexes, values = events
    roles, constructs = regions
    thread, open_steps = state[0], out[0]
    if thread.top < 0:
        thread.last = times[0]
        _begin_implicit(thread, frames, implicits, intervals, -1)
    for row in range(len(times)):
        kind, frame = kinds[row], frames[thread.top]
        is_call = kind <= Kind.LEAVE
        if not (is_call or Kind.TEAM_BEGIN <= kind <= Kind.TASK_COMPLETE or kind == Kind.FLUSH):
            continue
        implicit = implicits[frame.implicit]
        role = roles[refs[row]] if is_call else Role.WORK.value
        if frame.construct == _UNNAMED and kind != Kind.FLUSH:
            if kind != Kind.ENTER or role != Role.TASK:
                thread.status = Status.MIGRATED.value
                return
            frame.construct, role = constructs[refs[row]], Role.WORK.value

        if times[row] > thread.last:
            doing = frame.doing
            # No event marks where a taskgroup's body ends and its wait begins.
            if doing == Role.WORK:
                is_fetching = frame.groups and (
                    frame.has_resumed or indexes[row] != implicit.thread
                )
                if (kind == Kind.LEAVE and role == Role.TASKGROUP) or (
                    kind == Kind.TASK_SWITCH and is_fetching
                ):
                    doing = Role.TASKGROUP.value
            _book(thread, frame, implicit, times[row] - thread.last, doing)
            thread.last = times[row]
        if kind == Kind.FLUSH:
            thread.flushed += max(values[row] - thread.last, 0)
            thread.last = max(values[row], thread.last)
            continue
        thread.is_between = frame.has_resumed = 0

        if kind == Kind.ENTER:
            if role == Role.CREATION:
                frame.doing, frame.creating, frame.creation = role, constructs[refs[row]], 0
            elif role == Role.TASKWAIT:
                frame.doing = role
                _step(thread, frame, open_steps, TASKWAIT, tick_s)
            elif role == Role.BARRIER:
                frame.doing = role
            elif role == Role.TASKGROUP:
                frame.groups += 1
                _step(thread, frame, open_steps, GROUP_BEGIN, tick_s)
            elif role == Role.TASK:
                thread.status = Status.MIGRATED.value
                return
        elif kind == Kind.LEAVE:
            if role == Role.CREATION == frame.doing and frame.creating >= 0:
                made = creations[frame.creating]
                made.count += 1
                made.ticks += frame.creation
                made.fastest = min(made.fastest, frame.creation)
            elif role == Role.TASKGROUP and frame.groups:
                frame.groups -= 1
                _step(thread, frame, open_steps, GROUP_END, tick_s)
            elif role == Role.TASKGROUP:
                # It began before a barrier, in the thread's previous implicit task.
                _step(thread, frame, open_steps, TASKWAIT, tick_s)
            if role == frame.doing:
                frame.doing = Role.WORK.value
            if role == Role.BARRIER and frame.construct == IMPLICIT:
                _end_implicit(thread, frames, implicits, out, tick_s)
                _begin_implicit(thread, frames, implicits, intervals, implicit.team)
        elif kind == Kind.TEAM_BEGIN:
            _begin_implicit(thread, frames, implicits, intervals, refs[row])
        elif kind == Kind.TEAM_END:
            if frame.construct != IMPLICIT:
                thread.status = Status.MISSING.value
                return
            if thread.top:
                _end_implicit(thread, frames, implicits, out, tick_s)
        else:
            creator, generation = indexes[row], values[row]
            is_top = generation == frame.generation and (creator == frame.creator or not generation)
            if kind == Kind.TASK_CREATE:
                if implicit.thread < 0:
                    implicit.thread, implicit.low = creator, generation
                if (
                    not implicit.high
                    < generation
                    <= min(implicit.low + 2**31 - 1, _LAST_GENERATION)
                ):
                    thread.status = Status.MISSING.value
                    return
                implicit.high = generation
                _step(thread, frame, open_steps, generation - implicit.low, tick_s)
            elif kind == Kind.TASK_SWITCH and is_top:
                frame.has_resumed = 1
            elif kind == Kind.TASK_SWITCH:
                implicit.started += 1
                thread.steals += frame.doing == Role.TASKWAIT and 0 <= implicit.thread != creator
                _push(thread, frames, _UNNAMED, frame.implicit)
                frames[thread.top].creator, frames[thread.top].generation = creator, generation
            elif is_top and generation and not frame.groups:
                _finish(thread, frame, out, tick_s)
                thread.is_between = frames[thread.top].has_resumed = 1
            else:
                thread.status = Status.MIGRATED.value
                return


@kernel
def close(tick_s: float, state: Records, frames: Records, implicits: Records, out: Any) -> None:
    """Ends the implicit tasks that are open after a thread's last event."""
    thread = state[0]
    while thread.top >= 0:
        if frames[thread.top].construct != IMPLICIT:
            thread.status = Status.MISSING.value
            return
        _end_implicit(thread, frames, implicits, out, tick_s)
