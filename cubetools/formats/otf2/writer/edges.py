"""The records that a window needs at its edges, for whatever a location has open there."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Bytes, Int32s, Ints, Mask
from cubetools.formats.otf2.events import EventReader
from cubetools.formats.otf2.layout import MEASUREMENT_OFF, MEASUREMENT_ON, Record, Stored, number_at
from cubetools.formats.otf2.writer.encoding import event_in, short_number
from cubetools.model.trace import Batch, Kind, Trace
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.stack import Stack, enter, leave, outermost_call

# These stand on the stack like regions, and the regions' numbers follow theirs.
_FORK, _TEAM, _TASK, _REGIONS = range(4)
_FRAME = np.dtype(
    [("row", np.int64), ("team", np.int64), ("thread", np.int64), ("generation", np.int64)]
)


class OpenRecords:
    """Follows one location's regions, forks, teams and tasks, and measurement being off."""

    def __init__(self, trace: Trace, location: int, reader: EventReader) -> None:
        self._trace, self._location, self._reader = trace, location, reader
        self._stack = Stack.empty(_REGIONS + len(trace.regions), _FRAME)
        self._stored: dict[int, bytes] = {}
        self._rows, self._is_off = 0, False

    def follow(self, batch: Batch, low: int, high: int) -> Mask:
        """Takes some rows of the reader's batch. Returns which close something that is not open."""
        stray = np.zeros(high - low, np.bool_)
        if low < high:
            self._stack = self._stack.with_room(high - low)
            columns = (batch.kind, batch.ref, batch.index, batch.value)
            rows: list[Any] = [column[low:high] for column in columns]
            self._is_off = _follow(self._stack, self._rows, self._is_off, stray, *rows)
            self._stored = {
                row: self._stored.get(row) or self._reader.stored(row - self._rows + low)
                for row in self._frames()["row"].tolist()
            }
            self._rows += high - low
        return stray

    def openings(self) -> list[Stored]:
        """The records that lead from nothing to this state."""
        order = self._reader.order
        off = [Stored(Record.MEASUREMENT, bytes([MEASUREMENT_OFF]), order)] * self._is_off
        return [event_in(stored, order) for stored in self._stored.values()] + off

    def closings(self) -> Iterator[Stored]:
        """The records that undo the openings."""
        openings = self.openings()
        tasks = [
            (team, each.body)
            for team, each in zip(self._frames()["team"].tolist(), openings, strict=False)
            if each.type == Record.TASK_SWITCH
        ]
        for type, body, order in reversed(openings):
            if type == Record.MEASUREMENT:
                yield Stored(type, bytes([MEASUREMENT_ON]), order)
            elif type in (Record.FORK, Record.OMP_FORK):
                yield Stored(type + 1, body[:1] if type == Record.FORK else b"", order)
            elif type == Record.TASK_SWITCH:
                yield Stored(Record.TASK_COMPLETE, body, order)
                team = tasks.pop()[0]
                members = self._trace.communicators[team].members
                thread = members.index(self._location) if self._location in members else 0
                implicit = (number_at(body, 0, order)[0], thread, 0)
                body = b"".join(short_number(each, order) for each in implicit)
                yield Stored(type, tasks[-1][1] if tasks and tasks[-1][0] == team else body, order)
            else:
                yield Stored(type + 1, body[: number_at(body, 0, order)[1]], order)

    def _frames(self) -> NDArray[Any]:
        return self._stack.frames[1 : self._stack.depth[0] + 1]


@inlined
def _task_from(stack: Stack, level: int) -> int:
    """The first task from a level down, within the innermost team, or 0."""
    while level and stack.regions[level] != _TASK and stack.regions[level] != _TEAM:
        level -= 1
    return level if stack.regions[level] == _TASK else 0


@inlined
def _resumed(stack: Stack, depth: int, thread: int, generation: int) -> int:
    """The depth once a task that is already open runs again, or -1 for a new task.

    A thread returns to the task that it last suspended, so only the top two can be meant.
    """
    level, looked = _task_from(stack, depth), 0
    while level and (looked < 2 or generation == 0):
        if stack.frames[level].thread == thread and stack.frames[level].generation == generation:
            return depth
        depth, level, looked = level - 1, _task_from(stack, level - 1), looked + 1
    return depth if generation == 0 else -1


@kernel
def _follow(
    stack: Stack,
    first_row: int,
    is_off: bool,
    stray: Mask,
    kinds: Bytes,
    refs: Int32s,
    indexes: Int32s,
    values: Ints,
) -> bool:
    depth = stack.depth[0]
    for at, kind in enumerate(kinds):
        if kind == Kind.ENTER:
            depth = enter(stack, depth, _REGIONS + refs[at])
            stack.frames[depth].row = first_row + at
        elif kind == Kind.LEAVE:
            below = leave(stack, depth, _REGIONS + refs[at])
            stray[at], depth = below == depth, below
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            is_off = kind == Kind.MEASUREMENT_OFF
        elif Kind.FORK <= kind <= Kind.TASK_COMPLETE and kind != Kind.TASK_CREATE:
            what = _FORK if kind <= Kind.JOIN else _TEAM if kind <= Kind.TEAM_END else _TASK
            if what == _TASK and refs[at] < 0:
                continue  # OTF2 1.0's tasks have no team, and so no implicit task to return to.
            resumed = (
                _resumed(stack, depth, indexes[at], values[at]) if kind == Kind.TASK_SWITCH else -1
            )
            if resumed >= 0:
                depth = resumed
            elif kind == Kind.FORK or kind == Kind.TEAM_BEGIN or kind == Kind.TASK_SWITCH:
                depth = enter(stack, depth, what)
                frame = stack.frames[depth]
                frame.row, frame.team = first_row + at, refs[at]
                frame.thread, frame.generation = indexes[at], values[at]
            elif outermost_call(stack, depth, what):
                # Unlike a leave, this ends nothing inside: tools put it before or after the leaves.
                top, depth = depth, leave(stack, depth, what)
                for inner in range(depth + 2, top + 1):
                    depth = enter(stack, depth, stack.regions[inner])
                    stack.frames[depth] = stack.frames[inner]
            else:
                stray[at] = True
    stack.depth[0] = depth
    return is_off
