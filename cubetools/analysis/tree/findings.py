"""What `tree` says in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cubetools.analysis.tree import sums
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats
from cubetools.profile.counters import file_traffic
from cubetools.profile.locations import name_workers, overloaded
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.description import Finding, Table
from cubetools.results.records import listed
from cubetools.signatures import function_name
from cubetools.units import counted, percent

_NOTABLE = 0.01


def where_it_went(view: View) -> Finding:
    metric, own = view.metric, sums.by_region(view, inclusive=False)
    if view.is_ratio:
        return _ratio(view, own)
    size = np.nan_to_num(np.abs(own))
    if not size.any():
        return Finding(f"No {metric.name} was recorded here.")
    if not view.adds_up:
        is_max = metric.combines_by == "max"
        extreme, at = ("largest", np.nanargmax(own)) if is_max else ("smallest", np.nanargmin(own))
        value, name = view.show(own[at]), _name(view, int(at))
        return Finding(f"The {extreme} {metric.name} is {value}, in {name}.", evidence="nodes")

    # Start-up is rarely what a user can change, and a longer run has no more of it.
    is_startup = (sums.region_categories(view) == Category.STARTUP) & view.is_time
    is_apart = size[is_startup].max(initial=0) == size.max() and size[~is_startup].any()
    size = np.where(is_startup, 0, size) if size[~is_startup].any() else size
    first, *others = (at for at in np.argsort(-size, kind="stable")[:3].tolist() if size[at])
    share, amount = view.share(own), view.show(own[first])
    if not np.isnan(share[first]):
        amount += f" of {view.show(view.total)} ({percent(share[first])})"
    more = [f"{_name(view, at)} ({percent(share[at])})" for at in others if share[at] >= _NOTABLE]
    reasons = [f"Next: {listed(more)}." if more else "", _by_category(view) if view.is_time else ""]
    has_tasks = view.tree.in_task.any() and view.is_time
    return Finding(
        f"{_name(view, first)} has the most exclusive {metric.name}"
        f"{', start-up apart' if is_apart else ''}: {amount}.",
        " ".join(filter(None, reasons)),
        "`cubetools tasks` says whether its tasks have the right size." if has_tasks else "",
        evidence="top_regions",
    )


def _ratio(view: View, own: Floats) -> Finding:
    name = view.metric.name
    if np.isnan(view.total):
        return Finding(f"{name} has no value here: its divisor is 0, or a part of it is unknown.")
    regions = sums.largest_regions(view, inclusive=False)
    known = regions[np.nan_to_num(own[regions]) != 0][:3]
    each = listed([f"{view.show(own[at])} in {_name(view, at)}" for at in known])
    reason = f"In the largest regions' own code, it is {each}." if each else ""
    return Finding(f"{name} is {view.show(view.total)} overall.", reason, evidence="nodes")


def file_calls(view: View) -> Iterator[Finding]:
    is_notable = view.is_time and view.share(view.category_totals)[Category.IO] >= _NOTABLE
    if is_notable and (traffic := file_traffic(view.profile, view.inside)):
        yield Finding(str(traffic), action="`--metric io_bandwidth` gives each call path's.")


def most_uneven(view: View) -> Iterator[Finding]:
    """By exclusive values, since a caller's include its callees' waiting."""
    is_cpu = view.profile.locations.is_cpu
    if view.is_time and is_cpu.any() and not is_cpu.all():
        view = replace(view, profile=view.profile.only(np.flatnonzero(is_cpu)))
    _, mean, most, _ = sums.node_spread(view, inclusive=False)
    # Waiting is uneven because work is, so of time only work is a candidate.
    is_candidate = view.counted & (view.category == Category.WORK) if view.is_time else view.inside
    excess = np.where(is_candidate, np.nan_to_num(most - mean), 0)
    if excess[node := int(excess.argmax())] > _NOTABLE * abs(mean[node]):
        busiest = overloaded(np.nan_to_num(view.profile.read(view.metric, np.array([node]))[0]))
        yield Finding(
            f"{_name(view, view.tree.region[node])} has the most uneven "
            f"{'work' if view.is_time else view.metric.name}: up to {view.show(most[node])} on "
            f"{view.profile.locations.name(busiest)}, against a mean of {view.show(mean[node])}.",
            evidence="nodes",
        )


def highest_ranks(view: View, table: Table) -> Iterator[Finding]:
    rows = {each.key: np.asarray(each.values) for each in table.columns}
    values = rows["inclusive_ticks" if view.in_ticks else "inclusive"]
    is_known = ~np.isnan(values)
    ranks, hosts, values = rows["rank"][is_known], rows["host"][is_known], values[is_known]
    if len(set(values)) > 1:
        most = overloaded(values)
        where = f", on {hosts[most][0]}" if len(set(hosts[most])) == 1 < len(set(hosts)) else ""
        yield Finding(
            f"{view.metric.name} goes from {view.show(values.min())} to {view.show(values.max())}, "
            f"and is highest on {name_workers(ranks[most])}{where}.",
            evidence="ranks",
        )


def unread_metrics(view: View) -> Iterator[Finding]:
    if names := [each.name for each in view.profile.metrics.values() if each.unreadable]:
        yield Finding(
            f"{counted(len(names), 'metric')} cannot be read: {listed(names)}.",
            action="`--table metrics` says why.",
            evidence="metrics",
        )


def _by_category(view: View) -> str:
    share = view.share(view.category_totals)
    notable = sorted((c for c in Category if share[c] >= _NOTABLE), key=lambda c: -share[c])
    parts = [f"{CATEGORY_NAMES[each]} {percent(share[each])}" for each in notable]
    return f"By kind: {', '.join(parts)}." if len(parts) > 1 else ""


def _name(view: View, region: int) -> str:
    return function_name(view.tree.regions[int(region)].name)
