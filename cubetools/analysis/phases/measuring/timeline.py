"""The main reading: all locations' time by region, and the signals, in a grid of time cells."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubetools.analysis.phases.by_calls.calls import is_tool_region
from cubetools.analysis.phases.by_signal.morphology import DIAMETER
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.accumulate import PseudoRegion, RegionType
from cubetools.arrays import Floats, Ints, Mask, running_total
from cubetools.model.trace import Part, Trace
from cubetools.profile.region import CATEGORY_NAMES, Category, Region
from cubetools.trace.stack import Stack
from cubetools.workers import Workers

MOST_REGIONS = 32
_MOST_COUNTERS = 8
_FEWEST_FOLDS = 8
# A scheduler takes the processor away for at least this long. Most system calls are shorter.
_TIME_SLICE_S = 1e-3
_CYCLES = re.compile(r"PAPI_TOT_CYC|(?:^|:)(?:cpu[-_])?cycles\b", re.IGNORECASE)
_MODES = {
    "accumulated": accumulate.ACCUMULATED,
    "delta": accumulate.DELTA,
    "absolute": accumulate.ABSOLUTE,
}
_PSEUDO_REGIONS = {
    PseudoRegion.OUTSIDE: ("(outside any region)", Category.WORK),
    PseudoRegion.IDLE: ("(idle)", Category.IDLE),
    PseudoRegion.BEFORE_AND_AFTER: ("(before and after the program)", Category.STARTUP),
    PseudoRegion.FORK_AND_JOIN: ("(fork and join)", Category.RUNTIME),
    PseudoRegion.MEASUREMENT: ("(flush or measurement off)", Category.MEASUREMENT),
    PseudoRegion.BETWEEN_MPI_POLLS: ("(between polls)", Category.MPI),
    PseudoRegion.BETWEEN_OTHER_POLLS: ("(between polls)", Category.RUNTIME),
}
_NEEDS = {
    PseudoRegion.FORK_AND_JOIN: RegionType.PARALLEL,
    PseudoRegion.BETWEEN_MPI_POLLS: RegionType.POLL,
    PseudoRegion.BETWEEN_OTHER_POLLS: RegionType.POLL,
}
_ACCOUNTS = {
    Category.WORK: accumulate.USEFUL,
    Category.MPI: accumulate.COMMUNICATING,
    Category.IO: accumulate.IN_FILES,
    Category.STARTUP: accumulate.EXCLUDED,
    Category.MEASUREMENT: accumulate.EXCLUDED,
}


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
    loads: Ints
    """By location, mark and account: the ticks up to there."""
    ready: Ints
    """When each location came back from MPI_Init or the like, or 0."""
    is_active: Mask
    """Which locations have made any call."""
    events: int

    @property
    def regions(self) -> slice:
        return slice(self.totals.shape[1] - len(self.names), None)

    @cached_property
    def useful(self) -> Floats:
        return self.total_of(Category.WORK)

    def total_of(self, *categories: Category) -> Floats:
        is_wanted = np.isin(self.categories, categories)
        total: Floats = np.einsum("ij,j->i", self.totals[:, self.regions], is_wanted.astype(float))
        return total

    def by_category(self, start: int, end: int) -> Floats:
        ticks = np.bincount(self.categories, self.time_between([start, end])[0], len(Category))
        return ticks.round().astype(np.float64)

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

    def load(self, start: int, end: int) -> Ints:
        first, last = np.searchsorted(self.marks, [start, end])
        loads: Ints = np.maximum(self.loads[:, last] - self.loads[:, first], 0)
        return loads


@dataclass(frozen=True)
class _Threads:
    """By location."""

    is_main: Mask
    has_main: Mask
    in_process: Ints


@dataclass(frozen=True)
class _Fold:
    area: Floats
    spent: Floats
    loads: list[Ints]
    states: list[NDArray[Any]]
    events: int


def busiest_regions(spent: Ints | Floats) -> list[int]:
    """The regions that get a column of their own."""
    if len(spent) <= MOST_REGIONS:
        return list(range(len(spent)))
    busiest = np.argsort(-spent, kind="stable")[:MOST_REGIONS]
    return sorted(busiest[spent[busiest] > 0].tolist())


def read_timeline(
    trace: Trace,
    edges: Ints,
    marks: Ints,
    regions: list[int],
    workers: Workers,
    has_main: Mask | None = None,
) -> Timeline:
    """Reads all events. The marks must be among the edges."""
    counters = _chosen_counters(trace)
    layout, columns = _layout(trace, edges, marks, regions, counters)
    is_main = np.array([each.type == "cpu" and each.thread == 0 for each in trace.locations])
    ranks = np.array([each.rank for each in trace.locations])
    if has_main is None:
        has_main = is_main & (layout.type_of == RegionType.MAIN).any()
    threads = _Threads(is_main, has_main, np.bincount(ranks)[ranks])
    # Each fold costs a table, so there are no more of them than keep the workers busy.
    parts = trace.parts(workers.count)
    count = min(len(parts), max(workers.count, _FEWEST_FOLDS))
    bundles = [
        parts[at * len(parts) // count : (at + 1) * len(parts) // count] for at in range(count)
    ]
    area = np.zeros((len(edges) - 1, int(layout.column_of.max()) + 1))
    spent, loads, ends, events = np.zeros(len(layout.column_of)), [], [], 0
    for fold in workers.map(partial(_fold, layout, threads), bundles, "Reading events"):
        area += fold.area
        spent += fold.spent
        loads += fold.loads
        ends += fold.states
        events += fold.events

    states = np.concatenate(ends)
    is_active, entered_main = states["has_called"] > 0, states["has_main"] > 0
    if (has_main & is_active & ~entered_main).any():
        # `main` is defined, but not every process has recorded it.
        return read_timeline(trace, edges, marks, regions, workers, has_main & entered_main)
    busy = area[:, accumulate.FIRST_COUNTER + len(counters) : -1].sum(axis=1)
    area[:, -1] = np.maximum(is_active.sum() * np.diff(edges) - busy, 0)
    return Timeline(
        edges,
        running_total(area),
        [name for name, _ in columns],
        [category for _, category in columns],
        counters,
        spent[: len(trace.regions)],
        marks,
        np.concatenate(loads),
        states["ready"],
        is_active,
        events,
    )


def _chosen_counters(trace: Trace) -> list[int]:
    def rank(at: int) -> tuple[bool, bool]:
        return not _CYCLES.search(trace.metrics[at].name), trace.metrics[at].mode == "absolute"

    return sorted(range(len(trace.metrics)), key=rank)[:_MOST_COUNTERS]


def _layout(
    trace: Trace, edges: Ints, marks: Ints, regions: list[int], counters: list[int]
) -> tuple[accumulate.Layout, list[tuple[str, Category]]]:
    """With the name and category of each column of time. The last is for idling."""
    categories = [region.category for region in trace.regions]
    labels = [(f"(other {CATEGORY_NAMES[category]})", category) for category in categories]
    for at in regions:
        labels[at] = trace.regions[at].name, categories[at]
    types = [_region_type(*each) for each in zip(trace.regions, categories, strict=True)]
    idle = _PSEUDO_REGIONS[PseudoRegion.IDLE]
    # Every column costs time, so none is made for what cannot happen.
    possible = {None, *types}
    labels += [
        _PSEUDO_REGIONS[each] if _NEEDS.get(each) in possible else idle for each in PseudoRegion
    ]
    labels = [idle if category == Category.IDLE else (name, category) for name, category in labels]
    columns = [*dict.fromkeys(label for label in labels if label != idle), idle]
    column_of = {
        label: at for at, label in enumerate(columns, accumulate.FIRST_COUNTER + len(counters))
    }
    counter_columns = np.full(len(trace.metrics), -1, np.int32)
    counter_columns[counters] = accumulate.FIRST_COUNTER + np.arange(len(counters))
    layout = accumulate.Layout(
        origin=int(trace.start),
        edges=edges,
        marks=marks,
        column_of=np.array([column_of[label] for label in labels], np.int32),
        account_of=np.array(
            [_ACCOUNTS.get(each, accumulate.OVERHEAD) for _, each in labels], np.uint8
        ),
        type_of=np.array(types, np.uint8),
        pseudo=len(trace.regions),
        is_probe=np.array([region.is_probe for region in trace.regions], np.bool_),
        has_parallel_regions=RegionType.PARALLEL in types,
        counter_columns=counter_columns,
        counter_modes=np.array([_MODES[metric.mode] for metric in trace.metrics], np.int32),
        cycles=next((at for at in counters if _CYCLES.search(trace.metrics[at].name)), -1),
        shortest_preemption=int(max(DIAMETER * edges[-1], _TIME_SLICE_S * trace.ticks_per_second)),
    )
    return layout, columns


def _region_type(region: Region, category: Category) -> RegionType:
    if category == Category.STARTUP:
        return RegionType.STARTUP
    if region.is_main:
        return RegionType.MAIN
    if region.is_polling:
        return RegionType.POLL
    if region.is_parallel:
        return RegionType.PARALLEL
    return RegionType.TOOL if is_tool_region(region) else RegionType.CALL


def _fold(layout: accumulate.Layout, threads: _Threads, parts: Sequence[Part]) -> _Fold:
    shape = len(layout.edges) - 1, int(layout.column_of.max()) + 1
    sums = accumulate.Sums(np.zeros(shape), np.zeros(shape), np.zeros(len(layout.column_of)))
    counters = np.count_nonzero(layout.counter_columns >= 0)
    all_loads, all_states, events = [], [], 0
    for part in parts:
        first, count = part.locations.start, len(part.locations)
        states = np.zeros(count, accumulate.STATE)
        loads = np.zeros((count, len(layout.marks), accumulate.EXCLUDED), np.int64)
        by_location: dict[int, accumulate.LocationState] = {}
        for batch in part.batches():
            location, events = batch.location, events + batch.records
            if location not in by_location:
                by_location[location] = accumulate.LocationState(
                    states[location - first :][:1],
                    Stack.empty(layout.pseudo),
                    np.zeros((counters, accumulate.COUNTER_STATE)),
                    np.zeros(accumulate.EXCLUDED + 1, np.int64),
                    loads[location - first],
                    bool(threads.is_main[location]),
                    bool(threads.has_main[location]),
                )
            columns = batch.time, batch.kind, batch.ref, batch.index, batch.value, batch.reading
            own = by_location[location]
            own = by_location[location] = own._replace(stack=own.stack.with_room(len(batch.time)))
            accumulate.add_batch(columns, layout, sums, own)
        for location, own in by_location.items():
            accumulate.close(layout, sums, own, int(threads.in_process[location]))
        all_loads.append(loads)
        all_states.append(states)
    accumulate.integrate(sums.area, sums.level, layout.edges)
    return _Fold(sums.area, sums.spent, all_loads, all_states, events)
