"""Decides what a window of an OTF2 trace needs added, and which locations belong together."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from cubetools.formats.otf2.layout import Archive, ByteOrder, look_up
from cubetools.formats.otf2.writer.matching import (
    Bytes,
    Longs,
    Seating,
    Tally,
    is_communication,
)
from cubetools.formats.otf2.writer.stack import Event, OpenStack, closings
from cubetools.formats.window import Window
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace

_TALLIES_HELD = 64


@dataclass(frozen=True)
class Plan:
    """What to write for one location. Its size does not grow with the window."""

    location: int
    order: ByteOrder
    chunks: range
    """Those that hold events of the window."""
    openings: list[Event]
    closings: list[Event]
    events: int
    strays: Longs
    """The numbers in the window of the events that close nothing."""
    before: Tally
    communicates: bool
    """Whether it does so in the window."""


Team = list[Plan]
"""The threads of a process that communicate, and so share its turns; or any other location."""


def plan_window(trace: Trace, window: Window, workers: Workers) -> list[list[Team]]:
    """The teams, in parts for the workers."""
    parts = [part.locations for part in trace.parts(workers.count)]
    of_rank: dict[int, Team] = {}
    found = []
    for plans in workers.map(partial(_plans, trace, window), parts, "Finding the window"):
        teams = []
        for plan in plans:
            takes_turns = plan.communicates or len(plan.before.party)
            rank = trace.locations[plan.location].rank
            team = of_rank.setdefault(rank, []) if takes_turns else []
            if not team:
                teams.append(team)
            team.append(plan)
        found.append(teams)
    return found


def _plans(trace: Trace, window: Window, locations: range) -> list[Plan]:
    seating = Seating(trace)
    return [_Scan(trace, window, location, seating).plan() for location in locations]


class _Scan:
    """Reads one location up to the window's end. No index tells what is open at its start."""

    def __init__(self, trace: Trace, window: Window, location: int, seating: Seating) -> None:
        self._trace, self._window, self._location = trace, window, location
        self._archive = cast(Archive, trace.source)
        self._communicators = self._archive.communicators(location)
        self._ends = partial(seating.ends, trace.locations[location].rank, self._communicators)
        self._tallies: list[Tally] = []

    def plan(self) -> Plan:
        stack, openings, chunks, events = OpenStack(), [], range(0), 0
        strays, communicates = [np.empty(0, np.int64)], False
        order: ByteOrder = "little"
        for chunk in self._archive.chunks(self._location):
            order, (low, high) = chunk.order, self._window.rows(chunk.time)
            stack.follow(chunk.type[:low], chunk.fields[:low])
            self._tally(chunk.type[:low], chunk.fields[:low])
            if low == len(chunk.time):
                continue
            if not chunks:
                openings, chunks = stack.openings(), range(chunk.number, chunk.number)
            chunks = range(chunks.start, chunk.number + 1)
            is_stray = stack.follow(chunk.type[low:high], chunk.fields[low:high])
            strays.append(events + np.flatnonzero(is_stray))
            communicates |= bool(is_communication(chunk.type[low:high]).any())
            events += high - low
            if high < len(chunk.time):
                break
        # A location that ended before the window has nothing open in it, whatever leaves it lacks.
        endings = list(closings(stack.openings(), self._thread_in)) if chunks else []
        return Plan(
            self._location,
            order,
            chunks,
            openings,
            endings,
            events,
            np.concatenate(strays),
            Tally.merged(self._tallies),
            communicates,
        )

    def _tally(self, types: Bytes, fields: Longs) -> None:
        rows = np.flatnonzero(is_communication(types))
        if len(rows):
            self._tallies.append(Tally.of(self._ends(types[rows], fields.take(rows, 0)).party))
        if len(self._tallies) > _TALLIES_HELD:
            self._tallies = [Tally.merged(self._tallies)]

    def _thread_in(self, team: int) -> int:
        index = int(look_up(self._communicators, team))
        members = self._trace.communicators[index].members if index >= 0 else ()
        return members.index(self._location) if self._location in members else 0
