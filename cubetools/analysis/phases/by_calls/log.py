"""One location's tree of calls, as rows in the order of entry. Memory stays bounded."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Bytes, Int32s, Ints, int_record
from cubetools.formats.paraver.layout import RUNNING_STATE
from cubetools.model.trace import SCHEDULING_STATE, Batch, Kind
from cubetools.profile.region import Category, Region
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import longer
from cubetools.trace.stack import Stack, enter, leave, outermost_call

ROOM = 1 << 35
"""A call site is logged in full until its calls times the log's rows reach this."""
PRIME = 40499
"""For hashes."""
CALL = np.dtype(
    [
        ("enter", "i8"),
        ("leave", "i8"),
        ("number", "i8"),  # Among the calls of its site, which is its region and its caller's.
        ("region", "i4"),
        ("depth", "i4"),
        ("peers", "u2"),  # Hashes of its own messages.
        ("sizes", "u2"),
        ("site", "u2"),
        ("is_recursive", "?"),
    ],
    align=True,
)
Calls = NDArray[Any]
_SITE = int_record("calls last_leave thinned_from")
_FRAME = int_record("row depth site")
"""An open call. What it calls is logged at `depth`, or not at all if that is -1."""

LOGGED, SKIPPED, CLOSED = 1, 2, 4
"""What becomes of a region's calls. The callees of a closed one are not logged."""
_NO_STEPS = (Category.MEASUREMENT, Category.IDLE, Category.LOCKS, Category.CREATION)
_NEXT_CHUNK = re.compile(r"GOMP_loop_\w+_next")
_OUTPUT = re.compile(
    r"^MPI_(File_|I?Gather|I?Reduce$)|output|write|print|dump|save|checkpoint|snapshot", re.I
)


def treatment(region: Region) -> int:
    """How often a thread polls, locks, or gets a task or chunk is not the program's choice."""
    if region.is_task:
        return SKIPPED | CLOSED
    if region.paradigm == "openmp" and region.role in ("loop", "workshare", "critical sblock"):
        return LOGGED | CLOSED
    is_skipped = region == RUNNING_STATE or region.is_polling or region.category in _NO_STEPS
    return (
        SKIPPED
        if is_skipped or region == SCHEDULING_STATE or _NEXT_CHUNK.match(region.name)
        else LOGGED
    )


def is_output(region: Region) -> bool:
    """As far as its role or name tells. What is reduced or gathered to one rank gets printed."""
    return region.category == Category.IO or bool(_OUTPUT.search(region.name))


class CallLog:
    def __init__(self, treatments: Bytes, room: int = ROOM) -> None:
        self._treatments, self._room = treatments, room
        self._stack = Stack.empty(len(treatments), _FRAME)
        self._stack.frames["row"] = -1
        self._rows, self._used, self._clock = np.zeros(0, CALL), 0, 0
        self.sites = np.zeros(1 << 16, _SITE)
        """From the row `thinned_from` on, if that is not 0, only a few of its calls are logged."""
        self.spent = np.zeros(len(treatments), np.int64)
        """The exclusive ticks of each region."""

    def add(self, batch: Batch) -> None:
        if self._used + len(batch.time) > len(self._rows):
            self._rows = longer(self._rows[: self._used], 4 * (self._used + len(batch.time)))
        self._stack = self._stack.with_room(len(batch.time))
        events = batch.time, batch.kind, batch.ref, batch.index, batch.value
        self._used, self._clock = _log(
            events,
            self._treatments,
            self._room,
            self._stack,
            self.sites,
            self.spent,
            self._rows,
            self._used,
            self._clock,
        )

    def calls(self) -> Calls:
        """Calls that are still open end at the latest event."""
        rows = self._stack.frames["row"][: self._stack.depth[0] + 1]
        self._rows["leave"][rows[rows >= 0]] = self._clock
        return self._rows[: self._used]


@inlined
def _is_logged(site: Any, rows: int, room: int) -> bool:
    """Past its share of the room, a site gets 512 rows each time that its calls double."""
    if not site.thinned_from and site.calls * rows >= room:
        site.thinned_from = rows
    return bool(not site.thinned_from or (site.calls & -site.calls) << 10 > site.calls)


@kernel
def _log(
    events: tuple[Ints, Bytes, Int32s, Int32s, Ints],
    treatments: Bytes,
    room: int,
    stack: Stack,
    sites: Any,
    spent: Ints,
    rows: Any,
    used: int,
    clock: int,
) -> tuple[int, int]:
    times, kinds, refs, peers, sizes = events
    depth, frames = stack.depth[0], stack.frames
    for at, kind in enumerate(kinds):
        now, region, caller = times[at], refs[at], frames[np.uint64(depth)]
        if depth:
            spent[np.uint32(stack.regions[np.uint64(depth)])] += now - clock
        clock = now
        if kind == Kind.ENTER or kind == Kind.MARK:
            is_recursive, above = outermost_call(stack, depth, region) > 0, stack.regions[depth]
            depth, how = enter(stack, depth, region), treatments[np.uint32(region)]
            own = frames[np.uint64(depth)]
            own.row, own.site, own.depth = -1, -1, -1 if how & CLOSED else caller.depth
            if how & LOGGED and caller.depth >= 0:
                own.site = (region + above * PRIME) & 0xFFFF
                site = sites[np.uint64(own.site)]
                if _is_logged(site, used, room):
                    row = rows[np.uint64(used)]
                    row.enter, row.leave, row.number, row.site = now, now, site.calls, own.site
                    row.region, row.depth, row.is_recursive = region, caller.depth, is_recursive
                    own.row, used = used, used + 1
                own.depth = -1 if how & CLOSED or own.row < 0 else caller.depth + 1
                site.calls, site.last_leave = site.calls + 1, now
            depth -= kind == Kind.MARK
        elif kind == Kind.LEAVE:
            below = leave(stack, depth, region)
            while depth > below:
                own, depth = frames[np.uint64(depth)], depth - 1
                if own.site >= 0:
                    sites[np.uint64(own.site)].last_leave = now
                if own.row >= 0:
                    rows[np.uint64(own.row)].leave = now
        elif kind <= Kind.COLLECTIVE and caller.row >= 0:
            # Sums, since the messages of one call complete in any order.
            rows[caller.row].peers += (peers[at] + 2) * (peers[at] + PRIME)
            rows[caller.row].sizes += sizes[at] % 65521
    stack.depth[0] = depth
    return used, clock
