"""The chain of work that decided the run's length, and how far it exceeds the average."""

import numpy as np

from cubetools.arrays import Floats, Int32s
from cubetools.profile.profile import Profile
from cubetools.runtime.kernels import kernel
from cubetools.trace.roles import FORK_AND_JOIN_NAME
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, location_of, times_of


@kernel
def walk_back(graph: Graph, step: int, ticks: Floats) -> Int32s:
    """From a step's entry to MPI_Init, changing at each wait to whoever ended it.

    Returns the steps at whose entry it began, changed over and ended.
    """
    turns, count = np.empty(len(graph.steps) + 2, np.int32), 1
    turns[0] = step
    for _ in range(len(graph.steps)):
        if step == graph.first_step[location_of(graph, step)]:
            break
        step -= 1
        own, waited = graph.steps[step], graph.standard_waits[step]
        for row in times_of(graph, step, step + 1):
            ticks[graph.times[row].place] += graph.times[row].ticks
        if own.call == Call.INIT:
            break
        if waited.ticks:
            ticks[own.place] -= min(waited.ticks, graph.times[own.first_time].ticks)
            step = waited.cause
        elif own.call == Call.WORKER_BEGIN and graph.first_edge[step]:
            step = graph.edges[graph.first_edge[step]].source
        else:
            continue
        turns[count], count = step, count + 1
    turns[count] = step
    return turns[: count + 1].copy()


@kernel
def own_ticks(graph: Graph) -> tuple[Floats, Floats]:
    """By place: all time, and as Scalasca weighs it, without waits or a worker's last barrier."""
    whole, busy = np.zeros(len(graph.location)), np.zeros(len(graph.location))
    for step in range(len(graph.steps) - 1):
        own = graph.steps[step]
        counts = own.call != Call.WORKER_END and graph.steps[step + 1].call != Call.WORKER_END
        for row in times_of(graph, step, step + 1):
            time = graph.times[np.uint32(row)]
            whole[np.uint32(time.place)] += time.ticks
            busy[np.uint32(time.place)] += time.ticks if counts else 0.0
        busy[np.uint32(own.place)] -= graph.standard_waits[step].ticks
    return whole, np.maximum(busy, 0)


def imbalance_impact(critical: Floats, busy: Floats, path: Int32s, location: Int32s) -> Floats:
    """Spreads each location's lost time over the paths where it did less than the critical path.

    All four are by place.
    """
    by_path = np.bincount(path, critical)
    shared = np.minimum(by_path[path], busy)
    lost, excess = (by_path.sum() - np.bincount(location, each) for each in (busy, shared))
    is_used = (excess > 0) & (np.bincount(location) > 0)
    scale = np.divide(lost, excess, out=np.zeros(len(lost)), where=is_used)
    costs = by_path * scale.sum() - np.bincount(path, shared * scale[location])
    each = np.divide(costs, by_path, out=np.zeros(len(costs)), where=by_path > 0)
    impact: Floats = np.maximum(critical * each[path], 0)
    return impact


def imbalance(profile: Profile, critical: Floats, waited: Floats, path: Int32s) -> Floats:
    """By place, the time on the critical path that the average location lacks.

    Waiting, forks and joins are no part of the average. A path is a node plus 1.
    """
    tree = profile.tree
    own, lost = (np.bincount(path, each, len(tree) + 1)[1:] for each in (critical, waited))
    busy = np.where(tree.names == FORK_AND_JOIN_NAME, 0, profile.times.exclusive - lost)
    on_path = tree.accumulate(own.astype(float))
    average = tree.accumulate(busy) / len(profile.locations)
    shares = np.divide(on_path - average, on_path, out=np.zeros(len(busy)), where=on_path > 0)
    return np.asarray(critical * np.append(0, np.maximum(shares, 0))[path])
