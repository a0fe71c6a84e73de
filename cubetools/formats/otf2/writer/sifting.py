"""Decides which events of a window stay. It holds those of one process at a time."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from cubetools.formats.otf2.layout import FIELDS, Archive
from cubetools.formats.otf2.writer.matching import (
    Attendance,
    Bools,
    Ends,
    Longs,
    Seating,
    Tally,
    groups,
    is_communication,
    is_grouped,
    turns,
)
from cubetools.formats.otf2.writer.plan import Plan, Team
from cubetools.formats.window import Window
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace


class _Grouped(NamedTuple):
    """A location's records in the window whose fate depends on other records."""

    events: Longs
    """Where they are among the window's events."""
    group: Longs
    whole: Bools
    is_end: Bools
    ends: Ends
    end_times: Longs


def take_attendance(
    trace: Trace, window: Window, parts: list[list[Team]], workers: Workers
) -> Attendance:
    found = workers.map(partial(_attendance, trace, window), parts, "Matching the messages")
    return Attendance.merged(list(found))


def _attendance(trace: Trace, window: Window, teams: list[Team]) -> Attendance:
    sieve = Sieve(trace, window)
    talking = (team for team in teams if any(plan.communicates for plan in team))
    return Attendance.merged([sieve.attendance(team) for team in talking])


class Sieve:
    def __init__(self, trace: Trace, window: Window) -> None:
        self._trace, self._window, self._seating = trace, window, Seating(trace)
        self._archive = cast(Archive, trace.source)

    def attendance(self, team: Team) -> Attendance:
        records, ends, turn = self._read(team)
        whole = np.concatenate([each.whole[each.is_end] for each in records])
        return Attendance.of(ends, turn, whole)

    def kept(self, team: Team, everyone: Attendance) -> Iterator[Bools]:
        """For each location, whether each of its events in the window stays."""
        records, ends, turn = self._read(team)
        met = everyone.completes(ends, turn)
        for plan, own in zip(team, records, strict=True):
            own_met, met = met[: len(own.end_times)], met[len(own.end_times) :]
            is_broken = ~own.whole
            is_broken[own.group[own.is_end][~own_met]] = True
            keep = np.ones(plan.events, np.bool_)
            keep[plan.strays] = keep[own.events[is_broken[own.group]]] = False
            yield keep

    def _read(self, team: Team) -> tuple[list[_Grouped], Ends, Longs]:
        records = [self._grouped(plan) for plan in team]
        ends = Ends._make(np.hstack([each.ends for each in records]))
        times = np.concatenate([each.end_times for each in records])
        before = Tally.merged([plan.before for plan in team]) if team[1:] else team[0].before
        return records, ends, turns(ends.party, times, before)

    def _grouped(self, plan: Plan) -> _Grouped:
        found, events = [np.empty((0, 3 + FIELDS), np.int64)], 0
        chunks = self._archive.chunks(plan.location, plan.chunks.start)
        for chunk in islice(chunks, len(plan.chunks)):
            low, high = self._window.rows(chunk.time)
            rows = low + np.flatnonzero(is_grouped(chunk.type[low:high]))
            columns = (chunk.time[rows], chunk.type[rows], chunk.fields[rows])
            found.append(np.column_stack((rows - low + events, *columns)))
            events += high - low
        grouped = np.concatenate(found)
        types, fields = grouped[:, 2].astype(np.uint8), grouped[:, 3:]
        is_end, rank = is_communication(types), self._trace.locations[plan.location].rank
        communicators = self._archive.communicators(plan.location)
        ends = self._seating.ends(rank, communicators, types[is_end], fields[is_end])
        return _Grouped(grouped[:, 0], *groups(types, fields), is_end, ends, grouped[is_end, 1])
