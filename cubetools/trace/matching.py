"""Pairs the two ends of each message, and the members' parts in each collective.

An operation is what one location does from a start to an end: a send, a receive, its part in a
collective, or holding a lock. A fold feeds each location's batches to an `OperationLog`, which
links starts to ends. `match` then joins the logs of all locations, by MPI's rules of order:

- On a channel (communicator, sender, receiver and tag), the n-th send goes to the n-th receive.
  A send counts where it starts, a receive where it completes, and a cancelled one not at all.
- In a communicator, the n-th start of a collective is the same one for every member.
- The threads of a process share its sequence numbers.

Operations before a window are only counted, so memory follows the messages inside it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Int32s, Ints, with_room
from cubetools.model.trace import POSTED, RECEIVED, RECEIVER, REQUEST, TAG, Batch, Kind, Trace
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import TASKS, PathTable, Records, child, longer

OPERATION = np.dtype(
    [
        # SEND, RECEIVE, COLLECTIVE, LOCK_ACQUIRE, REQUEST_CANCEL or, if it never ends,
        # COLLECTIVE_BEGIN.
        ("kind", np.uint8),
        ("is_open", np.bool_),
        # Whether both its start and its end are in the window.
        ("is_whole", np.bool_),
        ("location", np.int32),
        ("queue", np.int32),
        # These five are the event's `ref`, `index`, `tag`, `value` and `bytes_received`.
        ("communicator", np.int32),
        ("peer", np.int32),
        ("tag", np.int32),
        ("bytes", np.int64),
        ("bytes_received", np.int64),
        ("request", np.int64),
        # Its place among the window's operations or -1, and the tick that decides that.
        ("order", np.int64),
        ("time", np.int64),
        ("start_time", np.int64),
        ("end_time", np.int64),
        # The numbers of its two events. Where the trace lacks one, it is -1 and the time is that
        # of the other. Paraver's receives have both times, and neither event.
        ("start", np.int64),
        ("end", np.int64),
    ],
    align=True,
)

_BLOCKING = -1
_SEND, _RECEIVE, _COLLECTIVE = Kind.SEND.value, Kind.RECEIVE.value, Kind.COLLECTIVE.value
_STARTS = np.isin(range(256), (_SEND, Kind.RECEIVE_POST, Kind.COLLECTIVE_BEGIN, Kind.LOCK_ACQUIRE))
_ENDS = np.isin(
    range(256), (Kind.SEND_COMPLETE, _RECEIVE, _COLLECTIVE, Kind.REQUEST_CANCEL, Kind.LOCK_RELEASE)
)
_COMMUNICATES = np.isin(range(256), (_SEND, _RECEIVE, _COLLECTIVE))
IS_IN_OPERATION = _STARTS | _ENDS | np.isin(range(256), Kind.REQUEST_TEST)
"""By kind of event."""
_FIRST_NUMBER = TASKS + 1
"""A `PathTable` numbers any three integers, from here on."""


class Queues(NamedTuple):
    """What `match` needs of a log. A queue is one end of a channel, or a member of collectives."""

    keys: Ints
    """A row for each queue: location, kind, communicator, peer and tag."""
    earlier: Ints
    """For each queue, how many of its operations lie before the window."""
    queue: Int32s
    """For each operation, like `time`."""
    time: Ints


class OperationLog:
    """One location's operations in a window, from tick `start` to just before tick `stop`.

    Sequence numbers count from a location's first event, so add batches of the whole trace.
    To save memory, `fields` can be a part of `OPERATION`, with `queue` and `time`.
    """

    def __init__(
        self,
        trace: Trace,
        start: int | None = None,
        stop: int | None = None,
        fields: np.dtype[np.void] = OPERATION,
    ) -> None:
        self._start = int(trace.start if start is None else start)
        self._stop = int(trace.end + 1 if stop is None else stop)
        self._has_arrivals = trace.format == "paraver"
        self._latest, self._by_request = np.empty(0, OPERATION), np.empty(0, np.int32)
        self.queues = PathTable.empty(0)
        self._earlier: Any = np.zeros(0, np.int64)
        self._kept = np.empty(0, fields)
        self._location = self._events = self._used = self._ordered = self._reserved = 0

    def add(self, batch: Batch, events: Ints | None = None) -> Ints:
        """For each event, the `start` of the operation that it belongs to, or -1.

        `events` are the events' numbers. By default they count from the location's first.
        """
        count, indexed = len(batch.time), self._used
        events = np.arange(self._events, self._events + count) if events is None else events
        self._location, self._events = batch.location, self._events + count
        room = 2 * count if self._has_arrivals else count
        self.queues = self.queues.with_room(room)
        if self._used + room > len(self._latest):
            self._make_room(room)
            indexed = 0
        starts = np.full(count, -1)
        columns = batch.location, events, *batch[1:6], tuple(batch.details), self._has_arrivals
        memory = self._latest, self._by_request, self.queues, indexed, self._used, self._ordered
        self._used, self._ordered = _link(columns, self._start, self._stop, memory, starts)
        return starts

    @property
    def needs_later_events(self) -> bool:
        """Past the window, a send can yet be cancelled, and a collective name its communicator."""
        own = self._latest[: self._used]
        undecided = (own["kind"] == _SEND) | (own["kind"] == Kind.COLLECTIVE_BEGIN)
        return bool((undecided & own["is_open"] & (own["time"] < self._stop)).any())

    def finish(self) -> tuple[Records, Queues]:
        """The window's operations, in their order."""
        self._keep(np.arange(self._used))
        own, named = self._kept[: self._ordered], self.queues.used[_FIRST_NUMBER:]
        tag, kind = np.divmod(named["value"], 256)
        location = np.full(len(named), self._location)
        keys = np.column_stack([location, kind, named["parent"], named["label"], tag])
        return own, Queues(keys, self._earlier[: len(keys)].copy(), own["queue"], own["time"])

    def _make_room(self, room: int) -> None:
        """Of the latest operations, only the open ones stay."""
        is_open = self._latest["is_open"][: self._used]
        if self._used:
            self._keep(np.flatnonzero(~is_open))
        still_open = self._latest.compress(is_open)
        self._used = len(still_open)
        if 2 * self._used + room > len(self._latest):
            self._latest = np.empty(3 * self._used + room, OPERATION)
        self._latest[: self._used] = still_open
        self._by_request = np.full(2 << len(self._latest).bit_length(), -1, np.int32)

    def _keep(self, rows: Ints) -> None:
        if len(self._earlier) < self.queues.size[0]:
            self._earlier = longer(self._earlier, 2 * self.queues.size[0])
        own, more = self._latest[: self._used], self._ordered - self._reserved
        self._kept, self._reserved = with_room(self._kept, self._reserved, more), self._ordered
        narrow = own[list(self._kept.dtype.names or ())].astype(self._kept.dtype)
        self.look_at(own, _file(own, narrow, rows, self._start, self._earlier, self._kept))

    def look_at(self, operations: Records, rows: Ints) -> None:
        """A subclass sees each of the window's operations once here, with all its fields."""


