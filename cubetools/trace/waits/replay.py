"""Replays the run with some of its time changed, and with every dependence kept.

From the moment at which a step has all that it needs, it takes as long as it did. So with nothing
changed, the replay is the measured run.
"""

from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints, Mask
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, location_of, steps_at, times_of

_NEVER = -(2**62)


@kernel
def ticks_in(graph: Graph, is_chosen: Mask) -> Any:
    """For each step, its stretch's time in the chosen places."""
    ticks = np.zeros(len(graph.steps), np.float32)
    for step in range(len(ticks) - 1):
        total = 0.0
        for row in times_of(graph, step, step + 1):
            time = graph.times[np.uint32(row)]
            total += time.ticks if is_chosen[np.uint32(time.place)] else 0.0
        ticks[step] = total
    return ticks


@inlined
def _needed(graph: Graph, step: int, shift: Ints, of_groups: Ints) -> tuple[int, int]:
    """When the last step that it needs began: as measured, and with each moved by its `shift`.

    `of_groups` remembers both for each group.
    """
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
def replay(graph: Graph, order: Int32s, saved: Any, is_gone: Mask) -> Ints:
    """How far each step's entry moves if every stretch is shorter by what is `saved` in it.

    Where a place is gone, its waiting is part of what was saved, and a lock there is no obstacle.
    """
    shift = np.zeros(len(order), np.int64)
    of_groups = np.full((graph.counts[0].groups + 1, 2), _NEVER)
    for signed in order:
        step = np.uint32(signed)
        own, now, less = graph.steps[step], shift[step], np.int64(saved[step])
        if graph.first_edge[step]:
            measured, moved = _needed(graph, signed, shift, of_groups)
            ready = max(own.enter, min(measured, own.leave))
            # What a step seems to need after its end is a fault of the clocks.
            moved -= max(measured - ready, 0)
            if is_gone[own.place]:
                less -= ready - own.enter
                moved = _NEVER if Call.CRITICAL <= own.call <= Call.MUTEX else moved
            if own.call != Call.WORKER_BEGIN:
                moved = max(moved, own.enter + now)
            now = moved - ready
        if signed + 1 < graph.first_step[location_of(graph, signed) + 1]:
            shift[signed + 1] = now - less
    return shift


@kernel
def catch_up(graph: Graph, order: Int32s) -> Ints:
    """How far each step must move so that none ends before what it needs has begun."""
    shift = np.zeros(len(order), np.int64)
    of_groups = np.full((graph.counts[0].groups + 1, 2), _NEVER)
    for step in order:
        due = _needed(graph, step, shift, of_groups)[1]
        shift[step] = max(shift[step], due - graph.steps[step].leave)
        if step + 1 < graph.first_step[location_of(graph, step) + 1]:
            shift[step + 1] = shift[step]
    return shift


def saved_until(graph: Graph, shift: Ints, locations: Ints, tick: int) -> float:
    """The least that any of the locations has saved by a time, if only its calls are shorter."""
    first, last = graph.first_step[locations], graph.first_step[locations + 1] - 1
    step = steps_at(
        graph.steps["enter"], graph.first_step, locations, np.full(len(locations), tick)
    )
    step = np.maximum(step, first)
    enter, leave = graph.steps["enter"][step], graph.steps["leave"][step]
    done = np.clip((tick - enter) / np.maximum(leave - enter, 1), 0, 1)
    # A location that has ended waits for the others.
    idle = np.maximum(tick - graph.steps["enter"][last], 0)
    saved = idle - shift[step] - done * (shift[np.minimum(step + 1, last)] - shift[step])
    return float(saved.min(initial=np.inf))
