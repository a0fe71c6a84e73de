"""Moves each process's clock so that nothing arrives before it was sent."""

from itertools import pairwise

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.runtime.kernels import kernel
from cubetools.trace.waits.graph import Graph, location_of
from cubetools.trace.waits.replay import for_groups, needed

_MOST_MEETINGS = 512
_ROUNDS = 3


def meetings(graph: Graph, ranks: int) -> Int32s:
    """A row of steps for each collective that holds all ranks together, in their order."""
    groups = graph.groups[: graph.counts["groups"][0] + 1]
    firsts = groups["first"][groups["is_tight"] & (groups["size"] == ranks)]
    steps: Int32s = graph.members[firsts[:, None] + np.arange(ranks)]
    return steps[steps[:, 0].argsort()]


def correct_clocks(graph: Graph, order: Int32s, ranks: Ints) -> int:
    """Changes the steps' times, and returns the widest gap between two clocks.

    Ranks leave a barrier together, which gives each clock's offset and drift. A clock that is still
    behind a message then jumps ahead. Times within a call and a stretch stay as they are.
    """
    enter, leave = graph.steps["enter"], graph.steps["leave"]
    mains = np.flatnonzero(np.diff(ranks, prepend=-1, append=-1))
    processes = [slice(*graph.first_step[list(each)]) for each in pairwise(mains)]
    moved = np.zeros(len(processes), np.int64)

    def move(process: int, ticks: Ints) -> None:
        enter[processes[process]] += ticks
        leave[processes[process]] += ticks
        moved[process] += ticks[len(ticks) // 2] if len(ticks) else 0

    met = meetings(graph, len(processes))
    met = met[graph.all_waits["ticks"][met].any(axis=1) | (leave[met] > enter[met]).all(axis=1)]
    if len(met):
        exits = leave[met[:: len(met) // _MOST_MEETINGS + 1]]
        start, span = exits.min(), leave.max() - enter.min()
        exits = exits - start
        behind = np.median(exits, axis=1, keepdims=True) - exits
        half = (len(exits) + 1) // 2
        early, late = (np.median(each, axis=0) for each in (exits[:half], exits[-half:]))
        before, after = (np.median(each, axis=0) for each in (behind[:half], behind[-half:]))
        # Meetings that lie close together tell no drift.
        is_spread = (late - early).min() > span / 4
        drift = (after - before) / (late - early) if is_spread else np.zeros(len(early))
        offset = before - drift * early if is_spread else np.median(behind, axis=0)
        for at, own in enumerate(processes):
            move(at, (offset[at] + drift[at] * (enter[own] - start)).astype(np.int64))
    for _ in range(_ROUNDS):
        shift = _catch_up(graph, order)
        for at, own in enumerate(processes):
            main = slice(*graph.first_step[mains[at] : mains[at] + 2])
            if main.stop > main.start:
                beside = np.maximum(enter[main].searchsorted(enter[own], "right") - 1, 0)
                move(at, shift[main][beside])
    return int(np.ptp(moved))


@kernel
def _catch_up(graph: Graph, order: Int32s) -> Ints:
    shift, of_groups = np.zeros(len(order), np.int64), for_groups(graph)
    for step in order:
        due = needed(graph, step, shift, of_groups)[1]
        shift[step] = max(shift[step], due - graph.steps[step].leave)
        if step + 1 < graph.first_step[location_of(graph, step) + 1]:
            shift[step + 1] = shift[step]
    return shift
