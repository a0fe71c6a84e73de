"""A profile's metrics, call tree and functions, for the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from cubetools.analysis.tree.explorer_rows import SystemRows
from cubetools.analysis.tree.flat import by_region, outermost
from cubetools.analysis.tree.folding import hot_path
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree
from cubetools.profile.counters import offered
from cubetools.profile.region import CATEGORY_NAMES, Category
from cubetools.results.explorer import Explorer
from cubetools.workers import Workers

_BYTES_PER_NODE = 80
"""For each metric. Half of that is left for the values of single locations."""


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric's values."""

    about: dict[str, Any]
    adds_up: bool
    inclusive: Floats
    exclusive: Floats
    flat_inclusive: Floats
    flat_exclusive: Floats


def profile_explorer(view: View, room: int) -> Explorer:
    profile, measured, empty = view.profile, {}, []
    for name in dict.fromkeys([view.metric.name, *profile.metrics, *offered(profile)]):
        try:
            each = replace(view, metric=profile.metric(name), inside=np.ones_like(view.inside))
            if name == view.metric.name or np.nan_to_num(each.exclusive).any():
                measured[each] = _measure(each)
            else:
                empty.append(name)
        except InputError:
            continue
    start = int(hot_path(view.ranking)[-1])
    kept, data = tree_data(view.tree, view.category, list(measured.values()), start, room)
    left = room - min(len(kept) * len(measured) * _BYTES_PER_NODE, room) // 2
    rows = SystemRows(profile, kept, start, left, len(measured))
    by_location = Workers(profile.jobs).map(
        lambda each: rows.of(each, each.metric.name == view.metric.name),
        list(measured),
        "Reading values",
    )
    for metric, own in zip(data["metrics"], by_location, strict=True):
        metric["locations"] = own
    order = {name: at for at, name in enumerate(profile.metrics)}
    data["metrics"].sort(key=lambda metric: order.get(metric["name"], len(order)))
    data |= {"metric": view.metric.name, "empty_metrics": empty, "system": rows.system()}
    return Explorer("profile", "Metric, call path and system", data, ("nodes", "regions"))


def _measure(view: View) -> Measure:
    metric = view.metric
    about = {
        "name": metric.name,
        "title": metric.title,
        "parent": metric.parent,
        "unit": view.unit.value,
        "total": view.total,
    }
    flat = by_region(view, True), by_region(view, False)
    return Measure(about, metric.adds_up, view.inclusive, view.exclusive, *flat)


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
    metrics = [
        each.about
        | {
            "adds_up": each.adds_up,
            "inclusive": each.inclusive[kept],
            "exclusive": each.exclusive[kept],
            "flat": {
                "inclusive": each.flat_inclusive[used],
                "exclusive": each.flat_exclusive[used],
            },
            "calls": values,
        }
        for each, values in zip(measures, of_calls, strict=True)
    ]
    parameters = {
        str(number[node]): tree.names[node].removeprefix(tree.region_of(node).name)
        for node in tree.parameters
        if is_kept[node]
    }
    return kept, {
        "start": int(number[start]),
        "names": [each.name for each in regions],
        "places": [each.file + f":{each.line}" * bool(each.file and each.line) for each in regions],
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
    if len(tree) <= most:
        return np.ones(len(tree), bool)
    weight = _weights([each.inclusive for each in measures if each.adds_up], len(tree))
    is_needed = _heaviest_of_each(tree.region, weight) | (tree.parent < 0)
    is_needed[start] = True
    for values in (form for each in measures for form in (each.inclusive, each.exclusive)):
        is_needed[(values == np.fmax.reduce(values)).argmax()] = True
        is_needed[(values == np.fmin.reduce(values)).argmax()] = True
    weight = tree.accumulate(np.where(is_needed, np.inf, weight), np.maximum)
    is_kept: Mask = np.isinf(weight)
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    return is_kept


def _calls(
    tree: CallTree, function: Ints, measures: Sequence[Measure], most: int
) -> tuple[dict[str, Any], list[Floats]]:
    """Pairs of a caller and a callee, and for each metric what the callee took there."""
    is_called = tree.parent >= 0
    keys = np.where(is_called, function[tree.parent] << 32 | function, -1)
    pairs, pair = np.unique(keys, return_inverse=True)
    nodes = outermost(replace(tree, region=pair), is_called)
    sums: list[Any] = [
        np.bincount(pair[nodes], each.inclusive[nodes], len(pairs))
        if each.adds_up
        else np.full(len(pairs), np.nan)
        for each in measures
    ]
    caller, callee, weight = pairs >> 32, pairs & 0xFFFFFFFF, _weights(sums, len(pairs))
    is_kept = _heaviest_of_each(caller, weight) | _heaviest_of_each(callee, weight)
    is_kept[np.argsort(-weight, kind="stable")[:most]] = True
    is_merged, functions = ~is_kept & (pairs >= 0), function.max() + 1
    is_kept &= pairs >= 0
    calls = {
        "caller": caller[is_kept],
        "callee": callee[is_kept],
        "more_callers": np.bincount(callee[is_merged], minlength=functions),
        "more_callees": np.bincount(caller[is_merged], minlength=functions),
    }
    return calls, [each[is_kept] for each in sums]


def _weights(metrics: list[Floats], count: int) -> Floats:
    """Each item's largest share of any metric's largest value."""
    sizes = (np.abs(np.nan_to_num(each)) for each in metrics)
    return reduce(np.maximum, (each / (each.max() or 1) for each in sizes), np.zeros(count))


def _heaviest_of_each(group: Ints, weight: Floats) -> Mask:
    falling = np.argsort(-weight, kind="stable")
    is_heaviest = np.zeros(len(group), bool)
    is_heaviest[falling[np.unique(group[falling], return_index=True)[1]]] = True
    return is_heaviest
