"""Writes a window of an OTF2 trace.

Records are copied byte for byte, so attributes and records of later OTF2 releases survive. Ids
stay local and keep their mapping tables. Times are written on the global clock.
"""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

import numpy as np

from cubetools.formats.otf2.events import EventReader, Otf2Part
from cubetools.formats.otf2.layout import Record, Stored, number_at, reading, split_definitions
from cubetools.formats.otf2.writer.encoding import (
    EventFile,
    new_anchor,
    short_number,
    write_definitions,
)
from cubetools.formats.otf2.writer.plan import Plan, plan_window
from cubetools.model.trace import Kind, Trace, Window
from cubetools.workers import Workers

_CLOCK_PROPERTIES, _LOCATION = 5, 14


def write_otf2(trace: Trace, window: Window, directory: Path, workers: Workers) -> int:
    """Returns the number of events."""
    source, anchor = cast(Otf2Part, trace.source), directory / trace.path.name
    anchor.with_suffix("").mkdir()
    parts = source.parts(workers.count)
    planned = list(zip(parts, plan_window(trace, window, parts, workers), strict=True))
    write = partial(_write_part, window, anchor.with_suffix(""))
    events = dict(chain.from_iterable(workers.map(write, planned, "Writing the window")))
    path, chunk_bytes = source.path.with_suffix(".def"), source.folder.definition_chunk_bytes
    with reading(source.path):
        old_anchor = source.path.read_bytes()
    with reading(path):
        stored = split_definitions(path.read_bytes(), chunk_bytes)
        definitions = [_updated(each, window, events) for each in stored]
    write_definitions(anchor.with_suffix(".def"), definitions, chunk_bytes)
    anchor.write_bytes(new_anchor(old_anchor))
    return sum(events.values())


def _write_part(
    window: Window, folder: Path, planned: tuple[Otf2Part, list[Plan]]
) -> list[tuple[int, int]]:
    """Returns each location's id and number of events."""
    part, plans = planned
    reader, counts = EventReader(part), []
    for (id, *_), plan in zip(part.surveys, plans, strict=True):
        _, own, _ = part.folder.definitions(id)
        write_definitions(folder / f"{id}.def", own, part.folder.definition_chunk_bytes)
        with (folder / f"{id}.evt").open("wb") as file:
            output = EventFile(file, part.folder.event_chunk_bytes, plan.order)
            output.add_records(plan.openings, window.start)
            if plan.chunk:
                _copy_events(reader, plan, window, output)
            output.add_records(plan.closings, window.end)
            output.finish()
        counts.append((id, output.events))
    return counts


def _copy_events(reader: EventReader, plan: Plan, window: Window, output: EventFile) -> None:
    done, data, bounds = 0, reader.data, reader.bounds
    for batch in reader.batches(plan.location, plan.chunk):
        low, high = window.rows(batch)
        keep = bounds[low:high] < bounds[low + 1 : high + 1]
        first, last = plan.dropped.searchsorted((done, done + len(keep)))
        keep[plan.dropped[first:last] - done] = False
        rows, done = low + np.flatnonzero(keep), done + len(keep)
        for flush in rows[batch.kind[rows] == Kind.FLUSH.value].tolist():
            stop, end = min(int(batch.value[flush]), window.end), bounds[flush + 1]
            data[end - 8 : end] = list(stop.to_bytes(8, plan.order, signed=True))
        begins = bounds[rows]
        begins[data[begins] == Record.TIMESTAMP.value] += 9
        output.add(data, begins, bounds[rows + 1], batch.time[rows])
        if high < len(batch.time):
            break


def _updated(definition: Stored, window: Window, events: dict[int, int]) -> Stored:
    """A global definition, with the window's length or its number of events."""
    type, body, order = definition
    if type == _LOCATION:
        id, name_at = number_at(body, 0, order)
        count_at = number_at(body, name_at, order)[1] + 1
        rest = body[number_at(body, count_at, order)[1] :]
        return Stored(type, body[:count_at] + short_number(events[id], order) + rest, order)
    if type == _CLOCK_PROPERTIES:
        resolution, at = number_at(body, 0, order)
        offset, at = number_at(body, at, order)
        _, at = number_at(body, at, order)
        numbers = [resolution, window.start, window.end - window.start]
        if at < len(body):
            date_ns = number_at(body, at, order)[0]
            later_ns = (window.start - offset) * 10**9 // resolution
            numbers.append(-1 if date_ns == -1 else date_ns + later_ns)
        return Stored(type, b"".join(short_number(each, order) for each in numbers), order)
    return definition
