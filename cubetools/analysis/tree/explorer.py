"""A profile's metrics, call tree and functions, for the page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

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
from cubetools.results.description import Explorer
from cubetools.results.records import record_of
from cubetools.workers import Workers

_BYTES_PER_NODE = 80
"""For each metric. Half of that is left for the values of single locations."""


class Measure(NamedTuple):
    """One metric's values by node, and flat by region."""

    about: dict[str, Any]
    inclusive: Floats
    exclusive: Floats
    flat_inclusive: Floats
    flat_exclusive: Floats


def profile_explorer(view: View, room: int) -> Explorer:
    profile, measured, empty = view.profile, {}, []
    for name in dict.fromkeys([view.metric.name, *profile.metrics, *offered(profile)]):
        with suppress(InputError):
            each = replace(view, metric=profile.metric(name), inside=np.ones_like(view.inside))
            if name == view.metric.name or np.nan_to_num(each.exclusive).any():
                about = record_of(each.metric, "name title parent adds_up")
                about |= {"unit": each.unit.value, "total": each.total}
                flat = by_region(each, True), by_region(each, False)
                measured[each] = Measure(about, each.inclusive, each.exclusive, *flat)
            else:
                empty.append(name)
    start = int(hot_path(view.ranking)[-1])
    kept, data = tree_data(view.tree, view.category, list(measured.values()), start, room)
    left = room - min(len(kept) * len(measured) * _BYTES_PER_NODE, room) // 2
    rows, others = SystemRows(profile, kept, start), len(measured) - 1

    def rows_of(each: View) -> dict[str, Any]:
        """The metric that was asked for gets half of the room."""
        sharers = 2 if each.metric.name == view.metric.name else 2 * others
        return rows.of(each, left // sharers if others else left)

    by_location = Workers(profile.jobs).map(rows_of, list(measured), "Reading values")
    for metric, own in zip(data["metrics"], by_location, strict=True):
        metric["locations"] = own
    order = {name: at for at, name in enumerate(profile.metrics)}
    data["metrics"].sort(key=lambda metric: order.get(metric["name"], len(order)))
    data |= {"metric": view.metric.name, "empty_metrics": empty, "system": rows.system}
    return Explorer("profile", "Metric, call path and system", data, ("nodes", "regions"))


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
    metrics = []
    for each, own in zip(measures, of_calls, strict=True):
        flat = {"inclusive": each.flat_inclusive[used], "exclusive": each.flat_exclusive[used]}
        by_node = {"inclusive": each.inclusive[kept], "exclusive": each.exclusive[kept]}
        metrics.append(each.about | by_node | {"flat": flat, "calls": own})
    parameters = {
        str(number[node]): tree.names[node].removeprefix(tree.region_of(node).name)
        for node in tree.parameters
        if is_kept[node]
    }
    return kept, {
        "start": int(number[start]),
        "names": [each.name for each in regions],
        "places": [f"{at.file}:{at.line}" if at.file and at.line else at.file for at in regions],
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
    weight = _weights([each.inclusive for each in measures if each.about["adds_up"]], len(tree))
    weight[heaviest_of_each(tree.region, weight)] = np.inf
    weight[tree.parent < 0] = weight[start] = np.inf
    for values in (form for each in measures for form in (each.inclusive, each.exclusive)):
        weight[extremes_of(values[None])[1]] = np.inf
    weight = tree.accumulate(weight, np.maximum)
    is_kept: Mask = np.isinf(weight)
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    return is_kept


def _calls(
    tree: CallTree, function: Ints, measures: Sequence[Measure], most: int
) -> tuple[dict[str, Any], Floats]:
    """Pairs of a caller and a callee, and for each metric what the callee took there."""
    is_called, functions, pair = tree.parent >= 0, function.max() + 1, np.zeros_like(function)
    keys = (function[tree.parent] * functions + function)[is_called]
    pairs, pair[is_called] = np.unique(keys, return_inverse=True)
    nodes = outermost(tree, pair, is_called)
    sums = np.full((len(measures), len(pairs)), np.nan)
    for at, each in enumerate(measures):
        if each.about["adds_up"]:
            sums[at] = np.bincount(pair[nodes], each.inclusive[nodes], len(pairs))
    (caller, callee), weight = divmod(pairs, functions), _weights(list(sums), len(pairs))
    is_kept = np.zeros(len(pairs), bool)
    is_kept[heaviest_of_each(caller, weight)] = is_kept[heaviest_of_each(callee, weight)] = True
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    calls = {
        "caller": caller[is_kept],
        "callee": callee[is_kept],
        "more_callers": np.bincount(callee[~is_kept], minlength=functions),
        "more_callees": np.bincount(caller[~is_kept], minlength=functions),
    }
    return calls, sums[:, is_kept]


def _weights(metrics: list[Floats], count: int) -> Floats:
    """Each item's largest share of any metric's largest value."""
    weight = np.zeros(count)
    for sizes in (np.abs(np.nan_to_num(each)) for each in metrics):
        weight = np.maximum(weight, sizes / (sizes.max(initial=0) or 1))
    return weight
