"""A profile as named columns, which every format starts from."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import KIND_KEYS
from cubetools.profile.categories import CATEGORY_KEYS
from cubetools.profile.metric import Metric
from cubetools.profile.paths import Paths
from cubetools.profile.profile import Profile

Columns: TypeAlias = dict[str, NDArray[Any]]
"""Texts are objects, and a whole number that may be missing is masked."""


class Selection:
    """The first metric sizes graphs and flames, and `min_share` is a share of it."""

    def __init__(self, profile: Profile, metrics: list[Metric], min_share: float) -> None:
        self.profile, self.metrics, tree = profile, metrics, profile.tree
        self.is_chosen = np.ones(len(tree), bool)
        if min_share:
            sizes = np.abs(np.nan_to_num(self.sizes()))
            least = min_share * sizes[tree.main_roots].sum()
            self.is_chosen = tree.accumulate(sizes, np.maximum) >= least
        self.nodes = np.flatnonzero(self.is_chosen)

    def sizes(self) -> Floats:
        return self.profile.totals(self.profile.size_of(self.metrics[0]).name, inclusive=True)

    def columns(self, with_paths: bool = True) -> Columns:
        """A row for each call path, summed over locations."""
        profile, tree, nodes = self.profile, self.profile.tree, self.nodes
        parents, regions = tree.parent[nodes], tree.region[nodes]
        lines = np.array([region.line or 0 for region in tree.regions])[regions]
        columns: Columns = {
            "id": tree.ids[nodes],
            "parent": np.ma.MaskedArray(tree.ids[parents], parents < 0),
            "level": tree.level[nodes],
            "name": tree.names[nodes],
            "kind": KIND_KEYS[tree.kind[nodes]],
            "category": CATEGORY_KEYS[profile.category[nodes]],
            "file": np.array([region.file for region in tree.regions], object)[regions],
            "line": np.ma.MaskedArray(lines, lines == 0),
        }
        if with_paths:
            columns["path"] = np.fromiter(Paths(tree, nodes), object, len(nodes))
        if profile.has("time"):
            columns["counted"] = profile.counted[nodes]
        for name in (metric.name for metric in self.metrics):
            columns[f"{name}_inclusive"] = profile.totals(name, inclusive=True)[nodes]
            columns[f"{name}_exclusive"] = profile.totals(name)[nodes]
        return columns

    def keys(self) -> tuple[Columns, Columns]:
        """What names each node, and each location, in a table by location."""
        tree, locations = self.profile.tree, self.profile.locations
        nodes = {"id": tree.ids, "name": tree.names, "kind": KIND_KEYS[tree.kind]}
        return nodes, {"rank": locations.rank, "thread": locations.thread}

    def by_location(self) -> Iterator[tuple[str, Ints, Ints, Floats]]:
        """Bounded blocks of a metric, nodes, locations, and exclusive values that are not 0."""
        for metric in self.metrics:
            for nodes, block in self.profile.blocks(metric.name):
                rows, locations = np.nonzero(self.is_chosen[nodes, None] & (np.abs(block) > 0))
                yield metric.name, nodes[rows], locations, block[rows, locations]
