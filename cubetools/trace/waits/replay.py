"""Replays the run with some of its time changed, and with every dependence kept.

From the moment at which a step has all that it needs, it takes as long as it did. So with nothing
changed, the replay is the measured run.
"""

from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints, Mask
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, location_of, times_of
from cubetools.trace.waits.pairing import step_at

_NEVER = -(2**62)


@kernel
def ticks_in(graph: Graph, is_chosen: Mask) -> Any:
    """For each step, its stretch's time in the chosen places."""
    ticks = np.zeros(len(graph.steps), np.float32)
    for step in range(len(ticks) - 1):
        total = 0.0
        for row in times_of(graph, step, step + 1):
            time = graph.times[np.uint32(row)]
            total += time.ticks * is_chosen[np.uint32(time.place)]
        ticks[step] = total
    return ticks


@inlined
def needed(graph: Graph, step: int, shift: Ints, of_groups: Ints) -> tuple[int, int]:
    """When the last step that it needs began: as measured, and with each moved by its `shift`."""
    measured = moved = _NEVER
    edge = graph.first_edge[np.uint32(step)]
    while edge:
        source, edge = graph.edges[np.uint32(edge)].source, graph.edges[np.uint32(edge)].next
        if source >= 0:
            enter = graph.steps[np.uint32(source)].enter
            measured, moved = max(measured, enter), max(moved, enter + shift[np.uint32(source)])
            continue
        group, known = graph.groups[-source], of_groups[-source]
        if known[0] == _NEVER:
            for member in graph.members[group.first : group.first + group.size]:
                enter = graph.steps[member].enter
                known[0], known[1] = max(known[0], enter), max(known[1], enter + shift[member])
        measured, moved = max(measured, known[0]), max(moved, known[1])
    return measured, moved


@kernel
def for_groups(graph: Graph) -> Ints:
    """Room in which `needed` keeps what it has found."""
    return np.full((graph.counts[0].groups + 1, 2), _NEVER)


@kernel
def replay(graph: Graph, order: Int32s, saved: Any, is_gone: Mask) -> Ints:
    """How far each step's entry moves if every stretch is shorter by what is `saved` in it.

    Where a place is gone, its waiting is part of what was saved, and a lock there is no obstacle.
    """
    shift, of_groups = np.zeros(len(order), np.int64), for_groups(graph)
    for signed in order:
        step = np.uint32(signed)
        own, now, less = graph.steps[step], shift[step], np.int64(saved[step])
        if graph.first_edge[step]:
            measured, moved = needed(graph, signed, shift, of_groups)
            ready = max(own.enter, min(measured, own.leave))
            less -= (ready - own.enter) * is_gone[own.place]
            # What a step seems to need after its end is a fault of the clocks.
            moved -= max(measured - ready, 0)
            if is_gone[own.place] and Call.CRITICAL <= own.call <= Call.MUTEX:
                moved = _NEVER
            if own.call != Call.WORKER_BEGIN:
                moved = max(moved, own.enter + now)
            now = moved - ready
        if signed + 1 < graph.first_step[location_of(graph, signed) + 1]:
            shift[signed + 1] = now - less
    return shift


@kernel
def saved_until(graph: Graph, shift: Ints, locations: Ints, tick: int) -> float:
    """The least that any of the locations has saved by a time, if only its calls are shorter."""
    least = np.inf
    for location in locations:
        last = graph.first_step[location + 1] - 1
        step = max(
            step_at(graph.steps, graph.first_step, location, tick), graph.first_step[location]
        )
        own = graph.steps[step]
        done = min(max((tick - own.enter) / max(own.leave - own.enter, 1), 0.0), 1.0)
        # A location that has ended waits for the others.
        idle = max(tick - graph.steps[last].enter, 0)
        least = min(least, idle - shift[step] - done * (shift[min(step + 1, last)] - shift[step]))
    return float(least)
