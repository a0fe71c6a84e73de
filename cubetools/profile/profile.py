"""A profile in normal form. Values stay in the file, and are reduced block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cubetools import units
from cubetools.arrays import Floats, Ints, Mask, combine_into
from cubetools.errors import InputError
from cubetools.narrowing import Narrowing
from cubetools.profile.calltree import CallTree
from cubetools.profile.categories import categories_of
from cubetools.profile.flaws import flaws_of
from cubetools.profile.locations import Locations
from cubetools.profile.metric import IDLE_THREADS, Metric, Rows
from cubetools.profile.overhead import overhead_warning
from cubetools.profile.region import OFF, Category
from cubetools.profile.sweep import backwards, read_as, reduce_rows, sweep
from cubetools.profile.times import Times, reconcile

if TYPE_CHECKING:
    import networkx as nx

    from cubetools.profile.system_tree import SystemTree

DIFFERENCE = "cubetools::difference"
"""The attribute of a profile that is one run less another."""
_SECONDS = ("sec", "s", "seconds", "")
_BEYOND_ANY_RUN = {"time": 1e30, "visits": 9e18}
_MOST_VALUES_AT_ONCE = 1 << 31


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
    flaws: tuple[str, ...] = ()
    """What the reader found missing in the file."""
    is_from_trace: bool = False
    """Then fork, join and polling have call paths of their own, and need no estimate."""
    switched_off: Floats | None = None
    """From a trace, each location's seconds with measurement off. No call path holds them."""
    transfer_efficiency: float | None = None
    """Where its trace has been replayed already."""
    jobs: int | None = None
    """How many cores may read a large metric. By default, all that this process may use."""
    read_system: Callable[[], SystemTree] | None = None
    narrowing: Narrowing = field(default_factory=Narrowing)
    variables: Mapping[str, Any] | None = None
    """What the file's formulas know of it, and what their initialisations set."""
    _defined: dict[str, Metric] = field(default_factory=dict, init=False)
    _stored_totals: dict[str, Floats] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Profile {self.path}: {self.subject}, {units.counted(self.cnodes, 'call path')}>"

    @cached_property
    def graph(self) -> nx.DiGraph[int]:
        return self.tree.to_graph()

    @cached_property
    def system(self) -> SystemTree | None:
        """The machine hierarchy and the topologies, if the input has them."""
        return self.read_system() if self.read_system else None

    @property
    def subject(self) -> str:
        """What ran where: `queens on 2 threads`."""
        return f"{self.program} on {self.locations.layout}"

    @property
    def program(self) -> str:
        largest = np.bincount(self.tree.root, ~self.tree.in_task).argmax()
        root = self.tree.region_of(int(largest))
        # Before it had a root for the program, Score-P made one of each outermost call.
        is_call = root.category not in (Category.WORK, Category.MEASUREMENT)
        return "the program" if is_call and len(self.tree.main_roots) > 1 else root.name

    def metric(self, name: str) -> Metric:
        """A metric's name in any letter case, a preset such as `ipc`, or a formula.

        Every method that takes a name takes the `name` of what this gives.
        """
        if name not in self.metrics:
            alike = [each for each in self.metrics if each.casefold() == name.strip().casefold()]
            if len(alike) != 1:
                from cubetools.profile.counters import defined_metric

                if name not in self._defined:
                    self._defined[name] = defined_metric(self, name.strip())
                return self._defined[name]
            name = alike[0]
        metric = self.metrics[name]
        if metric.unreadable:
            raise InputError(f"{self.path}: cannot read {metric.name!r}: {metric.unreadable}.")
        return metric

    def size_of(self, metric: Metric) -> Metric:
        """What says how much a call path matters. A large ratio does not, so there it is time."""
        return (
            self.metric("time") if metric.combines_by == "formula" and self.has("time") else metric
        )

    def has(self, name: str) -> bool:
        return name in self.metrics and not self.metrics[name].unreadable

    @property
    def has_idle_threads(self) -> bool:
        """Whether the file counts idle threads as `time`, which a `Profile` does not."""
        if not (self.has("time") and self.has(IDLE_THREADS)):
            return False
        time, idle = self.metrics["time"], self.metrics[IDLE_THREADS]
        return time.stored_inclusive == idle.stored_inclusive and not (time.formula or idle.formula)

    def only(self, locations: Ints) -> Profile:
        """The same run, as far as these locations saw it."""
        chosen, read = np.asarray(locations), self.read_system
        return replace(
            self,
            locations=self.locations.only(chosen),
            switched_off=None if self.switched_off is None else self.switched_off[chosen],
            rows=lambda metric: self.rows(metric).only(chosen),
            read_system=(lambda: read().only(chosen)) if read else None,
        )

    def totals(self, name: str = "time", inclusive: bool = False) -> Floats:
        """Each node's value over all locations. NaN is unknown."""
        return self.derive(name, self._totals, np.arange(len(self.tree)), inclusive)

    def _totals(self, metric: Metric, inclusive: bool) -> Floats:
        if metric.name == "time":
            return self.times.inclusive if inclusive else self.times.exclusive
        stored = self._stored(metric)
        if metric.per_visit:
            return np.where(self.times.impossible, np.nan, stored) if self.has("time") else stored
        if metric.combines_by == "sum" and metric.stored_inclusive:
            return stored if inclusive else stored - self.tree.children_sum(stored)
        return self.tree.accumulate(stored, metric.combine) if inclusive else stored

    def derive(
        self, name: str, summed: Callable[[Metric, bool], Floats], nodes: Ints, inclusive: bool
    ) -> Floats:
        """Takes a formula after summing; of any other metric, gives just the sums.

        `summed` gives a metric's inclusive or exclusive sums, and `nodes` a call path for each.
        """
        metric = self.metric(name)
        if not metric.is_postderived:
            return summed(metric, inclusive)
        from cubetools.profile.cubepl.evaluation import evaluate

        def operand(each: Metric, way: bool) -> Floats:
            return self.derive(each.name, summed, nodes, way)

        return evaluate(self, metric, inclusive, nodes, operand)

    def total(self, name: str, inside: Mask | None = None) -> float:
        """Over all locations, and the whole tree or some subtrees. Tasks count once."""
        tree = self.tree
        tops = tree.main_roots if inside is None else np.flatnonzero(tree.tops(inside))

        def summed(metric: Metric, inclusive: bool) -> Floats:
            if not inclusive or (metric.name == "time" and len(tree.main_roots)):
                values = self.totals(metric.name, inclusive)[tops]
            else:
                counted = self.counted_for(metric) if inside is None else inside
                values = self.totals(metric.name)[counted]
            return np.asarray(metric.combine.reduce(values, initial=metric.neutral))

        return float(self.derive(name, summed, np.array(tops[0] if len(tops) else 0), True))

    def counted_for(self, metric: Metric) -> Mask:
        """The nodes whose exclusive values make up a metric's total."""
        if metric.name == "visits":
            return np.ones(len(self.tree), bool)
        is_computed = metric.formula or metric.name not in self.metrics
        if metric.name == "time" or (is_computed and metric.unit == "sec" and self.has("time")):
            return self.counted
        return ~self.tree.is_stub

    def blocks(self, name: str = "time", inclusive: bool = False) -> Iterator[tuple[Ints, Floats]]:
        """Nodes and their rows of per-location values, a bounded block at a time, in any order."""
        metric = self.metric(name)
        if metric.is_postderived:
            yield from self._derived_blocks(metric, inclusive)
            return
        is_time = metric.name == "time"
        for nodes, block in sweep(self.tree, self._rows(metric), metric, inclusive):
            if is_time and not self.times.is_difference:
                np.maximum(block, 0, out=block)
            if is_time or (metric.per_visit and self.has("time")):
                block[self.times.impossible[nodes]] = np.nan
            yield nodes, block

    def _derived_blocks(self, metric: Metric, inclusive: bool) -> Iterator[tuple[Ints, Floats]]:
        """From one pass over each operand."""
        passes = cache(self.blocks)

        def block_at(first: int, operand: Metric, way: bool) -> Floats:
            # A formula need not read an operand in every block.
            return next(block for some, block in passes(operand.name, way) if some[0] == first)

        for nodes in backwards(len(self.tree), len(self.locations)):
            summed = cache(partial(block_at, nodes[0]))
            yield nodes, self.derive(metric.name, summed, nodes[:, None], inclusive)

    def values(self, name: str = "time", inclusive: bool = False) -> Floats:
        """The whole matrix of nodes × locations."""
        if len(self.tree) * len(self.locations) > _MOST_VALUES_AT_ONCE:
            raise InputError(
                f"{self.path} has over {_MOST_VALUES_AT_ONCE:,} values of {name!r}, too many to "
                "hold at once. Read them with blocks() or totals()."
            )
        matrix = np.empty((len(self.tree), len(self.locations)))
        for nodes, block in self.blocks(name, inclusive):
            matrix[nodes] = block
        return matrix

    def read(self, metric: Metric, nodes: Ints, inclusive: bool = False) -> Floats:
        """The rows of a few distinct nodes."""

        def rows(each: Metric, way: bool) -> Floats:
            block = read_as(self.tree, self._rows(each), each, way, nodes)
            is_time = each.name == "time" and not self.times.is_difference
            return np.maximum(block, 0, out=block) if is_time else block

        return self.derive(metric.name, rows, nodes[:, None], inclusive)

    def by_location(
        self, labels: Ints, groups: int, name: str = "time", inclusive: bool = False
    ) -> Floats:
        """Values combined by each node's label, as groups × locations. -1 is no group."""
        a_member = np.zeros((groups + 1, 1), np.int64)
        a_member[labels, 0] = np.arange(len(labels))
        return self.derive(name, partial(self._grouped, labels, groups), a_member[:-1], inclusive)

    def _grouped(self, labels: Ints, groups: int, metric: Metric, inclusive: bool) -> Floats:
        combined = np.full((groups + 1, len(self.locations)), metric.neutral)
        if inclusive or metric.combines_by != "sum" or metric.omits_workers:
            for nodes, block in self.blocks(metric.name, inclusive):
                combine_into(combined, labels[nodes], block, metric.combine)
            return combined[:-1]
        # In inclusive storage, a row adds to its own group and is taken from its parent's.
        outer = np.append(labels, -1)[self.tree.parent] if metric.stored_inclusive else None
        needed = np.flatnonzero(labels >= 0 if outer is None else labels != outer)
        for nodes, block in self._rows(metric).scan(needed):
            combine_into(combined, labels[nodes], block)
            if outer is not None:
                combine_into(combined, outer[nodes], block, np.subtract)
        return combined[:-1]

    @cached_property
    def times(self) -> Times:
        metric = self.metric("time")
        times = reconcile(self.tree, self._stored(metric), metric, DIFFERENCE in self.attributes)
        # Where one run was slower throughout, a difference shows in its root's visits: 1 − 1.
        counts_visits = times.excess and self.has("visits") and not self.has("hits")
        if counts_visits and not self.totals("visits")[self.tree.main_roots].any():
            return reconcile(self.tree, self._stored(metric), metric, is_difference=True)
        return times

    @property
    def counted(self) -> Mask:
        """The nodes whose exclusive times add up to the total, with task time counted once."""
        return self.times.counted

    @property
    def in_seconds(self) -> bool:
        return self.has("time") and self.metrics["time"].unit in _SECONDS

    @property
    def total_time_s(self) -> float | None:
        """Over all locations, with task time counted once."""
        return float(self.times.inclusive[self.tree.main_roots].sum()) if self.in_seconds else None

    @cached_property
    def wall_time_s(self) -> float | None:
        """The time of the location that was measured longest."""
        return float(self._elapsed(~self.tree.in_task).max()) if self.in_seconds else None

    @cached_property
    def run_time_s(self) -> float | None:
        """What efficiencies rest on: wall time without start-up, and with measurement on."""
        is_apart = (self.category == Category.STARTUP) | self.is_switched_off
        if not self.in_seconds or not is_apart.any():
            return self.wall_time_s
        elapsed = self._elapsed(~self.tree.in_task & ~is_apart)
        return float(elapsed[self.locations.is_cpu].max(initial=0)) or self.wall_time_s

    @cached_property
    def is_switched_off(self) -> Mask:
        """The nodes that Score-P enters while measurement is off."""
        is_off: Mask = self.category == Category.MEASUREMENT
        return (
            is_off & self.tree.where(lambda region: region.name == OFF) if is_off.any() else is_off
        )

    def _elapsed(self, nodes: Mask) -> Floats:
        labels = np.where(nodes, 0, -1)
        if not self.locations.are_aggregated:
            return np.asarray(self.by_location(labels, 1)[0])
        # Where Score-P summed a process's threads, they share the time in parallel regions.
        alone, shared = self.by_location(np.where(nodes, self.tree.in_parallel, -1), 2)
        return np.asarray(alone + shared / np.maximum(self.locations.threads, 1))

    @property
    def total_visits(self) -> int | None:
        return round(self.totals("visits").sum()) if self.has("visits") else None

    @cached_property
    def category(self) -> Ints:
        """The `Category` of each node's exclusive time."""
        return categories_of(self)

    @cached_property
    def category_totals(self) -> Floats:
        """Time in each `Category`. They add up to the total: work is what the others leave."""
        counted = self.counted
        sums = np.bincount(self.category[counted], self.times.exclusive[counted], len(Category))
        sums[Category.WORK] += self.times.inclusive[self.tree.main_roots].sum() - sums.sum()
        return sums.astype(np.float64)

    def category_by_location(self) -> Floats:
        """Time as `Category` × locations."""
        return self.by_location(np.where(self.counted, self.category, -1), len(Category))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What is wrong with this file, the gravest first."""
        return (*flaws_of(self), *self.flaws, *overhead_warning(self))

    def _rows(self, metric: Metric) -> Rows:
        if metric.name in self.metrics:
            return self.rows(metric)
        from cubetools.profile.counters import rows_of_part

        return rows_of_part(self, metric.name)

    def _stored(self, metric: Metric) -> Floats:
        """The sum, minimum or maximum of each row."""
        if metric.name not in self._stored_totals:
            totals = reduce_rows(self._rows(metric), metric, self.jobs)
            most = _BEYOND_ANY_RUN.get(metric.name) if metric.combines_by == "sum" else None
            if most and not np.minimum(np.abs(totals), most).sum() < most:
                raise InputError(
                    f"{self.path} is damaged: no run can have its values of {metric.name!r}. "
                    "Copy it again, or measure again."
                )
            totals.flags.writeable = False
            self._stored_totals[metric.name] = totals
        return self._stored_totals[metric.name]
