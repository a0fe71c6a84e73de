"""The shared resources, and the pairs of placements that isolate each."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, TypeAlias

from cubetools.arrays import grouped
from cubetools.formats.placement import Placement

Architecture: TypeAlias = Literal["uma", "numa"]

CACHE, SOCKET, NODE = "cache", "socket", "node"
SOCKET_AND_NODE = "socket_and_node"
"""On nodes with one socket, ranks that share a socket always share a node too."""

_NAMES = {
    CACHE: ("L2 cache", "cache"),
    SOCKET: ("front-side bus", "L3 and memory controller"),
    NODE: ("memory controller", "QPI or HT3 link between sockets"),
    SOCKET_AND_NODE: ("memory system and network port",) * 2,
}


def noun(resource: str) -> str:
    return f"a {resource.replace('_', ' ')}"


def hardware_name(resource: str, architecture: Architecture | None) -> str:
    uma, numa = _NAMES[resource]
    if architecture or uma == numa:
        return uma if architecture == "uma" else numa
    if resource == CACHE:
        return "L2 cache, or one of a socket's L3 caches"
    return f"{uma} (UMA), or the {numa} (NUMA)"


@dataclass(frozen=True)
class Lattice:
    levels: list[set[int]]
    """The counts of sockets, of caches and of ranks per cache that a study varies."""
    one_cache_per_socket: bool

    @classmethod
    def of(cls, placements: Collection[Placement], architecture: Architecture | None) -> "Lattice":
        sockets, caches, ranks = map(set, zip(*placements, strict=True))
        return cls([sockets, caches, ranks], caches == {1} and architecture != "uma")

    @property
    def resources(self) -> tuple[str, ...]:
        return (CACHE, SOCKET, NODE) + ((SOCKET_AND_NODE,) if self.levels[0] == {1} else ())

    def pairs(self, resource: str) -> list[tuple[Placement, Placement]]:
        """Each base with each placement that shares this resource more, and no other."""
        placements = sorted(Placement(*counts) for counts in product(*self.levels))
        alike = grouped(placements, lambda placement: self._held_fixed(resource, placement))
        # Sorted, placements go from few sockets and caches to many.
        spreads = resource in (CACHE, SOCKET)
        pairs = (pair for group in alike.values() for pair in combinations(group, 2))
        return sorted((late, early) if spreads else (early, late) for early, late in pairs)

    def needed(self, resource: str, measured: Collection[Placement]) -> set[Placement]:
        """The runs that complete a pair that was begun, or else the fewest that give a first."""
        lacking = [{end for end in pair if end not in measured} for pair in self.pairs(resource)]
        if begun := [ends for ends in lacking if len(ends) < 2]:
            return set().union(*begun)
        if not lacking:
            sockets, caches, ranks = (each | {_neighbour(each)} for each in self.levels)
            levels = [sockets, {1} if self.one_cache_per_socket else caches, ranks]
            wider = Lattice(levels, self.one_cache_per_socket).pairs(resource)
            lacking = [{end for end in pair if end not in measured} for pair in wider]
        return min(lacking, key=len, default=set())

    def _held_fixed(self, resource: str, placement: Placement) -> tuple[int, ...]:
        sockets, caches, ranks = placement
        if resource == CACHE:
            return sockets, caches * ranks
        if resource == NODE:
            return caches, ranks
        # Where a socket is one cache, moving onto it means moving onto that cache.
        per_cache = () if self.one_cache_per_socket else (ranks,)
        return (placement.ranks_per_node, *per_cache) if resource == SOCKET else per_cache


def _neighbour(counts: set[int]) -> int:
    """Half the largest count, which the node surely has room for, or else twice as many."""
    most = max(counts)
    return most // 2 if most % 2 == 0 else 1 if most > 1 else 2
