"""The kernel that follows one thread's events from task to task.

A tied task runs on top of the one that it interrupts, so open tasks and their calls share one
stack. A task's steps wait in `open_steps`, and move to the output in one piece when it ends.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from cubetools.analysis.tasks.task_graph import END, GROUP_BEGIN, GROUP_END, IMPLICIT, TASKWAIT
from cubetools.arrays import Ints, int_record
from cubetools.model.trace import Kind
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.stack import Stack, enter, leave


class Role(IntEnum):
    """What a region means to the graph. It is also what an open task is busy with."""

    WORK = 0
    LIBRARY = 1
    """A call to MPI, the file system or another runtime. It is own time, but no work."""
    TASK = 2
    CREATION = 3
    LOCK = 4
    """Waiting to get one. This and all after it are no own time."""
    TASKWAIT = 5
    TASKGROUP = 6
    BARRIER = 7
    DEPEND_WAIT = 8
    """A `taskwait depend`, which waits for some children that the trace does not name."""


class Status(IntEnum):
    OK = 0
    MIGRATED = 1
    """A task was resumed out of turn, or on another thread."""
    MISSING = 2
    """A task's creation, start or end is not in the trace."""


# Times in these are ticks.
THREAD = int_record(
    "last top open steps tasks implicits is_between flushed shortest steals unstarted lock "
    "lock_region lock_caller next_snapshot snapshot_ticks snapshots open_snapshot origins"
)
"""`top` is the running task's depth on the stack, and `lock` the outermost that is held, or -1."""
FRAME = int_record(
    "outer creator generation construct implicit base doing groups has_resumed creating creation "
    "unbooked own library waiting segments"
)
IMPLICIT_TASK = int_record(
    "task first_task outer team number is_nested thread low high begin end started busy library "
    "waiting origin path_depth location"
)
"""`number` counts a team's barrier intervals. In it, the thread created `low` to `high`.

`origin` is that of its own code's last creation, or -1. It holds while `path_depth` is open.
"""
CONSTRUCT = int_record("ended library creation fastest_creation undeferred created_in")
"""`created_in` is the last taskgroup in which a task of another construct created it, or -1."""
SNAPSHOT = np.dtype(
    [
        ("is_in_team", "?"),
        ("has_created", "?"),
        ("doing", "i1"),
        ("before", "i1"),
        ("then", "i1"),
        ("construct", "i2"),
        ("region", "i4"),
        ("lock", "i4"),
        ("lock_region", "i4"),
        ("lock_caller", "i4"),
        ("unstarted", "i4"),
        ("gap_s", "f4"),
        ("left_s", "f4"),
    ]
)
"""A thread at one instant, in a gap between two events, of which some is left.

Its step lies between `before` and `then`, where 0 is a creation and `END` also a task's start.
`unstarted` counts the tasks that it created, less those that it started.
"""
_PATH_LENGTH = 16
ORIGIN = np.dtype([("implicit", "i4"), ("task", "i4"), ("path", "i4", _PATH_LENGTH)])
"""From this task on, an implicit task creates on another path: regions from the innermost on."""

NEVER = 2**62
_UNNAMED = -2
_FOLLOWED = sum(
    1 << kind
    for kind in (
        *(Kind.ENTER, Kind.LEAVE, Kind.FLUSH, Kind.LOCK_ACQUIRE, Kind.LOCK_RELEASE),
        *range(Kind.TEAM_BEGIN, Kind.TASK_COMPLETE + 1),
    )
)
_LAST_GENERATION, _MOST_SEGMENTS = 2**32 - 1, 2**31 + END


@inlined
def _push(thread: Any, stack: Stack, construct: int, implicit: int) -> Any:
    # Tasks are entered under the number after the regions'.
    top = stack.depth[0] = enter(stack, stack.depth[0], len(stack.outermost) - 1)
    frame = stack.frames[top]
    frame.outer, thread.top = thread.top, top
    frame.construct, frame.implicit, frame.base = construct, implicit, thread.open
    frame.creator = frame.generation = frame.doing = frame.groups = frame.has_resumed = 0
    frame.unbooked = frame.own = frame.library = frame.waiting = frame.segments = 0
    return frame


