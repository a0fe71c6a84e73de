"""Reads a trace once, into its profile and the steps and operations of all its locations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.errors import InputError
from cubetools.model.trace import Batch, Communicator, Kind, Location, Trace
from cubetools.profile.profile import Profile
from cubetools.runtime.kernels import kernel
from cubetools.trace.matching import Linker, Operations, number_rows, queue_keys
from cubetools.trace.metrics import MetricFold, Sums
from cubetools.trace.paths import Records
from cubetools.trace.teams import CallPaths
from cubetools.trace.to_profile import metric_fold, profile_of
from cubetools.trace.waits.calls import call_of
from cubetools.trace.waits.steps import STEP, TEAM_STEP, TIME, Reading, StepFold, trimmed, with_room
from cubetools.workers import Workers

OPERATION = np.dtype([("start", "i4"), ("end", "i4"), ("queue", "i4"), ("lag", "f4")])
"""Steps or -1. `lag` runs from the step's entry to the record that decides the order."""
DETAIL = np.dtype(
    [
        ("operation", "i4"),
        ("end_lag", "i8"),
        ("number", "i4"),
        ("pattern", "u1"),
        ("sends", "?"),
        ("receives", "?"),
    ]
)
"""More about a collective, whose `number` is its root, or about a lock's acquisition."""
ARRIVAL = np.dtype([("sender", "i4"), ("receiver", "i4"), ("times", "i8", 3)])
"""A message of Paraver's, with the times at which it was sent, asked for and received."""
SIZES = 64
"""Messages are counted by the number of binary digits in their size."""
_MOST_TIMES = 2**31 - 1
_TABLES: dict[str, Any] = {"steps": STEP, "times": TIME, "operations": OPERATION, "details": DETAIL}
_TABLES |= {"team_steps": TEAM_STEP, "task_ticks": np.dtype("f4"), "arrivals": ARRIVAL}
_NUMBERED = {
    "steps": {"place": "places", "first_time": "times"},
    "times": {"place": "places"},
    "team_steps": {"step": "steps"},
    "operations": {"start": "steps", "end": "steps", "queue": "keys"},
    "details": {"operation": "operations"},
}
"""The fields that count a location's rows, and of which table."""


class _Timeline(NamedTuple):
    steps: Records
    times: Records
    team_steps: Records
    task_ticks: Any
    open_calls: int
    operations: Records
    details: Records
    arrivals: Records
    keys: Ints
    sent: Ints
    sizes: Ints
    sums: Sums | None


@dataclass(eq=False)
class Timelines:
    """One location's rows follow another's."""

    trace: Trace
    profile: Profile
    steps: Records
    times: Records
    team_steps: Records
    task_ticks: Any
    operations: Records
    """Once they are paired, only those of the `details` are kept, in their order."""
    details: Records
    arrivals: Records
    keys: Ints
    """For each queue, as in `matching.Queues`."""
    sent: Ints
    """For each queue, its messages in the window and their bytes."""
    sizes: Ints
    first_step: Ints
    """For each location, and one more."""
    location: Int32s
    node: Int32s
    """Both by place. A path without time in the window has the node -1."""
    open_calls: int


