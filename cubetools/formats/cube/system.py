"""The system tree. Most commands need only each location's rank and thread."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cubetools.arrays import Ints
from cubetools.formats.cube import markup
from cubetools.formats.cube.markup import NUMBER, Fragment, attributes, field, numbers
from cubetools.profile.calltree import parents_of
from cubetools.profile.locations import Locations
from cubetools.profile.system_tree import Dimension, Element, SystemNode, SystemTree, Topology

_ELEMENTS: tuple[Element, ...] = ("systemtreenode", "locationgroup", "location")
_NODE, _GROUP, _LOCATION = range(3)
# Each tag's kind and default type, and the attribute by which a coordinate names it.
_TAGS = {
    b"systemtreenode": (_NODE, "", b"stnId"),
    b"locationgroup": (_GROUP, "process", b"lgId"),
    b"location": (_LOCATION, "thread", b"locId"),
    # Cube syntax 4.0.
    b"machine": (_NODE, "machine", b"machId"),
    b"node": (_NODE, "node", b"nodeId"),
    b"process": (_GROUP, "process", b"lgId"),
    b"thread": (_LOCATION, "thread", b"locId"),
}
_OLD_REFERENCES = {b"procId": b"lgId", b"thrdId": b"locId"}
_OPENING = re.compile(rb"<(%b)\s+[Ii]d%b" % (b"|".join(_TAGS), NUMBER))
_CLOSING = re.compile(rb"</(?:%b)>" % b"|".join(_TAGS))
_COORDINATE = re.compile(rb"<coord\s+(\w+)%b\s*>([^<]*)" % NUMBER)
_RANK = re.compile(rb"<rank>\s*(\d{1,18})\s*</rank>")
_CREATOR = re.compile(rb'key="Creating location group"\s+value="([^"]*)"')
_ACCELERATOR = b"<type>accelerator</type>"
# CubeLib's cube_part marks the processes whose times it took out.
_VOID_PROCESS = b"&lt;VOID&gt;</name>"


class _Elements(NamedTuple):
    """Nodes, processes and locations, depth first."""

    ids: Ints
    parent: Ints
    form: Ints
    """An index into `forms`, since the threads of every process are described alike."""
    forms: list[tuple[bytes, bytes]]
    """A tag, and the text that follows it."""
    locations: Ints


def _scan(section: Fragment) -> _Elements:
    forms: dict[tuple[bytes, bytes], int] = {}

    def scan(chunk: bytes) -> Ints:
        parts = _OPENING.split(chunk)
        found = zip(parts[1::3], parts[3::3], strict=True)
        numbered = [forms.setdefault(each, len(forms)) for each in found]
        return np.array([numbers(parts[2::3]), numbered], np.int64)

    chunks = section.cut_at(b"<topologies")[0].chunks(b"<location")
    ids, form = np.hstack([scan(b""), *map(scan, chunks)])
    kind = np.array([_TAGS[tag][0] for tag, _ in forms], np.int8)[form]
    if _LOCATION not in kind:
        raise markup.nothing_recorded("location")
    closed = np.array([len(_CLOSING.findall(text)) for _, text in forms])
    parent = parents_of(markup.levels(closed[form], "nodes, processes and locations"))
    locations = np.flatnonzero(kind == _LOCATION)
    if (np.append(kind, _NODE)[parent] != np.where(kind == _LOCATION, _GROUP, _NODE)).any():
        raise ValueError("the system tree is not nested as nodes, processes and locations")
    if not markup.are_distinct(ids[locations]):
        raise ValueError("a location is defined twice")
    return _Elements(ids, parent, form, list(forms), locations)


@markup.remembering
def parse_locations(section: Fragment) -> Locations:
    ids, parent, form, forms, locations = _scan(section)
    groups, distinct = (np.flatnonzero(np.bincount(each[locations])) for each in (parent, form))
    group, which = groups.searchsorted(parent[locations]), distinct.searchsorted(form[locations])
    texts = [forms[at][1] for at in form[groups].tolist()]
    rank, is_void = _ranks(texts)[group], np.array([_VOID_PROCESS in text for text in texts])
    nodes = [_node(*forms[at]) for at in distinct.tolist()]
    is_cpu = np.array(["thread" in node.type.lower() for node in nodes])[which] & ~is_void[group]
    # Each process numbers its locations from 0, its CPU threads first.
    order, thread = np.lexsort((~is_cpu, rank)), np.empty_like(rank)
    thread[order] = np.arange(len(rank)) - rank[order].searchsorted(rank[order])
    by_id = ids[locations].argsort()
    rank, thread, threads = rank[by_id], thread[by_id], is_cpu[by_id].astype(np.int64)
    rank.flags.writeable = thread.flags.writeable = threads.flags.writeable = False
    names = np.array([node.name for node in nodes], object)[which[by_id]]
    return Locations(rank, thread, threads, tuple(names))


def _ranks(groups: list[bytes]) -> Ints:
    found = [_RANK.search(body) for body in groups]
    ranks = numbers([match[1] for match in found if match])
    if len(ranks) < len(groups):
        raise ValueError("a process lacks its rank")
    is_device = np.array([_ACCELERATOR in body for body in groups])
    if not is_device.any():
        return ranks
    # Score-P 8 numbers devices along with the processes, and names the process that has each.
    ranks = np.unique(ranks[~is_device]).searchsorted(ranks)
    by_name = {field(body, b"name"): rank for body, rank in zip(groups, ranks, strict=True)}
    for device in np.flatnonzero(is_device).tolist():
        creator = _CREATOR.search(groups[device])
        name = markup.plain(creator[1]) if creator else ""
        ranks[device] = by_name.get(name, max(ranks[device] - 1, 0))
    return ranks


def parse_system_tree(section: Fragment) -> SystemTree:
    ids, parent, form, forms, locations = _scan(section)
    alike = zip(*(_node(*each) for each in forms), strict=True)
    element, name, type, _, *rest = (np.array(each, object)[form] for each in alike)
    nodes = map(SystemNode, element, name, type, parent.tolist(), *rest)
    grids = section.cut_at(b"<topologies")[1].copy().split(b"<cart")[1:]
    references = np.array([_TAGS[tag][2] for tag, _ in forms], object)[form]
    keys = zip(references, ids.tolist(), strict=True) if grids else ()
    node_of = {key: at for at, key in enumerate(keys)}
    topologies = tuple(_topology(each, node_of) for each in grids)
    return SystemTree(tuple(nodes), locations[ids[locations].argsort()], topologies)


@lru_cache(maxsize=1024)
def _node(tag: bytes, text: bytes) -> SystemNode:
    (kind, default_type, _), rank = _TAGS[tag], field(text, b"rank")
    return SystemNode(
        element=_ELEMENTS[kind],
        name=field(text, b"name"),
        type=field(text, b"class") or field(text, b"type") or default_type,
        parent=-1,
        rank=int(rank) if rank else None,
        description=field(text, b"descr"),
        attributes=markup.key_values(text),
    )


def _topology(element: bytes, node_of: dict[tuple[bytes, int], int]) -> Topology:
    dimensions = tuple(
        Dimension(each.get(b"name", ""), int(each[b"size"]), each[b"periodic"].lower() == "true")
        for each in map(attributes, element.split(b"<dim")[1:])
    )
    found = _COORDINATE.findall(element)
    nodes = [node_of.get((_OLD_REFERENCES.get(key, key), int(at))) for key, at, _ in found]
    places = [text for _, _, text in found]
    if None in nodes or any(len(text.split()) != len(dimensions) for text in places):
        raise ValueError("a coordinate does not fit its topology or the system tree")
    coordinates = numbers(places).reshape(len(nodes), len(dimensions))
    name = attributes(element).get(b"name", "")
    return Topology(name, dimensions, np.array(nodes, np.int64), coordinates)
