"""The records that a window needs at its edges, for whatever a location has open there."""

from collections.abc import Iterator

import numpy as np

from cubetools.arrays import Mask
from cubetools.formats.otf2.events import EventReader
from cubetools.formats.otf2.layout import MEASUREMENT_OFF, MEASUREMENT_ON, Record, Stored, number_at
from cubetools.formats.otf2.writer.encoding import short_number
from cubetools.model.trace import Batch, Kind, Trace
from cubetools.runtime.kernels import lean_kernel
from cubetools.trace.nesting import follow, nothing_open
from cubetools.trace.stack import Stack

_CLOSING = Kind.LEAVE.value, Kind.JOIN.value, Kind.TEAM_END.value, Kind.TASK_COMPLETE.value


class OpenRecords:
    """Follows one location's regions, forks, teams and tasks, and measurement being off."""

    def __init__(self, trace: Trace, location: int, reader: EventReader) -> None:
        self._trace, self._location, self._reader = trace, location, reader
        self._stack = nothing_open(len(trace.regions))
        self._records: dict[int, Stored] = {}
        """By row, counted from the location's first."""
        self._rows, self._is_off = 0, False

    def follow(self, batch: Batch, low: int, high: int) -> Mask:
        """Takes some rows of the reader's batch. Returns which close something that is not open."""
        stray = np.zeros(high - low, np.bool_)
        if low < high:
            stack = self._stack = self._stack.with_room(high - low)
            first, self._rows = self._rows - low, self._rows + high - low
            self._is_off = _follow(stack, batch, low, first, self._is_off, stray)
            self._records = {
                row: self._records.get(row) or self._reader.record(row - first)
                for row in stack.frames["row"][1 : stack.depth[0] + 1].tolist()
            }
        return stray

    def openings(self) -> list[Stored]:
        """The records that lead from nothing to this state."""
        off = Stored(Record.MEASUREMENT, bytes([MEASUREMENT_OFF]), self._reader.order)
        return [*self._records.values(), off] if self._is_off else [*self._records.values()]

    def closings(self) -> Iterator[Stored]:
        """The records that undo the openings."""
        if self._is_off:
            yield Stored(Record.MEASUREMENT, bytes([MEASUREMENT_ON]), self._reader.order)
        records = list(self._records.values())
        while records:
            depth, (type, body, order) = len(records), records.pop()
            if type in (Record.FORK, Record.OMP_FORK):
                yield Stored(type + 1, body[:1] if type == Record.FORK else b"", order)
            elif type == Record.TASK_SWITCH:
                yield Stored(Record.TASK_COMPLETE, body, order)
                members = self._trace.communicators[self._stack.frames["ref"][depth]].members
                thread = members.index(self._location) if self._location in members else 0
                implicit = (number_at(body, 0, order)[0], thread, 0)
                body = b"".join(short_number(each, order) for each in implicit)
                # The thread returns to the task that it suspended, if that is in the same team.
                outer = [each for each in records if each.type in (type, Record.TEAM_BEGIN)]
                yield outer[-1] if outer and outer[-1].type == type else Stored(type, body, order)
            else:
                yield Stored(type + 1, body[: number_at(body, 0, order)[1]], order)


@lean_kernel
def _follow(stack: Stack, batch: Batch, low: int, first: int, is_off: bool, stray: Mask) -> bool:
    """Takes as many rows as `stray` has, and numbers them as if the batch began with `first`."""
    depth = stack.depth[0]
    for row in range(low, low + len(stray)):
        kind = batch.kind[np.uint64(row)]
        # OTF2 1.0's tasks have no team, and so no implicit task to return to.
        is_old_task = Kind.TASK_SWITCH <= kind <= Kind.TASK_COMPLETE and batch.ref[row] < 0
        if kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            is_off = kind == Kind.MEASUREMENT_OFF
        elif kind != Kind.PARAMETER and not is_old_task:
            before, depth = depth, follow(stack, depth, batch, row)
            if depth > before:
                stack.frames[np.uint64(depth)].row = first + row
            elif depth == before:
                stray[row - low] = kind in _CLOSING
    stack.depth[0] = depth
    return is_off
