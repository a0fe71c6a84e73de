"""A profile as named columns, which every format starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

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


@dataclass(frozen=True, eq=False)
class Selection:
    profile: Profile
    metrics: Sequence[Metric]
    """The first one sizes graphs and flames."""
    nodes: Ints
    """In depth-first order, each with its ancestors."""

    def counted_once(self) -> Floats:
        """The first metric's exclusive values, without those that stand twice for tasks."""
        profile, metric = self.profile, self.metrics[0]
        values = np.nan_to_num(profile.totals(metric.name))
        is_twofold = profile.has("time") and metric.unit != "occ"
        return np.where(profile.counted, values, 0.0) if is_twofold else values


def select(profile: Profile, metrics: Sequence[Metric], min_share: float) -> Selection:
    tree = profile.tree
    if not min_share:
        return Selection(profile, metrics, np.arange(len(tree)))
    sizes = np.abs(np.nan_to_num(profile.totals(profile.size_of(metrics[0]).name, inclusive=True)))
    is_large = tree.accumulate(sizes, np.maximum) >= min_share * sizes[tree.main_roots].sum()
    return Selection(profile, metrics, np.flatnonzero(is_large))


def node_columns(selection: Selection, with_paths: bool = True) -> Columns:
    """A row for each call path, summed over locations."""
    profile, nodes = selection.profile, selection.nodes
    tree = profile.tree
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
    for metric in selection.metrics:
        for way in ("inclusive", "exclusive"):
            columns[f"{metric.name}_{way}"] = profile.totals(metric.name, way == "inclusive")[nodes]
    return columns


class Block(NamedTuple):
    """Values of one metric, each with the index of its node and of its location."""

    metric: str
    nodes: Ints
    locations: Ints
    exclusive: Floats


class ByLocation(NamedTuple):
    """A row for each exclusive value that is not 0, a bounded block at a time."""

    nodes: Columns
    locations: Columns
    blocks: Iterator[Block]


def location_table(selection: Selection) -> ByLocation:
    tree, locations = selection.profile.tree, selection.profile.locations
    return ByLocation(
        {"id": tree.ids, "name": tree.names, "kind": KIND_KEYS[tree.kind]},
        {"rank": locations.rank, "thread": locations.thread},
        _blocks(selection),
    )


def _blocks(selection: Selection) -> Iterator[Block]:
    profile = selection.profile
    is_chosen = np.isin(np.arange(len(profile.tree)), selection.nodes)
    for metric in selection.metrics:
        for nodes, block in profile.blocks(metric.name):
            rows, places = np.nonzero(is_chosen[nodes, None] & (np.abs(block) > 0))
            yield Block(metric.name, nodes[rows], places, block[rows, places])
