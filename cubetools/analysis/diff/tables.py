"""The comparison as tables and figures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.diff.nodes import Nodes
from cubetools.analysis.diff.noise import Change
from cubetools.analysis.diff.times import Times
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.metric_unit import unit_of
from cubetools.profile.paths import Paths
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Axis, Column, Figure, Series, Table, Values
from cubetools.units import Unit

_VISIBLE = 0.02


def change_columns(change: Change, unit: Unit, suffix: str = "") -> list[Column]:
    """People get relative changes of sums only: a tiny call path's can be millions of percent."""
    noise_title = "" if np.isnan(change.noise).all() else "Noise"
    return [
        Column(f"base{suffix}", "Base", unit, change.base),
        Column(f"other{suffix}", "Other", unit, change.other),
        Column(f"delta{suffix}", "Change", unit, change.delta),
        Column(
            "relative", "Relative" if suffix else "", Unit.FRACTION, change.relative, optional=True
        ),
        Column(f"noise{suffix}", noise_title, unit, change.noise),
        Column("significant", "", Unit.TEXT, change.significant),
    ]


def totals_table(times: Times) -> Table:
    wall, total = times.wall, times.total
    both = Change(
        np.r_[wall.base, total.base], np.r_[wall.other, total.other], np.r_[wall.noise, total.noise]
    )
    columns = [
        Column("total", "", Unit.TEXT, ["wall_time", "total_time"]),
        Column("name", "Time", Unit.TEXT, ["wall", "all locations"]),
        *change_columns(both, Unit.SECONDS, "_s"),
    ]
    return Table("totals", "Totals", columns)


def categories_table(times: Times) -> Table:
    order = np.array(_used(times))
    columns = [
        Column("category", "", Unit.TEXT, CATEGORY_KEYS[order]),
        Column("name", "Category", Unit.TEXT, [CATEGORY_NAMES[Category(at)] for at in order]),
        *change_columns(times.categories[order], Unit.SECONDS, "_s"),
    ]
    return Table("categories", "Where the time went, over all locations", columns)


def nodes_table(nodes: Nodes, others: Sequence[Nodes], top: int) -> Table:
    order, tree, unit = nodes.ranking, nodes.tree, unit_of(nodes.metric)
    exclusive, inclusive, visits = (
        each[order] for each in (nodes.exclusive, nodes.inclusive, nodes.visits)
    )
    shown = min(top, int((np.abs(exclusive.delta) > 0).sum()))
    callers = np.append(tree.names, "")[tree.parent[order]]
    is_one_sided = (nodes.status[order[:shown]] != "both").any()
    columns = [
        Column("id", "", Unit.INDEX, order),
        Column("parent", "", Unit.INDEX, tree.parent_ids(tree.parent < 0)[order]),
        Column("path", "", Unit.TEXT, Paths(tree, order)),
        Column("name", "Region", Unit.TEXT, tree.names[order]),
        Column("caller", "Called from", Unit.TEXT, callers, optional=True),
        Column("kind", "", Unit.TEXT, KIND_KEYS[tree.kind[order]]),
        Column("category", "", Unit.TEXT, CATEGORY_KEYS[nodes.category[order]]),
        *change_columns(exclusive, unit),
        Column("status", "Status" if is_one_sided else "", Unit.TEXT, nodes.status[order]),
        Column("base_inclusive", "", unit, inclusive.base),
        Column("other_inclusive", "", unit, inclusive.other),
        Column("delta_inclusive", "", unit, inclusive.delta),
        Column("base_visits", "", Unit.COUNT, visits.base),
        Column("other_visits", "", Unit.COUNT, visits.other),
    ]
    for each in others:
        name = each.metric.name
        columns += [
            replace(column, key=f"{name}_{column.key}", title=f"Δ {name}" * (column.key == "delta"))
            for column in change_columns(each.exclusive[order], unit_of(each.metric))
        ]
    title = f"Call paths that changed most, by exclusive {nodes.metric.name}"
    return Table("nodes", title, columns, shown=np.arange(shown), detail=not shown)


def tree_table(nodes: Nodes) -> Table:
    tree, change = nodes.tree, nodes.inclusive
    larger = np.fmax(np.abs(change.base), np.abs(change.other))
    is_large = larger >= _VISIBLE * np.nansum(larger[tree.main_roots])
    is_one_sided = not (nodes.in_base & nodes.in_other).all()
    columns = [
        Column("id", "", Unit.INDEX, tree.ids),
        Column("name", "Call path", Unit.TEXT, tree.names),
        Column("kind", "", Unit.TEXT, KIND_KEYS[tree.kind]),
        *change_columns(change, unit_of(nodes.metric)),
        Column("status", "Status" if is_one_sided else "", Unit.TEXT, nodes.status),
    ]
    return Table(
        "tree",
        f"Both call trees aligned, by inclusive {nodes.metric.name}",
        columns,
        shown=np.flatnonzero(is_large),
        levels=tree.level,
        detail=True,
    )


def categories_figure(times: Times) -> Figure:
    runs = [f"base: {times.base.layout}", f"other: {times.other.layout}"]
    change, scales = times.categories, times.base.workers != times.other.workers
    parts: dict[str, Values] = {
        CATEGORY_NAMES[c]: [change.base[c], change.other[c]] for c in _used(times)
    }
    unrecorded = [times.unrecorded.base.sum(), times.unrecorded.other.sum()]
    if max(unrecorded) > _VISIBLE * times.total.other[0]:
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
