"""A trace's hosts and topologies. Few commands need them, so they are read on demand."""

from collections import defaultdict
from typing import Any

import numpy as np

from cubetools.formats.faults import damaged
from cubetools.formats.otf2.definitions import Dump, communicators_of, dump_of
from cubetools.model.trace import Trace
from cubetools.profile.system_tree import Dimension, SystemNode, SystemTree, Topology


def read_system_tree(trace: Trace) -> SystemTree:
    dump = dump_of(
        trace.source.path,
        SystemTreeNode="id name type parent",
        CartDimension="id name size periodic",
        CartTopology="id name communicator dimensions",
        CartCoordinate="topology rank coordinates",
    )
    try:
        return _system_tree(trace, dump, defaultdict(str, dump["String"]))
    except (LookupError, ValueError) as error:
        cause = "its hosts or topologies are not whole"
        raise damaged(trace.path.with_suffix(".def"), cause) from error


def _system_tree(trace: Trace, dump: Dump, strings: dict[int, str]) -> SystemTree:
    hosts = {each.id: each for each in dump["SystemTreeNode"]}
    host_of = {each.id: each.host for each in dump["LocationGroup"]}
    group_of = {each.id: each.group for each in dump["Location"]}
    names = {each.id: strings[each.name] for each in dump["LocationGroup"]}
    # Each node has its path as key, and sorting those puts them depth first.
    found: dict[tuple[tuple[int, int], ...], tuple[Any, ...]] = {}
    paths = []
    for at, location in enumerate(trace.locations):
        # A process's devices and counters follow its first thread, and stay in its group.
        if not at or location.rank != trace.locations[at - 1].rank:
            group, chain = group_of[location.id], list[int]()
            while (host := hosts[chain[-1]].parent if chain else host_of.get(group, -1)) in hosts:
                if host in chain:
                    raise ValueError
                chain.append(host)
            path = tuple((1, host) for host in reversed(chain)) or ((1, -1),)
            for level, (_, host) in enumerate(path, 1):
                name, type = (strings[each] for each in hosts.get(host, [-1] * 3)[1:3])
                found[path[:level]] = "systemtreenode", f"{type} {name}", type, None
            path += ((0, location.rank),)
            found[path] = "locationgroup", names.get(group, ""), "process", location.rank
        paths.append((*path, (0, at)))
        type = "thread" if location.type == "cpu" else location.type
        found[paths[-1]] = "location", location.name, type, location.thread
    number = {path: at for at, path in enumerate(sorted(found))}
    nodes = [
        SystemNode(element, name, type, number.get(path[:-1], -1), rank, "", {})
        for path, (element, name, type, rank) in sorted(found.items())
    ]
    columns = np.array([number[path] for path in paths])

    communicators = communicators_of(dump, trace.locations)
    dimensions = {
        ref: Dimension(strings[name], size, periodic == "TRUE")
        for ref, name, size, periodic in dump["CartDimension"]
    }
    places = defaultdict(list)
    for ref, rank, coordinates in dump["CartCoordinate"]:
        places[ref].append([rank, *coordinates])
    topologies = []
    for ref, name, communicator, own in dump["CartTopology"]:
        if members := list(communicators[communicator].members):
            rows = np.array(places[ref], np.int64).reshape(len(places[ref]), 1 + len(own))
            grid = tuple(dimensions[each] for each in own)
            topologies.append(
                Topology(strings[name], grid, columns[members][rows[:, 0]], rows[:, 1:])
            )
    return SystemTree(tuple(nodes), columns, tuple(topologies))
