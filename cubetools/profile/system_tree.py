"""The machine that a run was measured on, as CUBE describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from cubetools.arrays import Ints
from cubetools.profile.locations import Locations

Element = Literal["systemtreenode", "locationgroup", "location"]


class SystemNode(NamedTuple):
    element: Element
    name: str
    type: str
    """Such as `machine` or `node`; `process` or `accelerator`; `thread`, `gpu` or `metric`."""
    parent: int
    """-1 for a root."""
    rank: int | None
    """As the file numbers it. `Locations` has the numbers that results show."""
    description: str
    attributes: Mapping[str, str]


class Dimension(NamedTuple):
    name: str
    size: int
    periodic: bool


@dataclass(frozen=True, eq=False)
class Topology:
    """A Cartesian grid. A node may have several places in it, or none."""

    name: str
    dimensions: tuple[Dimension, ...]
    nodes: Ints
    coordinates: Ints
    """A row for each of the `nodes`."""


@dataclass(frozen=True, eq=False)
class SystemTree:
    nodes: tuple[SystemNode, ...]
    """Depth first."""
    locations: Ints
    """The node of each column of the profile's values."""
    topologies: tuple[Topology, ...]

    @classmethod
    def plain(cls, locations: Locations, hosts: Mapping[int, str] | None = None) -> "SystemTree":
        """For an input that names at most the host of each rank."""
        nodes = [SystemNode("systemtreenode", "machine", "machine", -1, None, "", {})]
        columns, process = np.empty(len(locations), np.int64), 0
        host, names = 0, [(hosts or {}).get(rank, "") for rank in locations.rank.tolist()]
        for at in np.lexsort((locations.thread, locations.rank, np.array(names))).tolist():
            if names[at] and (not host or nodes[host].name != names[at]):
                host = len(nodes)
                nodes.append(SystemNode("systemtreenode", names[at], "node", 0, None, "", {}))
            rank, thread = locations.rank.item(at), locations.thread.item(at)
            if nodes[process].rank != rank:
                process = len(nodes)
                nodes.append(
                    SystemNode("locationgroup", f"Rank {rank}", "process", host, rank, "", {})
                )
            columns[at], type = len(nodes), "thread" if locations.threads[at] else "gpu"
            nodes.append(SystemNode("location", locations.names[at], type, process, thread, "", {}))
        return cls(tuple(nodes), columns, ())

    @property
    def hosts(self) -> list[str]:
        """For each column, the name of the node that holds its process."""
        groups = (self.nodes[self.nodes[at].parent] for at in self.locations.tolist())
        hosts = (self.nodes[group.parent] for group in groups)
        # Score-P puts the class before the name, as in `node n042`.
        return [host.name.removeprefix(f"{host.type} ") for host in hosts]

    def only(self, columns: Ints) -> "SystemTree":
        return replace(self, locations=self.locations[columns])
