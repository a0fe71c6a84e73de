"""A profile in normal form. Values stay in the file, and are reduced block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cubetools import units
from cubetools.errors import InputError, suggest
from cubetools.model.arrays import Floats, Ints, Mask, reduce_by
from cubetools.model.calltree import CallTree, Kind
from cubetools.model.locations import Locations
from cubetools.model.metric import TICKS, Metric, Rows
from cubetools.model.region import Category
from cubetools.model.sweep import sweep
from cubetools.model.times import Times, reconcile

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    path: Path
    tree: CallTree
    locations: Locations
    metrics: Mapping[str, Metric]
    rows: Callable[[Metric], Rows]
    cnodes: int
    """How many call paths the file has. The normal form lacks its `TASKS` node."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    _stored_totals: dict[str, Floats] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Profile {self.path}: {self.subject}, {units.counted(self.cnodes, 'call path')}>"

    @property
    def graph(self) -> nx.DiGraph[int]:
        return self.tree.graph

    @property
    def subject(self) -> str:
        """What ran where: `queens on 2 threads`."""
        roots = self.tree.main_roots
        largest = roots[(self.tree.end[roots] - roots).argmax()] if len(roots) else 0
        program = self.tree.region_of(int(largest)).name
        ranks, threads = self.locations.ranks, self.locations.threads_per_rank
        if ranks <= 1:
            return f"{program} on {units.counted(threads, 'thread')}"
        up_to = "up to " if self.locations.workers < ranks * threads else ""
        each = f" × {up_to}{units.counted(threads, 'thread')}" if threads > 1 else ""
        return f"{program} on {units.counted(ranks, 'rank')}{each}"

    def metric(self, name: str) -> Metric:
        """The metric of that name, in any letter case, if its values can be read."""
        alike = [each for each in self.metrics.values() if each.name.casefold() == name.casefold()]
        metric = self.metrics.get(name, alike[0] if len(alike) == 1 else None)
        if metric is None:
            raise InputError(f"{self.path} has no metric {name!r}. {suggest(name, self.metrics)}")
        if metric.unreadable:
            raise InputError(f"{self.path}: cannot read {metric.name!r}: {metric.unreadable}.")
        return metric

    def has(self, name: str) -> bool:
        return name in self.metrics and not self.metrics[name].unreadable

    def totals(
        self, name: str = "time", inclusive: bool = False, locations: Ints | None = None
    ) -> Floats:
        """Each node's value over all locations, or over the given ones. NaN is unknown."""
        metric = self.metric(name)
        if metric.name == "time":
            times = self.times if locations is None else self._times(locations)
            return times.inclusive if inclusive else times.exclusive
        stored = self._stored(metric, locations)
        if metric.combines_by == "sum" and metric.stored_inclusive:
            return stored if inclusive else stored - self.tree.children_sum(stored)
        return self.tree.accumulate(stored, metric.combine) if inclusive else stored

    def blocks(self, name: str = "time", inclusive: bool = False) -> Iterator[tuple[Ints, Floats]]:
        """Nodes and their rows of per-location values, a bounded block at a time, in any order."""
        metric = self.metric(name)
        is_time = metric.name == "time"
        for nodes, block in sweep(
            self.tree, self.rows(metric), metric, inclusive, len(self.locations)
        ):
            if is_time and not self.times.is_difference:
                np.maximum(block, 0, out=block)
            if is_time:
                block[self.times.impossible[nodes]] = np.nan
            yield nodes, block

    def values(self, name: str = "time", inclusive: bool = False) -> Floats:
        """The whole matrix of nodes × locations."""
        matrix = np.empty((len(self.tree), len(self.locations)))
        for nodes, block in self.blocks(name, inclusive):
            matrix[nodes] = block
        return matrix

    def by_location(self, labels: Ints, groups: int, name: str = "time") -> Floats:
        """Exclusive values summed by each node's label, as groups × locations. -1 is no group."""
        metric = self.metric(name)
        # In inclusive storage, a row adds to its own group and is taken from its parent's.
        outer = np.append(labels, -1)[self.tree.parent] if metric.stored_inclusive else None
        needed = np.flatnonzero(labels >= 0 if outer is None else labels != outer)
        sums = np.zeros((groups + 1, len(self.locations)))
        for nodes, block in self.rows(metric).scan(needed):
            present, reduced = reduce_by(labels[nodes], block)
            sums[present] += reduced
            if outer is not None:
                present, reduced = reduce_by(outer[nodes], block)
                sums[present] -= reduced
        return sums[:-1]

    @cached_property
    def times(self) -> Times:
        return self._times(None)

    @property
    def counted(self) -> Mask:
        """The nodes whose exclusive times add up to the total, with task time counted once."""
        return self.times.counted

    @property
    def in_seconds(self) -> bool:
        return self.has("time") and self.metrics["time"].unit != TICKS

    @property
    def total_time_s(self) -> float | None:
        """Over all locations, with task time counted once."""
        return float(self.times.inclusive[self.tree.main_roots].sum()) if self.in_seconds else None

    @cached_property
    def wall_time_s(self) -> float | None:
        """The time of the location that was measured longest."""
        if not self.in_seconds:
            return None
        # Where Score-P summed a process's threads, they share the time in parallel regions.
        is_shared = self.tree.where(lambda region: region.role == "parallel")
        is_shared = self.tree.nearest(is_shared & self.locations.are_aggregated) >= 0
        alone, shared = self.by_location(np.where(self.tree.in_task, -1, is_shared), 2)
        return float((alone + shared / np.maximum(self.locations.threads, 1)).max())

    @property
    def total_visits(self) -> int | None:
        return round(self.totals("visits").sum()) if self.has("visits") else None

    @cached_property
    def category_totals(self) -> Floats:
        """Time in each `Category`. They add up to the total: work is what the others leave."""
        counted = self.counted
        sums = np.bincount(
            self.tree.category[counted], self.times.exclusive[counted], len(Category)
        )
        sums[Category.WORK] += self.times.inclusive[self.tree.main_roots].sum() - sums.sum()
        return sums.astype(np.float64)

    def category_by_location(self) -> Floats:
        """Time as `Category` × locations."""
        return self.by_location(np.where(self.counted, self.tree.category, -1), len(Category))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What is wrong with the times in this file."""
        if not self.has("time"):
            return ()
        found = []
        if not self.in_seconds:
            found.append(
                f"{self.path} holds its times in clock ticks, not seconds. Measure again with "
                "SCOREP_PROFILING_FORMAT=cube4."
            )
        if (broken := self.times.impossible & (self.tree.kind == Kind.TASK)).any():
            found.append(
                f"The times inside {self.tree.names[broken.argmax()]} are impossible, so only "
                "its stubs' time is used. Score-P cannot follow untied tasks: measure again "
                "without the untied clause."
            )
        return tuple(found)

    def _times(self, locations: Ints | None) -> Times:
        metric = self.metric("time")
        return reconcile(self.tree, self._stored(metric, locations), metric)

    def _stored(self, metric: Metric, locations: Ints | None) -> Floats:
        if locations is None and metric.name in self._stored_totals:
            return self._stored_totals[metric.name]
        totals = np.full(len(self.tree), metric.neutral)
        for nodes, block in self.rows(metric).scan():
            chosen = block if locations is None else block[:, locations]
            totals[nodes] = metric.combine.reduce(chosen, axis=1, initial=metric.neutral)
        if locations is None:
            totals.flags.writeable = False
            self._stored_totals[metric.name] = totals
        return totals
