"""Chooses the call paths that people see: the heavy ones, or the hot path."""

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import NodeKind

_SCREEN_ROWS = 30
_SMALL = 0.01


def weights(view: View, exclusive: bool) -> Floats:
    """The largest value in each node's subtree. No node outweighs its parent."""
    values = np.abs(view.exclusive if exclusive else view.inclusive)
    return view.tree.accumulate(np.where(view.inside, np.nan_to_num(values), 0), np.maximum)


def heavy_nodes(view: View, weight: Floats, threshold: float | None) -> Ints:
    """Depth first with the heaviest child first. Without a threshold, they fill one screen."""
    tree = view.tree
    whole = np.fmax(abs(view.total), weight.max())
    least = whole * (_SMALL if threshold is None else threshold)
    is_heavy = (weight >= least) & ((weight > 0) | (threshold == 0))
    nodes = np.flatnonzero(view.inside & is_heavy)
    if not len(nodes):
        nodes = np.flatnonzero(view.is_top)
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
    most = np.zeros(len(tree) + 1)
    np.maximum.at(most, tree.parent, weight)
    heaviest = np.flatnonzero((weight == most[tree.parent]) & (weight > 0))
    following = np.full(len(tree) + 1, len(tree))
    np.minimum.at(following, tree.parent[heaviest], heaviest)
    following[(following == len(tree)) | (most < np.append(own, 0))] = -1
    for stub, task in tree.runs[::-1]:
        if view.inside[task] and not tree.in_task[stub]:
            following[stub] = task

    is_start = view.is_top & (tree.kind != NodeKind.TASK)
    starts = np.flatnonzero(is_start if is_start.any() else view.is_top)
    path = [int(starts[weight[starts].argmax()])]
    while (node := int(following[path[-1]])) >= 0:
        path.append(node)
    return np.array(path, np.int64)
