"""Reads a trace once, into its profile and the steps and operations of all its locations."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints, int_record
from cubetools.errors import InputError
from cubetools.model.trace import Batch, Kind, Location, Trace
from cubetools.profile.categories import spinning_functions
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region
from cubetools.runtime.kernels import kernel
from cubetools.trace.matching import OperationLog
from cubetools.trace.metrics import MetricFold, Sums
from cubetools.trace.paths import Records, longer
from cubetools.trace.teams import CallPaths
from cubetools.trace.to_profile import metric_fold, profile_of
from cubetools.trace.waits.calls import call_of
from cubetools.trace.waits.steps import Reading, StepFold
from cubetools.workers import Workers

_END = np.dtype([("start", "i4"), ("end", "i4"), ("queue", "i4"), ("time", "i8")])
_OPERATION: Any = np.dtype(
    [
        *_END.descr,
        *((name, "i4") for name in ("order", "peer")),
        *((name, "i8") for name in ("end_time", "bytes")),
        ("bytes_received", "?"),
    ]
)
"""Both are parts of `matching.OPERATION`, in which `start` and `end` are steps or -1."""
_AMOUNT = int_record("messages bytes")
_SIZES = 64
_MOST_ROWS = 2**31 - 1
_NUMBERED = {
    "place": "places",
    "first_time": "times",
    "queue": "keys",
    **dict.fromkeys(("step", "start", "end"), "steps"),
}
"""The fields that count a location's rows, and of which table."""
_Tables = dict[str, Any]


@dataclass(eq=False)
class Timelines:
    """In each table, one location's rows follow another's."""

    trace: Trace
    profile: Profile
    steps: Records
    times: Records
    team_steps: Records
    ends: Records
    """The sends and the receives."""
    collectives: Records
    locks: Records
    arrivals: Ints
    """For each receive in Paraver: its location, and when it was posted and completed."""
    keys: Ints
    """For each queue, as in `matching.Queues`."""
    sent: Ints
    """For each queue, its messages in the window and their bytes."""
    sizes: Ints
    """The same for each location with events, by the number of binary digits in a size."""
    open_calls: Ints
    """For each such location, how many calls were never left."""
    first_step: Ints
    """For each location, and one more."""
    location: Int32s
    node: Int32s
    """Both by place. A path without time in the window has the node -1."""


class _Log(OperationLog):
    """Messages are many, so it keeps little of each, and counts their bytes at once."""

    def __init__(self, trace: Trace, reading: Reading) -> None:
        super().__init__(trace, fields=_END)
        self.reading, self.others = reading, [np.zeros(0, _OPERATION)]
        self.sent, self.sizes = np.zeros(0, _AMOUNT), np.zeros(_SIZES, _AMOUNT)

    def look_at(self, operations: Records, rows: Ints) -> None:
        if len(self.sent) < self.queues.size[0]:
            self.sent = longer(self.sent, 2 * self.queues.size[0])
        window = self.reading.start, self.reading.end
        if len(others := _count_sends(operations, rows, *window, self.sent, self.sizes)):
            self.others.append(operations.take(others)[[*_OPERATION.names]].astype(_OPERATION))


@kernel
def _count_sends(operations: Any, rows: Ints, start: int, end: int, sent: Any, sizes: Any) -> Ints:
    """Returns the rows of collectives and locks."""
    count = 0
    for row in rows:
        own = operations[row]
        if own.kind == Kind.SEND and start < own.time < end:
            size, digits = max(own.bytes, 0), 0
            while size >> digits:
                digits += 1
            for amount in (sent[own.queue], sizes[digits]):
                amount.messages += 1
                amount.bytes += size
        elif own.kind == Kind.COLLECTIVE or own.kind == Kind.LOCK_ACQUIRE:
            rows[count], count = row, count + 1
    return rows[:count]


