"""Chooses the call paths that people see: the heavy ones, or the hot path."""

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import NodeKind

_SCREEN_ROWS = 30
_SMALL = 0.01


def heavy_nodes(view: View, inclusive: bool, threshold: float | None) -> Ints:
    """Depth first with the heaviest child first. Without a threshold, they fill one screen."""
    tree, sizes = view.tree, np.abs(np.nan_to_num(view.values(inclusive)))
    # The largest value in each subtree, so that no node outweighs its parent.
    weight = tree.accumulate(np.where(view.inside, sizes, 0), np.maximum)
    whole = np.fmax(abs(view.total), weight.max())
    least = whole * (_SMALL if threshold is None else threshold)
    is_heavy = view.inside & (weight >= least) & ((weight > 0) | (threshold == 0))
    nodes = np.flatnonzero(is_heavy if is_heavy.any() else view.is_top)
    # Among equals the parent comes first, so that any cut of this order is a tree.
    nodes = nodes[np.argsort(-weight[nodes], kind="stable")]
    if threshold is None:
        nodes = nodes[:_SCREEN_ROWS]
    nodes = nodes[np.argsort(tree.in_task[nodes], kind="stable")]

    children: dict[int, list[int]] = {}
    above = np.where(view.is_top[nodes], -1, tree.parent[nodes])
    for node, parent in zip(nodes.tolist(), above.tolist(), strict=True):
        children.setdefault(parent, []).append(node)
    ordered, pending = [], children[-1][::-1]
    while pending:
        ordered.append(pending.pop())
        pending += reversed(children.get(ordered[-1], ()))
    return np.array(ordered, np.int64)


def down_to_iterations(view: View) -> Ints:
    """Every iteration in its order, with what leads there."""
    tree = view.tree
    is_iteration = tree.where(lambda region: region.role == "iteration") & view.inside
    is_above = tree.accumulate(is_iteration.astype(np.float64)) > 0
    return np.flatnonzero(view.inside & (is_above | view.is_top))


def folded_counts(view: View, shown: Ints) -> Floats:
    """For each shown node, how many call paths are hidden right under it. NaN is none."""
    is_shown = np.zeros(len(view.tree), bool)
    is_shown[shown] = True
    holder = view.tree.nearest(is_shown)[~is_shown]
    counts = np.bincount(holder[holder >= 0], minlength=len(view.tree))
    return np.where(counts > 0, counts, np.nan)


def hot_path(view: View) -> Ints:
    """Follows the heaviest callee while it outweighs its caller's own value, and on into tasks."""
    tree = view.tree
    weight, own = np.abs(np.nan_to_num(view.inclusive)), np.abs(np.nan_to_num(view.exclusive))
    callees = heaviest_of_each(tree.parent, weight)
    callees = callees[(weight[callees] > 0) & (weight[callees] >= own[tree.parent[callees]])]
    following = dict(zip(tree.parent[callees].tolist(), callees.tolist(), strict=True))
    for stub, task in reversed(tree.runs):
        if view.inside[task] and not tree.in_task[stub]:
            following[stub] = task
    is_start = view.is_top & (tree.kind != NodeKind.TASK)
    starts = np.flatnonzero(is_start if is_start.any() else view.is_top)
    path = [int(starts[weight[starts].argmax()])]
    while path[-1] in following:
        path.append(following[path[-1]])
    return np.array(path, np.int64)


def heaviest_of_each(group: Ints, weight: Floats) -> Ints:
    """Among equals, the first. -1 is a group too."""
    most = np.zeros(group.max(initial=0) + 2)
    np.maximum.at(most, group, weight)
    heaviest = np.flatnonzero(weight == most[group])
    return heaviest[np.unique(group[heaviest], return_index=True)[1]]
