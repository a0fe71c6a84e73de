"""The tables and figures of `tree`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from cubetools.analysis.tree import folding, sums
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.counters import offered
from cubetools.profile.profile import Profile
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.results.records import Field, columns_of, untitled
from cubetools.units import Unit, counted, seconds

_SCREEN_REGIONS, _SCREEN_RANKS, _BARS = 20, 32, 10
_FORMS = {True: "inclusive", False: "exclusive"}
_ValuesOf = Callable[[View, bool], Floats]
"""Gives a view's inclusive or exclusive value for each row."""


@dataclass(frozen=True, eq=False)
class Display:
    """What people see. Programs get every row and column."""

    views: list[View]
    """One for each metric. The first orders the rows."""
    exclusive: bool | None
    """Which value ranks the rows. By default, inclusive in a tree and exclusive when flat."""
    flat: bool
    hot_path: bool
    spread: bool
    by_rank: bool
    iterations: bool
    threshold: float | None

    def nodes_table(self, idle_s: float) -> Table:
        view, tree, inclusive = self.views[0], self.views[0].tree, not self.exclusive
        if self.hot_path:
            shown = folding.hot_path(view.ranking)
        elif self.iterations and self.threshold is None:
            shown = folding.down_to_iterations(view)
        else:
            shown = folding.heavy_nodes(view.ranking, inclusive, self.threshold)
        label, counts = tree.names.copy(), folding.folded_counts(view, shown)
        label[tree.is_stub] += " [stub]"
        title = f"Call tree of {view.metric.name}"
        folded = Column("folded", _if_known("Folded", counts), Unit.COUNT, counts, optional=True)
        measured = [*_measured(view, View.values, inclusive, _visits(view)), folded]
        if self.spread and not self.flat:
            measured = _with_spread(measured, view, sums.node_spread(view, inclusive))
            title += f", {_FORMS[inclusive]}, by location"
        columns = [
            *untitled(id=tree.ids, parent=tree.parent_ids(view.is_top), name=tree.names),
            *untitled(kind=KIND_KEYS[tree.kind], category=CATEGORY_KEYS[view.category]),
            Column("label", "Call path", Unit.TEXT, label),
            *measured,
            *self._further_metrics(View.values, inclusive),
        ]
        note, level = _note(view, shown, idle_s), tree.level
        if not view.inside.all():
            level = (level - level[tree.nearest(view.is_top)])[view.inside]
            columns = _at_rows(columns, np.flatnonzero(view.inside))
            shown = np.cumsum(view.inside)[shown] - 1
        how = "are off the hot path" if self.hot_path else "folded; --threshold 0 shows all"
        hidden = f"{len(level) - len(shown):,} of {counted(len(level), 'call path')} {how}."
        return Table("nodes", title, columns, note, shown, level, self.flat or self.by_rank, hidden)

    def regions_table(self) -> Table:
        view, tree, inclusive = self.views[0], self.views[0].tree, self.exclusive is False
        ranking, order = view.ranking, sums.largest_regions(view, inclusive)
        title = f"Regions by {_FORMS[inclusive]} {ranking.metric.name}"
        title += "" if ranking is view else f", with {view.metric.name}"
        # A stub's visits are starts and resumptions, which would count tasks twice.
        is_call = ~tree.is_stub if view.inside.all() else view.inside
        visits = np.bincount(tree.region[is_call], _visits(view)[is_call], len(tree.regions))
        measured = _measured(view, sums.by_region, inclusive, visits.astype(np.float64))
        if self.spread and self.flat:
            measured = _with_spread(measured, view, sums.region_spread(view, inclusive))
            title += ", by location"
        regions = [tree.regions[at] for at in order.tolist()]
        columns = [
            *columns_of(regions, Field("name", "Region", Unit.TEXT), "file line"),
            *untitled(category=CATEGORY_KEYS[sums.region_categories(view)[order]]),
            *_at_rows(measured + self._further_metrics(sums.by_region, inclusive), order),
        ]
        shown = range(len(order))[:_SCREEN_REGIONS]
        if self.threshold is not None:
            is_small = ranking.share(sums.by_region(ranking, inclusive))[order] < self.threshold
            shown = range(len(order) - is_small.sum())
        return Table("regions", title, columns, shown=shown, detail=not self.flat)

    @cached_property
    def ranks_table(self) -> Table:
        view, profile = self.views[0], self.views[0].profile
        ranks, first = np.unique(profile.locations.rank, return_index=True)
        hosts = [profile.system.hosts[at] if profile.system else None for at in first.tolist()]
        inclusive, is_part = sums.by_rank(view, True), not view.inside.all()
        columns = [
            Column("rank", "Rank", Unit.INDEX, ranks),
            Column("host", "Host" if any(hosts) else "", Unit.TEXT, hosts),
            *_columns(
                view,
                ("inclusive", "Inclusive" if is_part else view.metric.name, inclusive),
                ("exclusive", "Exclusive" if is_part else "", sums.by_rank(view, False)),
            ),
        ]
        if profile.has("visits") and view.metric.name != "visits":
            visits = sums.by_rank(view.of(profile.metric("visits")), False)
            columns.append(Column("visits", "Visits" if is_part else "", Unit.COUNT, visits, True))
        columns += self._further_metrics(sums.by_rank, inclusive=True)
        largest = np.argsort(-np.nan_to_num(inclusive), kind="stable")[:_SCREEN_RANKS]
        return Table("ranks", f"{view.metric.name} by rank", columns, shown=np.sort(largest))

    def _further_metrics(self, values_of: _ValuesOf, inclusive: bool) -> list[Column]:
        """Programs get both forms of each, and people one."""
        columns = []
        for view, form in product(self.views[1:], _FORMS):
            key, title = f"{view.metric.name}_{_FORMS[form]}", view.metric.name
            columns += _columns(
                view, (key, title if form == inclusive else "", values_of(view, form))
            )
        return columns


