"""Makes a profile's stored times consistent: task time counts once, and none is negative."""

from typing import NamedTuple

import numpy as np

from cubetools.arrays import Floats, Mask
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.metric import Metric

# Score-P books a stub and its task tree from the same timestamps, so they agree closely.
_STUB_TOLERANCE = 0.01
_ROUNDING = 1e-12


class Times(NamedTuple):
    inclusive: Floats
    exclusive: Floats
    counted: Mask
    """A construct's task tree or, where that does not match them, its stubs; and all the rest."""
    impossible: Mask
    """The nodes of task trees whose times cannot be true. Their times are NaN."""
    is_difference: bool
    """Whether the file is one profile less another, whose negative times mean something."""
    excess: float = 0.0
    """How much longer callees took than their callers, outside task trees. It should be 0."""


def reconcile(tree: CallTree, stored: Floats, metric: Metric, is_difference: bool = False) -> Times:
    inclusive = stored.copy() if metric.stored_inclusive else tree.accumulate(stored)
    main = ~tree.in_task
    longest = inclusive[main].max(initial=0)
    is_difference |= bool(inclusive[main].min(initial=0) < -1e-6 * longest)
    exclusive = stored - tree.children_sum(stored) if metric.stored_inclusive else stored.copy()
    excess = 0.0
    if not is_difference and (is_negative := exclusive < 0).any():
        may_fall_short = tree.in_task | metric.omits_workers
        if metric.stored_inclusive and (may_fall_short & is_negative).any():
            _cover_children(tree, inclusive, may_fall_short)
            exclusive = inclusive - tree.children_sum(inclusive)
        excess = -float(np.minimum(exclusive[main], 0).sum())
        excess = excess if excess > _ROUNDING * longest else 0.0
        np.maximum(exclusive, 0, out=exclusive)
    counted, impossible = main, tree.in_task
    if not main.all():
        counted, impossible = _settle_tasks(tree, inclusive, exclusive, is_difference)
    return Times(inclusive, exclusive, counted, impossible, is_difference, excess)


def _settle_tasks(
    tree: CallTree, inclusive: Floats, exclusive: Floats, is_difference: bool
) -> tuple[Mask, Mask]:
    """Which nodes count, and which are impossible. The times of the latter become NaN."""
    is_stub, is_root = tree.is_stub, tree.kind == NodeKind.TASK.value
    # By construct, with a spare entry at the end for the nodes whose construct is -1.
    in_stubs = np.bincount(tree.construct[is_stub], inclusive[is_stub], len(tree.regions) + 1)
    in_trees = np.bincount(tree.construct[is_root], inclusive[is_root], len(tree.regions) + 1)
    matches = np.abs(in_trees - in_stubs) <= _STUB_TOLERANCE * np.abs(in_stubs)
    if matches.all():
        return ~is_stub, np.zeros(len(tree), bool)
    whole_run = inclusive[tree.main_roots].sum() if len(tree.main_roots) else np.inf
    is_possible = (in_trees >= 0) & (in_trees <= (1 + _STUB_TOLERANCE) * whole_run)
    is_untied = np.array([region.role == "untied task" for region in tree.regions] + [False])
    is_broken = ~matches & (~is_possible | is_untied) & (not is_difference)

    impossible = tree.in_task & is_broken[tree.construct]
    inclusive[impossible] = exclusive[impossible] = np.nan
    inclusive[impossible & is_root] = in_stubs[tree.construct[impossible & is_root]]
    uses_tree = matches[tree.construct]
    return np.where(is_stub, ~uses_tree, uses_tree | ~tree.in_task) & ~impossible, impossible


def _cover_children(tree: CallTree, inclusive: Floats, may_fall_short: Mask) -> None:
    """Raises a node's time to that of its children, where Score-P booked only part of it."""
    below = np.zeros(len(tree) + 1)
    for nodes in tree.by_level[::-1]:
        short = nodes[may_fall_short[nodes]]
        inclusive[short] = np.maximum(inclusive[short], below[short])
        np.add.at(below, tree.parent[nodes], inclusive[nodes])