class _Fold:
    def __init__(
        self,
        reading: Reading,
        start_sums: Callable[[Location], MetricFold] | None,
        location: Location,
    ) -> None:
        self._reading = reading = reading._replace(is_worker=location.thread > 0)
        self._sums = start_sums(location) if start_sums else None
        self._steps, self._linker = StepFold(reading), Linker(reading.is_paraver, self._keep)
        self._operations, self._keys = np.zeros(0, OPERATION), np.zeros((0, 5), np.int64)
        self._sent, self._sizes = np.zeros((0, 2), np.int64), np.zeros((SIZES, 2), np.int64)
        self._details, self._arrivals = [np.zeros(0, np.uint8)], [np.zeros(0, np.uint8)]
        self._chunks: list[tuple[Ints, Ints]] = []
        self._queues = self._known = 0

    def add(self, batch: Batch, paths: Int32s, count: int) -> None:
        if self._sums:
            self._sums.add(batch, paths, count)
        self._linker.add(batch, self._steps.add(batch, paths, count))

    def finish(self, times: Records) -> _Timeline:
        self._linker.finish()
        self._operations = trimmed(self._operations, self._linker.count)
        keys, sent = map(np.concatenate, zip((self._keys, self._sent), *self._chunks, strict=True))
        queue, keys = number_rows(keys)
        _renumber(self._operations, queue)
        totals = np.zeros((len(keys), 2), np.int64)
        np.add.at(totals, queue, sent)
        details = np.concatenate(self._details).view(DETAIL)
        others = details, np.concatenate(self._arrivals).view(ARRIVAL)
        sums = self._sums.finish(times) if self._sums else None
        steps = self._steps.finish()
        return _Timeline(*steps, self._operations, *others, keys, totals, self._sizes, sums)

    def _keep(self, linked: Operations, rows: Ints) -> None:
        if not len(rows):
            return
        more = self._linker.count - self._known
        self._operations = with_room(self._operations, self._known, more)
        self._known += more
        queue, keys = number_rows(queue_keys(linked, rows))
        sent = np.zeros((len(keys), 2), np.int64)
        details, arrivals = np.empty(len(rows), DETAIL), np.empty(len(rows), ARRIVAL)
        source = linked, rows, queue, self._queues, self._steps.steps, self._reading
        used = _compact(*source, self._operations, details, arrivals, sent, self._sizes)
        self._details.append(details[: used[0]].view(np.uint8).copy())
        self._arrivals.append(arrivals[: used[1]].view(np.uint8).copy())
        self._chunks.append((keys, sent))
        self._queues += len(keys)


def read_timelines(window: Trace, workers: Workers) -> Timelines:
    if window.narrowing.root is not None:
        raise InputError(
            "What a region waits for lies outside it, so waits cannot be narrowed to one. "
            "Give --phase, or --from and --to."
        )
    trace = window.whole or window
    is_paraver = trace.format == "paraver"
    calls = np.array([call_of(region, is_paraver) for region in trace.regions], np.uint8)
    first, last = (window.start, window.end) if window.whole else (trace.start - 1, trace.end + 1)
    reading = Reading(calls, int(first), int(last), is_paraver)
    # A window's profile takes a pass of its own.
    start = partial(_Fold, reading, None if window.whole else metric_fold(trace))
    paths, found = CallPaths(trace), {}

    def sums() -> Iterator[tuple[int, Int32s, Sums]]:
        for location, numbers, timeline in paths.fold(start, workers):
            found[location] = numbers, timeline._asdict()
            if timeline.sums:
                yield location, numbers, timeline.sums
        if window.whole:
            yield from paths.fold(metric_fold(window), workers, window)

    profile, node_of = profile_of(window, paths, sums())
    lines = _joined(window, profile, node_of, found, Workers(workers.jobs))
    return _with_world(lines) if is_paraver else lines


def _with_world(lines: Timelines) -> Timelines:
    """Collectives that name no communicator are those of all who call such."""
    keys, known = lines.keys, lines.trace.communicators
    is_unnamed = (keys[:, 1] == Kind.COLLECTIVE) & (keys[:, 2] < 0)
    keys[is_unnamed, 2] = len(known)
    world = Communicator("", np.unique(keys[is_unnamed, 0]).tolist())
    return replace(lines, trace=replace(lines.trace, communicators=(*known, world)))


