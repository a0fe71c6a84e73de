"""What each step needs of other locations, and how long it waited for whom.

An edge says that a step cannot end before another step has begun, or before all of a group have.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Int32s, Ints, int_record
from cubetools.profile.wait_metrics import TITLES
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import Records
from cubetools.trace.waits.timelines import Timelines

WAIT = np.dtype([("ticks", "f4"), ("cause", "i4"), ("kind", "u1")])
"""A step's longest wait, the step whose entry ended it, and its kind of delay."""
_EDGE = np.dtype([("source", "i4"), ("next", "i4")])
"""A source below 0 is a group, negated. Edges and groups count from 1, so that 0 is none."""
_GROUP = np.dtype(
    [
        *((name, "i4") for name in ("first", "size", "root")),
        *((name, "?") for name in ("is_standard", "is_tight", "is_team")),
    ]
)
"""Members meet only the `root`, if that step is not 0. In a tight group, each needs every other.

A standard one is known to Scalasca.
"""
_COUNTS = int_record("edges groups members violations violation_ticks incomplete")


class Graph(NamedTuple):
    steps: Records
    times: Records
    location: Int32s
    first_step: Ints
    """These four are those of `Timelines`."""
    counts: Records
    first_edge: Int32s
    edges: Records
    groups: Records
    members: Int32s
    synchronised: Int32s
    """By step, the collective in which it met others, as a group whose members are in order."""
    completion: Any
    """By step, the ticks for which it stayed there after the first had left."""
    standard_waits: Records
    all_waits: Records
    ticks: Floats
    """By metric and place."""


def empty_graph(lines: Timelines, messages: int) -> Graph:
    """Room that is never used is never touched."""
    steps, members = len(lines.steps), len(lines.details) + len(lines.team_steps)
    members += 2 * len(lines.first_step)
    return Graph(
        lines.steps,
        lines.times,
        lines.location,
        lines.first_step,
        counts=np.zeros(1, _COUNTS),
        first_edge=np.zeros(steps, np.int32),
        edges=np.zeros(3 * messages + 2 * members + 1, _EDGE),
        groups=np.zeros(members + 1, _GROUP),
        members=np.zeros(members, np.int32),
        synchronised=np.zeros(steps, np.int32),
        completion=np.zeros(steps, np.float32),
        standard_waits=np.zeros(steps, WAIT),
        all_waits=np.zeros(steps, WAIT),
        ticks=np.zeros((len(TITLES), len(lines.location))),
    )


@inlined
def location_of(graph: Graph, step: int) -> int:
    return int(graph.location[np.uint32(graph.steps[np.uint32(step)].place)])


@inlined
def times_of(graph: Graph, first: int, stop: int) -> range:
    """The rows of `times` from one step's entry to another's."""
    return range(graph.steps[np.uint32(first)].first_time, graph.steps[np.uint32(stop)].first_time)


@inlined
def depend(graph: Graph, step: int, source: int) -> None:
    counts = graph.counts[0]
    counts.edges += 1
    edge = graph.edges[counts.edges]
    edge.source, edge.next = source, graph.first_edge[step]
    graph.first_edge[step] = counts.edges


@inlined
def new_group(graph: Graph) -> int:
    counts = graph.counts[0]
    counts.groups += 1
    graph.groups[counts.groups].first = counts.members
    return int(counts.groups)


@inlined
def add_member(graph: Graph, step: int) -> None:
    """To the newest group."""
    counts = graph.counts[0]
    graph.members[counts.members] = step
    graph.groups[counts.groups].size += 1
    counts.members += 1


@inlined
def check_clocks(graph: Graph, cause: int, effect: int) -> None:
    if cause > effect:
        graph.counts[0].violations += 1
        graph.counts[0].violation_ticks += cause - effect


