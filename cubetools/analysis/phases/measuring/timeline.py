"""The main reading: all locations' time by region, and the signals, in a grid of time cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cubetools.analysis.phases import thresholds
from cubetools.analysis.phases.measuring import accumulate
from cubetools.analysis.phases.measuring.grid import Grid
from cubetools.arrays import Floats, Ints, Mask, running_total
from cubetools.formats.paraver.layout import RUNNING_STATE
from cubetools.model.trace import Part, Trace
from cubetools.profile.region import CATEGORY_NAMES, Category, Region
from cubetools.trace.stack import Stack
from cubetools.workers import Workers

MOST_REGIONS = 32
_MOST_COUNTERS = _FEWEST_FOLDS = 8
_CYCLES = re.compile(r"PAPI_TOT_CYC|(?:^|:)(?:cpu[-_])?cycles\b", re.IGNORECASE)
_MODES = ("accumulated", "delta", "absolute")
_IDLE = "(idle)", Category.IDLE
# In the kernel's order, each with the type of region without which it cannot happen.
_ADDED = (
    ("(outside any region)", Category.WORK, None),
    (*_IDLE, None),
    ("(before and after the program)", Category.STARTUP, None),
    ("(fork and join)", Category.RUNTIME, accumulate.PARALLEL),
    ("(flush or measurement off)", Category.MEASUREMENT, None),
    ("(between polls)", Category.MPI, accumulate.POLL),
    ("(between polls)", Category.RUNTIME, accumulate.POLL),
)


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
    loads: Ints
    """By location, interval between two marks, and region's column."""
    ready: Ints
    """When each location came back from MPI_Init or the like, or 0."""
    is_active: Mask
    """Which locations have made any call."""
    events: int

    def of(self, *categories: Category) -> Floats:
        """A one for each region's column of those categories."""
        return np.isin(self.categories, categories).astype(np.float64)

    def time_between(self, times: ArrayLike) -> Floats:
        """A row of ticks by region for each stretch from one of the times to the next."""
        return np.maximum(self.between(times, slice(-len(self.names), None)), 0)

    def between(self, times: ArrayLike, columns: slice | list[int]) -> Floats:
        """How much some running totals grow from each of the times to the next."""
        at, totals = np.asarray(times), self.totals[:, columns]
        rows = np.clip(np.searchsorted(self.edges, at, side="right") - 1, 0, len(self.edges) - 2)
        part = (at - self.edges[rows]) / (self.edges[rows + 1] - self.edges[rows])
        values = totals[rows]
        inside = np.flatnonzero(part)
        values[inside] += part[inside, None] * (totals[rows[inside] + 1] - values[inside])
        return np.diff(values, axis=0)


def busiest_regions(spent: Ints | Floats) -> list[int]:
    """The regions that get a column of their own."""
    if len(spent) <= MOST_REGIONS:
        return list(range(len(spent)))
    busiest = np.argsort(-spent, kind="stable")[:MOST_REGIONS]
    return sorted(busiest[spent[busiest] > 0].tolist())