def _note(view: View, shown: Ints, idle_s: float) -> str:
    notes = [f"Times are in {view.metric.unit}."] if view.in_ticks else []
    if view.tree.is_stub[shown].any():
        notes.append("A [stub] is where tasks ran; their own tree below has the detail.")
    if view.ranking is not view:
        notes.append("Rows are ordered and folded by time.")
    if idle_s:
        notes.append(f"{seconds(idle_s)} of idle threads are left out.")
    return " ".join(notes)


def metrics_table(profile: Profile) -> Table:
    presets, level = offered(profile), dict[str | None, int]()
    for each in profile.metrics.values():
        level[each.name] = level.get(each.parent, -1) + 1
    metrics = [*profile.metrics.values(), *presets.values()]
    levels = [level.get(each.name, 0) for each in metrics]
    formulas = [
        each.description if each.name in presets else each.formula and each.formula.expression
        for each in metrics
    ]
    columns = [
        Column("name", "Metric", Unit.TEXT, [each.name for each in metrics]),
        Column("unit", "Unit", Unit.TEXT, [each.unit for each in metrics]),
        *untitled(parent=[each.parent for each in metrics], level=levels),
        *untitled(formula=[each and " ".join(each.split()) for each in formulas]),
        Column("title", "Title", Unit.TEXT, [each.title for each in metrics], True),
        Column("unreadable", "Not read", Unit.TEXT, [each.unreadable or None for each in metrics]),
    ]
    return Table("metrics", "Metrics", columns, levels=levels, detail=True)


def regions_figure(view: View) -> Figure:
    top = sums.largest_regions(view, False)[:_BARS]
    regions = [view.tree.regions[at] for at in top.tolist()]
    names = [each.name for each in regions]
    for at, each in enumerate(regions):
        # Bars of one name would hide each other.
        if each.line and sum(other.name == each.name for other in regions) > 1:
            names[at] += f" @{each.file}:{each.line}"
    unit = f" in {view.metric.unit}" if view.unit is Unit.NUMBER and view.metric.unit else ""
    label = f"exclusive {view.metric.name}{unit}"
    return Figure(
        "top_regions",
        f"Where the {view.metric.name} went",
        Axis("region", Unit.TEXT),
        Axis(label, view.unit),
        [Series(label, names, sums.by_region(view, False)[top], "bars")],
        caption="The regions with the most in their own code, over all call paths and locations.",
    )


def _columns(view: View, *named: tuple[str, str, Floats]) -> list[Column]:
    """From keys, titles and values. Ticks get keys of their own, lest they pass for seconds."""
    if not view.in_ticks:
        return [Column(key, title, view.unit, values) for key, title, values in named]
    unknown = untitled(**{key: np.full(len(values), np.nan) for key, _, values in named})
    return unknown + [Column(f"{key}_ticks", title, view.unit, own) for key, title, own in named]


def _measured(view: View, values_of: _ValuesOf, inclusive: bool, visits: Floats) -> list[Column]:
    """Both values, the share after the one that it is of, and the visits."""
    whole, own = values_of(view, True), values_of(view, False)
    if view.metric.per_visit:
        columns = _columns(view, ("inclusive", "Per visit", whole), ("exclusive", "", own))
    else:
        columns = _columns(view, ("inclusive", "Inclusive", whole), ("exclusive", "Exclusive", own))
        shares = view.share(whole if inclusive else own)
        share = Column("share", _if_known("Share", shares), Unit.FRACTION, shares)
        columns.insert(-1 if inclusive else len(columns), share)
    title = "" if view.metric.name == "visits" else _if_known("Visits", visits)
    are_whole = np.abs(visits).max(initial=0) < 2**63 and (visits == np.rint(visits)).all()
    counts = visits.astype(np.int64) if are_whole else visits
    return [*columns, Column("visits", title, Unit.COUNT, counts, optional=True)]


def _with_spread(columns: list[Column], view: View, spread: sums.Spread) -> list[Column]:
    """People get it in place of the other columns."""
    (least, mean, most, location), locations = spread, view.profile.locations
    ranks, threads = locations.rank[location], locations.thread[location]
    return [
        *(replace(each, title="") for each in columns),
        *_columns(view, ("min", "Min", least), ("mean", "Mean", mean), ("max", "Max", most)),
        Column("imbalance", "Max/mean", Unit.RATIO, most / np.where(mean > 0, mean, np.nan)),
        Column("max_rank", "Rank" if locations.ranks > 1 else "", Unit.INDEX, ranks, True),
        Column("max_thread", "Thread" if threads.any() else "", Unit.INDEX, threads, True),
    ]


def _visits(view: View) -> Floats:
    has_visits = view.profile.has("visits")
    return view.profile.totals("visits") if has_visits else np.full(len(view.tree), np.nan)


def _at_rows(columns: list[Column], rows: Ints) -> list[Column]:
    return [replace(each, values=np.asarray(each.values)[rows]) for each in columns]


def _if_known(title: str, values: Floats) -> str:
    return "" if np.isnan(values).all() else title
