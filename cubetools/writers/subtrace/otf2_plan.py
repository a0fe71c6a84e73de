"""Decides what a window of an OTF2 trace needs added, and what it must lose."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import cast

import numpy as np

from cubetools.model.trace import Trace
from cubetools.model.trace_otf2 import FIELDS, Archive, ByteOrder
from cubetools.workers import Workers
from cubetools.writers.subtrace.otf2_matching import (
    Bools,
    Bytes,
    Ends,
    Longs,
    Seating,
    Tally,
    complete,
    groups,
    is_communication,
    is_grouped,
)
from cubetools.writers.subtrace.otf2_stack import Event, OpenStack, closings
from cubetools.writers.subtrace.window import Window

_TALLIES_HELD = 64


@dataclass(frozen=True)
class Plan:
    """What to write for one location."""

    location: int
    order: ByteOrder
    chunks: range
    """Those that hold events of the window."""
    openings: list[Event]
    closings: list[Event]
    keep: Bools
    """For each event of the window."""


@dataclass(frozen=True)
class _Draft:
    """A plan, and the grouped records whose fate depends on other locations."""

    plan: Plan
    before: Tally
    events: Longs
    """Where the grouped records are among the window's events."""
    group: Longs
    whole: Bools
    is_end: Bools
    ends: Ends
    end_times: Longs


def plan_window(trace: Trace, window: Window, workers: Workers) -> list[Plan]:
    parts = [part.locations for part in trace.parts(workers.count)]
    scan = partial(_drafts, trace, window)
    drafts = list(chain.from_iterable(workers.map(scan, parts, "Finding the window")))
    met = complete(
        Ends._make(np.hstack([draft.ends for draft in drafts])),
        np.concatenate([draft.end_times for draft in drafts]),
        np.concatenate([draft.whole[draft.is_end] for draft in drafts]),
        Tally.merged([draft.before for draft in drafts]),
    )
    bounds = np.cumsum([len(draft.end_times) for draft in drafts])
    return list(map(_settled, drafts, np.split(met, bounds[:-1])))


def _settled(draft: _Draft, met: Bools) -> Plan:
    is_broken = ~draft.whole
    is_broken[draft.group[draft.is_end][~met]] = True
    keep = draft.plan.keep.copy()
    keep[draft.events[is_broken[draft.group]]] = False
    return replace(draft.plan, keep=keep)


def _drafts(trace: Trace, window: Window, locations: range) -> list[_Draft]:
    seating = Seating(trace)
    return [_Scan(trace, window, location, seating).draft() for location in locations]


class _Scan:
    """Reads one location up to the window's end. No index tells what is open at its start."""

    def __init__(self, trace: Trace, window: Window, location: int, seating: Seating) -> None:
        self._trace, self._window, self._location = trace, window, location
        self._archive = cast(Archive, trace.source)
        self._communicators = self._archive.communicators(location)
        self._ends = partial(seating.ends, trace.locations[location].rank, self._communicators)
        self._tallies: list[Tally] = []
        self._stray = [np.empty(0, np.bool_)]
        self._grouped = [np.empty((0, 3 + FIELDS), np.int64)]
        """Rows of the event's number in the window, its time, its type and its fields."""

    def draft(self) -> _Draft:
        plan = self._read()
        grouped = np.concatenate(self._grouped)
        types, fields = grouped[:, 2].astype(np.uint8), grouped[:, 3:]
        is_end = is_communication(types)
        return _Draft(
            plan,
            Tally.merged(self._tallies),
            grouped[:, 0].copy(),
            *groups(types, fields),
            is_end,
            self._ends(types[is_end], fields[is_end]),
            grouped[is_end, 1],
        )

    def _read(self) -> Plan:
        stack, openings, chunks, events = OpenStack(), [], range(0), 0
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
            self._stray.append(stack.follow(chunk.type[low:high], chunk.fields[low:high]))
            rows = low + np.flatnonzero(is_grouped(chunk.type[low:high]))
            columns = (chunk.time[rows], chunk.type[rows], chunk.fields[rows])
            self._grouped.append(np.column_stack((rows - low + events, *columns)))
            events += high - low
            if high < len(chunk.time):
                break
        # A location that ended before the window has nothing open in it, whatever leaves it lacks.
        endings = list(closings(stack.openings(), self._thread_in)) if chunks else []
        return Plan(self._location, order, chunks, openings, endings, ~np.concatenate(self._stray))

    def _tally(self, types: Bytes, fields: Longs) -> None:
        rows = np.flatnonzero(is_communication(types))
        if len(rows):
            self._tallies.append(Tally.of(self._ends(types[rows], fields.take(rows, 0)).party))
        if len(self._tallies) > _TALLIES_HELD:
            self._tallies = [Tally.merged(self._tallies)]

    def _thread_in(self, team: int) -> int:
        index = self._communicators[team] if 0 <= team < len(self._communicators) else -1
        members = self._trace.communicators[index].members if index >= 0 else ()
        return members.index(self._location) if self._location in members else 0