class _Fold:
    def __init__(
        self,
        trace: Trace,
        reading: Reading,
        start_sums: Callable[[Location], MetricFold] | None,
        location: Location,
    ) -> None:
        self._log = _Log(trace, reading)
        self._steps = StepFold(reading._replace(is_worker=location.thread > 0))
        self._sums = start_sums(location) if start_sums else None
        self._arrivals = [np.zeros((0, 3), np.int64)]

    def add(self, batch: Batch, paths: Int32s, count: int) -> None:
        if self._sums:
            self._sums.add(batch, paths, count)
        self._log.add(batch, self._steps.add(batch, paths, count))
        if self._log.reading.is_paraver:
            columns = batch.receiver, batch.posted, batch.arrival
            self._arrivals.append(np.column_stack(columns)[batch.kind == Kind.SEND])

    def finish(self, times: Records) -> tuple[_Tables, Sums | None]:
        own, (keys, *_) = self._log.finish()
        others, kind = np.concatenate(self._log.others), keys[:, 1]
        others = others.take(others["order"].argsort(kind="stable"))
        is_end = ((kind == Kind.SEND) | (kind == Kind.RECEIVE))[own["queue"]]
        return {
            **self._steps.finish(),
            "ends": own if is_end.all() else own.compress(is_end),
            "collectives": others.compress((kind == Kind.COLLECTIVE)[others["queue"]]),
            "locks": others.compress((kind == Kind.LOCK_ACQUIRE)[others["queue"]]),
            "arrivals": np.concatenate(self._arrivals),
            "keys": keys,
            "sent": longer(self._log.sent[: len(keys)], len(keys)).view(np.int64).reshape(-1, 2),
            "sizes": self._log.sizes.view(np.int64).reshape(1, -1, 2),
        }, self._sums.finish(times) if self._sums else None


def read_timelines(
    window: Trace, workers: Workers, spinning: Set[Region] = frozenset()
) -> Timelines:
    """A trace whose profile shows `spinning` functions is read again."""
    if window.narrowing.root is not None:
        raise InputError(
            "What a region waits for lies outside it, so waits cannot be narrowed to one. "
            "Give --phase, or --from and --to."
        )
    trace = window.whole or window
    is_paraver = trace.format == "paraver"
    calls = np.array([call_of(region, is_paraver) for region in trace.regions], np.uint8)
    first, last = (window.start, window.end) if window.whole else (trace.start - 1, trace.end + 1)
    spins = np.array([each in spinning or each.is_polling for each in trace.regions], bool)
    reading = Reading(calls, spins, int(first), int(last), int(trace.end + 1), is_paraver)
    # A window's profile takes a pass of its own.
    start = partial(_Fold, trace, reading, None if window.whole else metric_fold(trace))
    paths, found = CallPaths(trace), {}

    def sums() -> Iterator[tuple[int, Int32s, Sums]]:
        for location, numbers, (tables, own) in paths.fold(start, workers):
            found[location], tables["places"] = tables, numbers
            if own:
                yield location, numbers, own
        if window.whole:
            yield from paths.fold(metric_fold(window), workers, window)

    profile, node_of = profile_of(window, paths, sums())
    if not spinning and (spinning := spinning_functions(profile)):
        found.clear()
        return read_timelines(window, workers, spinning)
    # For each table, where each location's rows begin.
    starts = {name: np.zeros(len(trace.locations) + 1, np.int64) for name in found[min(found)]}
    for name, rows in starts.items():
        rows[np.add(list(found), 1)] = [len(each[name]) for each in found.values()]
        rows.cumsum(out=rows)
    if max(rows[-1] for rows in starts.values()) > _MOST_ROWS:
        raise InputError(f"{trace.path} has too many messages. Cut it with `phases --cut`.")
    joined = Workers(workers.jobs).map(partial(_join, found, starts), list(starts), "Joining")
    tables = dict(zip(starts, joined, strict=True))
    return Timelines(
        window,
        profile,
        first_step=starts["steps"],
        location=np.arange(len(trace.locations), dtype=np.int32).repeat(np.diff(starts["places"])),
        node=node_of[tables.pop("places")].astype(np.int32),
        **tables,
    )


def _join(found: dict[int, _Tables], starts: dict[str, Ints], name: str) -> Any:
    """One table of all locations. Each piece is freed as it is copied."""
    rows, empty = starts[name], found[min(found)][name][:0].copy()
    whole = np.empty((rows[-1], *empty.shape[1:]), empty.dtype)
    for at, tables in found.items():
        whole[rows[at] : rows[at + 1]].view(np.uint8)[:] = tables.pop(name).view(np.uint8)
    for field in _NUMBERED.keys() & (whole.dtype.names or ()):
        _shift(whole[field], rows, starts[_NUMBERED[field]])
    return whole


@kernel
def _shift(numbers: Int32s, first_row: Ints, before: Ints) -> None:
    """Turns each location's own numbers into the trace's. -1 stays."""
    for location in range(1, len(first_row) - 1):
        for row in range(first_row[location], first_row[location + 1]):
            if numbers[row] >= 0:
                numbers[row] += before[location]
