"""The normal form of a call tree: a main tree with stubs, and beside it the task trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Region

if TYPE_CHECKING:
    import networkx as nx

Parameter: TypeAlias = int | float | str


class NodeKind(IntEnum):
    REGION = 0
    STUB = 1
    """A point where tasks ran. Their time stands again, in detail, in their task tree."""
    TASK = 2
    """The root of a task tree."""


KIND_KEYS = np.array([kind.name.lower() for kind in NodeKind], object)


def parents_of(level: Ints) -> Ints:
    """From the levels of a forest in depth-first order, each node's parent or -1."""
    count = len(level)
    keys = np.sort(level * count + np.arange(count))
    nodes, parent = keys % count, np.empty(count, np.int64)
    parent[nodes] = np.where(keys >= count, nodes[keys.searchsorted(keys - count) - 1], -1)
    return parent


def _follow(pointer: Ints) -> Ints:
    """Where each chain of pointers ends, in as many passes as its length has binary digits."""
    while ((further := pointer[pointer]) != pointer).any():
        pointer = further
    return pointer


@dataclass(frozen=True, eq=False)
class CallTree:
    """Nodes are numbered depth first, main trees before task trees, and index every array.

    The runs of one program share their tree, so it is never changed.
    """

    parent: Ints
    """-1 for a root."""
    level: Ints
    region: Ints
    """An index into `regions`."""
    kind: Ints
    ids: Ints
    """The number that the file, and every result, gives each node."""
    regions: Sequence[Region]
    parameters: Mapping[int, Mapping[str, Parameter]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.parent)

    def region_of(self, node: int) -> Region:
        return self.regions[int(self.region[node])]

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """Each node's region name, followed by its parameters."""
        names: NDArray[np.object_] = np.array([r.name for r in self.regions], object)[self.region]
        for node, parameters in self.parameters.items():
            names[node] += "".join(f" {key}={value}" for key, value in parameters.items())
        names.flags.writeable = False
        return names

    def where(self, test: Callable[[Region], bool]) -> Mask:
        return np.array([test(region) for region in self.regions], bool)[self.region]

    @cached_property
    def root(self) -> Ints:
        return np.maximum.accumulate(np.where(self.parent < 0, np.arange(len(self)), 0))

    @cached_property
    def in_task(self) -> Mask:
        return np.logical_or.accumulate(self.kind == NodeKind.TASK.value)

    @cached_property
    def is_stub(self) -> Mask:
        return np.asarray(self.kind == NodeKind.STUB.value)

    @cached_property
    def is_parallel(self) -> Mask:
        return self.where(lambda region: region.is_parallel)

    @cached_property
    def in_parallel(self) -> Mask:
        return self.nearest(self.is_parallel) >= 0

    @cached_property
    def main_roots(self) -> Ints:
        return np.flatnonzero((self.parent < 0) & ~self.in_task)

    @cached_property
    def end(self) -> Ints:
        """One past each node's last descendant."""
        last_child = np.arange(len(self) + 1)
        np.maximum.at(last_child, self.parent, np.arange(len(self)))
        return _follow(last_child)[:-1] + 1

    @cached_property
    def construct(self) -> Ints:
        """For stubs and the nodes of task trees, the region of their task construct, else -1."""
        of_tree = np.where(self.in_task, self.region[self.root], -1)
        return np.where(self.is_stub, self.region, of_tree)

    def nearest(self, marked: Mask) -> Ints:
        """For each node, the closest marked one among itself and its ancestors, or -1."""
        return _follow(np.append(np.where(marked, np.arange(len(self)), self.parent), -1))[:-1]

    def tops(self, subtrees: Mask) -> Mask:
        return np.asarray(subtrees & ~np.append(subtrees, False)[self.parent])

    def parent_ids(self, is_top: Mask) -> NDArray[np.object_]:
        """None for those that stand as roots."""
        return np.where(is_top, np.array(None), self.ids[self.parent])

    def children(self, node: int) -> Ints:
        return node + np.flatnonzero(self.parent[node : self.end[node]] == node)

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to this one."""
        nodes = [node]
        while (above := int(self.parent[nodes[-1]])) >= 0:
            nodes.append(above)
        return nodes[::-1]

    @cached_property
    def by_level(self) -> list[Ints]:
        order = np.argsort(self.level, kind="stable")
        stops = np.bincount(self.level).cumsum().tolist()
        return [order[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]

    def accumulate(self, exclusive: Floats, combine: np.ufunc = np.add) -> Floats:
        """Inclusive values from exclusive ones."""
        inclusive = exclusive.copy()
        for nodes in self.by_level[:0:-1]:
            combine.at(inclusive, self.parent[nodes], inclusive[nodes])
        return inclusive

    def children_sum(self, values: Floats) -> Floats:
        sums = np.bincount(self.parent + 1, weights=values, minlength=len(self) + 1)
        return sums[1:].astype(np.float64)

    def to_graph(self) -> nx.DiGraph[int]:
        """The tree by `ids`, with an edge of the kind `runs` from each stub to its task tree."""
        import networkx as nx

        ids = self.ids.tolist()
        graph: nx.DiGraph[int] = nx.DiGraph()
        for node, (name, kind) in enumerate(zip(self.names, KIND_KEYS[self.kind], strict=True)):
            region, own = self.region_of(node), dict(self.parameters.get(node, {}))
            graph.add_node(
                ids[node], index=node, name=name, kind=kind, region=region, parameters=own
            )
        calls = ((ids[above], ids[at]) for at, above in enumerate(self.parent) if above >= 0)
        graph.add_edges_from(calls, kind="calls")
        graph.add_edges_from(((ids[stub], ids[task]) for stub, task in self.runs), kind="runs")
        return graph

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """Each stub, paired with the root of each task tree that ran there."""
        roots: dict[int, list[int]] = {}
        for task in np.flatnonzero(self.kind == NodeKind.TASK).tolist():
            roots.setdefault(int(self.region[task]), []).append(task)
        stubs = np.flatnonzero(self.is_stub).tolist()
        return [(stub, task) for stub in stubs for task in roots[int(self.region[stub])]]

    def by_family(self) -> Ints:
        """The order of an inclusive metric's rows: a root, then each of its nodes' children."""
        return np.argsort(np.where(self.level, self.parent, self.root), kind="stable")

    def take(self, nodes: Ints, level: Ints) -> CallTree:
        """A tree of copies of these nodes, which come depth first and stand at these levels."""
        is_noted = np.zeros(len(self), bool)
        is_noted[list(self.parameters)] = True
        noted = np.flatnonzero(is_noted[nodes]).tolist()
        parameters = {at: self.parameters[nodes.item(at)] for at in noted}
        region, kind, ids = self.region[nodes], self.kind[nodes], self.ids[nodes]
        return CallTree(parents_of(level), level, region, kind, ids, self.regions, parameters)
