"""The flat profile: one row for each region, whatever called it."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import CallTree, NodeKind


@dataclass(frozen=True, eq=False)
class Flat:
    region: Ints
    inclusive: Floats
    exclusive: Floats
    visits: Floats
    category: Ints
    """That of most of its value, where its call paths differ."""


def flatten(view: View, by_inclusive: bool = False) -> Flat:
    """Largest first. A recursion's inclusive value is that of its outermost calls."""
    tree, is_stub = view.tree, view.tree.kind == NodeKind.STUB
    counted = view.counted & ~np.isnan(view.exclusive) if view.adds_up else view.counted

    def by_region(values: Floats, nodes: Mask) -> Floats:
        combined = np.full(len(tree.regions), view.metric.neutral)
        view.metric.combine.at(combined, tree.region[nodes], values[nodes])
        return combined

    inclusive = by_region(view.inclusive, _outermost(tree, counted) if view.adds_up else counted)
    exclusive = by_region(view.exclusive, counted)
    # A stub's visits are starts and resumptions, which would count tasks twice.
    is_call = view.inside & (~is_stub | ~view.inside.all())
    visits = np.bincount(tree.region[is_call], view.visits[is_call], len(tree.regions))
    regions = np.flatnonzero(np.bincount(tree.region[counted]))
    size = np.abs(inclusive if by_inclusive else exclusive)[regions]
    order = regions[np.argsort(-size, kind="stable")]
    rising = np.flatnonzero(counted)[np.argsort(np.abs(view.exclusive[counted]))]
    category = np.zeros(len(tree.regions), np.int64)
    category[tree.region[rising]] = view.category[rising]
    calls = visits[order].astype(np.float64)
    return Flat(order, inclusive[order], exclusive[order], calls, category[order])


def _outermost(tree: CallTree, among: Mask) -> Mask:
    """The nodes that have no ancestor of the same region."""
    nodes = np.flatnonzero(among)
    stride = len(tree) + 1
    starts = np.sort(tree.region[nodes] * stride + nodes)
    nodes = starts % stride
    covered = np.maximum.accumulate(starts - nodes + tree.end[nodes])
    outermost = np.zeros(len(tree), bool)
    outermost[nodes] = starts >= np.append(0, covered)[:-1]
    return outermost
