"""Finds the steps at the ends of each message, and the members of each collective."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Int32s, Ints, Mask
from cubetools.model.trace import COLLECTIVE_OPERATIONS, Communicator, Kind
from cubetools.runtime.kernels import kernel
from cubetools.trace.matching import Channels
from cubetools.trace.paths import Records
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.collectives import NEEDS_EVERYONE, members_of
from cubetools.trace.waits.graph import steps_at
from cubetools.trace.waits.timelines import Timelines

_NEVER = 2**62


class Pairs(NamedTuple):
    sends: Int32s
    receives: Int32s
    """Both are rows of `Timelines.ends`, in the order in which each location received them."""
    probed: Ints
    """For each message that only a probe shows, the steps of the probe and the send."""
    members: Records
    """See `members_of`."""
    communicates: bool
    unmatched: dict[str, int]
    partners: Ints
    """A row for each queue of sends: the ranks from and to, the messages, and their bytes."""


def pair(lines: Timelines) -> Pairs:
    trace, keys, ends, collectives = lines.trace, lines.keys, lines.ends, lines.collectives
    if trace.format == "paraver":
        # Collectives that name no communicator are those of all who call such.
        is_unnamed = (keys[:, 1] == Kind.COLLECTIVE) & (keys[:, 2] < 0)
        keys[is_unnamed, 2] = len(trace.communicators)
        world = Communicator("", np.unique(keys[is_unnamed, 0]).tolist())
        trace = replace(trace, communicators=(*trace.communicators, world))
    channels = Channels(trace, keys)
    lengths = channels.lengths(ends["queue"]) + channels.lengths(collectives["queue"])
    is_suspect = _suspects(lines, channels, lengths)

    numbers = _numbers(lines, channels, collectives, is_suspect)
    numbers[np.isin(numbers, numbers[collectives["start"] < 0])] = -1
    members, has_collectives = members_of(lines, trace, numbers), (numbers >= 0).any()
    # OTF2's further operations create and free communicators.
    patterns = keys[collectives["queue"][numbers < 0], 4].astype(np.uint8)
    lone_members = int((patterns < len(COLLECTIVE_OPERATIONS)).sum())

    if trace.format == "paraver":
        sends, receives = _located(lines)
        probed, receivers = np.zeros((0, 2), np.int64), keys[:, 3]
        lone_sends = lone_receives = len(ends) // 2 - len(sends)
    else:
        numbers, receivers = _numbers(lines, channels, ends, is_suspect), channels.partner
        is_send = (channels.kind == Kind.SEND)[ends["queue"]]
        sends, receives = _messages(is_send, numbers)
        probed = _probed(lines, ends.compress(is_send & (numbers < 0)), receivers)
        lone_sends = int(is_send.sum()) - len(sends) - len(probed)
        lone_receives = int((~is_send).sum()) - len(receives)
    unmatched = {"send": lone_sends, "receive": lone_receives, "collective": lone_members}
    partners = np.column_stack([lines.profile.locations.rank[keys[:, 0]], receivers, lines.sent])
    partners = partners[partners[:, 2] > 0]
    communicates = bool(len(sends) or len(probed) or has_collectives)
    return Pairs(sends, receives, probed, members, communicates, unmatched, partners)


def _suspects(lines: Timelines, channels: Channels, lengths: Ints) -> Mask:
    """The ends of the channels on which operations may lack their partners."""
    is_uneven = channels.is_complete & (channels.least(lengths) < -channels.least(-lengths))
    # A trace that was cut at both ends can lack as many at one as at the other.
    return np.asarray(channels.is_complete if is_uneven.any() and _is_cut(lines) else is_uneven)


def _is_cut(lines: Timelines) -> bool:
    return not (lines.steps["call"] == Call.INIT).any()


def _numbers(lines: Timelines, channels: Channels, own: Records, is_suspect: Mask) -> Int32s:
    """Where a channel's ends differ in length, counting alone would shift every later pair.

    Times then tell which operations are too many: those that end before their partners begin.
    """
    queue, time = own["queue"], own["time"]
    if not is_suspect.any():
        return channels.numbers(queue, [time])
    rows = np.flatnonzero(is_suspect[channels.end][queue])
    side = channels.end[queue[rows]]
    order = np.lexsort((time[rows], side, channels.channel[side]))
    rows, side = rows[order], side[order]
    kind, pattern = lines.keys[queue[rows]][:, [1, 4]].T
    begin = np.where(kind == Kind.RECEIVE, -_NEVER, time[rows])
    is_tight = (kind == Kind.COLLECTIVE) & np.isin(pattern, NEEDS_EVERYONE)
    end = np.where(is_tight, lines.steps["leave"][own["end"][rows]], _NEVER)
    end = np.where(kind == Kind.RECEIVE, time[rows], end)

    def too_early(at: Ints, begin: Ints, end: Ints, may_lose_all: bool) -> Mask:
        lengths = np.bincount(side[at], minlength=len(channels.channel))
        spare = lengths if may_lose_all else lengths - channels.least(lengths)
        return _too_early(channels.channel, side[at], begin[at], end[at], spare)

    is_lost = too_early(np.arange(len(rows)), begin, end, _is_cut(lines))
    # The same search backwards finds the sends that nobody received.
    left = np.flatnonzero(~is_lost & (kind != Kind.COLLECTIVE))[::-1]
    is_lost[left] = too_early(left, -end, -begin, False)
    is_kept, numbers = np.ones(len(own), bool), np.full(len(own), -1, np.int32)
    is_kept[rows[is_lost]] = False
    numbers[is_kept] = channels.numbers(queue[is_kept], [time[is_kept]])
    return numbers


@kernel
def _too_early(channel: Ints, side: Ints, begin: Ints, end: Ints, spare: Ints) -> Mask:
    """Takes one channel's sides after another's. Each may lose as many as it has to spare."""
    is_lost = np.zeros(len(side), np.bool_)
    heads, stops = np.empty(len(channel), np.int64), np.empty(len(channel), np.int64)
    row = 0
    while row < len(side):
        own, count = channel[side[row]], 0
        while row < len(side) and channel[side[row]] == own:
            if not count or side[row] != side[row - 1]:
                heads[count], count = row, count + 1
            stops[count - 1] = row = row + 1
        has_more = True
        while has_more:
            latest, has_lost = -_NEVER, False
            for head in heads[:count]:
                latest = max(latest, begin[head])
            for head in heads[:count]:
                if end[head] < latest and spare[side[head]] > 0:
                    is_lost[head] = has_lost = True
                    spare[side[head]] -= 1
            for at in range(count):
                heads[at] += is_lost[heads[at]] or not has_lost
                has_more &= heads[at] < stops[at]
    return is_lost


@kernel
def _messages(is_send: Mask, numbers: Int32s) -> tuple[Int32s, Int32s]:
    send_of, sends, receives = np.empty((3, len(numbers) // 2 + 1), np.int32)
    for row, number in enumerate(numbers):
        if is_send[row]:
            send_of[number] = row
    count = 0
    for row, number in enumerate(numbers):
        if number >= 0 and not is_send[row]:
            sends[count], receives[count], count = send_of[number], row, count + 1
    return sends[:count], receives[:count]


def _probed(lines: Timelines, lone: Records, receivers: Ints) -> Ints:
    """Score-P records no receive after MPI_Mprobe. A lone send that ends a probe is its message."""
    steps, sends, ranks = lines.steps, lone["start"], receivers[lone["queue"]]
    sent, locations = steps["enter"][sends], lines.profile.locations.rank.searchsorted(ranks)
    probes = steps_at(steps["enter"], lines.first_step, locations, sent)
    is_probe = np.isin(steps["call"][probes], (Call.PROBE, Call.POLLING_PROBE))
    is_probe &= (ranks >= 0) & (sent <= steps["leave"][probes])
    return np.column_stack([probes[is_probe], sends[is_probe]])


def _located(lines: Timelines) -> tuple[Any, Any]:
    """Paraver has a message's times, and not its calls. Each send is followed by its receive."""
    steps, sends, receives = lines.steps, lines.ends[::2], lines.ends[1::2]
    step_at = partial(steps_at, steps["enter"], lines.first_step)
    receiver, posted, arrived = lines.arrivals.T
    sends["start"] = step_at(lines.keys[sends["queue"], 0], sends["time"])
    is_blocking = np.isin(steps["call"][sends["start"]], (Call.SEND, Call.SENDRECV))
    sends["end"] = np.where(is_blocking, sends["start"], -1)
    receives["start"] = step_at(receiver, posted)
    receives["end"] = step_at(receiver, arrived - 1)
    sends["time"] = steps["enter"][sends["start"]]
    receives["time"] = steps["leave"][receives["end"]]
    found = np.flatnonzero((sends["start"] >= 0) & (receives["end"] >= 0)).astype(np.int32)
    rows = 2 * found[receives["end"][found].argsort(kind="stable")]
    return rows, rows + 1
