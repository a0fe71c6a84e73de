"""The mean of repeats, or one mean less another, as a profile whose values stay in the files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from cubetools.analysis.diff.align import Alignment, align
from cubetools.arrays import Floats, Ints, combine_into
from cubetools.errors import InputError
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.locations import Locations
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.profile import DIFFERENCE, Profile


def combined(runs: Sequence[Profile], minus: Sequence[Profile]) -> Profile:
    """Call paths pair as in `diff`, and locations by rank and thread. What a run lacks is 0."""
    profiles = [*runs, *minus]
    alignment = align(runs, minus) if minus else align(runs[:1], runs[1:])
    weights = [1 / len(runs)] * len(runs) + [-1 / len(minus) for _ in minus]
    locations, columns = _all_locations(profiles)
    placed = list(zip(profiles, alignment.places, columns, weights, strict=True))
    tree = _with_regions(alignment, [run.tree for run in profiles])
    metrics = {name: _shared(each, profiles, bool(minus)) for name, each in runs[0].metrics.items()}
    lost = [name for name, each in metrics.items() if each.unreadable and not each.is_void]
    for name in lost:
        for user, each in metrics.items():
            if each.formula and not each.unreadable and f"::{name}(" in each.formula.expression:
                metrics[user] = replace(each, unreadable=f"it needs {name}")
                lost.append(user)
    if all(each.unreadable for each in metrics.values()):
        raise InputError(f"{runs[0].path} and {profiles[-1].path} have no metric in common.")
    off = np.zeros(len(locations))
    for run, _, own, weight in placed:
        off[own] += 0 if run.switched_off is None else weight * run.switched_off
    whole = (run for run in profiles if np.array_equal(_keys(run.locations), _keys(locations)))
    return replace(
        runs[0],
        tree=tree,
        locations=locations,
        metrics=metrics,
        rows=cache(partial(_rows, placed, tree, len(locations))),
        cnodes=len(tree),
        attributes={**runs[0].attributes, **({DIFFERENCE: "yes"} if minus else {})},
        flaws=tuple(dict.fromkeys(flaw for run in profiles for flaw in run.flaws)),
        is_from_trace=all(run.is_from_trace for run in profiles),
        switched_off=off if off.any() else None,
        read_system=next((run.read_system for run in whole), None),
    )


def _shared(metric: Metric, profiles: Sequence[Profile], is_difference: bool) -> Metric:
    alike = [run.metrics.get(metric.name) for run in profiles]
    for run, each in zip(profiles, alike, strict=True):
        if each is None or each.unreadable or each.unit != metric.unit:
            why = metric.unreadable or f"{run.path} lacks it, or has it in another unit"
            return replace(metric, unreadable=why)
    if is_difference and metric.combines_by != "sum":
        return replace(metric, unreadable="it does not add up", formula=None)
    if metric.is_postderived and metric.formula and "${" in metric.formula.expression:
        return replace(metric, unreadable="its formula needs one file's variables")
    return replace(metric, stored_inclusive=all(each and each.stored_inclusive for each in alike))


def _keys(locations: Locations) -> Ints:
    return locations.rank << 32 | locations.thread


def _all_locations(profiles: Sequence[Profile]) -> tuple[Locations, list[Ints]]:
    """In the order of the run with the most, and each run's columns among them."""
    each = sorted((run.locations for run in profiles), key=len, reverse=True)
    joined = Locations(
        np.concatenate([own.rank for own in each]),
        np.concatenate([own.thread for own in each]),
        np.concatenate([own.threads for own in each]),
        [name for own in each for name in own.names],
    )
    keys, first = np.unique(_keys(joined), return_index=True)
    column = first.argsort().argsort()
    columns = [column[keys.searchsorted(_keys(run.locations))] for run in profiles]
    return joined.only(np.sort(first)), columns


def _with_regions(alignment: Alignment, trees: Sequence[CallTree]) -> CallTree:
    """Each call path gets the region and the parameters of the first run that has it."""
    union = alignment.tree
    _, first = np.unique(np.concatenate(alignment.places), return_index=True)
    # A construct's stubs and its task tree must share their region, even if its line moved.
    constructs = np.flatnonzero(union.kind != NodeKind.REGION)
    _, one, same = np.unique(union.region[constructs], return_index=True, return_inverse=True)
    first[constructs] = first[constructs[one][same]]
    regions = [region for tree in trees for region in tree.regions]
    starts = np.cumsum([0, *(len(tree.regions) for tree in trees)])
    region = np.concatenate([tree.region + at for tree, at in zip(trees, starts, strict=False)])
    used, region = np.unique(region[first], return_inverse=True)
    parameters = {
        place.item(node): each
        for tree, place in reversed(list(zip(trees, alignment.places, strict=True)))
        for node, each in tree.parameters.items()
    }
    kept = [regions[at] for at in used.tolist()]
    return replace(union, region=region, regions=kept, parameters=parameters)


def _rows(
    placed: list[tuple[Profile, Ints, Ints, float]], union: CallTree, width: int, metric: Metric
) -> Rows:
    """`placed` has each run, its nodes' and locations' places in the union, and its weight."""
    terms, is_present = [], np.zeros(len(union) + 1, bool)
    for run, place, columns, weight in placed:
        own = run.metrics[metric.name]
        # For each of its nodes, a row that it goes into or -1, and the factor with which it does.
        targets = [(place, weight if metric.combines_by == "sum" else 1)]
        if own.stored_inclusive and own.combines_by == "sum":
            above, is_root = union.parent[place], run.tree.parent < 0
            if not metric.stored_inclusive:
                targets.append((np.where(is_root, -1, above), -weight))
            else:  # Where a run has no node for the whole program, its roots make one up.
                targets.append((np.where(is_root, above, -1), weight))
        stored = run.rows(own)
        for target, factor in targets:
            terms.append((stored, target, columns, factor))
            is_present[target[stored.is_present]] = True

    def read(nodes: Ints) -> Floats:
        sums, row_of = np.full((len(nodes), width), metric.neutral), np.full(len(union) + 1, -1)
        row_of[nodes] = np.arange(len(nodes))
        for stored, target, columns, factor in terms:
            labels = row_of[target]
            for present, block in stored.scan(np.flatnonzero(labels >= 0)):
                rows = block * factor
                if not np.array_equal(columns, np.arange(width)):
                    narrow, rows = rows, np.full((len(present), width), metric.neutral)
                    rows[:, columns] = narrow
                combine_into(sums, labels[present], rows, metric.combine)
        return sums

    return Rows(is_present[:-1], width, read)
