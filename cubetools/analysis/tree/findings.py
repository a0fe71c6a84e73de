"""What `tree` says in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cubetools import units
from cubetools.analysis.tree.flat import Flat
from cubetools.analysis.tree.spread import spread_of
from cubetools.analysis.tree.view import View
from cubetools.profile.counters import file_traffic
from cubetools.profile.locations import overloaded
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Finding
from cubetools.results.records import listed
from cubetools.signatures import function_name

_NOTABLE = 0.01


def where_it_went(view: View, flat: Flat) -> Finding:
    metric = view.metric
    if view.is_ratio:
        return _ratio(view, flat)
    size = np.nan_to_num(np.abs(flat.exclusive))
    if not size.any():
        return Finding(f"No {metric.name} was recorded here.")
    if not view.adds_up:
        at = int(np.nanargmax(flat.exclusive * (1 if metric.combines_by == "max" else -1)))
        extreme = "largest" if metric.combines_by == "max" else "smallest"
        value, name = view.show(flat.exclusive[at]), _name(view, flat.region[at])
        return Finding(f"The {extreme} {metric.name} is {value}, in {name}.", evidence="nodes")

    # Start-up is rarely what a user can change, and a longer run has no more of it.
    is_startup = (flat.category == Category.STARTUP) & (metric.name == "time")
    is_apart = size[is_startup].max(initial=0) == size.max() and size[~is_startup].any()
    size = np.where(is_startup, 0, size) if size[~is_startup].any() else size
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
        f"{_name(view, flat.region[first])} has the most exclusive {metric.name}"
        f"{', start-up apart' if is_apart else ''}: {amount}.",
        " ".join(filter(None, reasons)),
        "`cubetools tasks` says whether its tasks have the right size." if has_tasks else "",
        evidence="top_regions",
    )


def _ratio(view: View, flat: Flat) -> Finding:
    name = view.metric.name
    if np.isnan(view.total):
        return Finding(f"{name} has no value here: its divisor is 0, or a part of it is unknown.")
    known = np.flatnonzero(np.nan_to_num(flat.exclusive))[:3]
    each = [f"{view.show(flat.exclusive[at])} in {_name(view, flat.region[at])}" for at in known]
    return Finding(
        f"{name} is {view.show(view.total)} overall.",
        f"In the largest regions' own code, it is {listed(each)}." if each else "",
        evidence="nodes",
    )


def file_calls(view: View) -> Iterator[Finding]:
    is_notable = (
        view.metric.name == "time" and view.share(view.category_totals)[Category.IO] >= _NOTABLE
    )
    if is_notable and (traffic := file_traffic(view.profile, view.inside)):
        yield Finding(str(traffic), action="`--metric io_bandwidth` gives each call path's.")


def most_uneven(view: View) -> Iterator[Finding]:
    """By exclusive values, since a caller's include its callees' waiting."""
    if view.is_ratio:
        return
    is_time = view.metric.name == "time"
    if is_time and 0 < len(cpus := np.flatnonzero(view.profile.locations.is_cpu)) < len(
        view.profile.locations
    ):
        view = replace(view, profile=view.profile.only(cpus))
    spread = spread_of(view, exclusive=True)
    # Waiting is uneven because work is, so of time only work is a candidate.
    is_candidate = view.counted & (view.category == Category.WORK) if is_time else view.inside
    excess = np.where(is_candidate, np.nan_to_num(spread.most - spread.mean), 0)
    if excess[node := int(excess.argmax())] > _NOTABLE * abs(spread.mean[node]):
        most = overloaded(np.nan_to_num(view.profile.read(view.metric, np.array([node]))[0]))
        yield Finding(
            f"{_name(view, view.tree.region[node])} has the most uneven "
            f"{'work' if is_time else view.metric.name}: up to {view.show(spread.most[node])} on "
            f"{view.profile.locations.name(most)}, against a mean of "
            f"{view.show(spread.mean[node])}.",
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
    share = view.share(view.category_totals)
    parts = [
        f"{CATEGORY_NAMES[each]} {units.percent(share[each])}"
        for each in sorted(Category, key=lambda each: -share[each])
        if share[each] >= _NOTABLE
    ]
    return f"By kind: {', '.join(parts)}." if len(parts) > 1 else ""


def _name(view: View, region: int) -> str:
    return function_name(view.tree.regions[int(region)].name)
