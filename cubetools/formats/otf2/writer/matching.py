"""Finds the records in a window whose counterparts lie outside it.

On one location, records form groups: a request and its completion, a collective's begin and end,
a lock's acquisition and release. Between locations, MPI keeps order: on one channel the n-th send
meets the n-th receive, and the n-th collective is the same one for every member.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.formats.otf2.layout import IdTable, Record, look_up
from cubetools.trace.events import Trace

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Longs = NDArray[np.int64]

_OPENS, _CLOSES, _BETWEEN, _ALONE = range(1, 5)
_NO_ID = -1
# For each family of records: its types, with their role and the field that identifies a group.
_FAMILIES = (
    {
        Record.ISEND: (_OPENS, 4),
        Record.IRECV_REQUEST: (_OPENS, 0),
        Record.ICOLLECTIVE_REQUEST: (_OPENS, 0),
        Record.REQUEST_TEST: (_BETWEEN, 0),
        Record.ISEND_COMPLETE: (_CLOSES, 0),
        Record.IRECV: (_CLOSES, 4),
        Record.ICOLLECTIVE_COMPLETE: (_CLOSES, 5),
        Record.REQUEST_CANCELLED: (_CLOSES, 0),
    },
    {Record.SEND: (_ALONE, _NO_ID), Record.RECV: (_ALONE, _NO_ID)},
    {Record.ACQUIRE_LOCK: (_OPENS, 1), Record.RELEASE_LOCK: (_CLOSES, 1)},
    {Record.OMP_ACQUIRE_LOCK: (_OPENS, 0), Record.OMP_RELEASE_LOCK: (_CLOSES, 0)},
    *(
        {begin: (_OPENS, _NO_ID), end: (_CLOSES, _NO_ID)}
        for begin, end in (
            (Record.COLLECTIVE_BEGIN, Record.COLLECTIVE_END),
            (Record.RMA_COLLECTIVE_BEGIN, Record.RMA_COLLECTIVE_END),
            (Record.THREAD_BEGIN, Record.THREAD_END),
            (Record.PROGRAM_BEGIN, Record.PROGRAM_END),
        )
    ),
)
_FAMILY, _ROLE, _ID_FIELD = np.zeros((3, 256), np.int8)
for _number, _family in enumerate(_FAMILIES):
    for _type, (_role, _field) in _family.items():
        _FAMILY[_type], _ROLE[_type], _ID_FIELD[_type] = _number, _role, _field

_SENDS, _RECEIVES, _COLLECTS = range(1, 4)
_SIDE = np.zeros(256, np.int8)
_SIDE[[Record.SEND, Record.ISEND]] = _SENDS
_SIDE[[Record.RECV, Record.IRECV]] = _RECEIVES
_SIDE[[Record.COLLECTIVE_END, Record.ICOLLECTIVE_COMPLETE]] = _COLLECTS


def is_grouped(types: Bytes) -> Bools:
    return _ROLE.take(types).astype(np.bool_)


def is_communication(types: Bytes) -> Bools:
    return _SIDE.take(types).astype(np.bool_)


def groups(types: Bytes, fields: Longs) -> tuple[Longs, Bools]:
    """For each of a location's grouped records: its group's first row, and whether it is whole."""
    rows = np.arange(len(types))
    ids = np.where(_ID_FIELD[types] == _NO_ID, 0, fields[rows, _ID_FIELD[types]])
    order = np.lexsort((ids, _FAMILY[types]))
    role, keys = _ROLE[types[order]], _mix(_FAMILY[types[order]], ids[order])
    continues = (role == _CLOSES) | (role == _BETWEEN)
    continues[1:] &= (keys[1:] == keys[:-1]) & (role[:-1] != _CLOSES)
    continues[:1] = False
    lead = np.maximum.accumulate(np.where(continues, 0, rows))
    is_closed = np.bincount(lead[role == _CLOSES], minlength=len(rows)) > 0
    whole = (role == _ALONE) | ((role[lead] == _OPENS) & is_closed[lead])
    back = np.argsort(order)
    return order[lead][back], whole[back]


class Ends(NamedTuple):
    """Sends, receives, and members' parts in collectives."""

    channel: Longs
    party: Longs
    """Who on the channel: the sender, the receiver, or one member."""
    parties: Longs