@inlined
def _step(thread: Any, frame: Any, out: Any, then: int) -> None:
    tick_s, open_steps, snapshots = out[:3]
    step = open_steps[np.uint64(thread.open)]
    step.own_s, step.then = frame.unbooked * tick_s, then
    frame.own += frame.unbooked
    frame.unbooked = 0
    thread.open += 1
    while thread.open_snapshot < thread.snapshots:
        snapshots[thread.open_snapshot].then = max(min(then, 0), END)
        thread.open_snapshot += 1


@inlined
def _finish(thread: Any, stack: Stack, implicit: Any, out: Any) -> None:
    tick_s, open_steps, _, steps, tasks, waiting_s, steps_before, tasks_before = out
    frame = stack.frames[np.uint64(thread.top)]
    _step(thread, frame, out, END - min(frame.segments, _MOST_SEGMENTS))
    row = np.uint64(thread.tasks - tasks_before)
    task, waiting_s[row] = tasks[row], frame.waiting * tick_s
    task.first_step, task.construct = thread.steps, frame.construct
    task.creator, task.generation = frame.creator, frame.generation
    for at in range(frame.base, thread.open):
        steps[np.uint64(thread.steps - steps_before)] = open_steps[np.uint64(at)]
        thread.steps += 1
    implicit.library += frame.library
    thread.tasks += 1
    stack.depth[0], thread.top, thread.open = thread.top - 1, frame.outer, frame.base


@inlined
def _begin_implicit(thread: Any, stack: Stack, implicits: Any, intervals: Ints, team: int) -> None:
    implicit = implicits[thread.implicits]
    implicit.team, implicit.number, implicit.is_nested = team, intervals[team], thread.top > 1
    implicit.first_task, implicit.outer = thread.tasks, stack.frames[thread.top].implicit
    implicit.thread, implicit.low, implicit.high, implicit.begin = -1, 0, -1, thread.last
    implicit.started = implicit.busy = implicit.library = implicit.waiting = 0
    implicit.origin, implicit.path_depth = -1, NEVER
    intervals[team] += 1
    _push(thread, stack, IMPLICIT, thread.implicits)
    thread.implicits += 1


@inlined
def _end_implicit(thread: Any, stack: Stack, implicit: Any, out: Any) -> None:
    frame = stack.frames[thread.top]
    implicit.task, implicit.end = thread.tasks, thread.last
    _finish(thread, stack, implicit, out)
    # A parallel region without tasks is just own time to the task that opened it.
    if implicit.is_nested and implicit.thread < 0:
        stack.frames[thread.top].unbooked += frame.own
        stack.frames[thread.top].library += frame.library


@inlined
def _take_snapshots(
    thread: Any, stack: Stack, implicit: Any, out: Any, until: int, doing: int
) -> None:
    tick_s, open_steps, snapshots = out[:3]
    frame, depth = stack.frames[thread.top], stack.depth[0]
    while thread.next_snapshot < until and thread.snapshots < len(snapshots):
        at = snapshots[thread.snapshots]
        at.is_in_team = implicit.team >= 0 and thread.next_snapshot >= thread.last
        at.has_created, at.unstarted = implicit.thread >= 0, thread.unstarted
        at.doing, at.construct = doing, frame.construct
        at.before = min(open_steps[thread.open - 1].then, 0) if thread.open > frame.base else END
        at.region = stack.regions[depth] if depth > thread.top else -1
        at.lock = thread.lock
        at.lock_region, at.lock_caller = thread.lock_region, thread.lock_caller
        at.gap_s = (until - thread.last) * tick_s
        at.left_s = (until - thread.next_snapshot) * tick_s
        thread.snapshots += 1
        thread.next_snapshot += thread.snapshot_ticks


