"""What `tree` says in words."""

from collections.abc import Iterator

import numpy as np

from cubetools import units
from cubetools.analysis.description import Finding
from cubetools.analysis.records import listed
from cubetools.analysis.tree.flat import Flat
from cubetools.analysis.tree.spread import Spread
from cubetools.analysis.tree.view import View
from cubetools.model.region import CATEGORY_NAMES, Category

_NOTABLE = 0.01
_LONGEST_NAME = 70
_CATEGORY_NAMES = CATEGORY_NAMES | {Category.IDLE: "idling"}


def where_it_went(view: View, flat: Flat) -> Finding:
    metric = view.metric
    size = np.nan_to_num(np.abs(flat.exclusive))
    if not size.any():
        return Finding(f"No {metric.name} was recorded here.")
    if not view.adds_up:
        at = int(np.nanargmax(flat.exclusive * (1 if metric.combines_by == "max" else -1)))
        extreme = "largest" if metric.combines_by == "max" else "smallest"
        value, name = view.show(flat.exclusive[at]), _name(view, flat.region[at])
        return Finding(f"The {extreme} {metric.name} is {value}, in {name}.", evidence="nodes")

    first, *others = (at for at in np.argsort(-size, kind="stable")[:3].tolist() if size[at])
    share = view.share(flat.exclusive)
    amount = view.show(flat.exclusive[first])
    if not np.isnan(share[first]):
        amount += f" of {view.show(view.total)} ({units.percent(share[first])})"
    following = [
        f"{_name(view, flat.region[at])} ({units.percent(share[at])})"
        for at in others
        if share[at] >= _NOTABLE
    ]
    reasons = [f"Next: {listed(following)}." if following else "", _by_category(view)]
    has_tasks = view.tree.in_task.any() and metric.name == "time"
    return Finding(
        f"{_name(view, flat.region[first])} has the most exclusive {metric.name}: {amount}.",
        " ".join(filter(None, reasons)),
        "`cubetools tasks` says whether its tasks have the right size." if has_tasks else "",
        evidence="top_regions",
    )


def most_uneven(view: View, spread: Spread) -> Iterator[Finding]:
    # Waiting is uneven because work is, so only work is a candidate.
    is_work = view.inside & (view.tree.category == Category.WORK)
    excess = np.where(is_work, np.nan_to_num(spread.most - spread.mean), 0)
    # The deepest of the nearly worst is nearest to the cause.
    node = int(np.where(excess >= 0.9 * excess.max(), view.tree.level, -1).argmax())
    if excess[node] > 0:
        locations, at = view.profile.locations, spread.location[node]
        yield Finding(
            f"{_name(view, view.tree.region[node])} has the most uneven work: "
            f"{view.show(spread.most[node])} on rank {locations.rank[at]}, thread "
            f"{locations.thread[at]}, against a mean of {view.show(spread.mean[node])}.",
            evidence="nodes",
        )


def unread_metrics(view: View) -> Iterator[Finding]:
    if names := [each.name for each in view.profile.metrics.values() if each.unreadable]:
        yield Finding(
            f"{units.counted(len(names), 'metric')} cannot be read: {listed(names)}.",
            action="`--table metrics` says why.",
            evidence="metrics",
        )


def _by_category(view: View) -> str:
    if view.metric.name != "time":
        return ""
    own = np.nan_to_num(view.exclusive[view.counted])
    sums = np.bincount(view.tree.category[view.counted], own, len(Category))
    share = view.share(sums.astype(np.float64))
    parts = [
        f"{_CATEGORY_NAMES[each]} {units.percent(share[each])}"
        for each in sorted(Category, key=lambda each: -share[each])
        if share[each] >= _NOTABLE
    ]
    return f"By kind: {', '.join(parts)}." if len(parts) > 1 else ""


def _name(view: View, region: int) -> str:
    name = view.tree.regions[int(region)].name
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
