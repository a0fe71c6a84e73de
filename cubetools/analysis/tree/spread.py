"""How each call path's value differs between locations."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tree.view import View
from cubetools.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Spread:
    least: Floats
    mean: Floats
    most: Floats
    location: Ints
    """Where the value is largest."""

    @property
    def imbalance(self) -> Floats:
        """The largest value over the mean: 1 is even."""
        return self.most / np.where(self.mean > 0, self.mean, np.nan)


def spread_of(view: View, exclusive: bool) -> Spread:
    least, mean, most = np.empty((3, len(view.tree)))
    location = np.empty(len(view.tree), np.int64)
    for nodes, block in view.profile.blocks(view.metric.name, inclusive=not exclusive):
        least[nodes], most[nodes] = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        location[nodes] = (block == most[nodes, None]).argmax(axis=1)
        if view.adds_up:
            mean[nodes] = block.mean(axis=1)
        else:
            # An extreme is unknown on locations without a visit.
            known = (~np.isnan(block)).sum(axis=1)
            mean[nodes] = np.nansum(block, axis=1) / np.where(known > 0, known, np.nan)
    return Spread(least, mean, most, location)
