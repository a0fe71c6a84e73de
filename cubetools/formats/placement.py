"""Where a job's ranks sit on each node, and the nodes that they can sit on."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Placement(NamedTuple):
    sockets: int
    """Used on each node."""
    caches: int
    """Used on each of those sockets."""
    ranks_per_cache: int

    @property
    def ranks_per_node(self) -> int:
        return self.sockets * self.caches * self.ranks_per_cache

    def __str__(self) -> str:
        return f"({self.sockets},{self.caches},{self.ranks_per_cache})"


@dataclass(frozen=True)
class PlacedRun:
    """One row of a table of placements."""

    line: int
    application: str
    machine: str
    placement: Placement
    ranks: int | None
    time_s: float | None
    folder: Path | None


@dataclass(frozen=True)
class Core:
    cpu: int
    """The operating system's number for its first hardware thread."""
    logical: int
    """Its place when cores are counted along the hardware, as hwloc and Open MPI do."""


@dataclass(frozen=True)
class Node:
    sockets: tuple[tuple[tuple[Core, ...], ...], ...]
    """Each socket's shared caches, and each cache's cores."""
    cache_level: str
    """Empty if the cores of a socket share no cache."""
    numa_domains: int

    @property
    def capacity(self) -> Placement:
        """The fullest placement that every socket and cache has room for."""
        return Placement(
            len(self.sockets),
            min(len(socket) for socket in self.sockets),
            min(len(cache) for socket in self.sockets for cache in socket),
        )
