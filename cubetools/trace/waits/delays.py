"""Charges each wait to the call paths that delayed the other side, through chains of waiting.

Since the two last met, the late one spent more time than the waiter in some call paths, and waited
itself. The wait is shared out over both, and the second part is passed on to those earlier waits.
"""

from typing import Any, NamedTuple

import numpy as np

from cubetools.arrays import Floats, Int32s, Ints
from cubetools.profile import wait_metrics as names
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import PathTable, child
from cubetools.trace.rows import count_below
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, location_of, times_of

_KINDS = len(names.DELAYS)
_ROUNDED = 1 + 2**-22
"""Times have single precision, and what rounding leaves of one must not get a cost."""
_SINCE = np.dtype([(name, "i4") for name in ("waiter", "causer", "wait", "passed_on")])
"""The steps at which two locations last met, and the one that waited for a message there, or -1.

No cost is passed on to a step before the last.
"""


class _Sums(NamedTuple):
    """One side's time by call path."""

    ticks: Floats
    place: Int32s
    """-1 for a path that is not listed."""
    listed: Int32s


def delay_costs(
    graph: Graph, order: Int32s, idlers: Ints, path: Int32s, compared: Int32s, is_standard: bool
) -> Floats:
    """Short-term and then long-term costs, by kind and place. Without `is_standard`, one kind.

    `idlers` are, for each location, the threads that idle while it is outside parallel regions.
    Places are told apart by their `path` as Scalasca does, or else by `compared`.
    """
    waits, path_of = (graph.standard_waits, path) if is_standard else (graph.all_waits, compared)
    waiters = order[((waits["ticks"] > 0) | (waits["cause"] > 0))[order]]
    pairs = PathTable.empty(0).with_room(min(len(waiters), len(graph.first_step) ** 2))
    since = _last_meetings(graph, waits, order, len(waiters), pairs, is_standard)
    del pairs
    if is_standard:
        _lose_like_scalasca(waits, waiters, since)
    kinds = _KINDS if is_standard else 1
    costs = np.zeros((2 * kinds, len(path_of)))
    inherited = np.zeros((kinds, len(waits)), np.float32)
    if idlers.any():
        _charge_idling(graph, waits, idlers, costs[kinds - 1], inherited[-1])
    paths = path_of.max() + 1
    late, early = (_Sums(np.zeros(paths), *np.full((2, paths), -1, np.int32)) for _ in range(2))
    _charge(graph, waits, waiters, since, path_of, late, early, inherited, costs)
    return costs


@inlined
def _member_on(graph: Graph, group: int, location: int) -> int:
    """The step with which a location took part in a collective, or -1."""
    own = graph.groups[group]
    members: Any = graph.members[own.first : own.first + own.size]
    step = members[min(count_below(members, graph.first_step[location]), own.size - 1)]
    is_member = location_of(graph, step) == location and graph.synchronised[step] == group
    return int(step) if is_member else -1


@inlined
def _last_team_step(graph: Graph, step: int) -> int:
    for earlier in range(step - 1, graph.first_step[location_of(graph, step)], -1):
        call = graph.steps[earlier].call
        if call >= Call.BARRIER and call != Call.JOIN and call != Call.WORKER_END:
            return earlier
    return -1


@inlined
def _meet_in_collective(graph: Graph, met: Any, step: int, cause: int, before: Int32s) -> None:
    """Looks back from the waiter's last collective for a meeting that is later than `met`."""
    while step > max(met.waiter, 0):
        theirs = _member_on(graph, graph.synchronised[step], location_of(graph, cause))
        root = graph.groups[graph.synchronised[step]].root
        if 0 <= theirs < cause and (not root or root in (np.int64(step), theirs)):
            met.waiter, met.causer, met.wait = step, theirs, -1
        step = before[step]


@kernel
def _last_meetings(
    graph: Graph, waits: Any, order: Int32s, waiters: int, pairs: PathTable, is_standard: bool
) -> Any:
    """`pairs` numbers the pairs of locations."""
    since, last_wait = np.empty(waiters, _SINCE), np.zeros(len(pairs.paths), np.int32)
    last_collective = np.zeros(len(graph.first_step), np.int32)
    before, count = np.zeros(len(order), np.int32), 0
    for step in order:
        own, group = location_of(graph, step), graph.synchronised[step]
        if waits[step].ticks or waits[step].cause:
            cause, met = waits[step].cause, since[count]
            other = location_of(graph, cause)
            pair = child(pairs, min(own, other), max(own, other), 0)
            earlier = last_wait[pair]
            met.waiter = met.causer = met.wait = met.passed_on = -1
            if waits[step].kind == names.TEAM_BARRIER:
                met.waiter, met.causer = _last_team_step(graph, step), _last_team_step(graph, cause)
            else:
                if earlier:
                    ends = earlier, waits[earlier].cause
                    is_own = location_of(graph, earlier) == own
                    met.waiter, met.causer = ends if is_own else ends[::-1]
                    met.wait = earlier
                _meet_in_collective(graph, met, last_collective[own], cause, before)
            if waits[step].kind <= names.LATE_RECEIVER:
                last_wait[pair] = step
            count += 1
        if group and (graph.groups[group].is_standard or not is_standard):
            before[step], last_collective[own] = last_collective[own], step
    return since


@inlined
def _is_send(waits: Any, met: int, wait: int) -> bool:
    """Whether a step met the other by a send. In MPI_Sendrecv, its own wait comes after that."""
    return bool(wait >= 0 and wait != met and waits[wait].kind == names.LATE_SENDER)


