"""The main reading: all locations' time by region, and the signals, in a grid of time cells."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.accumulate import ADDED, COUNTER, FIRST_COUNTER, Sums
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.analysis.phases.thresholds import DIAMETER, NEGLIGIBLE, TIME_SLICE_S
from cubetools.arrays import Floats, Ints, Mask, running_total
from cubetools.model.trace import RUNNING_STATE, Counter, Part, Trace
from cubetools.profile.categories import spinning_functions
from cubetools.profile.region import CATEGORY_NAMES, Category, Region
from cubetools.trace.roles import BETWEEN_POLLS, FORK_AND_JOIN_NAME
from cubetools.trace.stack import Stack
from cubetools.workers import Workers

_MOST_REGIONS, _MOST_COUNTERS, _FEWEST_FOLDS = 32, 8, 8
_CYCLES = re.compile(r"PAPI_TOT_CYC|(?:^|:)(?:cpu[-_])?cycles\b", re.IGNORECASE)
_MODES = ("accumulated", "delta", "absolute")
_IDLE = "(idle)", Category.IDLE


@dataclass(frozen=True)
class Timeline:
    """Running totals at each edge of the grid. Times are ticks from the start of the trace."""

    trace: Trace
    grid: Grid
    totals: Floats
    names: list[str]
    categories: list[Category]
    """Of the last columns, which hold the time of regions."""
    counters: dict[int, Counter]
    """By column."""
    spent: Floats
    """The ticks of every region, whether or not it has a column."""
    loads: Ints
    """By location, interval between two marks, and region's column."""
    ready: Ints
    """When each location came back from MPI_Init or the like, or 0."""
    is_active: Mask
    """Which locations have made any call."""
    events: int

    def seconds(self, ticks: float) -> float:
        return float(ticks / self.trace.ticks_per_second)

    def time_s(self, times: Any) -> Any:
        """One time or many as users see them, which is from the whole trace's first event."""
        seconds = times / self.trace.ticks_per_second + self.trace.seconds(self.trace.start)
        return seconds if np.ndim(seconds) else float(seconds)

    def of(self, *categories: Category) -> Floats:
        """A one for each region's column of those categories."""
        return np.isin(self.categories, categories).astype(np.float64)

    def time_between(self, times: ArrayLike) -> Floats:
        """A row of ticks by region for each stretch from one of the times to the next."""
        return np.maximum(self.between(times, slice(-len(self.names), None)), 0)

    def between(self, times: ArrayLike, columns: slice | list[int]) -> Floats:
        """How much some running totals grow from each of the times to the next."""
        at, edges, totals = np.asarray(times), self.grid.edges, self.totals[:, columns]
        rows = np.clip(np.searchsorted(edges, at, side="right") - 1, 0, len(edges) - 2)
        part = (at - edges[rows]) / (edges[rows + 1] - edges[rows])
        values, inside = totals[rows], np.flatnonzero(part)
        values[inside] += part[inside, None] * (totals[rows[inside] + 1] - values[inside])
        return np.diff(values, axis=0)


def busiest_regions(spent: Ints | Floats) -> list[int]:
    """The regions that get a column of their own."""
    busiest = np.argsort(-spent, kind="stable")[:_MOST_REGIONS].tolist()
    return [at for at in busiest if spent[at] > 0 or len(spent) <= _MOST_REGIONS]


def find_spinning(timeline: Timeline, workers: Workers) -> set[Region]:
    """Takes a further pass over the events, where polls have any weight."""
    trace, spent = timeline.trace, timeline.spent
    is_poll = [each.is_polling and each.category == Category.MPI for each in trace.regions]
    if spent[is_poll].sum() <= NEGLIGIBLE * spent.sum():
        return set()
    from cubetools.trace.to_profile import to_profile

    return spinning_functions(to_profile(trace, workers))


def read_timeline(
    trace: Trace,
    grid: Grid,
    regions: list[int],
    spinning: Container[Region],
    workers: Workers,
    has_main: Mask | bool = True,
) -> Timeline:
    """Reads all events. `has_main` tells the locations that may have recorded `main`."""
    ranked = [(not _CYCLES.search(each.name), each.mode == "absolute") for each in trace.metrics]
    counters = sorted(range(len(ranked)), key=ranked.__getitem__)[:_MOST_COUNTERS]
    layout, columns = _layout(trace, grid, regions, spinning, counters)
    ranks = [each.rank for each in trace.locations]
    states = np.zeros(len(ranks), accumulate.STATE)
    states["threads"] = np.bincount(ranks)[ranks]
    states["is_main_thread"] = [each.type == "cpu" and each.thread == 0 for each in trace.locations]
    if accumulate.MAIN in layout.type_of:
        states["expects_main"] = states["is_main_thread"] & has_main

    # Each fold costs a table, so there are no more of them than keep the workers busy.
    parts = trace.parts(workers.count)
    count = min(len(parts), max(workers.count, _FEWEST_FOLDS))
    bundles = [parts[at[0] : at[-1] + 1] for at in np.array_split(np.arange(len(parts)), count)]
    area = np.zeros((len(grid.edges) - 1, layout.first_region + len(columns)))
    spent, loads, ends, events = np.zeros(len(layout.column_of)), [], [], 0
    folds = workers.map(partial(_fold, layout, states), bundles, "Reading events")
    for own_area, own_spent, own_loads, own_states, own_events in folds:
        area += own_area
        spent, events = spent + own_spent, events + own_events
        loads.append(own_loads)
        ends.append(own_states)

    states = np.concatenate(ends)
    is_active = states["has_called"] > 0
    if (is_active & (states["expects_main"] > states["has_main"])).any():
        return read_timeline(trace, grid, regions, spinning, workers, states["has_main"] > 0)
    busy = area[:, layout.first_region : -1].sum(axis=1)
    area[:, -1] = np.maximum(is_active.sum() * np.diff(grid.edges) - busy, 0)
    return Timeline(
        trace,
        grid,
        running_total(area),
        [name for name, _ in columns],
        [category for _, category in columns],
        {column: trace.metrics[at] for column, at in enumerate(counters, FIRST_COUNTER)},
        spent[ADDED:],
        np.concatenate(loads),
        states["ready"],
        is_active,
        events,
    )


