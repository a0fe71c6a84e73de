"""What the user chose to look at: a metric, a part of the tree, and some ranks and threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import Metric, unit_of
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.units import Unit

_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class View:
    """Its arrays cover the whole tree; `inside` says which nodes are looked at."""

    profile: Profile
    metric: Metric
    inside: Mask
    category: Ints
    """As the whole run shows it, whichever locations are chosen."""

    @property
    def tree(self) -> CallTree:
        return self.profile.tree

    @property
    def is_time(self) -> bool:
        return self.metric.name == "time"

    @property
    def unit(self) -> Unit:
        return Unit.SECONDS if self.is_time and not self.in_ticks else unit_of(self.metric)

    @property
    def in_ticks(self) -> bool:
        return self.is_time and not self.profile.in_seconds

    @property
    def adds_up(self) -> bool:
        return self.metric.combines_by == "sum"

    @property
    def is_ratio(self) -> bool:
        """Or any other formula that does not add up."""
        return self.metric.combines_by == "formula"

    def of(self, metric: Metric) -> "View":
        return self if metric == self.metric else replace(self, metric=metric)

    def derive(
        self, summed: Callable[["View", Mask, bool], Floats], nodes: Ints, inclusive: bool
    ) -> Floats:
        """Takes a formula after `summed` has summed each metric in it, on the nodes that count."""

        def operand(metric: Metric, with_callees: bool) -> Floats:
            view = self.of(metric)
            # A stub's visits are resumptions, and have no part in a figure per visit.
            counted = view.counted & self.counted if metric.name == "visits" else view.counted
            return summed(view, counted, with_callees)

        return self.profile.derive(self.metric.name, operand, nodes, inclusive)

    @cached_property
    def ranking(self) -> "View":
        """What orders and folds the rows. For a ratio, that is the time where it has a value."""
        if (time := self.of(self.profile.size_of(self.metric))) is self:
            return self
        has_ratio = np.nan_to_num(self.exclusive) != 0
        if not (has_ratio & self.inside).any():
            return time
        return _TimeOnSomePaths(self.profile, time.metric, self.inside, self.category, has_ratio)

    @cached_property
    def inclusive(self) -> Floats:
        return self.profile.totals(self.metric.name, inclusive=True)

    @cached_property
    def exclusive(self) -> Floats:
        return self.profile.totals(self.metric.name)

    def values(self, inclusive: bool) -> Floats:
        return self.inclusive if inclusive else self.exclusive

    @cached_property
    def is_top(self) -> Mask:
        return self.tree.tops(self.inside)

    @cached_property
    def counted(self) -> Mask:
        """The nodes whose exclusive values make up the total. Tasks count once."""
        return self.profile.counted_for(self.metric) if self.inside.all() else self.inside

    @cached_property
    def total(self) -> float:
        return self.profile.total(self.metric.name, None if self.inside.all() else self.inside)

    @cached_property
    def category_totals(self) -> Floats:
        """The metric's exclusive values by `Category`."""
        own = np.nan_to_num(self.exclusive[self.counted])
        return np.bincount(self.category[self.counted], own, len(Category)).astype(np.float64)

    def share(self, values: Floats) -> Floats:
        """Of the total. Extremes have none, nor have values that partly cancel out."""
        if self.adds_up and self.total > 0 and not (self.exclusive < -_ROUNDING * self.total).any():
            return values / self.total
        return np.full(len(values), np.nan)

    def show(self, value: float) -> str:
        names_unit = self.unit is Unit.NUMBER and self.metric.unit
        return f"{self.unit.show(float(value))}{f' {self.metric.unit}' if names_unit else ''}"


@dataclass(frozen=True, eq=False)
class _TimeOnSomePaths(View):
    paths: Mask

    @cached_property
    def exclusive(self) -> Floats:
        return np.where(self.paths, np.nan_to_num(self.profile.times.exclusive), 0)

    @cached_property
    def inclusive(self) -> Floats:
        return self.tree.accumulate(self.exclusive)

    @cached_property
    def total(self) -> float:
        return float(self.exclusive[self.counted].sum())