@kernel
def _lose_like_scalasca(waits: Any, waiters: Int32s, since: Any) -> None:
    """In a collective, it passes a member's cost on only from the next member's last meeting on.

    The member whose meeting with the late one is the oldest loses nothing.
    """
    # A step counts as two events, since a send in it comes before its own wait.
    oldest, is_last_until = np.zeros(len(waits), np.int32), np.zeros(2 * len(waits), np.int32)
    for is_marked in (False, True):
        for at, step in enumerate(waiters):
            if not names.BARRIER <= waits[step].kind <= names.N_TO_ONE:
                continue
            met, cause = since[at], waits[step].cause
            event = 2 * max(met.causer, 0) + (not _is_send(waits, met.causer, met.wait))
            if not is_marked:
                oldest[cause] = min(oldest[cause], event - 2 * cause)
                is_last_until[event] = max(is_last_until[event], cause)
            elif event - 2 * cause > oldest[cause] and waits[step].ticks:
                event += 1
                while event < 2 * cause and is_last_until[event] < cause:
                    event += 1
                met.passed_on = event // 2


@inlined
def _after_partner(graph: Graph, wait: Any, waiter: int, step: int) -> float:
    """How long after the other end of a message a step ended. Scalasca has it so for a sender."""
    ticks = float(graph.steps[waiter].leave - graph.steps[wait.cause].leave)
    if step != waiter:
        return max(-ticks, 0.0)
    return min(ticks, 0.0) if wait.kind == names.LATE_RECEIVER else max(ticks, 0.0)


@inlined
def _sum_up(
    graph: Graph, waits: Any, path_of: Int32s, met: int, wait: int, stop: int, sums: _Sums
) -> tuple[int, int, float]:
    """Time less waiting, from a meeting to a step.

    Returns how many paths are listed, the first step whose wait lies between, and their total.
    """
    first, count = met if met >= 0 else graph.first_step[location_of(graph, stop)], 0
    for row in times_of(graph, first, stop):
        time = graph.times[np.uint32(row)]
        path = np.uint32(path_of[np.uint32(time.place)])
        if sums.place[path] < 0:
            sums.listed[count], sums.place[path], sums.ticks[path] = path, time.place, 0
            count += 1
        sums.ticks[path] += time.ticks
    first_wait, waited = first + (not _is_send(waits, met, wait)), 0.0
    for step in range(first_wait, stop):
        ticks = waits[np.uint32(step)].ticks
        if ticks:
            sums.ticks[path_of[graph.steps[step].place]] -= ticks
            waited += ticks
    own = graph.steps[first]
    if met >= 0 and own.call < Call.FORK:
        # Of the meeting itself, only what followed the other's leaving counts.
        after = float(graph.completion[met])
        if wait >= 0:
            after = _after_partner(graph, waits[wait], wait, met)
        path = path_of[own.place]
        sums.ticks[path] = max(sums.ticks[path], 0.0) - (own.leave - own.enter) * _ROUNDED + after
    return count, first_wait, waited


@kernel
def _charge(
    graph: Graph,
    waits: Any,
    waiters: Int32s,
    since: Any,
    path_of: Int32s,
    late: _Sums,
    early: _Sums,
    inherited: Any,
    costs: Floats,
) -> None:
    kinds = len(inherited)
    for at in range(len(waiters) - 1, -1, -1):
        step, met = waiters[at], since[at]
        own = waits[step]
        if own.kind >= kinds > 1 or not own.ticks:
            continue
        others = _sum_up(graph, waits, path_of, met.waiter, met.wait, step, early)[0]
        count, first, waited = _sum_up(graph, waits, path_of, met.causer, met.wait, own.cause, late)
        first = max(first, met.passed_on)
        total = waited
        for path in late.listed[:count]:
            theirs = max(early.ticks[path], 0.0) if early.place[path] >= 0 else 0.0
            late.ticks[path] = max(late.ticks[path] - theirs, 0.0)
            total += late.ticks[path]
        own_kind = min(own.kind, kinds - 1)
        for kind in range(kinds if total > 0 else 0):
            short = own.ticks / total if kind == own_kind else 0.0
            short = min(short, 1.0) if own.kind <= names.LATE_RECEIVER else short
            long = inherited[kind, step] / total
            if not short + long:
                continue
            for path in late.listed[:count]:
                costs[kind, late.place[path]] += short * late.ticks[path]
                costs[kinds + kind, late.place[path]] += long * late.ticks[path]
            for earlier in range(first, own.cause if waited else 0):
                ticks = waits[np.uint32(earlier)].ticks
                if ticks:
                    inherited[kind, earlier] += (short + long) * ticks
        for path in late.listed[:count]:
            late.place[path] = -1
        for path in early.listed[:others]:
            early.place[path] = -1


@kernel
def _charge_idling(graph: Graph, waits: Any, idlers: Ints, costs: Floats, inherited: Any) -> None:
    """Outside parallel regions, each tick of a main thread costs one of each worker."""
    for location, others in enumerate(idlers):
        depth = 0
        for step in range(graph.first_step[location], graph.first_step[location + 1] - 1):
            own = graph.steps[step]
            if own.call == Call.FORK or own.call == Call.JOIN:
                depth = depth + 1 if own.call == Call.FORK else max(depth - 1, 0)
            if depth or not others:
                continue
            for row in times_of(graph, step, step + 1):
                costs[graph.times[row].place] += others * graph.times[row].ticks
            is_join = own.call == Call.JOIN
            costs[own.place] -= others * (own.leave - own.enter if is_join else waits[step].ticks)
            inherited[step] = others * waits[step].ticks
