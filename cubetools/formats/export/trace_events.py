"""A timeline in the Trace Event format, which Perfetto and Chrome open."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints, Mask
from cubetools.escapes import printable
from cubetools.formats.export.csv import joined, number_cells
from cubetools.model.trace import Batch, Kind, Location, Trace
from cubetools.trace.arrows import Ends
from cubetools.trace.call_paths import FORKS, Walker
from cubetools.trace.roles import PROGRAM, Roles, roles_of

DEEPEST = 500
"""Perfetto drops a slice below about so many others, and takes its end for its caller's."""


def _opening(**fields: Any) -> bytes:
    """An event's first fields. It follows a comma."""
    return b",\n" + orjson.dumps(fields)[:-1]


def _called(location: Location) -> str:
    return f"{'thread' if location.type == 'cpu' else location.type} {location.thread}"


def _table(texts: list[bytes]) -> NDArray[np.object_]:
    return np.array(texts, object)


class _Calls:
    """One location's calls, as Perfetto can take them. It sorts the ends of one moment first."""

    def __init__(self, roles: Roles, location: Location) -> None:
        is_main = location.type == "cpu" and location.thread == 0
        self.walker = Walker(roles, PROGRAM, None, is_main, np.zeros(0, FORKS))
        self.held, self.depth, self.deepest = self.walker.list_calls(), 0, 0

    def take(
        self, microseconds: Callable[[Ints], Floats], is_last: bool
    ) -> tuple[Floats, Ints, Mask]:
        """Times, regions or -1 for an end, and which calls last no time and so get no end."""
        calls = np.concatenate([self.held, self.walker.list_calls()])
        times = microseconds(calls["time"])
        # The last moment may go on in the next batch.
        count = len(times) if is_last else times.searchsorted(times.max(initial=0))
        self.held, times, region = calls[count:].copy(), times[:count], calls["region"][:count]
        step = np.where(region < 0, -1, 1)
        after = self.depth + step.cumsum()
        before, self.depth = after - step, self.depth + step.sum()
        self.deepest = after.max(initial=self.deepest)
        moment = (np.diff(times, prepend=times[:1]) > 0).cumsum() << 32
        ends_at_once = np.minimum.accumulate((after + moment)[::-1])[::-1] < after + moment
        began_just_now = np.minimum.accumulate(before - moment) < before - moment
        is_kept = ((step > 0) | ~began_just_now) & (np.maximum(before, after) <= DEEPEST)
        return times[is_kept], region[is_kept], (ends_at_once & (step > 0))[is_kept]


