"""Follows what a location has open: regions, forks, teams, tasks, and measurement being off."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cubetools.formats.otf2.layout import MEASUREMENT_OFF, MEASUREMENT_ON, Record
from cubetools.runtime.kernels import inlined, kernel

Longs = NDArray[np.int64]
Event = tuple[int, Sequence[int]]
"""A record's type and fields."""

_CLOSERS = {
    Record.ENTER: Record.LEAVE,
    Record.CONTEXT_ENTER: Record.CONTEXT_LEAVE,
    Record.FORK: Record.JOIN,
    Record.OMP_FORK: Record.OMP_JOIN,
    Record.TEAM_BEGIN: Record.TEAM_END,
    Record.TASK_SWITCH: Record.TASK_COMPLETE,
}
_OPENS = -1
# By type: _OPENS, or the type that it closes, or 0.
_ROLES = np.zeros(256, np.int64)
_ROLES[list(_CLOSERS)] = _OPENS
_ROLES[list(_CLOSERS.values())] = list(_CLOSERS)


class OpenStack:
    def __init__(self) -> None:
        self._rows = np.empty((0, 4), np.int64)
        self._depth = 0
        self._is_off = False

    def follow(self, types: NDArray[np.uint8], fields: Longs) -> NDArray[np.bool_]:
        """Returns which of the events close something that is not open."""
        if len(self._rows) < self._depth + len(types):
            rows = np.empty((2 * self._depth + len(types), 4), np.int64)
            rows[: self._depth] = self._rows[: self._depth]
            self._rows = rows
        stray = np.zeros(len(types), np.bool_)
        self._depth, self._is_off = _follow(
            types, fields, self._rows, self._depth, self._is_off, stray
        )
        return stray

    def openings(self) -> list[Event]:
        """The events that lead from nothing to this state."""
        events: list[Event] = [(row[0], row[1:]) for row in self._rows[: self._depth].tolist()]
        return [*events, (Record.MEASUREMENT, [MEASUREMENT_OFF])] if self._is_off else events


def closings(openings: list[Event], thread_in: Callable[[int], int]) -> Iterator[Event]:
    """The events that undo the openings. `thread_in` gives the location's number in a team."""
    tasks = [fields for type, fields in openings if type == Record.TASK_SWITCH]
    for type, fields in reversed(openings):
        if type == Record.MEASUREMENT:
            yield type, [MEASUREMENT_ON]
            continue
        yield _CLOSERS[Record(type)], fields
        if type == Record.TASK_SWITCH:
            team = tasks.pop()[0]
            yield type, tasks[-1] if tasks and tasks[-1][0] == team else [team, thread_in(team), 0]


@inlined
def _task_below(stack: Longs, level: int) -> int:
    """The next task down from a level, within the innermost team, or -1."""
    for below in range(level - 1, -1, -1):
        if stack[below, 0] == Record.TASK_SWITCH:
            return below
        if stack[below, 0] == Record.TEAM_BEGIN:
            break
    return -1


@inlined
def _resumed(stack: Longs, depth: int, thread: int, generation: int) -> int:
    """The depth once a task that is already open runs again, or -1 for a new task.

    A thread returns to the task that it last suspended, so only the top two can be meant.
    """
    level, looked = _task_below(stack, depth), 0
    while level >= 0 and (looked < 2 or generation == 0):
        if stack[level, 2] == thread and stack[level, 3] == generation:
            return depth
        depth, level, looked = level, _task_below(stack, level), looked + 1
    return depth if generation == 0 else -1


@kernel
def _follow(
    types: NDArray[np.uint8],
    fields: Longs,
    stack: Longs,
    depth: int,
    is_off: bool,
    stray: NDArray[np.bool_],
) -> tuple[int, bool]:
    for event, type in enumerate(types):
        role = _ROLES[type]
        if role == _OPENS:
            if type == Record.TASK_SWITCH:
                resumed = _resumed(stack, depth, fields[event, 1], fields[event, 2])
                if resumed >= 0:
                    depth = resumed
                    continue
            stack[depth, 0] = type
            for field in range(3):
                stack[depth, 1 + field] = fields[event, field]
            depth += 1
        elif role:
            is_region = role == Record.ENTER or role == Record.CONTEXT_ENTER
            level = depth - 1
            while level >= 0 and (
                stack[level, 0] != role or (is_region and stack[level, 1] != fields[event, 0])
            ):
                level -= 1
            if level < 0:
                stray[event] = True
            elif is_region:
                depth = level  # Whatever is still open inside it has lost its leave.
            else:
                depth -= 1
                for inner in range(level, depth):
                    for field in range(4):
                        stack[inner, field] = stack[inner + 1, field]
        elif type == Record.MEASUREMENT:
            is_off = fields[event, 0] == MEASUREMENT_OFF
    return depth, is_off
