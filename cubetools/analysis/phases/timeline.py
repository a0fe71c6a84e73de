"""The main reading: all locations' time by region, and the signals, in a grid of time cells."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases import tally as cell
from cubetools.analysis.phases.arrays import Flags, Floats, Ints, running_total
from cubetools.analysis.phases.morphology import DIAMETER
from cubetools.model.region import Category
from cubetools.model.trace import Part, Trace
from cubetools.workers import Workers

MOST_REGIONS = 32
_MOST_COUNTERS = 8
_FEWEST_FOLDS = 8
# A scheduler takes the processor away for at least this long. Most system calls are shorter.
_TIME_SLICE_S = 1e-3
_CYCLES = re.compile(r"PAPI_TOT_CYC|(?:^|:)(?:cpu[-_])?cycles\b", re.IGNORECASE)
_MODES = {"accumulated": cell.ACCUMULATED, "delta": cell.DELTA, "absolute": cell.ABSOLUTE}
_GROUPS = (
    ("(other work)", Category.WORK),
    ("(other MPI)", Category.MPI),
    ("(other runtime)", Category.RUNTIME),
    ("(outside any region)", Category.WORK),
    ("(idle)", Category.IDLE),
)
_OTHER_WORK, _OTHER_MPI, _OTHER_RUNTIME, _OUTSIDE, _IDLE = range(5)


@dataclass(frozen=True)
class Timeline:
    """Running totals at each edge of the grid. Times are ticks from the start of the trace."""

    edges: Ints
    totals: Floats
    names: list[str]
    categories: list[Category]
    """Of the last columns, which hold the time of regions."""
    counters: list[int]
    spent: Floats
    """The ticks of every region, whether or not it has a column."""
    marks: Ints
    loads: Floats
    """The useful ticks of each location up to each mark."""
    is_active: Flags
    """Which locations have made any call."""
    events: int

    @property
    def regions(self) -> slice:
        return slice(self.totals.shape[1] - len(self.names), None)

    @cached_property
    def useful(self) -> Floats:
        is_work = np.array([category == Category.WORK for category in self.categories])
        useful: Floats = self.totals[:, self.regions][:, is_work].sum(axis=1)
        return useful

    def time_between(self, times: ArrayLike) -> Floats:
        """A row of ticks by region for each stretch from one of the times to the next."""
        return np.maximum(self.between(times, self.totals[:, self.regions]), 0)

    def between(self, times: ArrayLike, totals: Floats) -> Floats:
        """How much some running totals grow from each of the times to the next."""
        at = np.asarray(times)
        rows = np.clip(np.searchsorted(self.edges, at, side="right") - 1, 0, len(self.edges) - 2)
        part = (at - self.edges[rows]) / (self.edges[rows + 1] - self.edges[rows])
        values = totals[rows]
        if part.any():
            values += (part * (totals[rows + 1] - values).T).T
        return np.diff(values, axis=0)

    def load(self, start: int, end: int) -> Floats:
        first, last = np.searchsorted(self.marks, [start, end])
        loads: Floats = np.maximum(self.loads[:, last] - self.loads[:, first], 0)
        return loads


@dataclass(frozen=True)
class _Fold:
    area: Floats
    spent: Floats
    loads: list[Floats]
    is_active: list[Flags]
    events: int


def busiest_regions(spent: Ints | Floats) -> list[int]:
    """The regions that get a column of their own."""
    if len(spent) <= MOST_REGIONS:
        return list(range(len(spent)))
    busiest = np.argsort(-spent, kind="stable")[:MOST_REGIONS]
    return sorted(busiest[spent[busiest] > 0].tolist())


def read_timeline(
    trace: Trace, edges: Ints, marks: Ints, regions: list[int], workers: Workers
) -> Timeline:
    """Reads all events. The marks must be among the edges."""
    counters = _chosen_counters(trace)
    layout = _layout(trace, edges, marks, regions, counters)
    is_main = np.array([each.type == "cpu" and each.thread == 0 for each in trace.locations])
    # Each fold costs a table, so there are no more of them than keep the workers busy.
    parts = trace.parts(workers.count)
    count = min(len(parts), max(workers.count, _FEWEST_FOLDS))
    bundles = [
        parts[at * len(parts) // count : (at + 1) * len(parts) // count] for at in range(count)
    ]
    area = np.zeros((len(edges) - 1, int(layout.column_of.max()) + 1))
    spent, loads, active, events = np.zeros(len(layout.column_of)), [], [], 0
    for fold in workers.map(partial(_fold, layout, is_main), bundles, "Reading events"):
        area += fold.area
        spent += fold.spent
        loads += fold.loads
        active += fold.is_active
        events += fold.events

    is_active = np.concatenate(active)
    busy = area[:, cell.FIRST_COUNTER + len(counters) : -1].sum(axis=1)
    area[:, -1] = np.maximum(is_active.sum() * np.diff(edges) - busy, 0)
    kinds = [(trace.regions[at].name, trace.regions[at].category) for at in regions] + [*_GROUPS]
    return Timeline(
        edges,
        running_total(area),
        [name for name, _ in kinds],
        [category for _, category in kinds],
        counters,
        spent[: len(trace.regions)],
        marks,
        np.concatenate(loads),
        is_active,
        events,
    )


def _chosen_counters(trace: Trace) -> list[int]:
    def rank(at: int) -> tuple[bool, bool]:
        return not _CYCLES.search(trace.metrics[at].name), trace.metrics[at].mode == "absolute"

    return sorted(range(len(trace.metrics)), key=rank)[:_MOST_COUNTERS]


def _layout(
    trace: Trace, edges: Ints, marks: Ints, regions: list[int], counters: list[int]
) -> cell.Layout:
    first_region = cell.FIRST_COUNTER + len(counters)
    categories = [region.category for region in trace.regions]
    group_of = {Category.WORK: _OTHER_WORK, Category.MPI: _OTHER_MPI, Category.IDLE: _IDLE}
    groups = [group_of.get(category, _OTHER_RUNTIME) for category in categories] + [_OUTSIDE, _IDLE]
    column_of = np.array(groups, np.int32) + np.int32(first_region + len(regions))
    column_of[regions] = first_region + np.arange(len(regions))
    counter_columns = np.full(len(trace.metrics), -1, np.int32)
    counter_columns[counters] = cell.FIRST_COUNTER + np.arange(len(counters))
    return cell.Layout(
        origin=int(trace.start),
        edges=edges,
        marks=marks,
        column_of=column_of,
        is_useful=np.array([category == Category.WORK for category in categories] + [True, False]),
        counter_columns=counter_columns,
        counter_modes=np.array([_MODES[metric.mode] for metric in trace.metrics], np.int32),
        cycles=next((at for at in counters if _CYCLES.search(trace.metrics[at].name)), -1),
        shortest_preemption=int(max(DIAMETER * edges[-1], _TIME_SLICE_S * trace.ticks_per_second)),
    )


def _fold(layout: cell.Layout, is_main: Flags, parts: Sequence[Part]) -> _Fold:
    shape = len(layout.edges) - 1, int(layout.column_of.max()) + 1
    sums = cell.Sums(np.zeros(shape), np.zeros(shape), np.zeros(len(layout.column_of)))
    counters = np.count_nonzero(layout.counter_columns >= 0)
    idle = len(layout.column_of) - 1
    all_loads, all_active, events = [], [], 0
    for part in parts:
        first, count = part.locations.start, len(part.locations)
        states = np.zeros((count, cell.STATE), np.int64)
        stacks = np.zeros((count, cell.STACK), np.int32)
        readings = np.zeros((count, counters, cell.COUNTER_STATE))
        loads = np.zeros((count, len(layout.marks)))
        for batch in part.batches():
            at, events = batch.location - first, events + batch.records
            columns = batch.time, batch.kind, batch.ref, batch.value, batch.reading
            own = cell.Own(states[at], stacks[at], readings[at], loads[at])
            cell.tally(columns, idle - int(is_main[batch.location]), layout, sums, own)
        unreached = np.arange(len(layout.marks)) >= states[:, cell.MARK, None]
        all_loads.append(np.where(unreached, states[:, cell.USEFUL, None], loads))
        is_main_thread = is_main[first : first + count] & (states[:, cell.STARTED] > 0)
        all_active.append((states[:, cell.HAS_CALLED] > 0) | is_main_thread)
    cell.integrate(sums.area, sums.level, layout.edges)
    return _Fold(sums.area, sums.spent, all_loads, all_active, events)
