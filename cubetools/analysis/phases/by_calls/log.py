"""One location's tree of calls, as rows in the order of entry. Memory stays bounded."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Bytes, int_record, with_room
from cubetools.formats.paraver.layout import USER_EVENT
from cubetools.model.trace import RUNNING_STATE, SCHEDULING_STATE, Batch, Kind
from cubetools.profile.region import Category, Region
from cubetools.runtime.kernels import inlined, lean_kernel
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

LOGGED, CLOSED, FUNCTION, OUTPUT, STARTS_MESSAGE, MPI, MARK, STARTUP = (1 << at for at in range(8))
"""A region's traits. What a closed one calls is not logged. A mark is a user's event."""
_NO_STEPS = (Category.MEASUREMENT, Category.IDLE, Category.LOCKS, Category.CREATION)
_STATES = (RUNNING_STATE, SCHEDULING_STATE)
_CLOSED_ROLES = ("loop", "workshare", "critical sblock")
_NEXT_CHUNK = re.compile(r"GOMP_loop_\w+_next")
_OUTPUT = re.compile(
    r"^MPI_(File_|I?Gather|I?Reduce$)|output|write|print|dump|save|checkpoint|snapshot", re.I
)


def traits_of(region: Region) -> int:
    name, category, is_state = region.name, region.category, region in _STATES
    # How often a thread polls, locks, or gets a task or chunk is not the program's choice.
    is_scheduled = region.is_task or region.is_polling or _NEXT_CHUNK.match(name)
    traits = {
        LOGGED: not (is_scheduled or is_state or category in _NO_STEPS),
        CLOSED: region.is_task or (region.paradigm == "openmp" and region.role in _CLOSED_ROLES),
        FUNCTION: category == Category.WORK and not is_state,
        # What is reduced or gathered to one rank gets printed.
        OUTPUT: category == Category.IO or _OUTPUT.search(name),
        STARTS_MESSAGE: name.startswith(("MPI_I", "MPI_Start", "Immediate")),
        MPI: category == Category.MPI,
        MARK: region.role == USER_EVENT,
        STARTUP: category == Category.STARTUP,
    }
    return sum(trait for trait, holds in traits.items() if holds)


class CallLog:
    def __init__(self, traits: Bytes) -> None:
        self._traits, self._stack = traits, Stack.empty(len(traits), _FRAME)
        self._stack.frames["row"] = -1
        self._rows, self._used, self._clock = np.zeros(0, CALL), 0, 0
        self.sites = np.zeros(1 << 16, _SITE)
        """From the row `thinned_from` on, if that is not 0, only a few of its calls are logged."""
        self.spent = np.zeros(len(traits), np.int64)
        """The exclusive ticks of each region."""

    def add(self, batch: Batch) -> None:
        self._rows = with_room(self._rows, self._used, len(batch.time))
        self._stack = self._stack.with_room(len(batch.time))
        tables = self._traits, self._stack, self.sites, self.spent, self._rows
        self._used, self._clock = _log(batch, tables, ROOM, self._used, self._clock)

    def calls(self) -> Calls:
        """Calls that are still open end at the latest event."""
        rows = self._stack.frames["row"][: self._stack.depth[0] + 1]
        self._rows["leave"][rows[rows >= 0]] = self._clock
        return self._rows[: self._used]


@inlined
def _is_logged(site: Any, rows: int, room: int) -> bool:
    """Past its share of the room, a site gets 512 rows each time that its calls double.

    Those are the calls whose numbers have at most ten binary digits before their trailing zeros.
    """
    if not site.thinned_from and site.calls * rows >= room:
        site.thinned_from = rows
    return bool(not site.thinned_from or (site.calls & -site.calls) << 10 > site.calls)


@lean_kernel
def _log(batch: Batch, tables: Any, room: int, used: int, clock: int) -> tuple[int, int]:
    traits, stack, sites, spent, rows = tables
    depth, frames = stack.depth[0], stack.frames
    for at, kind in enumerate(batch.kind):
        now, region, caller = batch.time[at], batch.ref[at], frames[np.uint64(depth)]
        if depth:
            spent[np.uint32(stack.regions[np.uint64(depth)])] += now - clock
        clock = now
        if kind == Kind.ENTER or kind == Kind.MARK:
            is_recursive, above = outermost_call(stack, depth, region) > 0, stack.regions[depth]
            depth, how = enter(stack, depth, region), traits[np.uint32(region)]
            own = frames[np.uint64(depth)]
            own.row, own.site, own.depth = -1, -1, -1 if how & CLOSED else caller.depth
            if how & LOGGED and caller.depth >= 0:
                own.site = (region + above * PRIME) & 0xFFFF
                site = sites[np.uint64(own.site)]
                if _is_logged(site, used, room):
                    row = rows[np.uint64(used)]
                    row.enter, row.leave, row.number, row.site = now, now, site.calls, own.site
                    row.region, row.depth, row.is_recursive = region, caller.depth, is_recursive
                    row.peers, row.sizes, own.row, used = 0, 0, used, used + 1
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
            rows[caller.row].peers += (batch.index[at] + 2) * (batch.index[at] + PRIME)
            rows[caller.row].sizes += batch.value[at] % 65521
    stack.depth[0] = depth
    return used, clock