@kernel
def _file(operations: Any, narrow: Any, rows: Ints, start: int, earlier: Ints, kept: Any) -> Ints:
    """Counts the operations before the window, and keeps those inside, whose rows it returns."""
    count = 0
    for row in rows:
        own = operations[row]
        if own.time < start:
            earlier[own.queue] += 1
        if own.order >= 0:
            kept[own.order], rows[count], count = narrow[row], row, count + 1
    return rows[:count]


@inlined
def _slot(operations: Any, by_request: Int32s, request: int) -> int:
    """In a hash table of rows or -1, whose length is a power of two."""
    slot = ((request ^ request >> 32) * 0x2545F4914F6CDD1D >> 24) & (len(by_request) - 1)
    while by_request[slot] >= 0 and operations[by_request[slot]].request != request:
        slot = (slot + 1) & (len(by_request) - 1)
    return slot


@inlined
def _queue(queues: PathTable, own: Any) -> int:
    # A blocking collective never matches a non-blocking one, and its root does not matter.
    peer = own.request == _BLOCKING if own.kind == _COLLECTIVE else own.peer
    return child(queues, own.communicator, peer, own.tag * 256 + own.kind) - _FIRST_NUMBER


@kernel
def _link(columns: Any, start: int, stop: int, memory: Any, starts: Ints) -> tuple[int, int]:
    """Appends to the `used` operations, of which `by_request` knows the first `indexed`."""
    location, events, times, kinds, refs, indexes, values, details, has_arrivals = columns
    operations, by_request, queues, indexed, used, ordered = memory
    for row in range(indexed, used):
        by_request[_slot(operations, by_request, operations[row].request)] = row
    for at, kind in enumerate(kinds):
        if not IS_IN_OPERATION[kind]:
            continue
        time, event, request = times[at], events[at], details[REQUEST][at]
        is_lock = kind == Kind.LOCK_ACQUIRE or kind == Kind.LOCK_RELEASE
        if is_lock:
            request = _BLOCKING - 1 - (details[TAG][at] << 32 | indexes[at] & 0xFFFFFFFF)
        is_instant = request == _BLOCKING and kind in (_SEND, _RECEIVE)
        describes = _STARTS[kind] or _COMMUNICATES[kind]
        slot = 0 if is_instant else _slot(operations, by_request, request)
        row = -1 if is_instant else by_request[slot]
        if row >= 0 and (_STARTS[kind] or not operations[row].is_open):
            # A request that is started again has lost its end.
            operations[row].is_open, row = False, -1
        if row < 0:
            if not describes:
                continue
            row, used = used, used + 1
            own = operations[row]
            own.location, own.request, own.is_open, own.is_whole = location, request, True, False
            own.time = own.start_time = own.end_time = time
            own.start = event if _STARTS[kind] or is_instant else -1
            own.end = own.order = -1
            if not is_instant:
                by_request[slot] = row
        own = operations[row]
        starts[at] = own.start
        if describes:
            own.communicator, own.peer, own.bytes = refs[at], indexes[at], values[at]
            own.tag = details[TAG][at] if _COMMUNICATES[kind] or is_lock else 0
            own.bytes_received = details[RECEIVED][at] if kind == _COLLECTIVE else 0
        if describes or kind == Kind.REQUEST_CANCEL:
            own.kind = kind
            own.queue = _queue(queues, own)
        if kind == _RECEIVE:
            own.time = time
        if own.order < 0 and own.kind != Kind.RECEIVE_POST and start <= own.time < stop:
            own.order, ordered = ordered, ordered + 1
        if _ENDS[kind] or is_instant:
            own.end_time, own.end, own.is_open = time, event, False
            own.is_whole = own.start >= 0 and start <= own.start_time and time < stop
        if has_arrivals and kind == _SEND and own.order >= 0:
            operations[used] = own
            other, used = operations[used], used + 1
            other.kind, other.location, other.peer = _RECEIVE, details[RECEIVER][at], -1
            other.start_time, other.end_time = details[POSTED][at], details[RECEIVED][at]
            other.start = other.end = -1
            other.queue, other.order, ordered = _queue(queues, other), ordered, ordered + 1
    return used, ordered


