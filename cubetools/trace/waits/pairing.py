"""Finds the steps at the ends of each message, and the members of each collective."""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Int32s, Ints, Mask
from cubetools.model.trace import Kind
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.matching import Channels
from cubetools.trace.paths import Records
from cubetools.trace.waits.calls import FIRST_HANDLE_PATTERN, NEEDS_EVERYONE, Call
from cubetools.trace.waits.timelines import ARRIVAL, Timelines

MESSAGE = np.dtype(
    [
        *((name, "i4") for name in ("send", "send_end", "post", "receive")),
        *((name, "f4") for name in ("send_lag", "receive_lag")),
    ]
)
"""Four steps, of which the middle two may be -1, and how long after the entry each record is."""
_NEVER = 2**62


class Pairs(NamedTuple):
    messages: Records
    """In the order in which one location after another received them."""
    collective: Int32s
    """For each of the `details`, the number of its collective, or -1."""
    unmatched: dict[str, int]
    partners: Ints
    """A row for each queue of sends: the ranks from and to, the messages, and their bytes."""


def pair(lines: Timelines) -> Pairs:
    # The last queue takes the operations that have lost their partner.
    keys = np.vstack([lines.keys, [0, Kind.REQUEST_CANCEL, -1, -1, 0]])
    channels, kinds = Channels(lines.trace, keys), keys[:, 1].astype(np.uint8)
    operations, queue = lines.operations, lines.operations["queue"]
    if len(lost := _without_partner(lines, channels, kinds)):
        queue = queue.copy()
        queue[lost] = len(keys) - 1
    times = _times(lines, kinds, slice(None)) if channels.are_shared else None
    numbers = channels.numbers(queue, None if times is None else times.argsort(kind="stable"))
    partners = np.column_stack([channels.keys[channels.joined[:-1], 2:4], lines.sent])
    if lines.trace.format == "paraver":
        messages, sends, receives = _located(lines.arrivals, lines.steps, lines.first_step), 0, 0
        messages = messages.take(messages["receive"].argsort(kind="stable"))
        sends = receives = int((messages["receive"] < 0).sum())
        messages, partners[:, 1] = messages[sends:], lines.keys[:, 3]
    else:
        messages, sends, receives = _messages(operations, kinds, numbers)
        if sends:
            probed = _probed(lines, kinds, numbers, partners[:, 1])
            messages, sends = np.concatenate([messages, probed]), sends - len(probed)
    collective = numbers[lines.details["operation"]]
    is_data = lines.details["pattern"] < FIRST_HANDLE_PATTERN
    lines.operations = operations.take(lines.details["operation"])
    is_data &= kinds[lines.operations["queue"]] == Kind.COLLECTIVE
    collectives = int((is_data & (collective < 0)).sum())
    unmatched = {"sends": sends, "receives": receives, "collectives": collectives}
    return Pairs(messages, collective, unmatched, partners[partners[:, 2] > 0])


def _probed(lines: Timelines, kinds: Any, numbers: Int32s, receivers: Ints) -> Records:
    """Score-P records no receive after MPI_Mprobe. A lone send that ends a probe is its message."""
    queue = lines.operations["queue"]
    lone = lines.operations[(kinds[queue] == Kind.SEND) & (numbers < 0) & (receivers[queue] >= 0)]
    arrivals, ranks = np.zeros(len(lone), ARRIVAL), lines.profile.locations.rank
    arrivals["sender"] = lines.location[lines.steps["place"][lone["start"]]]
    arrivals["receiver"] = ranks.searchsorted(receivers[lone["queue"]])
    arrivals["times"] = lines.steps["enter"][lone["start"], None]
    messages = _located(arrivals, lines.steps, lines.first_step)
    probes = lines.steps[messages["receive"]]
    is_probed = np.isin(probes["call"], (Call.PROBE, Call.POLLING_PROBE))
    messages["post"] = -1
    return np.asarray(messages[is_probed & (arrivals["times"][:, 0] <= probes["leave"])])


def _times(lines: Timelines, kinds: Any, rows: Any) -> Ints:
    own = lines.operations[rows]
    is_at_end = (kinds[own["queue"]] == Kind.RECEIVE) | (own["start"] < 0)
    enter: Ints = lines.steps["enter"][np.where(is_at_end, own["end"], own["start"])]
    return enter + np.asarray(own["lag"], np.int64)


