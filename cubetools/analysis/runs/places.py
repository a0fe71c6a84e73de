"""Where in the source a call path lies."""

from cubetools.profile.calltree import CallTree
from cubetools.results.description import Place

_MOST_CALLERS = 2


def place_of(tree: CallTree, node: int) -> Place:
    region, path = tree.region_of(node), tuple(tree.names[tree.path(node)].tolist())
    return Place(region.name, region.file if region.line else None, region.line or None, path)


def places_of(tree: CallTree, *nodes: int) -> tuple[Place, ...]:
    """The nodes, and the first one's nearest callers. Those without a line come last."""
    callers = [at for at in tree.path(nodes[0])[-2::-1] if tree.region_of(at).line]
    places = (place_of(tree, at) for at in dict.fromkeys((*nodes, *callers[:_MOST_CALLERS])))
    return tuple(sorted(places, key=lambda each: not each.line))
