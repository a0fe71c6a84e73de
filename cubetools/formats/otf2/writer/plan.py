"""Decides what a window of an OTF2 trace needs added, and which of its events must go."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Int32s, Ints, Mask
from cubetools.formats.otf2.events import EventReader, Otf2Part
from cubetools.formats.otf2.layout import ByteOrder, Record, Stored
from cubetools.formats.otf2.writer.edges import OpenRecords
from cubetools.formats.window import Window
from cubetools.model.trace import Batch, Kind, Trace
from cubetools.trace.matching import (
    IS_IN_OPERATION,
    OperationLog,
    Operations,
    Queues,
    match,
    number_rows,
    queue_keys,
)
from cubetools.workers import Workers

_PAIRS = (
    (Record.RMA_COLLECTIVE_BEGIN, Record.RMA_COLLECTIVE_END),
    (Record.THREAD_BEGIN, Record.THREAD_END),
    (Record.PROGRAM_BEGIN, Record.PROGRAM_END),
)
_NO_PARADIGM = 256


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
    queues: Queues
    starts: Int32s
    """For each operation, like the next two."""
    is_whole: Mask
    is_local: Mask
    """It has no counterpart on another location."""


class _WindowLog(OperationLog):
    """Keeps a quarter of each operation, since a window of long iterations has millions."""

    def __init__(self, trace: Trace, window: Window) -> None:
        super().__init__(trace, window.start, window.stop)
        self.first_event = 0
        self._columns: list[list[Any]] = [[], [], [], [], [], []]

    def _keep(self, own: Operations, rows: Ints) -> None:
        rows = rows[own["time"][rows] < self._stop]
        queue, keys = number_rows(queue_keys(own, rows))
        is_inside, known = own["time"][rows] >= self._start, sum(map(len, self._earlier))
        self._earlier_keys.append(keys)
        self._earlier.append(np.bincount(queue[~is_inside], minlength=len(keys)))
        own = own.take(rows[is_inside])
        is_whole = (own["start_event"] >= 0) & (own["start_time"] >= self._start)
        is_whole &= (own["end_event"] >= 0) & (own["end_time"] < self._stop)
        is_local = np.isin(own["kind"], (Kind.LOCK_ACQUIRE, Kind.REQUEST_CANCEL))
        starts = self.rows(own["start_event"])
        queues = (known + queue[is_inside]).astype(np.int32)
        kept = own["order"].copy(), queues, own["time"].copy(), starts, is_whole, is_local
        for column, values in zip(self._columns, kept, strict=True):
            column.append(values)

    def rows(self, events: Ints) -> Int32s:
        """Counted from the window's first, with -1 for any before it."""
        return (events - self.first_event).clip(-1).astype(np.int32)

    def columns(self) -> tuple[Queues, Int32s, Mask, Mask]:
        self._linker.finish()
        order = np.concatenate(self._columns.pop(0)).argsort(kind="stable")
        queue, time, *rest = (np.concatenate(self._columns.pop(0))[order] for _ in range(5))
        numbers, keys = number_rows(np.concatenate(self._earlier_keys))
        earlier = np.bincount(numbers, np.concatenate(self._earlier), len(keys)).astype(np.int64)
        return (
            Queues(keys, earlier, numbers.astype(np.int32)[queue], time),
            rest[0],
            rest[1],
            rest[2],
        )


def plan_window(
    trace: Trace, window: Window, parts: list[Otf2Part], workers: Workers
) -> list[list[Plan]]:
    """The plans of each part."""
    found = list(workers.map(partial(_scan_part, trace, window), parts, "Finding the window"))
    scans = list(chain.from_iterable(found))
    numbers = match(trace, [scan.queues for scan in scans])
    is_broken = np.zeros(numbers.max(initial=0) + 2, np.bool_)
    is_broken[-1] = is_broken[numbers[~np.concatenate([scan.is_whole for scan in scans])]] = True
    for scan in scans:
        own, numbers = numbers[: len(scan.starts)], numbers[len(scan.starts) :]
        kept = scan.starts[scan.is_whole & (scan.is_local | ~is_broken[own])]
        scan.plan.dropped = scan.plan.dropped[~np.isin(scan.their_starts, kept)]
    return [[scan.plan for scan in some] for some in found]


def _scan_part(trace: Trace, window: Window, part: Otf2Part) -> list[_Scan]:
    reader = EventReader(part)
    return [_scan(trace, window, reader, location) for location in part.locations]


def _scan(trace: Trace, window: Window, reader: EventReader, location: int) -> _Scan:
    """Reads from the location's start, since no index tells what is open in the window."""
    plan, opened = Plan(location), OpenRecords(trace, location, reader)
    log, rows = _WindowLog(trace, window), 0
    dropped, their_starts = [plan.dropped], [plan.dropped]
    for batch in reader.batches(location):
        plan.order, (low, high) = reader.order, window.rows(batch.time)
        _treat_pairs_as_locks(batch)
        log.first_event += low
        starts = log.add(batch)
        opened.follow(batch, 0, low)
        if low == len(batch.time):
            continue
        if plan.chunk is None:
            plan.chunk, plan.openings = reader.chunk, opened.openings()
        own = np.flatnonzero(
            opened.follow(batch, low, high) | IS_IN_OPERATION[batch.kind[low:high]]
        )
        dropped.append((rows + own).astype(np.int32))
        their_starts.append(log.rows(starts[low + own]))
        rows += high - low
        if high < len(batch.time) and not log.needs_later_events:
            break
    # A location that ended before the window has nothing open in it, whatever leaves it lacks.
    plan.closings = list(opened.closings()) if plan.chunk else []
    plan.dropped = np.concatenate(dropped)
    return _Scan(plan, np.concatenate(their_starts), *log.columns())


def _treat_pairs_as_locks(batch: Batch) -> None:
    """The other records that come in pairs are also kept together or not at all."""
    others = np.flatnonzero(batch.kind == Kind.OTHER.value)
    for begin, end in _PAIRS if len(others) else ():
        rows = others[(batch.index[others] == begin) | (batch.index[others] == end)]
        batch.kind[rows] = np.where(
            batch.index[rows] == begin, Kind.LOCK_ACQUIRE, Kind.LOCK_RELEASE
        )
        batch.index[rows], batch.tag[rows] = begin, _NO_PARADIGM