class Seating:
    """Where each process sits in each communicator."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._seats: dict[int, dict[int, int]] = {}

    def ends(self, rank: int, communicators: IdTable, types: Bytes, fields: Longs) -> Ends:
        """`communicators` maps the location's ids, as `Archive.communicators` gives it."""
        side = _SIDE[types]
        ids = look_up(communicators, fields[:, 1])
        used = np.flatnonzero(np.bincount(ids + 1))
        table = np.zeros((4, used.max(initial=0) + 1), np.int64)
        for place in used.tolist():
            table[:, place] = self._seat(rank, place - 1)
        context, own, peer_side, members = table.take(ids + 1, axis=1)
        peer, sends, collects = 2 * fields[:, 0] + peer_side, side == _SENDS, side == _COLLECTS
        route = _mix(np.where(sends, own, peer), np.where(sends, peer, own), fields[:, 2])
        channel = _mix(context, np.where(collects, types, route))
        party = _mix(channel, np.where(collects, own, side))
        return Ends(channel, party, np.where(collects, members, 2))

    def _seat(self, rank: int, index: int) -> tuple[int, int, int, int]:
        """The context, the process's seat, its peers' side, and the number of members.

        A seat is twice the rank in the communicator, plus 1 on an intercommunicator's far side.
        """
        if index >= 0:
            communicator, locations = self._trace.communicators[index], self._trace.locations
            if index not in self._seats:
                self._seats[index] = {
                    locations[member].rank: 2 * number + side
                    for side, members in enumerate((communicator.members, communicator.remote))
                    for number, member in enumerate(members)
                }
            if (seat := self._seats[index].get(rank)) is not None:
                peer_side = 1 - seat % 2 if communicator.remote else 0
                return index, seat, peer_side, len(self._seats[index])
        # As in MPI_COMM_SELF, every process has a context of its own.
        return (rank + 1) << 32 | index + 1, 0, 0, 1


class Tally(NamedTuple):
    """How often each party has taken part."""

    party: Longs
    times: Longs

    @classmethod
    def of(cls, parties: Longs) -> "Tally":
        return cls(*np.unique(parties, return_counts=True))

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        party, times = np.hstack([np.empty((2, 0), np.int64), *tallies])
        distinct, which = np.unique(party, return_inverse=True)
        return cls(distinct, np.bincount(which, times, len(distinct)).astype(np.int64))


def turns(party: Longs, times: Longs, before: Tally) -> Longs:
    """For each of a process's ends in the window, how often its party has taken part before."""
    order = np.lexsort((times, party))
    party = party[order]
    earlier = np.concatenate([[0], before.times.cumsum()])
    turn = np.empty(len(party), np.int64)
    turn[order] = (
        earlier[before.party.searchsorted(party, "right")]
        - earlier[before.party.searchsorted(party)]
        + np.arange(len(party))
        - party.searchsorted(party)
    )
    return turn


class Attendance(NamedTuple):
    """The turns that the window holds of all parties, by channel. Its length adds nothing to it."""

    channel: Longs
    parties: Longs
    first: Longs
    last: Longs
    broken: Longs
    """The meetings between these turns in which a party's group of records is not whole."""

    @classmethod
    def of(cls, ends: Ends, turn: Longs, whole: Bools) -> "Attendance":
        """One process's, with a row for each party."""
        _, at, times = np.unique(ends.party, return_index=True, return_counts=True)
        first = turn[np.lexsort((turn, ends.party))][times.cumsum() - times]
        broken = _mix(ends.channel[~whole], turn[~whole])
        return cls(ends.channel[at], np.ones_like(at), first, first + times - 1, broken)

    @classmethod
    def merged(cls, parts: Sequence["Attendance"]) -> "Attendance":
        rows = np.hstack([np.empty((4, 0), np.int64), *(part[:4] for part in parts)])
        rows = rows[:, rows[0].argsort()]
        channel, starts = np.unique(rows[0], return_index=True)
        return cls(
            channel,
            np.add.reduceat(rows[1], starts),
            np.maximum.reduceat(rows[2], starts),
            np.minimum.reduceat(rows[3], starts),
            np.sort(np.concatenate([np.empty(0, np.int64), *(part.broken for part in parts)])),
        )

    def completes(self, ends: Ends, turn: Longs) -> Bools:
        """Which ends have every counterpart in the window, and whole. It needs all, merged."""
        at, meeting = self.channel.searchsorted(ends.channel), _mix(ends.channel, turn)
        is_whole = self.broken.searchsorted(meeting) == self.broken.searchsorted(meeting, "right")
        is_inside = (self.first[at] <= turn) & (turn <= self.last[at])
        met: Bools = (self.parties[at] == ends.parties) & is_inside & is_whole
        return met


def _mix(*columns: NDArray[np.integer]) -> Longs:
    """One 64-bit key for several numbers. Two differ but for a chance of 1 in 2**64."""
    key = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        key *= np.uint64(0x9E3779B97F4A7C15)
        key += column.astype(np.uint64)
        key ^= key >> np.uint64(29)
        key *= np.uint64(0xD6E8FEB86659FD93)
        key ^= key >> np.uint64(32)
    return key.view(np.int64)
