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

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Bytes, Int32s, Ints, Mask
from cubetools.model.trace import (
    POSTED,
    RECEIVED,
    RECEIVER,
    REQUEST,
    TAG,
    Batch,
    Kind,
    Trace,
)
from cubetools.runtime.kernels import inlined, kernel

OPERATION = np.dtype(
    [
        # SEND, RECEIVE, COLLECTIVE, LOCK_ACQUIRE or REQUEST_CANCEL. A receive or a collective
        # that never ends keeps the kind of its start, and says no more than when that was.
        ("kind", np.uint8),
        ("is_open", np.bool_),
        ("location", np.int32),
        # These five are the event's `ref`, `index`, `tag`, `value` and `bytes_received`.
        ("communicator", np.int32),
        ("peer", np.int32),
        ("tag", np.int32),
        ("bytes", np.int64),
        ("bytes_received", np.int64),
        ("request", np.int64),
        # Its place among the location's operations, or -1 for a receive that was only posted.
        ("order", np.int64),
        # The tick that decides that place, and whether it is in a window.
        ("time", np.int64),
        ("start_time", np.int64),
        ("end_time", np.int64),
        # Rows, counted from the location's first. Where the trace has none, this is -1 and the
        # time is that of the other end. Paraver's receives have both times, and neither row.
        ("start_event", np.int64),
        ("end_event", np.int64),
    ]
)
Operations = NDArray[np.void]

_BLOCKING = -1
_SEND, _RECEIVE, _COLLECTIVE = Kind.SEND.value, Kind.RECEIVE.value, Kind.COLLECTIVE.value


def _one_of(*kinds: Kind) -> Mask:
    return np.isin(np.arange(256), kinds)


_STARTS = _one_of(Kind.SEND, Kind.RECEIVE_POST, Kind.COLLECTIVE_BEGIN, Kind.LOCK_ACQUIRE)
_COMMUNICATES = _one_of(Kind.SEND, Kind.RECEIVE, Kind.COLLECTIVE)
_ENDS = _one_of(
    Kind.SEND_COMPLETE, Kind.RECEIVE, Kind.COLLECTIVE, Kind.REQUEST_CANCEL, Kind.LOCK_RELEASE
)
IS_IN_OPERATION = _STARTS | _ENDS | _one_of(Kind.REQUEST_TEST)
"""By kind of event."""


class Queues(NamedTuple):
    """What `match` needs of a log. A queue is one end of a channel, or a member of collectives."""

    keys: Ints
    """A row for each queue: location, kind, communicator, peer and tag."""
    earlier: Ints
    """For each queue, how many of its operations lie before the window."""
    queue: Ints
    """For each operation, like `time`."""
    time: Ints


class Linker:
    """Links the starts and ends of one location's operations, and holds only the latest."""

    def __init__(self, has_arrivals: bool, keep: Callable[[Operations, Ints], None]) -> None:
        """`keep` gets every operation once, as some rows of an array that is used again."""
        self._keep, self._has_arrivals = keep, has_arrivals
        self._operations, self._by_request = np.empty(0, OPERATION), np.empty(0, np.int32)
        self._used = self.count = 0

    @property
    def held(self) -> Operations:
        return self._operations[: self._used]

    def add(self, batch: Batch, events: Ints) -> Ints:
        """Takes a number for each event. Returns the `start_event` of its operation, or -1."""
        indexed, room = self._used, len(batch.time) * (1 + self._has_arrivals)
        if self._used + room > len(self._operations):
            is_open = self.held["is_open"]
            self._keep(self.held, np.flatnonzero(~is_open))
            still_open = self.held.compress(is_open)
            indexed, self._used = 0, len(still_open)
            if 2 * self._used + room > len(self._operations):
                self._operations = np.empty(3 * self._used + room, OPERATION)
            self._operations[: self._used] = still_open
            self._by_request = np.full(_table_size(len(self._operations)), -1, np.int32)
        starts = np.full(len(batch.time), -1)
        columns = (batch.location, events, *batch[1:6], tuple(batch.details))
        state = (self._operations, self._by_request, indexed, self._used, self.count)
        self._used, self.count = _link(*columns, self._has_arrivals, *state, starts)
        return starts

    def finish(self) -> None:
        self._keep(self.held, np.arange(self._used))
        # A method of its owner would keep both alive until the next garbage collection.
        del self._keep


