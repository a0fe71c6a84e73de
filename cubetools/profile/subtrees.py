"""Narrows a profile to the calls of one region.

Their callers stay in the tree, with no values of their own. So call paths, categories and the
parallel region around a call are those of the whole run.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.errors import InputError, suggest
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.metric import Metric, Rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region
from cubetools.signatures import function_name


def regions_named(regions: Sequence[Region], name: str) -> Mask:
    """By their whole name or, failing that, by the short one that tables show."""
    named = [name in (each.name, each.mangled_name or each.name) for each in regions]
    return np.array(named if any(named) else [function_name(each.name) == name for each in regions])


def calls_named(profile: Profile, root: str) -> Mask:
    """The call paths of that name, or the one with that id."""
    tree = profile.tree
    named: Mask = (tree.names == root) | regions_named(tree.regions, root)[tree.region]
    if not named.any() and root.strip().isdecimal():
        named = tree.ids.astype(str) == root.strip()
    if not named.any():
        near = suggest(root, (region.name for region in tree.regions))
        part = f", narrowed to {profile.narrowing}," if profile.narrowing else ""
        raise InputError(
            f"{profile.path}{part} has no call path with the name or id {root!r}. {near}"
        )
    return named


def only_calls(profile: Profile, root: str) -> Profile:
    """What ran in the calls of `root`, with the task trees of the tasks that ran only there."""
    tree, is_stub = profile.tree, profile.tree.is_stub
    inside = tree.nearest(calls_named(profile, root)) >= 0

    def of_constructs(nodes: Mask) -> Mask:
        return np.isin(tree.construct, tree.construct[nodes])

    is_whole = of_constructs(is_stub & inside) & ~of_constructs(is_stub & ~inside)
    is_whole |= of_constructs((tree.kind == NodeKind.TASK) & inside)
    is_split = is_stub & inside & ~is_whole
    in_tasks = tree.in_task & inside & ~is_whole
    if profile.has("time") and profile.times.impossible[in_tasks].any():
        raise InputError(f"{root} runs in tasks of {profile.path}. {profile.warnings[0]}")
    # A stub holds the calls that its tasks made, which would count twice.
    inside = (inside | is_whole) & ~(is_split & of_constructs(in_tasks))
    nodes, narrowed = _pruned(tree, inside, is_whole)
    split = [
        f"The tasks of {name} ran both inside and outside {root}, and a profile has one tree for "
        "all of them. To see them in detail, narrow to a region around their parallel region."
        for name in dict.fromkeys(tree.names[is_split])
    ]
    return replace(
        profile,
        tree=narrowed,
        metrics={
            name: replace(metric, stored_inclusive=False, omits_workers=False)
            for name, metric in profile.metrics.items()
        },
        rows=lambda metric: _own_rows(profile, profile.metrics[metric.name], nodes, inside[nodes]),
        flaws=(*profile.flaws, *split),
        narrowing=replace(profile.narrowing, root=root),
    )


def _pruned(tree: CallTree, inside: Mask, is_whole: Mask) -> tuple[Ints, CallTree]:
    """The nodes inside and their callers. A part of a task tree moves to where it first ran."""
    place, level = np.arange(len(tree)), tree.level.copy()
    for stub, task in reversed(tree.runs):
        if not is_whole[task]:
            moved = slice(task, tree.end[task])
            place[moved], level[moved] = stub, tree.level[moved] + tree.level[stub]
    below = tree.accumulate(inside.astype(float)) > 0
    hosts = np.bincount(tree.parent[place[below & tree.in_task]] + 1, minlength=len(tree) + 1)[1:]
    kept = np.flatnonzero(below | (tree.accumulate(hosts.astype(float)) > 0))
    nodes = kept[np.lexsort((place[kept], is_whole[kept] & tree.in_task[kept]))]
    kind = np.where(is_whole, tree.kind, NodeKind.REGION)
    return nodes, replace(tree, kind=kind).take(nodes, level[nodes])


def _own_rows(whole: Profile, metric: Metric, sources: Ints, inside: Mask) -> Rows:
    """Exclusive values. `sources` has each node's number in the whole profile."""

    def read(nodes: Ints) -> Floats:
        block = whole.read(metric, sources[nodes])
        if metric.name == "time" and not whole.times.is_difference:
            # Single locations can be negative where the whole run's sums were made consistent.
            sums, due = block.sum(axis=1), whole.times.exclusive[sources[nodes]]
            block *= np.divide(due, sums, np.ones(len(due)), where=(sums > 0) & (due >= 0))[:, None]
        block[~inside[nodes]] = metric.neutral
        return block

    return Rows(inside, len(whole.locations), read)
