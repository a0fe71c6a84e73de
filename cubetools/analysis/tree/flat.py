"""The flat profile: one row for each region, whatever called it."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import CallTree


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
    tree, is_stub = view.tree, view.tree.is_stub
    counted = calls_of(view.ranking, inclusive=False)
    inclusive, exclusive = by_region(view, True), by_region(view, False)
    ranked = inclusive if by_inclusive else exclusive
    if view.ranking is not view:
        ranked = by_region(view.ranking, by_inclusive)
    # A stub's visits are starts and resumptions, which would count tasks twice.
    is_call = view.inside & (~is_stub | ~view.inside.all())
    visits = np.bincount(tree.region[is_call], view.visits[is_call], len(tree.regions))
    regions = np.flatnonzero(np.bincount(tree.region[counted]))
    size = np.abs(ranked)[regions]
    order = regions[np.argsort(-size, kind="stable")]
    rising = np.flatnonzero(counted)[np.argsort(np.abs(view.ranking.exclusive[counted]))]
    category = np.zeros(len(tree.regions), np.int64)
    category[tree.region[rising]] = view.category[rising]
    calls = visits[order].astype(np.float64)
    return Flat(order, inclusive[order], exclusive[order], calls, category[order])


def by_region(view: View, inclusive: bool) -> Floats:
    tree = view.tree

    def summed(operand: View, with_callees: bool) -> Floats:
        nodes = calls_of(operand, with_callees, view.counted_of(operand))
        values = operand.inclusive if with_callees else operand.exclusive
        combined = np.full(len(tree.regions), operand.metric.neutral)
        operand.metric.combine.at(combined, tree.region[nodes], values[nodes])
        return combined

    a_call = np.zeros(len(tree.regions), np.int64)
    a_call[tree.region] = np.arange(len(tree))
    return view.derive(summed, a_call, inclusive)


def calls_of(view: View, inclusive: bool, among: Mask | None = None) -> Mask:
    """The nodes whose values make up those of their regions."""
    counted = view.counted if among is None else among
    if view.adds_up:
        counted = counted & ~np.isnan(view.exclusive)
    is_summed = view.adds_up or view.is_ratio
    return outermost(view.tree, counted) if inclusive and is_summed else counted


def outermost(tree: CallTree, among: Mask) -> Mask:
    """The nodes that have no ancestor of the same region."""
    nodes = np.flatnonzero(among)
    stride = len(tree) + 1
    starts = np.sort(tree.region[nodes] * stride + nodes)
    nodes = starts % stride
    covered = np.maximum.accumulate(starts - nodes + tree.end[nodes])
    is_outermost = np.zeros(len(tree), bool)
    is_outermost[nodes] = starts >= np.append(0, covered)[:-1]
    return is_outermost