def _without_partner(lines: Timelines, channels: Channels, kinds: Any) -> Ints:
    """Where a channel's ends differ in length, counting alone would shift every later pair.

    Times then tell which operations are too many: those that end before their partners begin.
    """
    queue, channel = lines.operations["queue"], channels.channel
    lengths, shortest = channels.lengths(queue), np.full(len(channels.ends), _NEVER)
    np.minimum.at(shortest, channel, lengths)
    is_whole = (np.bincount(channel) == channels.ends)[channel]
    spare = np.where(is_whole, lengths - shortest[channel], 0)
    if not spare.any():
        return np.zeros(0, np.int64)
    # A trace that was cut at both ends can lack as many at one as at the other.
    has_start = (lines.steps["call"] == Call.INIT).any()
    is_suspect = np.isin(channel, channel[spare > 0]) if has_start else is_whole
    rows = np.flatnonzero(is_suspect[channels.joined][queue])
    times, joined = _times(lines, kinds, rows), channels.joined[queue[rows]]
    order = np.lexsort((times, joined, channel[joined]))
    rows, times, joined = rows[order], times[order], joined[order]
    kind = kinds[queue[rows]]
    ends = np.full(len(queue), _NEVER)
    tight = lines.details[NEEDS_EVERYONE[lines.details["pattern"]]]
    ends[tight["operation"]] = lines.steps["leave"][lines.operations["end"][tight["operation"]]]
    begin = np.where(kind == Kind.RECEIVE, -_NEVER, times)
    end = np.where(kind == Kind.RECEIVE, times, ends[rows])
    is_lost = _too_early(channel, joined, begin, end, spare if has_start else lengths)
    # The same search backwards finds the sends that nobody received.
    left = np.flatnonzero(~is_lost & (kind != Kind.COLLECTIVE))[::-1]
    lengths, shortest[:] = np.bincount(joined[left], minlength=len(channel)), _NEVER
    np.minimum.at(shortest, channel, lengths)
    spare = lengths - shortest[channel]
    is_lost[left] = _too_early(channel, joined[left], -end[left], -begin[left], spare)
    lost: Ints = rows[is_lost]
    return lost


@kernel
def _too_early(channel: Ints, queue: Ints, begin: Ints, end: Ints, spare: Ints) -> Mask:
    """Takes one channel's queues after another's. Each may lose as many as it has to spare."""
    is_lost, spare = np.zeros(len(queue), np.bool_), spare.copy()
    heads, stops = np.empty(len(channel), np.int64), np.empty(len(channel), np.int64)
    row = 0
    while row < len(queue):
        own, count = channel[queue[row]], 0
        while row < len(queue) and channel[queue[row]] == own:
            if not count or queue[row] != queue[row - 1]:
                heads[count], count = row, count + 1
            stops[count - 1] = row = row + 1
        has_more = True
        while has_more:
            latest, has_lost = -_NEVER, False
            for head in heads[:count]:
                latest = max(latest, begin[head])
            for head in heads[:count]:
                if end[head] < latest and spare[queue[head]] > 0:
                    is_lost[head] = has_lost = True
                    spare[queue[head]] -= 1
            for at in range(count):
                heads[at] += is_lost[heads[at]] or not has_lost
                has_more &= heads[at] < stops[at]
    return is_lost


@kernel
def _messages(operations: Any, kinds: Any, numbers: Int32s) -> tuple[Any, int, int]:
    """With the numbers of sends and of receives that have no partner."""
    send_of = np.empty(len(operations) + 1, np.int32)
    sends = receives = count = 0
    for row, own in enumerate(operations):
        if kinds[own.queue] == Kind.SEND:
            sends += 1
            send_of[numbers[row]] = row
    messages = np.empty(sends, MESSAGE)
    for row, own in enumerate(operations):
        if kinds[own.queue] == Kind.RECEIVE:
            receives += 1
            if numbers[row] >= 0:
                send, message = operations[send_of[numbers[row]]], messages[count]
                message.send, message.send_end, message.send_lag = send.start, send.end, send.lag
                message.post, message.receive, message.receive_lag = own.start, own.end, own.lag
                count += 1
    return messages[:count], sends - count, receives - count


@inlined
def step_at(steps: Any, first_step: Ints, location: int, time: int) -> int:
    """The last call that has begun by then, or -1."""
    low, high = first_step[location], first_step[location + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if steps[middle].enter <= time else (low, middle)
    return int(low - 1) if low > first_step[location] + 1 else -1


@kernel
def _located(arrivals: Any, steps: Any, first_step: Ints) -> Any:
    """Paraver has a message's times, and not its calls. `receive` is -1 if there are none."""
    messages = np.zeros(len(arrivals), MESSAGE)
    for row, own in enumerate(arrivals):
        message = messages[row]
        message.send = step_at(steps, first_step, own.sender, own.times[0])
        message.post = step_at(steps, first_step, own.receiver, own.times[1])
        message.receive = step_at(steps, first_step, own.receiver, own.times[2] - 1)
        call = steps[message.send].call
        message.send_end = message.send if call == Call.SEND or call == Call.SENDRECV else -1
        message.receive_lag = steps[message.receive].leave - steps[message.receive].enter
        message.receive = message.receive if message.send >= 0 else -1
    return messages
