"""Sums a location's events into the metrics of a Score-P profile, by call path."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints, Mask
from cubetools.model.trace import RECEIVED, REQUEST, Batch, Counter, Kind, Location, Trace
from cubetools.profile.metric import Metric
from cubetools.runtime.kernels import lean_kernel
from cubetools.trace.paths import ROOT, Records

TIME_METRICS = (
    Metric("visits", "Visits", "occ", "Number of visits"),
    Metric("time", "Time", "sec", "Total CPU allocation time"),
    Metric("min_time", "Minimum Inclusive Time", "sec", combines_by="min", per_visit=True),
    Metric("max_time", "Maximum Inclusive Time", "sec", combines_by="max", per_visit=True),
)
_HITS, _SENT, _RECEIVED, _READ, _WRITTEN, _PUT, _GOT = range(7)
_OPEN_OPERATIONS = 256
"""A file operation's end is looked for among so many of the latest beginnings."""
_EVENT_METRICS = (
    Metric("hits", "Hits", "occ", "Number of samples"),
    *(
        Metric(name, name, "bytes")
        for name in (
            *("bytes_sent", "bytes_received"),
            *("io_bytes_read", "io_bytes_written", "bytes_put", "bytes_get"),
        )
    ),
)


class Counters(NamedTuple):
    """By the trace's counter."""

    column: Ints
    is_increase: Mask
    is_level: Mask


class Sums(NamedTuple):
    values: dict[int, tuple[NDArray[np.int32], Floats]]
    """By metric, the paths that have a value, and those values."""
    switches: list[tuple[int, bool]]
    """When measurement was switched, and whether off."""


def metrics_of(trace: Trace) -> tuple[list[Metric], Counters]:
    """All that the events could give."""
    metrics = {each.name: each for each in (*TIME_METRICS, *_EVENT_METRICS)}
    for counter in trace.metrics:
        metrics.setdefault(counter.name, _metric(counter))
    columns = {name: at - len(TIME_METRICS) for at, name in enumerate(metrics)}
    modes = np.array(["delta" if each.is_amount else each.mode for each in trace.metrics], str)
    column = np.array([columns[each.name] for each in trace.metrics], np.int64)
    return list(metrics.values()), Counters(column, modes == "delta", modes == "absolute")


def _metric(counter: Counter) -> Metric:
    unit = counter.unit
    if counter.scale != 1:
        # Score-P's profiles keep the readings as they are, and put the scale into the unit.
        base = 2 if math.log2(counter.scale).is_integer() else 10
        unit = f"{base}^{round(math.log(counter.scale, base))} {unit}"
    if counter.mode == "absolute" and not counter.is_amount:
        # Levels, such as memory in use, do not add up.
        return Metric(counter.name, counter.name, unit, "Highest level", combines_by="max")
    return Metric(counter.name, counter.name, unit)


class MetricFold:
    def __init__(self, counters: Counters, ticks_per_second: int, location: Location) -> None:
        self._counters, self._tick_s = counters, 1 / ticks_per_second
        # A source of readings makes no calls.
        self._idle = -1 if location.type == "cpu" else ROOT
        width = max(len(_EVENT_METRICS), counters.column.max(initial=0) + 1)
        self._values = np.empty((0, width))
        last_readings = np.full(len(counters.column), np.nan)
        self._kept = last_readings, np.zeros(1, np.int64), np.empty((_OPEN_OPERATIONS, 3), np.int64)
        self._switches: list[tuple[int, bool]] = []

    def add(self, batch: Batch, paths: NDArray[np.int32], count: int) -> None:
        if more := count - len(self._values):
            self._values = np.vstack([self._values, np.full((more, self._values.shape[1]), np.nan)])
        if _add(batch, paths, self._counters, self._idle, self._kept, self._values):
            is_off = batch.kind == Kind.MEASUREMENT_OFF
            at = is_off | (batch.kind == Kind.MEASUREMENT_ON)
            self._switches += zip(batch.time[at].tolist(), is_off[at].tolist(), strict=True)

    def finish(self, times: Records) -> Sums:
        visits = times["visits"]
        columns = [
            np.where(visits > 0, visits, np.nan),
            np.where(times["own"] != 0, times["own"] * self._tick_s, np.nan),
            np.where(visits > 0, times["shortest"] * self._tick_s, np.nan),
            np.where(visits > 0, times["longest"] * self._tick_s, np.nan),
            *self._values.T,
        ]
        values = {}
        for metric, column in enumerate(columns):
            if len(paths := (~np.isnan(column)).nonzero()[0]):
                values[metric] = paths.astype(np.int32), column[paths]
        return Sums(values, self._switches)


@lean_kernel
def _add(
    batch: Batch, paths: Any, counters: Counters, idle: int, kept: Any, values: Floats
) -> bool:
    """NaN is no value. Returns whether measurement was switched."""
    indexes, amounts, readings = batch.index, batch.value, batch.value.view(np.float64)
    requests, received = batch.details[REQUEST], batch.details[RECEIVED]
    last, begun, operations = kept
    is_switched = False

    def add(path: Any, column: int, amount: float) -> None:
        if path >= 0:
            known = values[path, column]
            values[path, column] = amount if np.isnan(known) else known + amount

    for at, kind in enumerate(batch.kind):
        if kind <= Kind.LEAVE:
            continue
        path, ref = paths[0, at], batch.ref[at]
        if kind == Kind.SEND:
            add(path, _SENT, amounts[at])
        elif kind == Kind.RECEIVE:
            add(path, _RECEIVED, amounts[at])
        elif kind == Kind.COLLECTIVE:
            add(path, _SENT, amounts[at])
            add(path, _RECEIVED, received[at])
        elif kind == Kind.RMA:
            add(path, _PUT, amounts[at])
            add(path, _GOT, received[at])
        elif kind == Kind.IO_BEGIN:
            begun[0] += 1
            slot = operations[begun[0] % len(operations)]
            slot[0], slot[1], slot[2] = indexes[at], requests[at], amounts[at]
        elif kind == Kind.IO_COMPLETE:
            for number in range(begun[0], max(begun[0] - len(operations), 0), -1):
                handle, request, mode = operations[number % len(operations)]
                if handle == indexes[at] and request == requests[at]:
                    if mode <= _WRITTEN - _READ:
                        add(path, _READ + mode, max(amounts[at], 0))
                    break
        elif kind == Kind.SAMPLE and amounts[at] >= 0:
            add(path, _HITS, 1)
        elif kind == Kind.MEASUREMENT_OFF or kind == Kind.MEASUREMENT_ON:
            is_switched, last[:] = True, np.nan
        elif kind == Kind.METRIC and np.isfinite(readings[at]) and counters.column[ref] >= 0:
            reading, column = readings[at], counters.column[ref]
            gain = reading if counters.is_increase[ref] else reading - last[ref]
            last[ref] = reading
            for place in (max(path, idle), np.int64(paths[1, at])):
                if counters.is_level[ref] and place >= 0:
                    values[place, column] = np.fmax(values[place, column], reading)
                elif gain >= 0:
                    add(place, column, gain)
    return is_switched
