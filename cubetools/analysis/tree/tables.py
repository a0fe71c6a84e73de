"""The tables and figures of `tree`."""

from dataclasses import replace

import numpy as np

from cubetools.analysis.tree.flat import Flat, by_region
from cubetools.analysis.tree.folding import folded_counts
from cubetools.analysis.tree.spread import Spread
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.counters import offered
from cubetools.profile.profile import Profile
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.units import Unit

FOR_PEOPLE = ("label", "folded")
"""The columns of `nodes` that say how it is shown, not what was measured."""

_SCREEN_REGIONS = 20
_BARS = 10


def nodes_table(
    view: View,
    others: list[View],
    shown: Ints,
    exclusive: bool,
    spread: Spread | None,
) -> Table:
    tree = view.tree
    label = tree.names.copy()
    label[tree.is_stub] += " [stub]"
    share = view.share(view.exclusive if exclusive else view.inclusive)
    folded = folded_counts(view, shown)
    columns = [
        Column("id", "", Unit.INDEX, tree.ids),
        Column("parent", "", Unit.INDEX, tree.parent_ids(view.is_top)),
        Column("name", "", Unit.TEXT, tree.names),
        Column("kind", "", Unit.TEXT, KIND_KEYS[tree.kind]),
        Column("category", "", Unit.TEXT, CATEGORY_KEYS[view.category]),
        Column("label", "Call path", Unit.TEXT, label),
        *_value_columns(view, view.inclusive, view.exclusive, share, exclusive),
        _visits_column(view, view.visits),
        _if_known(
            Column("folded", "Folded", Unit.COUNT, folded, optional=True, tells_of_folding=True)
        ),
    ]
    if spread:
        columns = _with_spread(columns, "label", view, spread)
    for other in others:
        columns += other.beside(other.inclusive, other.exclusive, exclusive)
    level = tree.level
    if not view.inside.all():
        level = (level - level[tree.nearest(view.is_top)])[view.inside]
        columns = [replace(each, values=np.asarray(each.values)[view.inside]) for each in columns]
        shown = np.cumsum(view.inside)[shown] - 1
    form = f", {'exclusive' if exclusive else 'inclusive'}, by location" if spread else ""
    title = f"Call tree of {view.metric.name}{form}"
    return Table("nodes", title, columns, shown=shown, levels=level)


def regions_table(
    view: View,
    others: list[View],
    flat: Flat,
    by_inclusive: bool,
    threshold: float | None,
    spread: Spread | None,
) -> Table:
    regions = [view.tree.regions[at] for at in flat.region.tolist()]
    ranked = flat.inclusive if by_inclusive else flat.exclusive
    share = view.share(ranked)
    columns = [
        Column("name", "Region", Unit.TEXT, [region.name for region in regions]),
        Column("file", "", Unit.TEXT, [region.file for region in regions]),
        Column("line", "", Unit.INDEX, [region.line for region in regions]),
        Column("category", "", Unit.TEXT, CATEGORY_KEYS[flat.category]),
        *_value_columns(view, flat.inclusive, flat.exclusive, share, not by_inclusive),
        _visits_column(view, flat.visits),
    ]
    if spread:
        columns = _with_spread(columns, "name", view, spread[flat.region])
    for other in others:
        both = (by_region(other, way)[flat.region] for way in (True, False))
        columns += other.beside(next(both), next(both), not by_inclusive)
    if view.ranking is not view:
        share = view.ranking.share(by_region(view.ranking, by_inclusive)[flat.region])
    count = _SCREEN_REGIONS if threshold is None else int((~(share < threshold)).sum())
    title = f"Regions by {'inclusive' if by_inclusive else 'exclusive'} {view.ranking.metric.name}"
    title += f", with {view.metric.name}" * (view.ranking is not view)
    title += ", by location" * bool(spread)
    return Table("regions", title, columns, shown=range(min(count, len(regions))))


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
        Column("parent", "", Unit.TEXT, [each.parent for each in metrics]),
        Column("level", "", Unit.INDEX, levels),
        Column("formula", "", Unit.TEXT, [each and " ".join(each.split()) for each in formulas]),
        Column("title", "Title", Unit.TEXT, [each.title for each in metrics], True),
        Column("unreadable", "Not read", Unit.TEXT, [each.unreadable or None for each in metrics]),
    ]
    return Table("metrics", "Metrics", columns, levels=levels, detail=True)


def regions_figure(view: View, flat: Flat) -> Figure:
    top = np.argsort(-np.abs(flat.exclusive), kind="stable")[:_BARS]
    names = [view.tree.regions[at].name for at in flat.region[top].tolist()]
    unit = f" in {view.metric.unit}" if view.unit is Unit.NUMBER and view.metric.unit else ""
    label = f"exclusive {view.metric.name}{unit}"
    return Figure(
        "top_regions",
        f"Where the {view.metric.name} went",
        Axis("region", Unit.TEXT),
        Axis(label, view.unit),
        [Series(label, names, flat.exclusive[top], "bars")],
        caption="The regions with the most in their own code, over all call paths and locations.",
    )


def _value_columns(
    view: View, inclusive: Floats, exclusive: Floats, share: Floats, share_is_exclusive: bool
) -> list[Column]:
    if view.metric.per_visit:
        return view.columns(inclusive=("Per visit", inclusive), exclusive=("", exclusive))
    columns = view.columns(inclusive=("Inclusive", inclusive), exclusive=("Exclusive", exclusive))
    at = len(columns) - (not share_is_exclusive)
    return [*columns[:at], _if_known(Column("share", "Share", Unit.FRACTION, share)), *columns[at:]]


def _with_spread(columns: list[Column], label: str, view: View, spread: Spread) -> list[Column]:
    locations = view.profile.locations
    ranks, threads = locations.rank[spread.location], locations.thread[spread.location]
    values = {"min": spread.least, "mean": spread.mean, "max": spread.most}
    return [
        *(each if each.key == label else replace(each, title="") for each in columns),
        *view.columns(**{key: (key.title(), each) for key, each in values.items()}),
        Column("imbalance", "Max/mean", Unit.RATIO, spread.imbalance),
        Column("max_rank", "Rank" if locations.ranks > 1 else "", Unit.INDEX, ranks, True),
        Column("max_thread", "Thread" if threads.any() else "", Unit.INDEX, threads, True),
    ]


def _visits_column(view: View, visits: Floats) -> Column:
    title = "" if view.metric.name == "visits" else "Visits"
    if np.isnan(visits).any():
        return Column("visits", "", Unit.COUNT, visits)
    whole = np.abs(visits).max(initial=0) < 2**63 and (visits == np.rint(visits)).all()
    return Column("visits", title, Unit.COUNT, visits.astype(np.int64) if whole else visits, True)


def _if_known(column: Column) -> Column:
    return replace(column, title="") if np.isnan(column.values).all() else column
