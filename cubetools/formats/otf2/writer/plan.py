"""Decides what a window of an OTF2 trace needs added, and which of its events must go."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Int32s
from cubetools.formats.otf2.events import EventReader, Otf2Part
from cubetools.formats.otf2.layout import ByteOrder, Record, Stored
from cubetools.formats.otf2.writer.edges import OpenRecords
from cubetools.model.trace import Batch, Kind, Trace, Window
from cubetools.trace.matching import IS_IN_OPERATION, OperationLog, Queues, match
from cubetools.trace.paths import Records
from cubetools.workers import Workers

_PAIRS = {
    Record.RMA_COLLECTIVE_BEGIN: Record.RMA_COLLECTIVE_END,
    Record.THREAD_BEGIN: Record.THREAD_END,
    Record.PROGRAM_BEGIN: Record.PROGRAM_END,
}
_NO_PARADIGM = 256
_KEPT = np.dtype(
    [("kind", "u1"), ("is_whole", "?"), ("start", "i4"), ("queue", "i4"), ("time", "i8")]
)


@dataclass
class Plan:
    """What to write for one location."""

    location: int
    order: ByteOrder = "little"
    chunk: tuple[int, int] | None = None
    """The first that reaches the window, as in `EventReader.chunk`."""
    openings: list[Stored] = field(default_factory=list)
    closings: list[Stored] = field(default_factory=list)
    dropped: Int32s = field(default_factory=lambda: np.empty(0, np.int32))
    """Rows, counted from the window's first, in rising order."""


class _Scan(NamedTuple):
    plan: Plan
    """It drops every event of an operation, until it is known which of those stay."""
    their_starts: Int32s
    """For each dropped event, the row at which its operation starts."""
    operations: Records
    queues: Queues


def plan_window(
    trace: Trace, window: Window, parts: list[Otf2Part], workers: Workers
) -> list[list[Plan]]:
    """The plans of each part."""
    found = list(workers.map(partial(_scan_part, trace, window), parts, "Finding the window"))
    scans = list(chain.from_iterable(found))
    numbers = match(trace, [scan.queues for scan in scans])
    is_broken = np.zeros(numbers.max(initial=0) + 2, np.bool_)
    is_whole = np.concatenate([scan.operations["is_whole"] for scan in scans])
    is_broken[-1] = is_broken[numbers[~is_whole]] = True
    for scan in scans:
        own, (mine, numbers) = scan.operations, np.split(numbers, [len(scan.operations)])
        is_local = (own["kind"] == Kind.LOCK_ACQUIRE) | (own["kind"] == Kind.REQUEST_CANCEL)
        kept = own["start"][own["is_whole"] & (is_local | ~is_broken[mine])]
        scan.plan.dropped = scan.plan.dropped[~np.isin(scan.their_starts, kept)]
    return [[scan.plan for scan in some] for some in found]


def _scan_part(trace: Trace, window: Window, part: Otf2Part) -> list[_Scan]:
    reader = EventReader(part)
    return [_scan(trace, window, reader, location) for location in part.locations]


def _scan(trace: Trace, window: Window, reader: EventReader, location: int) -> _Scan:
    """Reads from the location's start, since no index tells what is open in the window."""
    plan, opened = Plan(location), OpenRecords(trace, location, reader)
    log, rows = OperationLog(trace, window.start, window.stop, _KEPT), 0
    dropped, their_starts = [plan.dropped], [plan.dropped]
    for batch in reader.batches(location):
        plan.order, (low, high) = reader.order, window.rows(batch)
        _treat_pairs_as_locks(batch)
        # Rows count from the window's first, with -1 for any before it.
        starts = log.add(batch, np.arange(rows - low, rows - low + len(batch.time)).clip(-1))
        opened.follow(batch, 0, low)
        if low == len(batch.time):
            continue
        if plan.chunk is None:
            plan.chunk, plan.openings = reader.chunk, opened.openings()
        is_stray = opened.follow(batch, low, high)
        own = np.flatnonzero(is_stray | IS_IN_OPERATION[batch.kind[low:high]])
        dropped.append((rows + own).astype(np.int32))
        their_starts.append(starts[low + own].astype(np.int32))
        rows += high - low
        if high < len(batch.time) and not log.needs_later_events:
            break
    # A location that ended before the window has nothing open in it, whatever leaves it lacks.
    plan.closings = list(opened.closings()) if plan.chunk else []
    plan.dropped = np.concatenate(dropped)
    return _Scan(plan, np.concatenate(their_starts), *log.finish())


def _treat_pairs_as_locks(batch: Batch) -> None:
    """The other records that come in pairs are also kept together or not at all."""
    others = np.flatnonzero(batch.kind == Kind.OTHER.value)
    types = batch.index[others]
    for begin, end in _PAIRS.items() if len(others) else ():
        for type, kind in ((begin, Kind.LOCK_ACQUIRE), (end, Kind.LOCK_RELEASE)):
            rows = others[types == type]
            batch.kind[rows], batch.index[rows], batch.tag[rows] = kind, begin, _NO_PARADIGM