def read_timeline(
    trace: Trace, grid: Grid, regions: list[int], workers: Workers, has_main: Mask | None = None
) -> Timeline:
    """Reads all events."""
    modes = [(not _CYCLES.search(each.name), each.mode == "absolute") for each in trace.metrics]
    counters = sorted(range(len(modes)), key=modes.__getitem__)[:_MOST_COUNTERS]
    layout, columns = _layout(trace, grid, regions, counters)
    is_main = np.array([each.type == "cpu" and each.thread == 0 for each in trace.locations])
    ranks = np.array([each.rank for each in trace.locations])
    if has_main is None:
        has_main = is_main & (layout.type_of == accumulate.MAIN).any()
    fold = partial(_fold, layout, np.column_stack([is_main, has_main, np.bincount(ranks)[ranks]]))
    # Each fold costs a table, so there are no more of them than keep the workers busy.
    parts = trace.parts(workers.count)
    count = min(len(parts), max(workers.count, _FEWEST_FOLDS))
    bundles = [
        parts[low:high]
        for low, high in pairwise(at * len(parts) // count for at in range(count + 1))
    ]
    area = np.zeros((len(grid.edges) - 1, layout.first_region + len(columns)))
    spent, loads, ends, events = np.zeros(len(layout.column_of)), [], [], 0
    for sums, own_loads, own_states, own_events in workers.map(fold, bundles, "Reading events"):
        area += sums.area
        spent, events = spent + sums.spent, events + own_events
        loads.append(own_loads)
        ends.append(own_states)

    states = np.concatenate(ends)
    is_active, entered_main = states["has_called"] > 0, states["has_main"] > 0
    if (has_main & is_active & ~entered_main).any():
        # `main` is defined, but not every process has recorded it.
        return read_timeline(trace, grid, regions, workers, has_main & entered_main)
    busy = area[:, layout.first_region : -1].sum(axis=1)
    area[:, -1] = np.maximum(is_active.sum() * np.diff(grid.edges) - busy, 0)
    return Timeline(
        grid.edges,
        running_total(area),
        [name for name, _ in columns],
        [category for _, category in columns],
        counters,
        spent[: len(trace.regions)],
        np.concatenate(loads),
        states["ready"],
        is_active,
        events,
    )


def _layout(
    trace: Trace, grid: Grid, regions: list[int], counters: list[int]
) -> tuple[accumulate.Layout, list[tuple[str, Category]]]:
    """With the name and category of each column of time. The last is for idling."""
    categories = [region.category for region in trace.regions]
    labels = [(f"(other {CATEGORY_NAMES[category]})", category) for category in categories]
    for at in regions:
        labels[at] = trace.regions[at].name, categories[at]
    types = [_region_type(*each) for each in zip(trace.regions, categories, strict=True)]
    # Every column costs time, so none is made for what cannot happen.
    labels += [(name, kind) if need in {None, *types} else _IDLE for name, kind, need in _ADDED]
    labels = [_IDLE if label[1] == Category.IDLE else label for label in labels]
    columns = [*dict.fromkeys(label for label in labels if label != _IDLE), _IDLE]
    first_region = accumulate.FIRST_COUNTER + len(counters)
    counter_columns = np.full(len(trace.metrics), -1, np.int32)
    counter_columns[counters] = np.arange(accumulate.FIRST_COUNTER, first_region)
    time_slice = thresholds.TIME_SLICE_S * trace.ticks_per_second
    layout = accumulate.Layout(
        origin=int(trace.start),
        edges=grid.edges,
        marks=grid.marks,
        interval_of=np.searchsorted(grid.marks, grid.edges[:-1], side="right") - 1,
        column_of=np.array([first_region + columns.index(label) for label in labels], np.int32),
        first_region=first_region,
        category_of=np.array([category for _, category in labels], np.uint8),
        type_of=np.array(types, np.uint8),
        pseudo=len(trace.regions),
        is_probe=np.array([region.is_probe for region in trace.regions], np.bool_),
        has_parallel_regions=accumulate.PARALLEL in types,
        counter_columns=counter_columns,
        counter_modes=np.array([_MODES.index(metric.mode) for metric in trace.metrics], np.int32),
        cycles=next((at for at in counters if _CYCLES.search(trace.metrics[at].name)), -1),
        shortest_preemption=int(max(thresholds.DIAMETER * grid.edges[-1], time_slice)),
    )
    return layout, columns


def _region_type(region: Region, category: Category) -> int:
    types = {
        accumulate.STARTUP: category == Category.STARTUP,
        accumulate.MAIN: region.is_main,
        accumulate.POLL: region.is_polling,
        accumulate.PARALLEL: region.is_parallel,
        accumulate.TOOL: region == RUNNING_STATE or category >= Category.MEASUREMENT,
    }
    return next((each for each in types if types[each]), accumulate.CALL)


def _fold(
    layout: accumulate.Layout, threads: Ints, parts: Sequence[Part]
) -> tuple[accumulate.Sums, Ints, NDArray[Any], int]:
    """`threads` has, by location: whether it is a main thread, has `main`, and its team's size."""
    shape = len(layout.edges) - 1, int(layout.column_of.max()) + 1
    sums = accumulate.Sums(np.zeros(shape), np.zeros(shape), np.zeros(len(layout.column_of)))
    first, count = parts[0].locations.start, sum(len(part.locations) for part in parts)
    states, events = np.zeros(count, accumulate.STATE), 0
    loads = np.zeros((count, len(layout.marks) - 1, shape[1] - layout.first_region), np.int64)
    for part in parts:
        by_location: dict[int, accumulate.LocationState] = {}
        for batch in part.batches():
            location, events = batch.location, events + batch.records
            own = by_location.get(location) or accumulate.LocationState(
                states[location - first :][:1],
                Stack.empty(layout.pseudo),
                np.zeros(_MOST_COUNTERS, accumulate.COUNTER),
                loads[location - first],
                *map(bool, threads[location, :2]),
            )
            own = by_location[location] = own._replace(stack=own.stack.with_room(len(batch.time)))
            columns = batch.time, batch.kind, batch.ref, batch.value, batch.reading
            accumulate.add_batch(columns, layout, sums, own)
        for location, own in by_location.items():
            accumulate.close(layout, sums, own, int(threads[location, 2]))
    accumulate.integrate(sums.area, sums.level, layout.edges)
    return sums._replace(level=np.zeros(0)), loads, states, events
