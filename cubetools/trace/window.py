"""Narrows a trace to a stretch of time, or to the calls of one region.

The result is a trace like any other, so every fold works on it. Each location opens with its last
counter readings and with the calls, teams and tasks that are open at the start, and closes them at
the end. Between two calls of the root, it is in an idle region of its own under their callers.
A message or a task may lack its other end.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubetools import units
from cubetools.arrays import Ints, with_room
from cubetools.errors import InputError, suggest
from cubetools.model.trace import Batch, Part, Trace
from cubetools.narrowing import Narrowing
from cubetools.profile.region import Category, Region
from cubetools.profile.subtrees import regions_named
from cubetools.trace.nesting import nothing_open
from cubetools.trace.window_kernel import READING, STATE, Bounds, Filter, room_for, select
from cubetools.workers import Workers

_NO_FORKS = np.empty(0, np.int64)


def narrow_trace(trace: Trace, narrowing: Narrowing, workers: Workers) -> Trace:
    """Its times count from the whole trace's first event. A root costs one pass over the events."""
    from_s, to_s, root = narrowing.from_s, narrowing.to_s, narrowing.root
    start = trace.start if from_s is None else max(trace.tick(from_s), trace.start)
    end = trace.end if to_s is None else min(trace.tick(to_s), trace.end)
    if start >= end:
        raise InputError(
            f"That window holds nothing of {trace.path}, which goes from "
            f"{trace.seconds(trace.start):g} s to {units.seconds(trace.seconds(trace.end))}. "
            "Give a --from within it, and a later --to."
        )
    if narrowing.needs_trace:
        narrowing = replace(narrowing, from_s=trace.seconds(start), to_s=trace.seconds(end))
    is_root = regions_named(trace.regions, root) if root else np.zeros(len(trace.regions), bool)
    if root is not None and not is_root.any():
        near = suggest(root, (region.name for region in trace.regions))
        raise InputError(f"{trace.path} has no region {root!r}. {near}")
    is_parallel = np.array([region.is_parallel for region in trace.regions], bool)
    is_delta = np.array([counter.mode == "delta" for counter in trace.metrics], bool)
    is_gradual = np.array([c.mode != "absolute" and not c.is_amount for c in trace.metrics], bool)
    stop = end + (end == trace.end)
    bounds = Bounds(start, end, stop, bool(root), is_root, is_parallel, is_delta, is_gradual)
    threads = [(location.thread, _NO_FORKS) for location in trace.locations]
    source, regions = _WindowPart.of(trace.source, bounds, threads), trace.regions
    if root:
        source = _around_calls(trace, source, workers, narrowing)
        regions += (Region(f"outside {root}", "measurement", Category.IDLE.key),)
    earlier = {key: value for key, value in vars(trace.narrowing).items() if value is not None}
    asked = {key: value for key, value in vars(narrowing).items() if value is not None}
    return replace(
        trace,
        start=source.bounds.start,
        end=source.bounds.end,
        source=source,
        regions=regions,
        whole=trace.whole or trace,
        narrowing=Narrowing(**earlier | asked),
    )


def _around_calls(
    trace: Trace, source: "_WindowPart", workers: Workers, asked: Narrowing
) -> "_WindowPart":
    """From the root's first call to the end of its last, and with the teams forked in them."""
    parts = workers.map(_WindowPart.calls, source.parts(workers.count), "Finding the calls")
    calls = {trace.locations[at]: found for part in parts for at, found in part.items()}
    start = min((first for first, _, _ in calls.values()), default=0)
    end = max((last for _, last, _ in calls.values()), default=0)
    if start >= end:
        raise InputError(f"{trace.path} spends no time in {asked}. `cubetools tree` lists calls.")
    forks = {at.rank: own[2] for at, own in calls.items() if (at.type, at.thread) == ("cpu", 0)}
    threads = [
        (at.thread, forks.get(at.rank, _NO_FORKS) if at.type == "cpu" and at.thread else _NO_FORKS)
        for at in trace.locations
    ]
    bounds = source.bounds._replace(start=start, end=end, stop=min(end + 1, source.bounds.stop))
    return replace(source, bounds=bounds, threads=threads)


@dataclass(frozen=True, eq=False)
class _WindowPart(Part):
    whole: Part
    bounds: Bounds
    threads: Sequence[tuple[int, Ints]]
    """For each of its locations, the thread's number and its master's `Filter.forks`."""

    @classmethod
    def of(cls, whole: Part, bounds: Bounds, threads: Sequence[tuple[int, Ints]]) -> "_WindowPart":
        own = threads[whole.locations.start : whole.locations.stop]
        return cls(whole.path, whole.locations, whole.bytes_to_read, whole, bounds, own)

    def parts(self, workers: int) -> list["_WindowPart"]:
        return [self.of(part, self.bounds, self.threads) for part in self.whole.parts(workers)]

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        return self._batches({})

    def calls(self) -> dict[int, tuple[int, int, Ints]]:
        """For each location that calls the root: the first tick, the last, and its forks."""
        filters: dict[int, Filter] = {}
        for _ in self._batches(filters):
            pass
        return {
            at: (int(own.state["first"]), int(own.state["last"]), own.forks[: own.state["forks"]])
            for at, own in filters.items()
            if own.state["was_inside"]
        }

    def _batches(self, filters: dict[int, Filter]) -> Iterator[Batch]:
        finished: set[int] = set()
        out = Batch.empty(0)
        for batch in self.whole.batches(finished):
            at, rows, row = batch.location, len(batch.time), 0
            if at in finished or not rows:
                continue
            own = filters.get(at) or self._filter(at)
            forks = with_room(own.forks, own.state["forks"], rows if self.bounds.has_root else 0)
            own = filters[at] = own._replace(stack=own.stack.with_room(rows), forks=forks)
            while row < rows:
                if len(out.time) < (room := rows + 2 * room_for(own)):
                    out = Batch.empty(2 * room)
                row = select(own, batch, row, out)
                if made := int(own.state["rows"]):
                    yield out.filled(
                        at, made, round(batch.records * int(own.state["copied"]) / rows)
                    )
            if batch.time[-1] >= self.bounds.stop:
                finished.add(at)

    def _filter(self, location: int) -> Filter:
        bounds, (thread, forks) = self.bounds, self.threads[location - self.locations.start]
        state, readings = np.zeros(1, STATE)[0], np.zeros(len(bounds.is_delta), READING)
        state["thread"], state["sample"], state["team"] = thread, -1, -1
        return Filter(bounds, state, nothing_open(len(bounds.is_root)), readings, _NO_FORKS, forks)