@inlined
def _note_origin(thread: Any, stack: Stack, implicit: Any, origins: Any, generation: int) -> None:
    """A path holds each open region once, so that all levels of a recursion share one."""
    origin, length = origins[thread.origins], 0
    origin.implicit, origin.task = stack.frames[thread.top].implicit, generation
    origin.path[:] = -1
    for depth in range(stack.depth[0], thread.top, -1):
        if length < _PATH_LENGTH and stack.outermost[stack.regions[depth]] == depth:
            origin.path[length] = stack.regions[depth]
            length += 1
    implicit.path_depth = stack.depth[0]
    for at in range(_PATH_LENGTH):
        if implicit.origin < 0 or origin.path[at] != origins[implicit.origin].path[at]:
            implicit.origin = thread.origins
            thread.origins += 1
            return


@inlined
def _book(thread: Any, frame: Any, implicit: Any, ticks: int, doing: int, called: int) -> None:
    if doing == Role.WORK and not thread.is_between:
        frame.unbooked += ticks
        frame.library += ticks if called == Role.LIBRARY else 0
        frame.segments += 1
        thread.shortest = min(thread.shortest, ticks)
    # After a task that ran at once, a profile books the way back as creation only outside tasks.
    elif doing == Role.CREATION and (frame.construct == IMPLICIT or not thread.is_between):
        frame.creation += ticks
    elif doing != Role.LOCK:
        frame.waiting += ticks if doing > Role.CREATION else 0
        implicit.waiting += ticks
        return
    if frame.construct != IMPLICIT:
        implicit.busy += ticks


