"""Follows what a location has open: calls, their parameters, forks, teams and tasks.

A window of a trace, whether it is analysed or written out, opens these at its start and closes
them at its end. What opens each is closed by the next `Kind`, such as FORK by JOIN.
"""

import numpy as np

from cubetools.arrays import int_record
from cubetools.model.trace import Batch, Kind
from cubetools.runtime.kernels import inlined
from cubetools.trace.stack import Stack, enter, leave, remove

_FRAME = int_record("kind ref index value row")
"""The event that opened it, and room for the caller to note its row."""
_CALLS = len(Kind)
"""A call stands on the stack under this plus its region, and anything else under its kind."""
_OPENING = Kind.FORK.value, Kind.TEAM_BEGIN.value, Kind.TASK_SWITCH.value, Kind.PARAMETER.value


def nothing_open(regions: int) -> Stack:
    return Stack.empty(_CALLS + regions, _FRAME)


@inlined
def running_task(stack: Stack, level: int) -> int:
    """The first task from a level down, within the innermost team, or 0."""
    while level and stack.regions[level] not in (Kind.TASK_SWITCH.value, Kind.TEAM_BEGIN.value):
        level -= 1
    return level if stack.regions[level] == Kind.TASK_SWITCH else 0


@inlined
def _resumed(stack: Stack, depth: int, thread: int, generation: int) -> int:
    """The depth once a task that is already open runs again, or -1 for a new task.

    A thread returns to its implicit task, or to the one that it suspended last.
    """
    task, looked = running_task(stack, depth), 0
    while task and (looked < 2 or generation == 0):
        if stack.frames[task].index == thread and stack.frames[task].value == generation:
            return depth
        depth, task, looked = task - 1, running_task(stack, task - 1), looked + 1
    return depth if generation == 0 else -1


@inlined
def follow(stack: Stack, depth: int, batch: Batch, row: int) -> int:
    """The depth after an event."""
    at = np.uint64(row)
    kind, ref, index, value = batch.kind[at], batch.ref[at], batch.index[at], batch.value[at]
    if kind == Kind.LEAVE:
        return leave(stack, depth, _CALLS + ref)
    if kind == Kind.JOIN or kind == Kind.TEAM_END or (kind == Kind.TASK_COMPLETE and value):
        # Unlike a leave, this ends nothing inside: tools put it before or after the leaves.
        return remove(stack, depth, kind - 1)
    resumed = _resumed(stack, depth, index, value) if kind == Kind.TASK_SWITCH else -1
    if resumed >= 0:
        return resumed
    if kind == Kind.ENTER:
        depth = enter(stack, depth, _CALLS + ref)
    elif kind in _OPENING:
        depth = enter(stack, depth, kind)
    else:
        return depth
    frame = stack.frames[np.uint64(depth)]
    frame.kind, frame.ref, frame.index, frame.value = kind, ref, index, value
    return depth
