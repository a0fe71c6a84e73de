"""What the user chose to look at: a metric, a part of the tree, and some ranks and threads."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.metric import Metric
from cubetools.profile.metric_unit import unit_of
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.profile.subtrees import calls_named
from cubetools.results.description import Column
from cubetools.units import Unit

Numbers = str | int | Iterable[int]

_RANGE = re.compile(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?")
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
    def unit(self) -> Unit:
        if self.metric.name == "time" and self.profile.in_seconds:
            return Unit.SECONDS
        return unit_of(self.metric)

    @property
    def in_ticks(self) -> bool:
        return self.metric.name == "time" and not self.profile.in_seconds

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
        self, summed: Callable[["View", bool], Floats], nodes: Ints, inclusive: bool
    ) -> Floats:
        """Takes a formula after `summed` has summed each metric in it."""
        return self.profile.derive(
            self.metric.name, lambda each, way: summed(self.of(each), way), nodes, inclusive
        )

    def counted_of(self, operand: "View") -> Mask:
        """A stub's visits are resumptions, and have no part in a figure per visit."""
        return (
            operand.counted & self.counted if operand.metric.name == "visits" else operand.counted
        )

    @cached_property
    def ranking(self) -> "View":
        """What orders and folds the rows."""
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

    @cached_property
    def visits(self) -> Floats:
        has_visits = self.profile.has("visits")
        return self.profile.totals("visits") if has_visits else np.full(len(self.tree), np.nan)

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
        has_shares = self.adds_up and self.total > 0
        has_shares = has_shares and not (self.exclusive < -_ROUNDING * self.total).any()
        return values / self.total if has_shares else np.full(len(values), np.nan)

    def show(self, value: float) -> str:
        names_unit = self.unit is Unit.NUMBER and self.metric.unit
        return f"{self.unit.show(float(value))}{f' {self.metric.unit}' if names_unit else ''}"

    def columns(self, **titled: tuple[str, Floats]) -> list[Column]:
        """Ticks get keys of their own, since programs take the usual ones for seconds."""
        columns = [Column(key, title, self.unit, values) for key, (title, values) in titled.items()]
        if not self.in_ticks:
            return columns
        unknown = [
            replace(each, title="", values=np.full(len(each.values), np.nan)) for each in columns
        ]
        return unknown + [replace(each, key=f"{each.key}_ticks") for each in columns]

    def beside(self, inclusive: Floats, exclusive: Floats, shows_exclusive: bool) -> list[Column]:
        """The columns of a metric after the first. People see one of them."""
        name = self.metric.name
        return self.columns(
            **{
                f"{name}_inclusive": ("" if shows_exclusive else name, inclusive),
                f"{name}_exclusive": (name if shows_exclusive else "", exclusive),
            }
        )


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


def choose_metric(profile: Profile, name: str | None) -> Metric:
    """By default time or, in a file that has none, the first metric that can be read."""
    if name is None and "time" not in profile.metrics:
        name = next(filter(profile.has, profile.metrics), None)
    return profile.metric("time" if name is None else name)


def choose_subtrees(profile: Profile, root: str | int | None) -> Mask:
    """Everything below the call paths of that name, or below the one with that id."""
    tree = profile.tree
    if root is None:
        return np.ones(len(tree), bool)
    named = calls_named(profile, str(root))
    # A stub has its task tree's name, but nothing to show.
    shown = named & ~tree.is_stub
    return tree.nearest(shown if shown.any() else named) >= 0


def choose_locations(profile: Profile, ranks: Numbers | None, threads: Numbers | None) -> Profile:
    if ranks is None and threads is None:
        return profile
    locations = profile.locations
    if threads is not None and locations.are_aggregated:
        raise InputError(
            f"{profile.path} holds sums over threads, so none can be chosen. Measure again with "
            "SCOREP_PROFILING_FORMAT=cube4."
        )
    chosen = np.ones(len(locations), bool)
    for noun, wanted, own in ("rank", ranks, locations.rank), ("thread", threads, locations.thread):
        if wanted is not None:
            chosen &= _among(profile, noun, wanted, own)
    if not chosen.any():
        raise InputError(f"In {profile.path}, none of those ranks has one of those threads.")
    return profile.only(np.flatnonzero(chosen))


def _among(profile: Profile, noun: str, wanted: Numbers, own: Ints) -> Mask:
    parts = wanted.split(",") if isinstance(wanted, str) else wanted
    found = np.zeros(len(own), bool)
    for part in map(str, parts if isinstance(parts, Iterable) else [parts]):
        if not (bounds := _RANGE.fullmatch(part)):
            raise InputError(f"{part!r} names no {noun}s. Write them like 0,4-7.")
        hit = (own >= int(bounds[1])) & (own <= int(bounds[2] or bounds[1]))
        if not hit.any():
            raise InputError(
                f"{profile.path} has no {noun} {part.strip()}. "
                f"Its {noun}s go from {own.min()} to {own.max()}."
            )
        found |= hit
    return found