@kernel
def follow(events: Any, regions: Any, state: Any, stack: Stack, out: Any) -> int:
    """Takes in a batch, and gives a `Status`. Arrays need room for each event and open task."""
    times, kinds, refs, indexes, values = events
    roles, constructs = regions
    threads, intervals, implicits, by_construct, origins = state
    thread = threads[0]
    if not thread.top:
        thread.last = times[0]
        _begin_implicit(thread, stack, implicits, intervals, -1)
    for row in range(len(times)):
        kind, frame = kinds[row], stack.frames[np.uint64(thread.top)]
        is_call = kind <= Kind.LEAVE
        if not _FOLLOWED >> kind & 1:
            continue
        implicit, depth = implicits[np.uint64(frame.implicit)], stack.depth[0]
        role = roles[np.uint32(refs[row])] if is_call else Role.WORK.value
        if frame.construct == _UNNAMED and kind != Kind.FLUSH:
            if kind != Kind.ENTER or role != Role.TASK:
                return Status.MIGRATED.value
            frame.construct = constructs[refs[row]]
        elif kind == Kind.ENTER and role == Role.TASK:
            return Status.MIGRATED.value

        if times[row] > thread.last:
            doing = frame.doing
            # No event marks where a taskgroup's body ends and its wait begins.
            is_fetching = frame.groups and (frame.has_resumed or indexes[row] != implicit.thread)
            ends_group = kind == Kind.LEAVE and role == Role.TASKGROUP
            if doing == Role.WORK and (ends_group or (kind == Kind.TASK_SWITCH and is_fetching)):
                doing = Role.TASKGROUP.value
            called = roles[stack.regions[depth]] if depth > thread.top else Role.WORK.value
            if called == Role.LOCK and doing == Role.WORK:
                doing = Role.LOCK.value
            if thread.next_snapshot < times[row]:
                _take_snapshots(thread, stack, implicit, out, times[row], doing)
            _book(thread, frame, implicit, times[row] - thread.last, doing, called)
            thread.last = times[row]
        if kind == Kind.FLUSH:
            thread.flushed += max(values[row] - thread.last, 0)
            thread.last = max(values[row], thread.last)
            continue
        thread.is_between = frame.has_resumed = 0

        if kind == Kind.ENTER:
            if role <= Role.LIBRARY or role == Role.LOCK:
                stack.depth[0] = enter(stack, depth, refs[row])
            elif role == Role.CREATION:
                frame.doing, frame.creating, frame.creation = role, constructs[refs[row]], 0
            elif role == Role.TASKWAIT:
                frame.doing = role
                _step(thread, frame, out, TASKWAIT)
            elif role >= Role.BARRIER:
                frame.doing = role
            elif role == Role.TASKGROUP:
                stack.depth[0] = enter(stack, depth, refs[row])
                frame.groups += 1
                _step(thread, frame, out, GROUP_BEGIN)
        elif kind == Kind.LEAVE:
            if role <= Role.LIBRARY or role == Role.LOCK or role == Role.TASKGROUP:
                stack.depth[0] = max(leave(stack, depth, refs[row]), thread.top)
                if stack.depth[0] < implicit.path_depth:
                    implicit.path_depth = NEVER
            if role == Role.CREATION == frame.doing and frame.creating >= 0:
                made = by_construct[frame.creating]
                made.creation += frame.creation
                made.fastest_creation = min(made.fastest_creation, frame.creation)
                if frame.groups and frame.construct != frame.creating:
                    made.created_in = stack.regions[depth]
            elif role == Role.TASKGROUP:
                # One that is not open began before a barrier, in the previous implicit task.
                _step(thread, frame, out, GROUP_END if frame.groups else TASKWAIT)
                frame.groups = max(frame.groups - 1, 0)
            if role == frame.doing:
                frame.doing = Role.WORK.value
            if role == Role.BARRIER and frame.construct == IMPLICIT:
                _end_implicit(thread, stack, implicit, out)
                _begin_implicit(thread, stack, implicits, intervals, implicit.team)
        elif kind == Kind.LOCK_ACQUIRE:
            if thread.lock < 0:
                thread.lock = indexes[row]
                thread.lock_region = stack.regions[depth] if depth > thread.top else -1
                thread.lock_caller = stack.regions[depth - 1] if depth > thread.top + 1 else -1
        elif kind == Kind.LOCK_RELEASE:
            thread.lock = -1 if thread.lock == indexes[row] else thread.lock
        elif kind == Kind.TEAM_BEGIN:
            _begin_implicit(thread, stack, implicits, intervals, refs[row])
        elif kind == Kind.TEAM_END:
            if frame.construct != IMPLICIT:
                return Status.MISSING.value
            if frame.outer:
                _end_implicit(thread, stack, implicit, out)
        else:
            creator, generation = indexes[row], values[row]
            is_top = generation == frame.generation and (creator == frame.creator or not generation)
            if kind == Kind.TASK_CREATE:
                if implicit.thread < 0:
                    implicit.thread, implicit.low = creator, generation
                last = min(implicit.low + 2**31 - 1, _LAST_GENERATION)
                if not implicit.high < generation <= last:
                    return Status.MISSING.value
                implicit.high = generation
                thread.unstarted += 1
                if frame.construct == IMPLICIT and implicit.path_depth == NEVER:
                    _note_origin(thread, stack, implicit, origins, generation - implicit.low)
                _step(thread, frame, out, generation - implicit.low)
            elif kind == Kind.TASK_SWITCH and is_top:
                frame.has_resumed = 1
            elif kind == Kind.TASK_SWITCH:
                implicit.started += 1
                thread.unstarted -= 1
                if frame.doing == Role.CREATION and frame.creating >= 0:
                    by_construct[frame.creating].undeferred += 1
                thread.steals += frame.doing == Role.TASKWAIT and 0 <= implicit.thread != creator
                started = _push(thread, stack, _UNNAMED, frame.implicit)
                started.creator, started.generation = creator, generation
            elif is_top and generation and not frame.groups:
                by_construct[frame.construct].ended += 1
                by_construct[frame.construct].library += frame.library
                _finish(thread, stack, implicit, out)
                thread.is_between = stack.frames[thread.top].has_resumed = 1
            else:
                return Status.MIGRATED.value
    return Status.OK.value


@kernel
def close(threads: Any, implicits: Any, stack: Stack, out: Any) -> int:
    """Ends the implicit tasks that are open after a thread's last event."""
    thread = threads[0]
    while thread.top:
        frame = stack.frames[thread.top]
        if frame.construct != IMPLICIT:
            return Status.MISSING.value
        _end_implicit(thread, stack, implicits[frame.implicit], out)
    return Status.OK.value
