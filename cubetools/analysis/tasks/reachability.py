"""Two walks over the edges between constructs. Importing networkx would take longer."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

Edges = Iterable[tuple[int, int]]


def reachable_from_each(count: int, edges: Edges) -> list[set[int]]:
    """Where one or more edges lead, so a number reaches itself only if it lies on a cycle."""
    successors = _successors(edges)
    return [_walk(start, successors) for start in range(count)]


def origins_first(reached: Sequence[set[int]]) -> list[int]:
    """Each number after all that lead to it, but for those on a cycle with it."""
    return sorted(range(len(reached)), key=lambda at: -len(reached[at] | {at}))


def components(count: int, links: Edges) -> list[tuple[int, ...]]:
    """The numbers below `count`, in groups that links join in either direction."""
    neighbours = _successors(edge for link in links for edge in (link, link[::-1]))
    groups: list[tuple[int, ...]] = []
    placed: set[int] = set()
    for start in range(count):
        if start not in placed:
            groups.append(tuple(sorted({start} | _walk(start, neighbours))))
            placed.update(groups[-1])
    return groups


def sharing(sets: Iterable[Iterable[Hashable]]) -> list[tuple[int, int]]:
    """Enough links to join the positions of all sets that have a member in common."""
    first: dict[Hashable, int] = {}
    return [(at, first.setdefault(one, at)) for at, members in enumerate(sets) for one in members]


def _successors(edges: Edges) -> Mapping[int, set[int]]:
    successors = defaultdict(set)
    for origin, to in edges:
        successors[origin].add(to)
    return successors


def _walk(start: int, successors: Mapping[int, set[int]]) -> set[int]:
    found: set[int] = set()
    frontier = {start}
    while frontier := set().union(*(successors[origin] for origin in frontier)) - found:
        found |= frontier
    return found