def _joined(
    trace: Trace,
    profile: Profile,
    node_of: Ints,
    found: dict[int, tuple[Int32s, dict[str, Any]]],
    workers: Workers,
) -> Timelines:
    locations = sorted(found)
    numbers, own = zip(*(found.pop(each) for each in locations), strict=True)
    sizes = {name: [len(each[name]) for each in own] for name in (*_TABLES, "keys")}
    first = {name: np.cumsum([0, *each]) for name, each in sizes.items()}
    first["places"] = np.cumsum([0, *map(len, numbers)])
    if max(first["times"][-1], first["operations"][-1]) > _MOST_TIMES:
        raise InputError(f"{trace.path} has too many messages. Cut it with `phases --cut`.")

    def join(name: str) -> Records:
        """Frees each piece as it is copied."""
        whole = np.empty(first[name][-1], _TABLES[name])
        for at, each in enumerate(own):
            part = whole[first[name][at] : first[name][at + 1]]
            part.view(np.uint8)[:] = each.pop(name).view(np.uint8)
        for field, counted in _NUMBERED.get(name, {}).items():
            _shift(whole[field], first[name], first[counted])
        return whole

    tables = dict(zip(_TABLES, workers.map(join, list(_TABLES), "Joining"), strict=True))
    steps = np.zeros(len(trace.locations) + 1, np.int64)
    steps[np.array(locations) + 1] = sizes["steps"]
    return Timelines(
        trace,
        profile,
        **tables,
        keys=np.concatenate([each["keys"] for each in own]),
        sent=np.concatenate([each["sent"] for each in own]),
        sizes=np.sum([each["sizes"] for each in own], axis=0),
        first_step=steps.cumsum(),
        location=np.repeat(np.array(locations, np.int32), np.diff(first["places"])),
        node=node_of[np.concatenate(numbers)].astype(np.int32),
        open_calls=sum(each["open_calls"] for each in own),
    )


@kernel
def _renumber(operations: Any, queue: Ints) -> None:
    for each in operations:
        each.queue = queue[each.queue]


@kernel
def _shift(numbers: Int32s, first_row: Ints, before: Ints) -> None:
    """Turns each location's own numbers into the trace's. -1 stays."""
    for location in range(1, len(first_row) - 1):
        for row in range(first_row[location], first_row[location + 1]):
            numbers[row] += before[location] * (numbers[row] >= 0)


@kernel
def _compact(
    linked: Any,
    rows: Ints,
    queue: Ints,
    first_queue: int,
    steps: Any,
    reading: Reading,
    operations: Any,
    details: Any,
    arrivals: Any,
    sent: Ints,
    sizes: Ints,
) -> tuple[int, int]:
    """Returns how many details and arrivals it has written."""
    detailed = arrived = 0
    for at, row in enumerate(rows):
        long = linked[row]
        if long.order < 0:
            continue
        short, is_send = operations[long.order], long.kind == Kind.SEND
        short.start, short.end = long.start_event, long.end_event
        short.queue, short.lag = first_queue + queue[at], 0
        if is_send and reading.start < long.time < reading.end:
            size, digits = max(long.bytes, 0), 0
            while size >> digits:
                digits += 1
            sent[queue[at], 0] += 1
            sent[queue[at], 1] += size
            sizes[digits, 0] += 1
            sizes[digits, 1] += size
        if reading.is_paraver and (is_send or long.kind == Kind.RECEIVE):
            short.start = short.end = -1
            if is_send:
                other, arrival = linked[row + 1], arrivals[arrived]
                arrival.sender, arrival.receiver = long.location, other.location
                arrival.times[0], arrival.times[1] = long.time, other.start_time
                arrival.times[2] = other.end_time
                arrived += 1
            continue
        step = short.end if long.kind == Kind.RECEIVE or short.start < 0 else short.start
        short.lag = min(max(long.time, reading.start), reading.end) - steps[step].enter
        if long.kind == Kind.COLLECTIVE or long.kind == Kind.LOCK_ACQUIRE:
            detail, detailed = details[detailed], detailed + 1
            detail.operation, detail.pattern = long.order, long.tag
            detail.number = long.peer if long.kind == Kind.COLLECTIVE else long.bytes
            detail.end_lag = min(max(long.end_time, reading.start), reading.end) - steps[step].enter
            # Extrae's sizes are optional.
            detail.sends = long.bytes > 0 or reading.is_paraver
            detail.receives = long.bytes_received > 0 or reading.is_paraver
    return detailed, arrived