class Timeline:
    def __init__(self, trace: Trace, is_chosen: Mask) -> None:
        """`is_chosen` is by location."""
        self._trace, self._is_chosen, self.deepest = trace, is_chosen, 0
        self._roles, regions = roles_of(trace)
        named = [{"name": printable(each.name), "cat": each.category.key} for each in regions]
        self._calls = _table([*(_opening(ph="B", **each) for each in named), _opening(ph="E")])
        self._instant_calls = _table([_opening(ph="X", **each, dur=0) for each in named])
        self._parameters = _table(
            [_opening(ph="i", name=printable(name), cat="parameter") for name in trace.parameters]
        )
        self._strings = _table([orjson.dumps(printable(text)) for text in trace.strings])
        # Perfetto takes 0 for the system's idle thread, and a thread's id for unique among all.
        self._ids = [
            {"pid": each.rank + 1, "tid": len(is_chosen) + 1 + at}
            for at, each in enumerate(trace.locations)
        ]
        self._places = _table([b',%b,"ts":' % orjson.dumps(ids)[1:-1] for ids in self._ids])
        self._totals: dict[tuple[int, int], float] = defaultdict(float)

    def texts(self, messages: tuple[Ends, Ends], tasks: tuple[Ends, Ends]) -> Iterator[bytes]:
        """At equal times the file's order decides the call that an arrow's end is bound to."""
        trace = self._trace
        about = {
            "trace": printable(trace.path.name),
            "narrowed to": printable(str(trace.narrowing)),
        }
        yield orjson.dumps({"displayTimeUnit": "ns", "otherData": about})[:-1]
        yield b',"traceEvents":[' + b"".join(self._names())[1:]
        yield from self._messages(messages[1], "receive", ph="f", bp="e")
        yield from self._tasks(tasks[1], "f")
        for part in trace.parts():
            calls: dict[int, _Calls] = {}
            for batch in part.batches({at for at in part.locations if not self._is_chosen[at]}):
                if self._is_chosen[at := batch.location]:
                    if at not in calls:
                        calls[at] = _Calls(self._roles, trace.locations[at])
                    calls[at].walker.walk(batch)
                    yield from self._slices(at, calls[at], False)
                    yield from self._parameter_marks(batch)
                    yield from self._counters(batch)
            for at, own in calls.items():
                own.walker.finish()
                yield from self._slices(at, own, True)
                self.deepest = max(self.deepest, own.deepest)
        yield from self._messages(messages[0], "send", ph="s")
        yield from self._tasks(tasks[0], "s")
        yield b"\n]}\n"

    def _names(self) -> Iterator[bytes]:
        last_rank = None
        for at in np.flatnonzero(self._is_chosen).tolist():
            location = self._trace.locations[at]
            named = {"thread_name": printable(location.name or _called(location))}
            if location.rank != last_rank:
                named["process_name"], last_rank = f"Rank {location.rank}", location.rank
            for key, name in named.items():
                yield _opening(ph="M", name=key, **self._ids[at], args={"name": name}) + b"}"

    def _microseconds(self, ticks: Ints) -> Floats:
        trace = self._trace
        return np.asarray(((ticks - trace.tick(0)) * (1e9 / trace.ticks_per_second)).round() / 1e3)

    def _slices(self, location: int, calls: _Calls, is_last: bool) -> Iterator[bytes]:
        times, region, is_instant = calls.take(self._microseconds, is_last)
        openings = self._calls[region]
        openings[is_instant] = self._instant_calls[region[is_instant]]
        return joined(openings, self._places[location], times, b"}")

    def _parameter_marks(self, batch: Batch) -> Iterator[bytes]:
        rows = np.flatnonzero(batch.kind == Kind.PARAMETER)
        values, texts = _table(number_cells(batch.value[rows]))[: len(rows)], batch.index[rows]
        values[texts >= 0] = self._strings[texts[texts >= 0]]
        place, times = self._places[batch.location], self._microseconds(batch.time[rows])
        opening = self._parameters[batch.ref[rows]]
        return joined(opening, place, times, b',"args":{"value":', values, b"}}")

    def _counters(self, batch: Batch) -> Iterator[bytes]:
        """A counter belongs to a process, so its name tells the location."""
        readings = np.flatnonzero((batch.kind == Kind.METRIC) & np.isfinite(batch.reading))
        refs, where = batch.ref[readings], _called(self._trace.locations[batch.location])
        for ref in np.unique(refs).tolist():
            counter, rows = self._trace.metrics[ref], readings[refs == ref]
            values = batch.reading[rows] * counter.scale
            if counter.mode == "delta":
                values = self._totals[batch.location, ref] + values.cumsum()
                self._totals[batch.location, ref] = values[-1]
            opening = _opening(ph="C", name=printable(f"{counter.name} on {where}"))
            key = b',"args":{%b:' % orjson.dumps(printable(counter.unit or "value"))
            times = self._microseconds(batch.time[rows])
            yield from joined(opening + self._places[batch.location], times, key, values, b"}}")

    def _messages(self, ends: Ends, name: str, **flow: str) -> Iterator[bytes]:
        """Each end is a slice, since Perfetto draws an arrow from the slice that began first."""
        mark = _opening(ph="X", name=name, cat="message", dur=0)
        arrow = b"}}" + _opening(name="message", cat="message", **flow) + b',"id":'
        for rows in (ends.arrow < 0, ends.arrow >= 0):
            when = self._places[ends.location[rows]], self._microseconds(ends.tick[rows])
            numbers = ends.arrow[rows]
            rest = (arrow, 2 * numbers, *when, b"}") if (numbers >= 0).all() else (b"}}",)
            yield from joined(mark, *when, b',"args":{"bytes":', ends.bytes[rows], *rest)

    def _tasks(self, ends: Ends, phase: str) -> Iterator[bytes]:
        """An arrow leads from the call around the creation to the next call that begins."""
        rows = ends.arrow >= 0
        when = self._places[ends.location[rows]], self._microseconds(ends.tick[rows])
        opening = _opening(ph=phase, name="task", cat="task") + b',"id":'
        return joined(opening, 2 * ends.arrow[rows] + 1, *when, b"}")
