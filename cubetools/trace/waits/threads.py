"""Waiting among the threads of a process: forks, joins, barriers and locks.

Threads share a clock, so times tell which fork or barrier is whose. Unlike counting, that also
holds in a trace that was cut, and where teams are not named.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints
from cubetools.profile.wait_metrics import LOCK_WAITS, ROW, TEAM_BARRIER
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, add_member, depend, location_of, new_group, wait
from cubetools.trace.waits.timelines import Timelines

_MANAGEMENT, _FORK = ROW["omp_management"], ROW["omp_fork"]
_EXPLICIT, _IMPLICIT = ROW["omp_ebarrier_wait"], ROW["omp_ibarrier_wait"]
_LAST_TASK = ROW["omp_last_task_wait"]
_CORES_DIFFER_S = 2e-7
"""By so much, a thread may seem to leave a barrier before the last has entered it."""


def find_thread_waits(graph: Graph, lines: Timelines) -> None:
    trace, rows, ranks = lines.trace, lines.team_steps, lines.profile.locations.rank
    is_named = np.array([len(each.members) > 1 for each in trace.communicators] + [False])
    slack = round(_CORES_DIFFER_S * trace.ticks_per_second)
    scratch = np.zeros((2, len(ranks)), np.int64)
    first_steps = lines.first_step[np.flatnonzero(np.diff(ranks, prepend=-1, append=-1))]
    for low, high in pairwise(np.unique(rows["step"].searchsorted(first_steps)).tolist()):
        own = rows[low:high]
        teams = np.where(is_named[own["team"]], own["team"], -1)
        for team in np.flatnonzero(np.bincount(teams + 1)) - 1:
            chosen = np.flatnonzero(teams == team)
            order = low + chosen[own["enter"][chosen].argsort(kind="stable")]
            _link_forks(graph, rows, order, scratch[0], trace.format == "paraver")
            _link_barriers(graph, rows, order, slack, scratch[1])
    if len(lines.locks):
        _link_locks(graph, lines, ranks)


@kernel
def _link_forks(graph: Graph, rows: Any, order: Ints, fork_of: Ints, waits_at_join: bool) -> None:
    """A worker's first step in a team is drawn back to the fork."""
    # A fork is named by its place in `order`, from 1. Its workers' ends form a linked list.
    joins, last_end, earlier_end = np.zeros((3, len(order) + 1), np.int32)
    fork = 0
    for row in order:
        fork_of[location_of(graph, rows[row].step)] = 0
    for at, row in enumerate(order):
        step = rows[row].step
        own, location = graph.steps[step], location_of(graph, step)
        if own.call == Call.FORK:
            fork = at + 1
        elif own.call == Call.JOIN:
            joins[fork] = step
        elif own.call == Call.WORKER_BEGIN:
            fork_of[location] = fork
            if fork:
                source = rows[order[fork - 1]].step
                depend(graph, step, source)
                earlier = max(own.enter - graph.steps[source].enter, 0)
                graph.times[own.first_time].ticks += earlier
                own.enter -= earlier
        elif own.call == Call.WORKER_END and fork_of[location]:
            earlier_end[at + 1], last_end[fork_of[location]] = last_end[fork_of[location]], at + 1
            fork_of[location] = 0
        if own.call == Call.FORK or own.call == Call.WORKER_BEGIN:
            graph.ticks[_MANAGEMENT, own.place] += own.leave - own.enter
            graph.ticks[_FORK, own.place] += own.leave - own.enter
    for fork in range(1, len(joins)):
        end, join = last_end[fork], joins[fork]
        if join:
            group = new_group(graph)
            add_member(graph, join)
            while end:
                add_member(graph, rows[order[end - 1]].step)
                end = earlier_end[end]
            _join(graph, group, waits_at_join)