def _layout(
    trace: Trace, grid: Grid, regions: list[int], spinning: Container[Region], counters: list[int]
) -> tuple[accumulate.Layout, list[tuple[str, Category]]]:
    """With the name and category of each column of time. The last is for idling."""
    types = [*[accumulate.TOOL] * ADDED, *map(_region_type, trace.regions)]
    # Every column costs time, so none is made for what cannot happen.
    has_forks, has_polls = accumulate.PARALLEL in types, max(types) >= accumulate.POLL
    labels = [
        ("(outside any region)", Category.WORK),
        _IDLE,
        ("(before and after the program)", Category.STARTUP),
        (FORK_AND_JOIN_NAME, Category.RUNTIME) if has_forks else _IDLE,
        ("(flush or measurement off)", Category.MEASUREMENT),
        (BETWEEN_POLLS, Category.MPI) if has_polls else _IDLE,
        (BETWEEN_POLLS, Category.RUNTIME) if has_polls else _IDLE,
    ]
    for at, region in enumerate(trace.regions):
        category = Category.MPI if region in spinning else region.category
        name = region.name if at in regions else f"(other {CATEGORY_NAMES[category]})"
        labels.append(_IDLE if category == Category.IDLE else (name, category))
    busy = dict.fromkeys(label for label in labels[ADDED:] + labels[:ADDED] if label != _IDLE)
    columns, first_region = [*busy, _IDLE], FIRST_COUNTER + len(counters)
    counter_columns = np.full(len(trace.metrics), -1, np.int32)
    counter_columns[counters] = np.arange(FIRST_COUNTER, first_region)
    shortest_s = max(DIAMETER * trace.duration_s, TIME_SLICE_S)
    layout = accumulate.Layout(
        origin=int(trace.start),
        edges=grid.edges,
        marks=grid.marks,
        interval_of=np.searchsorted(grid.marks, grid.edges[:-1], side="right") - 1,
        column_of=np.array([first_region + columns.index(label) for label in labels], np.int32),
        category_of=np.array([category for _, category in labels], np.uint8),
        type_of=np.array(types, np.uint8),
        first_region=first_region,
        has_parallel_regions=has_forks,
        counter_columns=counter_columns,
        counter_modes=np.array([_MODES.index(metric.mode) for metric in trace.metrics], np.int32),
        cycles=next((at for at in counters if _CYCLES.search(trace.metrics[at].name)), -1),
        shortest_preemption=int(shortest_s * trace.ticks_per_second),
    )
    return layout, columns


def _region_type(region: Region) -> int:
    types = {
        accumulate.STARTUP: region.category == Category.STARTUP,
        accumulate.MAIN: region.is_main,
        accumulate.PROBE if region.is_probe else accumulate.POLL: region.is_polling,
        accumulate.PARALLEL: region.is_parallel,
        accumulate.TOOL: region == RUNNING_STATE or region.category >= Category.MEASUREMENT,
    }
    return next((each for each in types if types[each]), accumulate.CALL)


def _fold(layout: accumulate.Layout, states: Any, parts: Sequence[Part]) -> tuple[Any, ...]:
    shape = len(layout.edges) - 1, int(layout.column_of.max()) + 1
    area, level, spent = np.zeros(shape), np.zeros(shape), np.zeros(len(layout.column_of))
    first, events = parts[0].locations.start, 0
    states = states[first : parts[-1].locations.stop].copy()
    loads = np.zeros((len(states), len(layout.marks) - 1, shape[1] - layout.first_region), np.int64)
    for part in parts:
        by_location: dict[int, Sums] = {}
        for batch in part.batches():
            at, events = batch.location - first, events + batch.records
            if not (sums := by_location.get(at)):
                counters, stack = np.zeros(_MOST_COUNTERS, COUNTER), Stack.empty(len(spent))
                sums = Sums(area, level, spent, loads[at], states[at : at + 1], counters, stack)
            sums = by_location[at] = sums._replace(stack=sums.stack.with_room(len(batch.time)))
            columns = batch.time, batch.kind, batch.ref, batch.value, batch.reading
            accumulate.add_batch(columns, layout, sums)
        for sums in by_location.values():
            accumulate.close(layout, sums)
    accumulate.integrate(area, level, layout.edges)
    return area, spent, loads, states, events