class OperationLog:
    """One location's operations in a window."""

    def __init__(self, trace: Trace, start: int | None = None, stop: int | None = None) -> None:
        """The window runs from tick `start` to just before tick `stop`.

        Sequence numbers count from a location's first event, so add batches of the whole trace.
        """
        self._start = trace.start if start is None else start
        self._stop = trace.end + 1 if stop is None else stop
        self._linker, self._events = Linker(trace.format == "paraver", self._keep), 0
        self._inside = [np.empty(0, OPERATION)]
        self._earlier_keys, self._earlier = [np.empty((0, 5), np.int64)], [np.empty(0, np.int64)]

    def add(self, batch: Batch) -> Ints:
        """For each event, the `start_event` of the operation that it belongs to, or -1."""
        first, self._events = self._events, self._events + len(batch.time)
        return self._linker.add(batch, np.arange(first, self._events))

    @property
    def needs_later_events(self) -> bool:
        """Past the window, a send can yet be cancelled, and a collective name its communicator."""
        own = self._linker.held
        undecided = (own["kind"] == _SEND) | (own["kind"] == Kind.COLLECTIVE_BEGIN)
        return bool((undecided & own["is_open"] & (own["time"] < self._stop)).any())

    def finish(self) -> tuple[Operations, Queues]:
        """The window's operations, in their order."""
        self._linker.finish()
        own, self._inside = np.concatenate(self._inside, dtype=OPERATION), []
        own = own.take(own["order"].argsort(kind="stable"))
        keys = np.concatenate([*self._earlier_keys, queue_keys(own, np.arange(len(own)))])
        (queue, keys), counts = number_rows(keys), np.concatenate(self._earlier)
        earlier = np.bincount(queue[: len(counts)], counts, len(keys)).astype(np.int64)
        return own, Queues(keys, earlier, queue[len(counts) :], own["time"].copy())

    def _keep(self, own: Operations, rows: Ints) -> None:
        times = own["time"][rows]
        queue, keys = number_rows(queue_keys(own, rows[times < self._start]))
        self._earlier_keys.append(keys)
        self._earlier.append(np.bincount(queue))
        self._inside.append(own.take(rows[(times >= self._start) & (times < self._stop)]))


class Channels:
    """Joins the queues of all locations. The threads of a process get one queue."""

    def __init__(self, trace: Trace, keys: Ints) -> None:
        keys, sizes = _channels(trace, keys)
        self.joined, self.keys = number_rows(keys)
        """Each given queue's joined one. Their keys begin: family, communicator, from, to."""
        self.channel, channels = number_rows(self.keys[:, :-2].copy())
        """For each joined queue."""
        self.ends = np.zeros(len(channels), np.int64)
        """For each channel, how many queues it should have."""
        self.ends[self.channel[self.joined]] = sizes

    @property
    def are_shared(self) -> bool:
        """Whether threads share a queue, so that only times tell the order in it."""
        return len(self.channel) < len(self.joined)

    def numbers(self, queue: Int32s, order: Ints | None, earlier: Ints | int = 0) -> Int32s:
        """As `match`. `queue` is each operation's given one, and `earlier` is by joined ones."""
        # The sequence numbers from `low` up to `high` are in the window at all ends of a channel.
        channel, size = self.channel, len(self.ends)
        low, high = np.zeros(size, np.int64), np.full(size, 2**62)
        np.maximum.at(low, channel, earlier)
        np.minimum.at(high, channel, earlier + self.lengths(queue))
        high[np.bincount(channel, minlength=size) != self.ends] = 0
        count = np.maximum(high - low, 0)
        by_queue = earlier - low[channel], count[channel], (count.cumsum() - count)[channel]
        return _count_up(queue, self.joined, order, *by_queue)

    def lengths(self, queue: Int32s) -> Ints:
        """How many operations each joined queue has."""
        return _lengths(queue, self.joined, len(self.channel))