@inlined
def _join(graph: Graph, number: int, is_barrier: bool) -> None:
    """Paraver does not show the barrier at a region's end, so there the join stands for it."""
    group = graph.groups[number]
    members = graph.members[group.first : group.first + group.size]
    group.is_team, last = True, members[0]
    for step in members:
        if graph.steps[step].enter > graph.steps[last].enter:
            last = step
    depend(graph, members[0], -number)
    joined = graph.steps[members[0]].leave
    for step in members:
        own = graph.steps[step]
        ticks = max(min(graph.steps[last].enter, joined) - own.enter, 0) if is_barrier else 0
        if wait(graph, step, last, ticks, TEAM_BARRIER, _IMPLICIT, True):
            depend(graph, step, last)
        graph.ticks[_MANAGEMENT, own.place] += max(joined - own.enter - ticks, 0)


@kernel
def _link_barriers(graph: Graph, rows: Any, order: Ints, slack: int, seen: Ints) -> None:
    """All enter one barrier before any enters the next, and before any leaves it."""
    # `seen` has for each location the barrier that it last entered: its first row, plus 1.
    members, count, first_leave = np.empty(len(seen), np.int32), 0, 0
    for row in order:
        own = rows[row]
        if not Call.BARRIER <= graph.steps[own.step].call <= Call.IMPLICIT_BARRIER:
            continue
        location = location_of(graph, own.step)
        if count and (seen[location] == members[0] + 1 or own.enter > first_leave + slack):
            _meet(graph, rows, members[:count])
            count = 0
        first_leave = min(first_leave, own.leave) if count else own.leave
        members[count], count = row, count + 1
        seen[location] = members[0] + 1
    _meet(graph, rows, members[:count])


@inlined
def _meet(graph: Graph, rows: Any, members: Int32s) -> None:
    """A thread that runs tasks in a barrier arrives when its last one ends."""
    if len(members) < 2:
        return
    group, first_leave = new_group(graph), graph.steps[rows[members[0]].step].leave
    graph.groups[group].is_team = True
    for row in members:
        add_member(graph, rows[row].step)
        first_leave = min(first_leave, graph.steps[rows[row].step].leave)
    last, needs_all = -1, True
    for row in members:
        step = rows[row].step
        # A thread that is slow to leave can run tasks that were created after the barrier.
        if rows[row].in_tasks and graph.steps[step].enter > first_leave:
            needs_all = False
        elif last < 0 or graph.steps[step].enter > graph.steps[last].enter:
            last = step
    last_entry = rows[members[-1]].enter
    for row in members:
        step = rows[row].step
        own = graph.steps[step]
        ticks = min(graph.steps[last].enter, own.leave) - own.enter
        depend(graph, step, -group if needs_all else last)
        wait(graph, step, last, ticks, TEAM_BARRIER, -1, True)
        before_entry = max(min(last_entry - rows[row].enter - rows[row].in_tasks, ticks), 0)
        graph.ticks[_EXPLICIT if own.call == Call.BARRIER else _IMPLICIT, own.place] += before_entry
        graph.ticks[_LAST_TASK, own.place] += max(ticks - before_entry, 0)


def _link_locks(graph: Graph, lines: Timelines, ranks: Ints) -> None:
    """The `bytes` of a lock's operation are the number of its acquisition."""
    location, _, _, lock, paradigm = lines.keys.T
    locks = np.unique(np.c_[ranks[location], lock, paradigm], axis=0, return_inverse=True)[1]
    turns = locks.ravel()[lines.locks["queue"]] << 32 | lines.locks["bytes"] & 0xFFFFFFFF
    order = turns.argsort(kind="stable")
    metrics = np.full(len(Call), -1)
    metrics[[Call.CRITICAL, Call.LOCK, Call.MUTEX]] = [ROW[name] for name in LOCK_WAITS]
    _hand_over(graph, lines.locks.take(order), turns[order], metrics)


@kernel
def _hand_over(graph: Graph, held: Any, turns: Ints, metrics: Ints) -> None:
    for at in range(1, len(held)):
        own, release = graph.steps[held[at].start], held[at - 1].end
        if turns[at] == turns[at - 1] + 1 and release >= 0 and metrics[own.call] >= 0:
            depend(graph, held[at].start, release)
            ticks = min(graph.steps[release].enter, own.leave) - own.enter
            graph.ticks[metrics[own.call], own.place] += max(ticks, 0)
