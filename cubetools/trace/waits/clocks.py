"""Moves each process's clock so that nothing arrives before it was sent."""

from itertools import pairwise

import numpy as np

from cubetools.arrays import Ints
from cubetools.trace.waits.graph import Graph, causal_order, meetings
from cubetools.trace.waits.replay import catch_up

_MOST_MEETINGS = 512
_ROUNDS = 3


def correct_clocks(graph: Graph, ranks: Ints) -> int:
    """Changes the steps' times, and returns the widest gap between two clocks.

    Ranks leave a barrier together, which gives each clock's offset and drift. A clock that is still
    behind a message then jumps ahead. Times within a call and a stretch stay as they are.
    """
    order, enter, leave = causal_order(graph), graph.steps["enter"], graph.steps["leave"]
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
        shift = catch_up(graph, order)
        for at, own in enumerate(processes):
            main = slice(*graph.first_step[mains[at] : mains[at] + 2])
            if main.stop > main.start:
                beside = np.maximum(enter[main].searchsorted(enter[own], "right") - 1, 0)
                move(at, shift[main][beside])
    return int(np.ptp(moved))