@inlined
def wait(
    graph: Graph, step: int, cause: int, ticks: int, kind: int, metric: int, is_standard: bool
) -> bool:
    """Only what exceeds the step's longest wait so far counts. Returns whether any does."""
    known = graph.all_waits[step]
    if np.float32(ticks) <= known.ticks:
        return False
    if metric >= 0:
        graph.ticks[metric, graph.steps[step].place] += ticks - np.float64(known.ticks)
    known.ticks, known.cause, known.kind = ticks, cause, kind
    if is_standard:
        known = graph.standard_waits[step]
        known.ticks, known.cause, known.kind = ticks, cause, kind
    return True


@kernel
def causal_order(graph: Graph) -> Int32s:
    """All steps, each after those that it needs. Wrong pairs can form a circle, which is cut.

    A location runs until it needs a step that has not begun, and sleeps there. A group does the
    same for its members, so that a collective costs no more than its size.
    """
    first_step, counts = graph.first_step, graph.counts[0]
    locations, edges = len(first_step) - 1, counts.edges + 1
    current, pending = first_step[:-1].copy(), np.zeros(locations, np.int32)
    checked = np.full(counts.groups + 1, -1, np.int32)
    # A sleeper is an edge or, after those, a group.
    at_step, at_group = np.zeros(len(graph.steps), np.int32), np.zeros(len(checked), np.int32)
    next_sleeper, owner = np.zeros(edges + len(checked), np.int32), np.zeros(edges, np.int32)
    awake, top = np.empty(locations + len(checked), np.int32), 0
    order, done = np.empty(len(graph.steps), np.int32), 0
    for location in range(locations):
        if current[location] < first_step[location + 1]:
            pending[location] = graph.first_edge[current[location]]
            awake[top], top = location, top + 1
    while done < len(order):
        if not top:
            awake[0], top = _cut_circle(graph, current, pending), 1
        top -= 1
        own = awake[top]
        if own < 0:
            group = graph.groups[-own]
            while checked[-own] < group.size:
                member = graph.members[group.first + checked[-own]]
                if current[location_of(graph, member)] < member:
                    next_sleeper[edges - own], at_step[member] = at_step[member], edges - own
                    break
                checked[-own] += 1
            else:
                top = _wake(at_group[-own], next_sleeper, owner, pending, awake, top)
            continue
        while True:
            edge = pending[own]
            if not edge:
                order[done], done = current[own], done + 1
                current[own] += 1
                if current[own] == first_step[own + 1]:
                    break
                pending[own] = graph.first_edge[current[own]]
                top = _wake(at_step[current[own]], next_sleeper, owner, pending, awake, top)
                continue
            source = graph.edges[edge].source
            if source >= 0 and current[location_of(graph, source)] < source:
                owner[edge], next_sleeper[edge], at_step[source] = own, at_step[source], edge
                break
            if source < 0 and checked[-source] < graph.groups[-source].size:
                owner[edge], next_sleeper[edge], at_group[-source] = own, at_group[-source], edge
                if checked[-source] < 0:
                    checked[-source], awake[top], top = 0, source, top + 1
                break
            pending[own] = graph.edges[edge].next
    return order


@inlined
def _wake(
    sleeper: int, next_sleeper: Int32s, owner: Int32s, pending: Int32s, awake: Int32s, top: int
) -> int:
    while sleeper:
        if sleeper >= len(owner):
            awake[top], top = len(owner) - sleeper, top + 1
        elif pending[owner[sleeper]] == sleeper:
            awake[top], top = owner[sleeper], top + 1
        sleeper = next_sleeper[sleeper]
    return top


@inlined
def _cut_circle(graph: Graph, current: Ints, pending: Int32s) -> int:
    """The sleeping step that ended first cannot have needed one that has yet to begin."""
    earliest, end = -1, 0
    for location, step in enumerate(current):
        if pending[location] and (earliest < 0 or graph.steps[step].leave < end):
            earliest, end = location, graph.steps[step].leave
    edge, step = graph.edges[pending[earliest]], current[earliest]
    edge.source, pending[earliest] = step, edge.next
    graph.standard_waits[step].ticks = graph.all_waits[step].ticks = 0
    return earliest
