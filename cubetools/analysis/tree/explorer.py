"""A profile's metrics, call tree and functions, for the page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cubetools.analysis.tree.explorer_rows import SystemRows
from cubetools.analysis.tree.folding import heaviest_of_each, hot_path
from cubetools.analysis.tree.sums import by_region, extremes_of, outermost
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.counters import offered
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.explorer import Explorer
from cubetools.results.records import record_of
from cubetools.workers import Workers

_BYTES_PER_NODE = 80
"""For each metric. Half of that is left for the values of single locations."""

Measure = dict[str, Any]
"""One metric, as the script gets it: `inclusive` and `exclusive` by node, and `flat` by region."""


def profile_explorer(view: View, room: int) -> Explorer:
    profile, measured, empty = view.profile, {}, []
    for name in dict.fromkeys([view.metric.name, *profile.metrics, *offered(profile)]):
        with suppress(InputError):
            each = replace(view, metric=profile.metric(name), inside=np.ones_like(view.inside))
            if name == view.metric.name or np.nan_to_num(each.exclusive).any():
                measured[each] = _measure(each)
            else:
                empty.append(name)
    start = int(hot_path(view.ranking)[-1])
    kept, data = tree_data(view.tree, view.category, list(measured.values()), start, room)
    left = room - min(len(kept) * len(measured) * _BYTES_PER_NODE, room) // 2
    # The metric that was asked for gets half of what is left.
    others = len(measured) - 1
    rooms = [left // 2, *[left // 2 // others] * others] if others else [left]
    rows = SystemRows(profile, kept, start)
    by_location = Workers(profile.jobs).map(
        lambda pair: rows.of(*pair), list(zip(measured, rooms, strict=True)), "Reading values"
    )
    for metric, own in zip(data["metrics"], by_location, strict=True):
        metric["locations"] = own
    order = {name: at for at, name in enumerate(profile.metrics)}
    data["metrics"].sort(key=lambda metric: order.get(metric["name"], len(order)))
    data |= {"metric": view.metric.name, "empty_metrics": empty, "system": rows.system}
    return Explorer("profile", "Metric, call path and system", data, ("nodes", "regions"))


def _measure(view: View) -> Measure:
    return record_of(view.metric, "name title parent adds_up") | {
        "unit": view.unit.value,
        **record_of(view, "total inclusive exclusive"),
        "flat": {"inclusive": by_region(view, True), "exclusive": by_region(view, False)},
    }


def tree_data(
    tree: CallTree, category: Ints, measures: Sequence[Measure], start: int, room: int
) -> tuple[Ints, dict[str, Any]]:
    """The nodes that there is room for, and their data. That of functions rests on all nodes."""
    most = room // _BYTES_PER_NODE // len(measures)
    is_kept = _kept_nodes(tree, measures, start, most)
    kept, number = np.flatnonzero(is_kept), np.append(np.cumsum(is_kept) - 1, -1)
    used, function = np.unique(tree.region, return_inverse=True)
    regions = [tree.regions[at] for at in used.tolist()]
    calls, of_calls = _calls(tree, function, measures, most)
    metrics: list[Measure] = [
        each | {"calls": own} for each, own in zip(measures, of_calls, strict=True)
    ]
    for each in metrics:
        each["flat"] = {form: values[used] for form, values in each["flat"].items()}
        each["inclusive"], each["exclusive"] = each["inclusive"][kept], each["exclusive"][kept]
    parameters = {
        str(number[node]): tree.names[node].removeprefix(tree.region_of(node).name)
        for node in tree.parameters
        if is_kept[node]
    }
    return kept, {
        "start": int(number[start]),
        "names": [each.name for each in regions],
        "places": [f"{r.file}:{r.line}" if r.file and r.line else r.file for r in regions],
        "paths": np.bincount(function),
        "categories": [CATEGORY_NAMES[each] for each in Category],
        "parent": number[tree.parent[kept]],
        "function": function[kept],
        "parameters": parameters,
        "kind": tree.kind[kept],
        "category": category[kept],
        "merged": np.bincount(number[tree.nearest(is_kept)[~is_kept]], minlength=len(kept)),
        "calls": calls,
        "metrics": metrics,
    }


def _kept_nodes(tree: CallTree, measures: Sequence[Measure], start: int, most: int) -> Mask:
    """The heaviest, with each function's heaviest call path and each metric's extremes."""
    weight = _weights([each["inclusive"] for each in measures if each["adds_up"]], len(tree))
    weight[heaviest_of_each(tree.region, weight)] = np.inf
    weight[tree.parent < 0] = weight[start] = np.inf
    for values in (each[form] for each in measures for form in ("inclusive", "exclusive")):
        weight[extremes_of(values[None])[1]] = np.inf
    weight = tree.accumulate(weight, np.maximum)
    is_kept: Mask = np.isinf(weight)
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    return is_kept


def _calls(
    tree: CallTree, function: Ints, measures: Sequence[Measure], most: int
) -> tuple[dict[str, Any], list[Floats]]:
    """Pairs of a caller and a callee, and for each metric what the callee took there."""
    is_called, functions, pair = tree.parent >= 0, function.max() + 1, np.zeros_like(function)
    keys = (function[tree.parent] * functions + function)[is_called]
    pairs, pair[is_called] = np.unique(keys, return_inverse=True)
    nodes = outermost(tree, pair, is_called)
    sums: list[Any] = [
        np.bincount(pair[nodes], each["inclusive"][nodes], len(pairs)) for each in measures
    ]
    sums = [np.where(m["adds_up"], own, np.nan) for m, own in zip(measures, sums, strict=True)]
    (caller, callee), weight = divmod(pairs, functions), _weights(sums, len(pairs))
    is_kept = np.zeros(len(pairs), bool)
    is_kept[heaviest_of_each(caller, weight)] = is_kept[heaviest_of_each(callee, weight)] = True
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    calls = {
        "caller": caller[is_kept],
        "callee": callee[is_kept],
        "more_callers": np.bincount(callee[~is_kept], minlength=functions),
        "more_callees": np.bincount(caller[~is_kept], minlength=functions),
    }
    return calls, [each[is_kept] for each in sums]


def _weights(metrics: list[Floats], count: int) -> Floats:
    """Each item's largest share of any metric's largest value."""
    sizes = (np.abs(np.nan_to_num(each)) for each in metrics)
    return reduce(
        np.maximum, (each / (each.max(initial=0) or 1) for each in sizes), np.zeros(count)
    )