def match(trace: Trace, logs: Sequence[Queues]) -> Int32s:
    """For the operations of one log after another, the number of their message or collective.

    Numbers count from 0. An operation has -1 unless the logs hold both ends, or every member.
    """
    keys, earlier, queues, times = zip(*logs, strict=True)
    firsts = np.cumsum([0, *map(len, keys[:-1])]).tolist()
    queue = np.concatenate([first + own for first, own in zip(firsts, queues, strict=True)])
    channels = Channels(trace, np.concatenate(keys))
    numbers = channels.numbers(queue, times, np.concatenate(earlier))
    if trace.format == "paraver":
        # Its messages come paired, and are on no channel.
        ends = np.flatnonzero(np.isin(channels.kind, (_SEND, _RECEIVE))[queue])
        numbers[ends] = numbers.max(initial=-1) + 1 + np.arange(len(ends)) // 2
    return numbers


class Channels:
    """Joins the queues of all locations to the ends of channels. Threads share their process's."""

    def __init__(self, trace: Trace, keys: Ints) -> None:
        location, self.kind, communicator, peer, tag = keys.T
        process_of = np.array([each.rank for each in trace.locations])
        own = process_of[location]
        self.partner, members = _partners(trace, process_of, own, communicator, peer)
        """For each queue, the process that its peer stands for, or -1."""
        is_kind = [self.kind == each for each in (_SEND, _RECEIVE, _COLLECTIVE)]
        # Other channels than those of messages are told apart by receivers below -1.
        sender = np.select(is_kind, [own, self.partner, np.where(members > 1, -1, own)], own)
        receiver = np.select(is_kind, [self.partner, own, -2 - peer], -4)
        channel = _numbered(sender, receiver, communicator << 32 | tag & 0xFFFFFFFF)
        self.end = _numbered(channel, own, self.kind.copy())
        """For each queue."""
        first_queue = np.unique(self.end, return_index=True)[1]
        self.channel = channel[first_queue]
        expected = np.select(is_kind, [2, 2, members], 0)[first_queue]
        self.is_complete = np.bincount(self.channel)[self.channel] == expected
        """Both for each end."""

    def lengths(self, queue: Int32s) -> Ints:
        """How many of the operations each end has."""
        return _lengths(queue, self.end, len(self.channel))

    def least(self, values: Ints) -> Ints:
        """For each end, the least value at any end of its channel."""
        least = np.full(len(values), 2**62)
        np.minimum.at(least, self.channel, values)
        return np.asarray(least[self.channel])

    def numbers(self, queue: Int32s, times: Sequence[Ints], earlier: Ints | int = 0) -> Int32s:
        """As `match`. The operations' `times` may come in pieces, and `earlier` is by queue."""
        before = np.zeros(len(self.channel), np.int64)
        np.add.at(before, self.end, earlier)
        # The sequence numbers from `low` up to `high` are in the window at all ends of a channel.
        low, high = -self.least(-before), self.least(before + self.lengths(queue))
        count = np.zeros(len(self.channel), np.int64)
        count[self.channel] = np.where(self.is_complete, np.maximum(high - low, 0), 0)
        first_number = count.cumsum() - count
        # Where threads share an end, only times tell the order in it.
        is_shared = self.is_complete[self.end].sum() > self.is_complete.sum()
        order = np.concatenate(times).argsort(kind="stable") if is_shared else None
        by_end = before - low, count[self.channel], first_number[self.channel]
        return _count_up(queue, self.end, order, *by_end)


