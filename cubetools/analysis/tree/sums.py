"""A view's values by region and by rank, and how they differ between locations."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints, Mask, combine_into
from cubetools.profile.calltree import CallTree

_MOST_VALUES_AT_ONCE = 1 << 22


def by_region(view: View, inclusive: bool) -> Floats:
    """By the region's index. A recursion's inclusive value is that of its outermost calls."""
    tree = view.tree

    def summed(operand: View, counted: Mask, with_callees: bool) -> Floats:
        nodes = _calls(operand, counted, with_callees)
        combined = np.full(len(tree.regions), operand.metric.neutral)
        operand.metric.combine.at(combined, tree.region[nodes], operand.values(with_callees)[nodes])
        return combined

    a_call = np.zeros(len(tree.regions), np.int64)
    a_call[tree.region] = np.arange(len(tree))
    return view.derive(summed, a_call, inclusive)


def largest_regions(view: View, inclusive: bool) -> Ints:
    """All that are looked at, the largest first."""
    ranking = view.ranking
    regions = np.flatnonzero(np.bincount(view.tree.region[_calls(ranking, ranking.counted)]))
    return regions[np.argsort(-np.abs(by_region(ranking, inclusive)[regions]), kind="stable")]


def region_categories(view: View) -> Ints:
    """Where a region's call paths differ, the category of the largest."""
    nodes = np.flatnonzero(_calls(view.ranking, view.ranking.counted))
    rising = nodes[np.argsort(np.abs(view.ranking.exclusive[nodes]))]
    category = np.zeros(len(view.tree.regions), np.int64)
    category[view.tree.region[rising]] = view.category[rising]
    return category


def _calls(view: View, counted: Mask, inclusive: bool = False) -> Mask:
    """The nodes whose values make up those of their regions."""
    if view.adds_up:
        counted = counted & ~np.isnan(view.exclusive)
    is_summed = view.adds_up or view.is_ratio
    return outermost(view.tree, view.tree.region, counted) if inclusive and is_summed else counted


def outermost(tree: CallTree, label: Ints, among: Mask) -> Mask:
    """The nodes that have no ancestor of the same label."""
    nodes = np.flatnonzero(among)
    stride = len(tree) + 1
    starts = np.sort(label[nodes] * stride + nodes)
    nodes = starts % stride
    covered = np.maximum.accumulate(starts - nodes + tree.end[nodes])
    is_outermost = np.zeros(len(tree), bool)
    is_outermost[nodes] = starts >= np.append(0, covered)[:-1]
    return is_outermost


def by_rank(view: View, inclusive: bool) -> Floats:
    """Exclusive are the calls of the chosen region itself, recursive ones too."""
    ranks, process = np.unique(view.profile.locations.rank, return_inverse=True)
    is_own = np.isin(view.tree.region, view.tree.region[view.is_top])

    def summed(operand: View, counted: Mask, with_callees: bool) -> Floats:
        metric = operand.metric
        chosen = counted if with_callees and not metric.per_visit else counted & is_own
        by_location = view.profile.by_location(np.where(chosen, 0, -1), 1, metric.name)
        combined = np.full((len(ranks), 1), metric.neutral)
        combine_into(combined, process, by_location.T, metric.combine_locations)
        return combined[:, 0]

    return view.derive(summed, np.full(len(ranks), view.is_top.argmax()), inclusive)


class Spread(NamedTuple):
    least: Floats
    mean: Floats
    most: Floats
    location: Ints
    """Where the value is largest."""


def node_spread(view: View, inclusive: bool) -> Spread:
    return _spread(view, view.profile.blocks(view.metric.name, inclusive), view.values(inclusive))


def region_spread(view: View, inclusive: bool) -> Spread:
    tree, profile = view.tree, view.profile
    region = np.where(_calls(view, view.counted, inclusive), tree.region, -1)
    height = max(1, _MOST_VALUES_AT_ONCE // len(profile.locations))

    def blocks() -> Iterator[tuple[Ints, Floats]]:
        for start in range(0, len(tree.regions), height):
            some = np.arange(start, min(start + height, len(tree.regions)))
            labels = np.where((region >= start) & (region <= some[-1]), region - start, -1)
            block = profile.by_location(labels, len(some), view.metric.name, inclusive)
            yield (
                some,
                np.maximum(block, 0) if view.is_time and not profile.times.is_difference else block,
            )

    return _spread(view, blocks(), by_region(view, inclusive))


def _spread(view: View, blocks: Iterable[tuple[Ints, Floats]], overall: Floats) -> Spread:
    least, mean, most = np.empty((3, len(overall)))
    location = np.empty(len(overall), np.int64)
    for nodes, block in blocks:
        (least[nodes], most[nodes]), (_, location[nodes]) = extremes_of(block)
        if view.adds_up:
            mean[nodes] = block.mean(axis=1)
        else:
            # An extreme is unknown on locations without a visit.
            known = (~np.isnan(block)).sum(axis=1)
            mean[nodes] = np.nansum(block, axis=1) / np.where(known > 0, known, np.nan)
    # The mean of a ratio is that of the sums, unless the formula grows with them.
    is_between = view.is_ratio & (least <= overall) & (overall <= most)
    return Spread(least, np.where(is_between, overall, mean), most, location)


def extremes_of(block: Floats) -> tuple[Floats, Ints]:
    """Each row's least and largest known value, and their places."""
    rows, places = np.arange(len(block)), np.array([block.argmin(axis=1), block.argmax(axis=1)])
    has_unknown = np.isnan(block[rows, places[0]])
    for own, sign in zip(places, (1, -1), strict=True):
        own[has_unknown] = np.fmin(sign * block[has_unknown], np.inf).argmin(axis=1)
    return block[rows, places], places
