"""The comparison as tables and figures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.diff.times import Change, Times
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.paths import Paths
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.results.records import untitled
from cubetools.units import Unit

_VISIBLE = 0.02


def change_columns(change: Change, unit: Unit, suffix: str = "") -> list[Column]:
    """People get relative changes of sums only: a tiny call path's can be millions of percent."""
    return [
        Column(f"base{suffix}", "Base", unit, change.base),
        Column(f"other{suffix}", "Other", unit, change.other),
        Column(f"delta{suffix}", "Change", unit, change.delta),
        Column("relative", "Relative" if suffix else "", Unit.FRACTION, change.relative, True),
        Column(
            f"noise{suffix}", "" if np.isnan(change.noise).all() else "Noise", unit, change.noise
        ),
        *untitled(significant=change.significant),
    ]


def totals_table(times: Times) -> Table:
    columns = [
        *untitled(total=["wall_time", "total_time"]),
        Column("name", "Time", Unit.TEXT, ["wall", "all locations"]),
        *change_columns(times.totals[:2], Unit.SECONDS, "_s"),
    ]
    return Table("totals", "Totals", columns)


def categories_table(times: Times) -> Table:
    order = _used(times)
    columns = [
        *untitled(category=CATEGORY_KEYS[order]),
        Column("name", "Category", Unit.TEXT, [CATEGORY_NAMES[each] for each in order]),
        *change_columns(times.categories[order], Unit.SECONDS, "_s"),
    ]
    return Table("categories", "Where the time went, over all locations", columns)


def nodes_table(nodes: Nodes, others: Sequence[Nodes], top: int) -> Table:
    order, tree, status = nodes.ranking, nodes.tree, nodes.status[nodes.ranking]
    exclusive, inclusive = nodes.exclusive[order], nodes.inclusive[order]
    visits = nodes.visits[order]
    shown = min(top, int((np.abs(exclusive.delta) > 0).sum()))
    callers = np.append(tree.names, "")[tree.parent[order]]
    columns = [
        *untitled(
            id=order, parent=tree.parent_ids(tree.parent < 0)[order], path=Paths(tree, order)
        ),
        Column("name", "Region", Unit.TEXT, tree.names[order]),
        Column("caller", "Called from", Unit.TEXT, callers, optional=True),
        *untitled(kind=KIND_KEYS[tree.kind[order]], category=CATEGORY_KEYS[nodes.category[order]]),
        *change_columns(exclusive, nodes.unit),
        Column("status", "Status" if (status[:shown] != "both").any() else "", Unit.TEXT, status),
        *untitled(base_inclusive=inclusive.base, other_inclusive=inclusive.other),
        *untitled(
            delta_inclusive=inclusive.delta, base_visits=visits.base, other_visits=visits.other
        ),
    ]
    for each in others:
        for column in change_columns(each.exclusive[order], each.unit):
            title = f"Δ {each.metric.name}" if column.key == "delta" else ""
            columns.append(replace(column, key=f"{each.metric.name}_{column.key}", title=title))
    title = f"Call paths that changed most, by exclusive {nodes.metric.name}"
    return Table("nodes", title, columns, shown=np.arange(shown), detail=not shown)


def tree_table(nodes: Nodes) -> Table:
    tree, change = nodes.tree, nodes.inclusive
    larger = np.fmax(np.abs(change.base), np.abs(change.other))
    shown = np.flatnonzero(larger >= _VISIBLE * np.nansum(larger[tree.main_roots]))
    columns = [
        *untitled(id=tree.ids),
        Column("name", "Call path", Unit.TEXT, tree.names),
        *untitled(kind=KIND_KEYS[tree.kind]),
        *change_columns(change, nodes.unit),
        Column(
            "status",
            "" if (nodes.in_base & nodes.in_other).all() else "Status",
            Unit.TEXT,
            nodes.status,
        ),
    ]
    title = f"Both call trees aligned, by inclusive {nodes.metric.name}"
    return Table("tree", title, columns, shown=shown, levels=tree.level, detail=True)


def categories_figure(times: Times) -> Figure:
    runs = [f"base: {times.base.locations.layout}", f"other: {times.other.locations.layout}"]
    change, scales = times.categories, times.base.workers != times.other.workers
    parts = {CATEGORY_NAMES[c]: [change.base[c], change.other[c]] for c in _used(times)}
    unrecorded = [times.unrecorded.base.sum(), times.unrecorded.other.sum()]
    if max(unrecorded) > _VISIBLE * times.total.other:
        parts["idle, unrecorded"] = unrecorded
    return Figure(
        "categories",
        "Where the time went in both runs",
        x=Axis("Time over all locations", Unit.SECONDS),
        y=Axis("", Unit.TEXT),
        series=[Series(name, sizes, runs, "stacked bars") for name, sizes in parts.items()],
        caption="With perfect strong scaling, the bars would be equally long." if scales else "",
    )


def _used(times: Times) -> list[Category]:
    change = times.categories
    return [c for c in Category if c is Category.WORK or change.base[c] or change.other[c]]
