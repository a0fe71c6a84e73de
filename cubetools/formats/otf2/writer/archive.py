"""Writes a window of an OTF2 trace.

Records are copied byte for byte, so attributes and records of later OTF2 releases survive. Ids
stay local and keep their mapping tables. Times are written on the global clock.
"""

from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import cast

import numpy as np

from cubetools.formats.otf2.layout import CLOCK_OFFSET, Archive, Definition, Record, number_at
from cubetools.formats.otf2.writer.encoding import (
    EventFile,
    definition_chunks,
    new_anchor,
    short_number,
)
from cubetools.formats.otf2.writer.matching import Attendance, Bools
from cubetools.formats.otf2.writer.plan import Plan, Team, plan_window
from cubetools.formats.otf2.writer.sifting import Sieve, take_attendance
from cubetools.formats.window import Window
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace

_CLOCK_PROPERTIES, _LOCATION = 5, 14


def write_otf2(trace: Trace, window: Window, directory: Path, workers: Workers) -> int:
    """Returns the number of events."""
    archive = cast(Archive, trace.source)
    anchor = directory / trace.path.name
    folder = anchor.with_suffix("")
    folder.mkdir()
    parts = plan_window(trace, window, workers)
    write = partial(
        _write_part, trace, window, folder, take_attendance(trace, window, parts, workers)
    )
    events = dict(chain.from_iterable(workers.map(write, parts, "Writing the window")))
    definitions = [_updated(each, window, events) for each in archive.definitions(None)]
    _write_definitions(anchor.with_suffix(".def"), definitions, archive)
    anchor.write_bytes(new_anchor(archive.anchor()))
    return sum(events.values())


def _write_definitions(path: Path, definitions: list[Definition], archive: Archive) -> None:
    with path.open("wb") as file:
        file.writelines(definition_chunks(definitions, archive.definition_chunk_bytes))


def _write_part(
    trace: Trace, window: Window, folder: Path, everyone: Attendance, teams: list[Team]
) -> list[tuple[int, int]]:
    """Returns each location's id and number of events."""
    archive, counts, sieve = cast(Archive, trace.source), [], Sieve(trace, window)
    sifted = (zip(team, sieve.kept(team, everyone), strict=True) for team in teams)
    for plan, keep in chain.from_iterable(sifted):
        id = trace.locations[plan.location].id
        own = [each for each in archive.definitions(plan.location) if each.type != CLOCK_OFFSET]
        _write_definitions(folder / f"{id}.def", own, archive)
        with (folder / f"{id}.evt").open("wb") as file:
            output = EventFile(file, archive.event_chunk_bytes, plan.order)
            output.add_records(plan.openings, window.start)
            _copy_events(archive, plan, keep, window, output)
            output.add_records(plan.closings, window.end)
            output.finish()
        counts.append((id, output.events))
    return counts


def _copy_events(
    archive: Archive, plan: Plan, keep: Bools, window: Window, output: EventFile
) -> None:
    for chunk in islice(archive.chunks(plan.location, plan.chunks.start), len(plan.chunks)):
        low, high = window.rows(chunk.time)
        rows, keep = low + np.flatnonzero(keep[: high - low]), keep[high - low :]
        for flush in rows[chunk.type[rows] == Record.FLUSH].tolist():
            stop = int(min(max(chunk.fields[flush, 0], chunk.time[flush]), window.end))
            end = chunk.end[flush]
            chunk.data[end - 8 : end] = list(stop.to_bytes(8, chunk.order, signed=True))
        output.add(chunk.data, chunk.begin[rows], chunk.end[rows], chunk.time[rows])


def _updated(definition: Definition, window: Window, events: dict[int, int]) -> Definition:
    """A global definition, with the window's length or its number of events."""
    type, body, order = definition
    if type == _LOCATION:
        id, name_at = number_at(body, 0, order)
        count_at = number_at(body, name_at, order)[1] + 1
        rest = body[number_at(body, count_at, order)[1] :]
        return Definition(type, body[:count_at] + short_number(events[id], order) + rest, order)
    if type == _CLOCK_PROPERTIES:
        resolution, at = number_at(body, 0, order)
        offset, at = number_at(body, at, order)
        _, at = number_at(body, at, order)
        numbers = [resolution, window.start, window.end - window.start]
        if at < len(body):
            date_ns = number_at(body, at, order)[0]
            later_ns = (window.start - offset) * 10**9 // resolution
            numbers.append(-1 if date_ns == -1 else date_ns + later_ns)
        return Definition(type, b"".join(short_number(each, order) for each in numbers), order)
    return definition
