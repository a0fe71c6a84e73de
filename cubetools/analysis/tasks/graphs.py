"""Two walks over the few edges between constructs. Importing networkx would take longer."""

from collections.abc import Collection


def reachable(start: int, edges: Collection[tuple[int, int]]) -> set[int]:
    """Where one or more edges lead, so `start` is among them only if it lies on a cycle."""
    found: set[int] = set()
    frontier = {start}
    while frontier := {to for origin, to in edges if origin in frontier} - found:
        found |= frontier
    return found


def components(count: int, links: Collection[tuple[int, int]]) -> list[tuple[int, ...]]:
    """The numbers below `count`, in groups that links join in either direction."""
    both_ways = {*links, *((to, origin) for origin, to in links)}
    groups: list[tuple[int, ...]] = []
    placed: set[int] = set()
    for start in range(count):
        if start not in placed:
            groups.append(tuple(sorted({start} | reachable(start, both_ways))))
            placed.update(groups[-1])
    return groups