def match(trace: Trace, logs: Sequence[Queues]) -> Int32s:
    """For the operations of one log after another, the number of their message or collective.

    Numbers count from 0. An operation has -1 unless the logs hold both ends, or every member.
    """
    keys = np.concatenate([log.keys for log in logs])
    channels = Channels(trace, keys)
    firsts = np.cumsum([0, *(len(log.keys) for log in logs[:-1])]).tolist()
    queue = np.concatenate([at + log.queue for at, log in zip(firsts, logs, strict=True)])
    earlier = np.bincount(channels.joined, np.concatenate([log.earlier for log in logs]))
    times = [log.time for log in logs]
    order = np.concatenate(times).argsort(kind="stable") if channels.are_shared else None
    numbers = channels.numbers(queue, order, earlier.astype(np.int64))
    if trace.format == "paraver":
        # Its messages come paired, and are on no channel.
        ends = np.flatnonzero(np.isin(keys[queue, 1], (_SEND, _RECEIVE)))
        numbers[ends] = numbers.max(initial=-1) + 1 + np.arange(len(ends)) // 2
    return numbers


def _channels(trace: Trace, queues: Ints) -> tuple[Ints, Ints]:
    """For each queue, its channel followed by its kind and process, and the channel's queues."""
    location, kind, communicator, peer, tag = queues.T
    process_of = np.array([each.rank for each in trace.locations])
    own, other = process_of[location], np.full(len(queues), -1)
    sizes = np.zeros(len(queues), np.int64)
    is_alone = np.zeros(len(queues), np.bool_)
    order = np.argsort(communicator, kind="stable")
    used, firsts = np.unique(communicator[order], return_index=True)
    for index, rows in zip(used.tolist(), np.split(order, firsts[1:]), strict=False):
        if index < 0:
            continue
        defined = trace.communicators[index]
        near, far = (process_of[list(side)] for side in (defined.members, defined.remote))
        # As in MPI_COMM_SELF, a process that is not listed has the communicator to itself.
        is_alone[rows] = ~np.isin(own[rows], np.r_[near, far])
        sizes[rows] = len(near) + len(far)
        for side, peers in ((near, far), (far, near)) if len(far) else ((near, near),):
            known = rows[np.isin(own[rows], side) & (peer[rows] >= 0) & (peer[rows] < len(peers))]
            other[known] = peers[peer[known]]
    other = np.where(is_alone & (peer == 0), own, other)
    is_collective = kind == _COLLECTIVE
    sender = np.select([is_collective & ~is_alone, kind == _RECEIVE], [-1, other], own)
    receiver = np.select([is_collective, kind == _SEND], [peer, other], own)
    sizes = np.select([~_COMMUNICATES[kind], ~is_collective, is_alone], [0, 2, 1], sizes)
    family = np.where(kind == _RECEIVE, _SEND, kind)
    return np.column_stack((family, communicator, sender, receiver, tag, kind, own)), sizes


@kernel
def queue_keys(operations: Any, rows: Ints) -> Ints:
    keys = np.empty((len(rows), 5), np.int64)
    for at, row in enumerate(rows):
        own = operations[row]
        keys[at, 0], keys[at, 1], keys[at, 2] = own.location, own.kind, own.communicator
        # A blocking collective never matches a non-blocking one, and its root does not matter.
        keys[at, 3] = own.request == _BLOCKING if own.kind == _COLLECTIVE else own.peer
        keys[at, 4] = own.tag
    return keys


@kernel
def _lengths(queue: Int32s, joined: Ints, queues: int) -> Ints:
    counts = np.zeros(queues, np.int64)
    for own in queue:
        counts[joined[own]] += 1
    return counts


@kernel
def _count_up(
    queue: Int32s, joined: Ints, order: Ints | None, place: Ints, count: Ints, first_number: Ints
) -> Int32s:
    """The last three are by queue. Its next operation has that place among its matched ones."""
    numbers = np.empty(len(queue), np.int32)
    for at in range(len(queue)):
        row = at if order is None else order[at]
        own = joined[queue[row]]
        numbers[row] = first_number[own] + place[own] if 0 <= place[own] < count[own] else -1
        place[own] += 1
    return numbers


# Both hash tables hold row numbers or -1, probe linearly, and are at most half full.
@kernel
def _table_size(rows: int) -> int:
    size = 2
    while size < 2 * rows:
        size *= 2
    return size


