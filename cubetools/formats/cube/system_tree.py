"""The whole system tree and its topologies. Few commands need them, so they are read on demand."""

import re
from functools import lru_cache

import numpy as np

from cubetools.formats.cube.anchor import system_section, translating_errors
from cubetools.formats.cube.archive import Archive
from cubetools.formats.cube.markup import NUMBER, attributes, field, key_values, numbers
from cubetools.profile.system_tree import Dimension, Element, SystemNode, SystemTree, Topology

# For each tag: what it is, the attribute by which a coordinate names it, and its default type.
_TAGS: dict[bytes, tuple[Element, bytes, str]] = {
    b"systemtreenode": ("systemtreenode", b"stnId", ""),
    b"locationgroup": ("locationgroup", b"lgId", "process"),
    b"location": ("location", b"locId", "thread"),
    b"machine": ("systemtreenode", b"machId", "machine"),
    b"node": ("systemtreenode", b"nodeId", "node"),
    b"process": ("locationgroup", b"lgId", "process"),
    b"thread": ("location", b"locId", "thread"),
}
_OLD_REFERENCES = {b"procId": b"lgId", b"thrdId": b"locId"}
_PARENTS = {
    "systemtreenode": (None, "systemtreenode"),
    "locationgroup": ("systemtreenode",),
    "location": ("locationgroup",),
}
_NAMES = b"|".join(_TAGS)
_OPENING_OR_CLOSING = re.compile(rb"<(?:(%b)\s+[Ii]d%b|/(?:%b)>)" % (_NAMES, NUMBER, _NAMES))
_COORDINATE = re.compile(rb"<coord\s+(\w+)%b\s*>([^<]*)" % NUMBER)

NodeByReference = dict[tuple[bytes, int], int]


def read_system_tree(archive: Archive) -> SystemTree:
    with translating_errors(archive):
        tree, topologies = system_section(archive).cut_at(b"<topologies")
        nodes, node_of = _nodes(tree.copy())
        columns = [node_of[key] for key in sorted(node_of) if key[0] == b"locId"]
        grids = (_topology(each, node_of) for each in topologies.copy().split(b"<cart")[1:])
        return SystemTree(tuple(nodes), np.array(columns, np.int64), tuple(grids))


def _nodes(text: bytes) -> tuple[list[SystemNode], NodeByReference]:
    nodes: list[SystemNode] = []
    node_of: NodeByReference = {}
    current = -1
    # The threads of every process are described alike.
    described = lru_cache(maxsize=4096)(_node)
    parts = _OPENING_OR_CLOSING.split(text)
    for tag, number, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        enclosing = nodes[current].element if current >= 0 else None
        if enclosing and not tag:
            current = nodes[current].parent
            continue
        if not tag or enclosing not in _PARENTS[_TAGS[tag][0]]:
            raise ValueError("the system tree is not nested as nodes, processes and locations")
        nodes.append(described(tag, body)._replace(parent=current))
        current = node_of[_TAGS[tag][1], int(number)] = len(nodes) - 1
    return nodes, node_of


def _node(tag: bytes, body: bytes) -> SystemNode:
    element, _, default_type = _TAGS[tag]
    rank = field(body, b"rank")
    return SystemNode(
        element=element,
        name=field(body, b"name"),
        type=field(body, b"class") or field(body, b"type") or default_type,
        parent=-1,
        rank=int(rank) if rank else None,
        description=field(body, b"descr"),
        attributes=key_values(body),
    )


def _topology(element: bytes, node_of: NodeByReference) -> Topology:
    dimensions = tuple(
        Dimension(each.get(b"name", ""), int(each[b"size"]), each[b"periodic"].lower() == "true")
        for each in map(attributes, element.split(b"<dim")[1:])
    )
    nodes, coordinates = [], []
    for reference, number, text in _COORDINATE.findall(element):
        node = node_of.get((_OLD_REFERENCES.get(reference, reference), int(number)))
        if node is None or len(text.split()) != len(dimensions):
            raise ValueError("a coordinate does not fit its topology or the system tree")
        nodes.append(node)
        coordinates.append(numbers(text.split()))
    places = np.array(coordinates, np.int64).reshape(len(nodes), len(dimensions))
    name = attributes(element).get(b"name", "")
    return Topology(name, dimensions, np.array(nodes, np.int64), places)
