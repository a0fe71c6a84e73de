"""The tables and figures of `tree`. Of their views, the first orders the rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.tree import sums
from cubetools.analysis.tree.folding import folded_counts
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.counters import offered
from cubetools.profile.profile import Profile
from cubetools.results.description import Axis, Column, Figure, Series, Table
from cubetools.results.records import columns_of, untitled
from cubetools.units import Unit

_SCREEN_REGIONS, _SCREEN_RANKS, _BARS = 20, 32, 10


def nodes_table(views: Sequence[View], shown: Ints, inclusive: bool, spread: bool) -> Table:
    view, tree = views[0], views[0].tree
    label = tree.names.copy()
    label[tree.is_stub] += " [stub]"
    folded = folded_counts(view, shown)
    measured = [
        *_values(view, view.inclusive, view.exclusive, inclusive),
        _visits_column(view, _visits(view)),
        Column(
            "folded", _if_known("Folded", folded), Unit.COUNT, folded, True, tells_of_folding=True
        ),
    ]
    columns = [
        *untitled(id=tree.ids, parent=tree.parent_ids(view.is_top), name=tree.names),
        *untitled(kind=KIND_KEYS[tree.kind], category=CATEGORY_KEYS[view.category]),
        Column("label", "Call path", Unit.TEXT, label),
        *(_with_spread(measured, view, sums.node_spread(view, inclusive)) if spread else measured),
        *_further_metrics(views, View.values, inclusive),
    ]
    level = tree.level
    if not view.inside.all():
        level = (level - level[tree.nearest(view.is_top)])[view.inside]
        columns = _at_rows(columns, np.flatnonzero(view.inside))
        shown = np.cumsum(view.inside)[shown] - 1
    form = f", {_form(inclusive)}, by location" if spread else ""
    title = f"Call tree of {view.metric.name}{form}"
    return Table("nodes", title, columns, shown=shown, levels=level)


def regions_table(
    views: Sequence[View], threshold: float | None, inclusive: bool, spread: bool
) -> Table:
    view, tree, ranking = views[0], views[0].tree, views[0].ranking
    order = sums.largest_regions(view, inclusive)
    # A stub's visits are starts and resumptions, which would count tasks twice.
    is_call = ~tree.is_stub if view.inside.all() else view.inside
    visits = np.bincount(tree.region[is_call], _visits(view)[is_call], len(tree.regions))
    measured = [
        *_values(view, sums.by_region(view, True), sums.by_region(view, False), inclusive),
        _visits_column(view, visits.astype(np.float64)),
    ]
    if spread:
        measured = _with_spread(measured, view, sums.region_spread(view, inclusive))
    regions = [tree.regions[at] for at in order.tolist()]
    columns = [
        Column("name", "Region", Unit.TEXT, [region.name for region in regions]),
        *columns_of(regions, "file line"),
        *untitled(category=CATEGORY_KEYS[sums.region_categories(view)[order]]),
        *_at_rows(measured + _further_metrics(views, sums.by_region, inclusive), order),
    ]
    count = min(_SCREEN_REGIONS, len(order))
    if threshold is not None:
        count = (
            len(order)
            - (ranking.share(sums.by_region(ranking, inclusive))[order] < threshold).sum()
        )
    title = f"Regions by {_form(inclusive)} {ranking.metric.name}"
    title += "" if ranking is view else f", with {view.metric.name}"
    return Table(
        "regions", title + (", by location" if spread else ""), columns, shown=range(count)
    )


def ranks_table(views: Sequence[View]) -> Table:
    view, profile = views[0], views[0].profile
    ranks, first = np.unique(profile.locations.rank, return_index=True)
    hosts = np.array(profile.system.hosts, object)[first] if profile.system else [None] * len(ranks)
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
    columns += _further_metrics(views, sums.by_rank, inclusive=True)
    largest = np.argsort(-np.nan_to_num(inclusive), kind="stable")[:_SCREEN_RANKS]
    return Table("ranks", f"{view.metric.name} by rank", columns, shown=np.sort(largest))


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
    # Bars of one name would hide each other.
    names = [
        f"{r.name} @{r.file}:{r.line}" if r.line and names.count(r.name) > 1 else r.name
        for r in regions
    ]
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


def _values(view: View, whole: Floats, own: Floats, inclusive: bool) -> list[Column]:
    """The share stands after the value that it is of."""
    if view.metric.per_visit:
        return _columns(view, ("inclusive", "Per visit", whole), ("exclusive", "", own))
    *columns, last = _columns(
        view, ("inclusive", "Inclusive", whole), ("exclusive", "Exclusive", own)
    )
    shares = view.share(whole if inclusive else own)
    share = Column("share", _if_known("Share", shares), Unit.FRACTION, shares)
    return [*columns, share, last] if inclusive else [*columns, last, share]


def _further_metrics(
    views: Sequence[View], values_of: Callable[[View, bool], Floats], inclusive: bool
) -> list[Column]:
    """Programs get both forms of each, and people one."""
    columns = []
    for view in views[1:]:
        name = view.metric.name
        columns += _columns(
            view,
            (f"{name}_inclusive", name if inclusive else "", values_of(view, True)),
            (f"{name}_exclusive", "" if inclusive else name, values_of(view, False)),
        )
    return columns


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


def _visits_column(view: View, visits: Floats) -> Column:
    title = "" if view.metric.name == "visits" else _if_known("Visits", visits)
    whole = np.abs(visits).max(initial=0) < 2**63 and (visits == np.rint(visits)).all()
    return Column("visits", title, Unit.COUNT, visits.astype(np.int64) if whole else visits, True)


def _at_rows(columns: list[Column], rows: Ints) -> list[Column]:
    return [replace(each, values=np.asarray(each.values)[rows]) for each in columns]


def _if_known(title: str, values: Floats) -> str:
    return "" if np.isnan(values).all() else title


def _form(inclusive: bool) -> str:
    return "inclusive" if inclusive else "exclusive"
