"""What each step needs of other locations, and how long it waited for whom.

An edge says that a step cannot end before another step has begun, or before all of a group have.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Int32s, Ints, int_record
from cubetools.profile.wait_metrics import TITLES
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import Records
from cubetools.trace.rows import count_below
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
_COUNTS = int_record("edges groups members violations violation_ticks")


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


def empty_graph(lines: Timelines, members: int) -> Graph:
    """For so many members of collectives. Room that is never used is never touched."""
    steps = len(lines.steps)
    members += len(lines.team_steps) + 2 * len(lines.first_step)
    return Graph(
        lines.steps,
        lines.times,
        lines.location,
        lines.first_step,
        counts=np.zeros(1, _COUNTS),
        first_edge=np.zeros(steps, np.int32),
        edges=np.zeros(2 * (len(lines.ends) + members) + len(lines.locks), _EDGE),
        groups=np.zeros(members + 1, _GROUP),
        members=np.zeros(members, np.int32),
        synchronised=np.zeros(steps, np.int32),
        completion=np.zeros(steps, np.float32),
        standard_waits=np.zeros(steps, WAIT),
        all_waits=np.zeros(steps, WAIT),
        ticks=np.zeros((len(TITLES), len(lines.location))),
    )


def meetings(graph: Graph, ranks: int) -> Int32s:
    """A row of steps for each collective that holds all ranks together, in their order."""
    groups = graph.groups[: graph.counts["groups"][0] + 1]
    firsts = groups["first"][groups["is_tight"] & (groups["size"] == ranks)]
    steps: Int32s = graph.members[firsts[:, None] + np.arange(ranks)]
    return steps[steps[:, 0].argsort()]


@kernel
def steps_at(enter: Ints, first_step: Ints, locations: Ints, times: Ints) -> Ints:
    """On each location, the last call that has begun by its time, or -1."""
    found = np.empty(len(times), np.int64)
    for at, location in enumerate(locations):
        # A location's first and last steps are no calls.
        first = first_step[location]
        begun = count_below(enter[first + 1 : max(first_step[location + 1] - 1, 0)], times[at] + 1)
        found[at] = first + begun if begun else -1
    return found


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

    A location runs until it needs a step that has not begun. That step's location then runs at
    least up to that goal, and so on, depth first.
    """
    locations = len(graph.first_step) - 1
    current, stops = graph.first_step[:-1].copy(), graph.first_step[1:]
    goal, needed_by = stops.copy(), np.full(locations, -1)
    pending, checked = np.zeros(locations, np.int32), np.zeros(graph.counts[0].groups + 1, np.int32)
    order, done = np.empty(len(graph.steps), np.int32), 0
    for root in range(locations):
        own, goal[root], needed_by[root] = root, stops[root], locations
        while own < locations:
            source = _first_missing(graph, own, current, pending, checked)
            other = location_of(graph, source) if source >= 0 else -1
            if source < 0 and current[own] < stops[own]:
                order[done], done = current[own], done + 1
                current[own] += 1
                pending[own] = graph.first_edge[current[own]] if current[own] < stops[own] else 0
            elif current[own] >= goal[own]:
                needed_by[own], own = -1, needed_by[own]
            elif needed_by[other] < 0:
                needed_by[other], goal[other], own = own, source, other
            else:
                # The step that ended first cannot have needed one that has yet to begin.
                first, at = other, own
                while at != other:
                    if graph.steps[current[at]].leave < graph.steps[current[first]].leave:
                        first = at
                    goal[at], at = 0, needed_by[at]
                step = current[first]
                graph.edges[pending[first]].source = step
                graph.standard_waits[step].ticks = graph.all_waits[step].ticks = 0
    return order


@inlined
def _first_missing(graph: Graph, own: int, current: Ints, pending: Int32s, checked: Int32s) -> int:
    """A step that a location needs and that has not begun, or -1.

    It goes on from the location's `pending` edge, and from a group's `checked` members.
    """
    while pending[own]:
        edge = graph.edges[pending[own]]
        group = graph.groups[max(-edge.source, 0)]
        while edge.source < 0 and checked[-edge.source] < group.size:
            member = graph.members[group.first + checked[-edge.source]]
            if current[location_of(graph, member)] < member:
                return int(member)
            checked[-edge.source] += 1
        if edge.source >= 0 and current[location_of(graph, edge.source)] < edge.source:
            return int(edge.source)
        pending[own] = edge.next
    return -1
