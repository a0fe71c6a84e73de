"""How each call path's or region's value differs between locations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tree.flat import by_region, calls_of
from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints

_MOST_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Spread:
    least: Floats
    mean: Floats
    most: Floats
    location: Ints
    """Where the value is largest."""

    def __getitem__(self, rows: Ints) -> "Spread":
        return Spread(self.least[rows], self.mean[rows], self.most[rows], self.location[rows])

    @property
    def imbalance(self) -> Floats:
        """The largest value over the mean: 1 is even."""
        return self.most / np.where(self.mean > 0, self.mean, np.nan)


def spread_of(view: View, exclusive: bool) -> Spread:
    blocks = view.profile.blocks(view.metric.name, inclusive=not exclusive)
    return _spread(view, blocks, view.exclusive if exclusive else view.inclusive)


def flat_spread(view: View, exclusive: bool) -> Spread:
    """By the index of the region."""
    tree, profile = view.tree, view.profile
    region = np.where(calls_of(view, not exclusive), tree.region, -1)
    height = max(1, _MOST_VALUES_AT_ONCE // len(profile.locations))

    def blocks() -> Iterator[tuple[Ints, Floats]]:
        for start in range(0, len(tree.regions), height):
            some = np.arange(start, min(start + height, len(tree.regions)))
            labels = np.where((region >= start) & (region <= some[-1]), region - start, -1)
            block = profile.by_location(labels, len(some), view.metric.name, not exclusive)
            is_time = view.metric.name == "time" and not profile.times.is_difference
            yield some, np.maximum(block, 0) if is_time else block

    return _spread(view, blocks(), by_region(view, not exclusive))


def _spread(view: View, blocks: Iterable[tuple[Ints, Floats]], overall: Floats) -> Spread:
    least, mean, most = np.empty((3, len(overall)))
    location = np.empty(len(overall), np.int64)
    for nodes, block in blocks:
        least[nodes], most[nodes] = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        location[nodes] = (block == most[nodes, None]).argmax(axis=1)
        if view.adds_up:
            mean[nodes] = block.mean(axis=1)
        else:
            # An extreme is unknown on locations without a visit.
            known = (~np.isnan(block)).sum(axis=1)
            mean[nodes] = np.nansum(block, axis=1) / np.where(known > 0, known, np.nan)
    # The mean of a ratio is that of the sums, unless the formula grows with them.
    is_between = view.is_ratio & (least <= overall) & (overall <= most)
    return Spread(least, np.where(is_between, overall, mean), most, location)