def _partners(
    trace: Trace, process_of: Ints, own: Ints, communicator: Ints, peer: Ints
) -> tuple[Ints, Ints]:
    """For each queue, its peer's process or -1, and the size of its communicator or 0."""
    partner, size = np.full(len(own), -1), np.zeros(len(own), np.int64)
    order = np.argsort(communicator, kind="stable")
    used, firsts = np.unique(communicator[order], return_index=True)
    for index, rows in zip(used.tolist(), np.split(order, firsts[1:]), strict=False):
        if index < 0:
            continue
        defined = trace.communicators[index]
        near, far = (process_of[list(side)] for side in (defined.members, defined.remote))
        # As in MPI_COMM_SELF, a process that is not listed has the communicator to itself.
        size[rows] = np.where(np.isin(own[rows], np.r_[near, far]), len(near) + len(far), 1)
        for side, peers in ((near, far), (far, near)) if len(far) else ((near, near),):
            known = rows[np.isin(own[rows], side) & (peer[rows] >= 0) & (peer[rows] < len(peers))]
            partner[known] = peers[peer[known]]
    return np.where((size == 1) & (peer == 0), own, partner), size


def _numbered(first: Ints, second: Ints, third: Ints) -> Ints:
    """Equal triples get equal numbers, which count up from 0 in the order of the rows."""
    return _children(PathTable.empty(0).with_room(len(first)), first, second, third) - _FIRST_NUMBER


@kernel
def _children(table: PathTable, parents: Ints, labels: Ints, values: Ints) -> Ints:
    numbers = np.empty(len(parents), np.int64)
    for row in range(len(numbers)):
        numbers[row] = child(table, parents[row], labels[row], values[row])
    return numbers


@kernel
def _lengths(queue: Int32s, end: Ints, ends: int) -> Ints:
    counts = np.zeros(ends, np.int64)
    for own in queue:
        counts[end[own]] += 1
    return counts


@kernel
def _count_up(
    queue: Int32s, end: Ints, order: Ints | None, place: Ints, count: Ints, first_number: Ints
) -> Int32s:
    """The last three are by end. Its next operation has that place among its matched ones."""
    numbers = np.empty(len(queue), np.int32)
    for at in range(len(queue)):
        row = at if order is None else order[at]
        own = end[queue[row]]
        numbers[row] = first_number[own] + place[own] if 0 <= place[own] < count[own] else -1
        place[own] += 1
    return numbers