@inlined
def _hash(key: int) -> int:
    return (key ^ key >> 32) * 0x2545F4914F6CDD1D >> 24


@kernel
def number_rows(keys: Ints) -> tuple[Ints, Ints]:
    """Each row's number among the distinct ones, and those. It is `np.unique` without sorting."""
    table = np.full(_table_size(len(keys)), -1, np.int32)
    numbers, firsts, count = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64), 0
    for row in range(len(keys)):
        slot = 0
        for column in range(keys.shape[1]):
            slot = _hash(slot + keys[row, column])
        differs = True
        while differs:
            slot, differs = (slot + 1) & (len(table) - 1), False
            if table[slot] < 0:
                table[slot], firsts[count] = count, row
                count += 1
            for column in range(keys.shape[1]):
                differs |= keys[firsts[table[slot]], column] != keys[row, column]
        numbers[row] = table[slot]
    return numbers, keys[firsts[:count]]


@inlined
def _slot(operations: Any, by_request: Int32s, request: int) -> int:
    slot = _hash(request) & (len(by_request) - 1)
    while by_request[slot] >= 0 and operations[by_request[slot]].request != request:
        slot = (slot + 1) & (len(by_request) - 1)
    return slot


@kernel
def _link(
    location: int,
    events: Ints,
    times: Ints,
    kinds: Bytes,
    refs: Int32s,
    indexes: Int32s,
    values: Ints,
    details: Sequence[Ints],
    has_arrivals: bool,
    operations: Any,
    by_request: Int32s,
    indexed: int,
    used: int,
    count: int,
    starts: Ints,
) -> tuple[int, int]:
    """Appends to the `used` operations, of which `by_request` knows the first `indexed`."""
    for row in range(indexed, used):
        by_request[_slot(operations, by_request, operations[row].request)] = row
    for at, kind in enumerate(kinds):
        if not IS_IN_OPERATION[kind]:
            continue
        time, event, request = times[at], events[at], details[REQUEST][at]
        if kind == Kind.LOCK_ACQUIRE or kind == Kind.LOCK_RELEASE:
            request = _BLOCKING - 1 - (details[TAG][at] << 32 | indexes[at] & 0xFFFFFFFF)
        is_instant = request == _BLOCKING and kind in (_SEND, _RECEIVE)
        slot = 0 if is_instant else _slot(operations, by_request, request)
        row = -1 if is_instant else by_request[slot]
        if row >= 0 and (_STARTS[kind] or not operations[row].is_open):
            # A request that is started again has lost its end.
            operations[row].is_open, row = False, -1
        if row < 0:
            if not (_STARTS[kind] or _COMMUNICATES[kind]):
                continue
            row, used = used, used + 1
            own = operations[row]
            own.location, own.request, own.is_open = location, request, True
            own.time = own.start_time = own.end_time = time
            own.order = -1
            own.start_event, own.end_event = event if _STARTS[kind] or is_instant else -1, -1
            if not is_instant:
                by_request[slot] = row
        own = operations[row]
        starts[at] = own.start_event
        if own.order < 0 and kind != Kind.RECEIVE_POST and (_STARTS[kind] or _COMMUNICATES[kind]):
            own.order, count = count, count + 1
        if _STARTS[kind] or _COMMUNICATES[kind]:
            own.kind, own.communicator, own.peer, own.bytes = (
                kind,
                refs[at],
                indexes[at],
                values[at],
            )
            own.tag = details[TAG][at] if _COMMUNICATES[kind] or request < _BLOCKING else 0
            own.bytes_received = details[RECEIVED][at] if kind == _COLLECTIVE else 0
        if kind == Kind.REQUEST_CANCEL:
            own.kind = kind
        if kind == _RECEIVE:
            own.time = time
        if _ENDS[kind] or is_instant:
            own.end_time, own.end_event, own.is_open = time, event, False
        if has_arrivals and kind == _SEND:
            operations[used] = own
            other, used = operations[used], used + 1
            other.kind, other.location, other.peer = _RECEIVE, details[RECEIVER][at], -1
            other.start_time, other.end_time = details[POSTED][at], details[RECEIVED][at]
            other.start_event = other.end_event = -1
            other.order, count = count, count + 1
    return used, count
