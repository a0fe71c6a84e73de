"""Narrows a trace to a stretch of time, or to the calls of one region.

The result is a trace like any other, so every fold works on it. Each location opens with its last
counter readings and with the calls, teams and tasks that are open at the start, and closes them at
the end. Between two calls of the root, it is in an idle region of its own under their callers.
A message or a task may lack its other end.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cubetools import units
from cubetools.arrays import Ints
from cubetools.errors import InputError, suggest
from cubetools.model.trace import Batch, Part, Source, Trace
from cubetools.narrowing import Narrowing
from cubetools.profile.region import Category, Region
from cubetools.profile.subtrees import regions_named
from cubetools.trace import window_kernel as kernels
from cubetools.trace.stack import Stack
from cubetools.trace.window_kernel import Bounds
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
    threads = tuple(location.thread for location in trace.locations)
    source, regions = _Source(trace.source, bounds, threads), trace.regions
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


def _around_calls(trace: Trace, source: "_Source", workers: Workers, asked: Narrowing) -> "_Source":
    """From the root's first call to the end of its last, and with the teams forked in them."""
    parts = workers.map(_WindowPart.calls, source.parts(workers.count), "Finding the calls")
    calls = {location: found for part in parts for location, found in part.items()}
    start = min((first for first, _, _ in calls.values()), default=0)
    end = max((last for _, last, _ in calls.values()), default=0)
    if start >= end:
        raise InputError(f"{trace.path} spends no time in {asked}. `cubetools tree` lists calls.")
    by_rank = {
        location.rank: calls[at][2]
        for at, location in enumerate(trace.locations)
        if at in calls and (location.type, location.thread) == ("cpu", 0)
    }
    forks = {
        at: by_rank[location.rank]
        for at, location in enumerate(trace.locations)
        if location.type == "cpu" and location.thread and location.rank in by_rank
    }
    bounds = source.bounds._replace(start=start, end=end, stop=min(end + 1, source.bounds.stop))
    return replace(source, bounds=bounds, forks=forks)


@dataclass(frozen=True, eq=False)
class _Source:
    whole: Source
    bounds: Bounds
    threads: tuple[int, ...]
    forks: Mapping[int, Ints] = field(default_factory=dict)
    """For a worker thread, the ticks from which its master forks inside the root, and outside."""

    @property
    def path(self) -> Path:
        return self.whole.path

    def parts(self, workers: int) -> list["_WindowPart"]:
        return [
            _WindowPart(
                part,
                self.bounds,
                {at: (self.threads[at], self.forks.get(at, _NO_FORKS)) for at in part.locations},
            )
            for part in self.whole.parts(workers)
        ]


@dataclass(frozen=True, eq=False)
class _WindowPart:
    whole: Part
    bounds: Bounds
    threads: Mapping[int, tuple[int, Ints]]
    """By location, its thread number and its master's forks."""

    @property
    def locations(self) -> range:
        return self.whole.locations

    @property
    def bytes_to_read(self) -> int:
        return self.whole.bytes_to_read

    def batches(self, finished: Container[int] = ()) -> Iterator[Batch]:
        return self._batches({})

    def calls(self) -> dict[int, tuple[int, int, Ints]]:
        """For each location that calls the root: the first tick, the last, and its forks."""
        filters: dict[int, _LocationFilter] = {}
        for _ in self._batches(filters):
            pass
        return {
            at: (
                int(each.state["first"][0]),
                int(each.state["last"][0]),
                np.concatenate(each.forks),
            )
            for at, each in filters.items()
            if each.state["was_inside"][0]
        }

    def _batches(self, filters: dict[int, "_LocationFilter"]) -> Iterator[Batch]:
        finished: set[int] = set()
        scratch = kernels.Output.empty(0)
        for batch in self.whole.batches(finished):
            if (location := batch.location) in finished or not len(batch.time):
                continue
            if location not in filters:
                filters[location] = _LocationFilter(self.bounds, *self.threads[location])
            own, row = filters[location], 0
            while row < len(batch.time):
                if len(scratch.picked) < (room := len(batch.time) + 2 * own.room):
                    scratch = kernels.Output.empty(2 * room)
                row, narrowed = own.select(batch, row, scratch)
                if len(narrowed.time):
                    yield narrowed
            if batch.time[-1] >= self.bounds.stop:
                finished.add(location)


class _LocationFilter:
    """What one location keeps from batch to batch."""

    def __init__(self, bounds: Bounds, thread: int, forks: Ints) -> None:
        self.state = np.zeros(1, kernels.STATE)
        self.state[["thread", "sample", "team"]] = thread, -1, -1
        self.forks = [_NO_FORKS]
        self._bounds, self._masters_forks = bounds, forks
        self._stack = Stack.empty(len(bounds.is_root) + kernels.OTHER_FRAMES, kernels.FRAME)
        self._readings = np.zeros(len(bounds.is_delta), kernels.READING)

    @property
    def room(self) -> int:
        return kernels.room_for(int(self._stack.depth[0]), len(self._readings))

    def select(self, batch: Batch, row: int, out: kernels.Output) -> tuple[int, Batch]:
        """The events that stand for the batch's from `row` on, and the row to go on from."""
        self._stack = self._stack.with_room(len(batch.time))
        events = batch.time, batch.kind, batch.ref, batch.index, batch.value, batch.reading
        own = self.state, self._stack, self._readings, self._masters_forks
        row = kernels.select(events, row, self._bounds, *own, out)
        rows, made, forks = self.state[["rows", "made", "forks"]].item()
        self.forks += [out.forks[:forks].copy()] if forks else []
        if not made and rows == len(batch.time):
            return row, batch
        picked = out.picked[:rows]
        is_made = picked < 0
        columns: dict[str, Any] = {
            name: column.take(picked, axis=-1, mode="clip")
            for name, column in batch._asdict().items()
            if isinstance(column, np.ndarray)
        }
        for name, column in zip(kernels.COLUMNS, out.made[:made].T, strict=True):
            columns[name][is_made] = column
        records = round(batch.records * (rows - made) / len(batch.time))
        return row, batch._replace(records=records, **columns)
