"""The shared resources, and the pairs of placements that isolate each."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, TypeAlias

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


def hardware_name(resource: str, architecture: Architecture | None) -> str:
    uma, numa = _NAMES[resource]
    if architecture or uma == numa:
        return uma if architecture == "uma" else numa
    return (
        "L2 cache, or one of a socket's L3 caches"
        if resource == CACHE
        else f"{uma} (UMA), or the {numa} (NUMA)"
    )


@dataclass(frozen=True)
class Lattice:
    """The counts of sockets, caches and ranks per cache that a study varies."""

    sockets: frozenset[int]
    caches: frozenset[int]
    ranks_per_cache: frozenset[int]
    one_cache_per_socket: bool

    @classmethod
    def of(cls, placements: Collection[Placement], architecture: Architecture | None) -> "Lattice":
        sockets, caches, ranks = map(frozenset, zip(*placements, strict=True))
        return cls(sockets, caches, ranks, caches == {1} and architecture != "uma")

    @property
    def resources(self) -> tuple[str, ...]:
        return (CACHE, SOCKET, NODE) + ((SOCKET_AND_NODE,) if self.sockets == {1} else ())

    @property
    def placements(self) -> list[Placement]:
        levels = map(sorted, (self.sockets, self.caches, self.ranks_per_cache))
        return [Placement(*counts) for counts in product(*levels)]

    def pairs(self, resource: str) -> list[tuple[Placement, Placement]]:
        """Each base with each placement that shares this resource more, and no other."""
        alike: dict[tuple[int, ...], list[Placement]] = {}
        for placement in self.placements:
            alike.setdefault(self._held_fixed(resource, placement), []).append(placement)
        # Sorted, placements go from few sockets and caches to many.
        spreads = resource in (CACHE, SOCKET)
        pairs = (pair for group in alike.values() for pair in combinations(group, 2))
        return sorted((late, early) if spreads else (early, late) for early, late in pairs)

    def completion(self, resource: str, measured: Collection[Placement]) -> list[Placement]:
        """The fewest runs that would give a first pair for this resource."""
        levels = (self.sockets, self.caches, self.ranks_per_cache)
        sockets, caches, ranks = (each | {_neighbour(each)} for each in levels)
        caches = self.caches if self.one_cache_per_socket else caches
        wider = Lattice(sockets, caches, ranks, self.one_cache_per_socket)
        needs = (
            [each for each in pair if each not in measured]
            for pair in self.pairs(resource) or wider.pairs(resource)
        )
        return min(needs, key=len, default=[])

    def _held_fixed(self, resource: str, placement: Placement) -> tuple[int, ...]:
        sockets, caches, ranks = placement
        if resource == CACHE:
            return sockets, caches * ranks
        if resource == NODE:
            return caches, ranks
        # Where a socket is one cache, moving onto it means moving onto that cache.
        per_cache = () if self.one_cache_per_socket else (ranks,)
        return (placement.ranks_per_node, *per_cache) if resource == SOCKET else per_cache


def _neighbour(counts: frozenset[int]) -> int:
    """Half the largest count, which the node surely has room for, or else twice as many."""
    most = max(counts)
    return most // 2 if most % 2 == 0 else 1 if most > 1 else 2
