"""Reads wait metrics, which few call paths have."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.profile.profile import Profile


class Cells(NamedTuple):
    node: Ints
    location: Ints
    seconds: Floats


def cells_of(profile: Profile, names: Iterable[str]) -> Cells:
    """The values above 0 of one metric after another. One that the profile lacks has none."""
    found = [Cells(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for name in filter(profile.has, names):
        metric = profile.metric(name)
        is_plain = not metric.stored_inclusive and metric.formula is None
        for nodes, block in profile.rows(metric).scan() if is_plain else profile.blocks(name):
            rows, locations = np.nonzero(block > 0)
            found.append(Cells(nodes[rows], locations, block[rows, locations]))
    return Cells(*map(np.concatenate, zip(*found, strict=True)))
