"""The union of several call trees, built level by level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.diff.labels import label
from cubetools.arrays import Floats, Ints
from cubetools.profile.calltree import CallTree, NodeKind
from cubetools.profile.profile import Profile
from cubetools.profile.region import Region


@dataclass(frozen=True, eq=False)
class Alignment:
    tree: CallTree
    """Siblings are in the order of their names, so swapping the sides changes no id."""
    category: Ints
    places: list[Ints]
    """For each run, the base's first, where each of its nodes stands in the union."""

    def gather(self, run: int, values: Floats) -> Floats:
        return np.bincount(self.places[run], values, len(self.tree)).astype(np.float64)


def align(base: Sequence[Profile], other: Sequence[Profile]) -> Alignment:
    names, region, lacks_program = label(base, other)
    trees = [run.tree for run in (*base, *other)]
    starts = np.cumsum([0, *map(len, trees)])
    parent = np.concatenate(
        [np.where(t.parent < 0, -1, t.parent + at) for t, at in zip(trees, starts, strict=False)]
    )
    level = np.concatenate([tree.level for tree in trees])
    kind = np.concatenate([tree.kind for tree in trees])
    for run in np.flatnonzero(lacks_program):
        whole = lacks_program.index(False)
        parent[starts[run] + trees[run].main_roots] = starts[whole] + trees[whole].main_roots[0]
        level[starts[run] + np.flatnonzero(~trees[run].in_task)] += 1
    place = _merge(parent, level, np.where(kind == NodeKind.TASK, region + len(names), region))
    size = int(place.max()) + 1

    def merged(values: Ints) -> Ints:
        highest = np.full(size, -1)
        np.maximum.at(highest, place, values)
        return highest

    union = CallTree(
        parent=merged(np.append(place, -1)[parent]),
        level=merged(level),
        region=merged(region),
        kind=merged(kind),
        ids=np.arange(size),
        regions=[Region(name, "any", "any") for name in names],
    )
    category = merged(np.concatenate([run.category for run in (*base, *other)]))
    return Alignment(union, category, np.split(place, starts[1:-1]))


def _merge(parent: Ints, level: Ints, key: Ints) -> Ints:
    """Numbers the distinct paths of keys depth first."""
    keys = int(key.max()) + 1
    order = np.argsort(level, kind="stable")
    levels = np.split(order, np.flatnonzero(np.diff(level[order])) + 1)
    in_level = np.zeros(len(parent) + 1, np.int64)
    parents = []
    for nodes in levels:
        steps, in_level[nodes] = np.unique(
            in_level[parent[nodes]] * keys + key[nodes], return_inverse=True
        )
        parents.append(steps // keys)

    sizes = [np.ones(len(above), np.int64) for above in parents]
    for at in range(len(levels) - 1, 0, -1):
        np.add.at(sizes[at - 1], parents[at], sizes[at])
    place = np.empty(len(parent), np.int64)
    numbers = np.array([-1])
    for nodes, above, size in zip(levels, parents, sizes, strict=True):
        before = np.cumsum(size) - size
        numbers = numbers[above] + 1 + before - before[np.searchsorted(above, above)]
        place[nodes] = numbers[in_level[nodes]]
    return place
