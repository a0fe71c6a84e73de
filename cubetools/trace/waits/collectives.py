"""Waiting in collective calls, and in MPI_Init and MPI_Finalize."""

from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints, int_record
from cubetools.model.trace import ROOT_IS_SELF, Kind
from cubetools.profile import wait_metrics as names
from cubetools.profile.wait_metrics import ROW
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import Records
from cubetools.trace.waits.calls import N_TO_N_PATTERNS, Call, patterns
from cubetools.trace.waits.graph import Graph, add_member, check_clocks, depend, new_group, wait
from cubetools.trace.waits.timelines import Timelines

_MEMBER = int_record("start end begin finish gives takes is_root position")
_ALL, _FROM_ROOT, _TO_ROOT, _SCAN = range(4)
_INIT, _FINALIZE, _NEIGHBOURS, _OTHER = range(252, 256)
_NEVER = 2**62
_NONBLOCKING = ROW["mpi_wait_nonblocking_collective"]


def _rules() -> Records:
    """By pattern. In a loose one, a member may leave before others come, and not have waited."""
    rules = np.zeros(256, int_record("shape kind metric completion is_standard is_loose is_empty"))

    def rule(which: Any, shape: int, kind: int, metric: str, completion: str = "") -> None:
        is_further = metric in names.FURTHER_WAITS
        rows = ROW.get(metric, -1), ROW.get(completion, -1)
        rules[which] = shape, kind, *rows, not is_further and shape != _SCAN, is_further, 0

    rule(slice(None), _ALL, names.N_TO_N, "mpi_wait_communicator")
    rule(patterns("barrier"), _ALL, names.BARRIER, "mpi_barrier_wait", "mpi_barrier_completion")
    rule(N_TO_N_PATTERNS, _ALL, names.N_TO_N, "mpi_wait_nxn", "mpi_nxn_completion")
    rule(patterns("alltoallv alltoallw"), _ALL, names.N_TO_N, "mpi_wait_alltoallv")
    rule(patterns("bcast scatter scatterv"), _FROM_ROOT, names.ONE_TO_N, "mpi_latebroadcast")
    rule(patterns("reduce gather gatherv"), _TO_ROOT, names.N_TO_ONE, "mpi_earlyreduce")
    rule(patterns("scan exscan"), _SCAN, names.N_TO_ONE, "mpi_earlyscan")
    rule(_NEIGHBOURS, _ALL, names.N_TO_N, "mpi_wait_neighbourhood")
    rule(_INIT, _ALL, names.BARRIER, "", "mpi_init_completion")
    rule(_FINALIZE, _ALL, names.FINALIZE, "mpi_finalize_wait")
    rules["is_empty"] = rules["metric"] == ROW["mpi_wait_communicator"]
    rules["is_empty"][[*patterns("barrier"), _INIT, _FINALIZE]] = 1
    return rules


_RULES = _rules()


def find_collective_waits(graph: Graph, lines: Timelines, numbers: Int32s) -> None:
    calls = lines.steps["call"]
    for call, pattern in ((Call.INIT, _INIT), (Call.FINALIZE, _FINALIZE)):
        steps = np.flatnonzero(calls == call)
        steps = steps[np.unique(lines.location[lines.steps["place"][steps]], return_index=True)[1]]
        members = np.ones(len(steps), _MEMBER)
        members["start"] = members["end"] = steps
        members["begin"], members["finish"] = (lines.steps[at][steps] for at in ("enter", "leave"))
        _settle(graph, members, _RULES, pattern)
    _settle_all(graph, lines.operations, lines.details, numbers, _positions(lines), _RULES)


def _positions(lines: Timelines) -> Ints:
    """For each queue, its rank in the communicator, or -1 in one that has two sides."""
    location, kind, communicator = lines.keys[:, :3].T
    ranks = np.array([each.rank for each in lines.trace.locations])
    positions = np.full(len(kind), -1)
    known: dict[int, dict[int, int]] = {}
    for queue in np.flatnonzero((kind == Kind.COLLECTIVE) & (communicator >= 0)).tolist():
        if (index := int(communicator[queue])) not in known:
            defined = lines.trace.communicators[index]
            members = [] if defined.remote else ranks[list(defined.members)].tolist()
            known[index] = {rank: at for at, rank in enumerate(members)}
        positions[queue] = known[index].get(ranks[location[queue]], -1)
    return positions


@kernel
def _settle_all(
    graph: Graph, operations: Any, details: Any, numbers: Int32s, positions: Ints, rules: Any
) -> None:
    most = 0
    for number in numbers:
        most = max(most, number)
    # Each collective's members form a list, in the order of their locations.
    first, following = np.zeros(most + 1, np.int32), np.empty(len(numbers), np.int32)
    for row in range(len(numbers) - 1, -1, -1):
        if numbers[row] >= 0:
            following[row], first[numbers[row]] = first[numbers[row]] - 1, row + 1
    members = np.empty(len(graph.first_step), _MEMBER)
    for head, number in enumerate(numbers):
        if number < 0 or first[number] != head + 1:
            continue
        row, count, pattern, is_sound = head, 0, details[head].pattern, True
        while row >= 0:
            detail, member = details[row], members[count]
            own = operations[row]
            member.start, member.end, member.position = own.start, own.end, positions[own.queue]
            member.begin = graph.steps[own.start].enter + np.int64(own.lag)
            member.finish = graph.steps[own.start].enter + detail.end_lag
            member.gives = detail.sends or rules[pattern].is_empty
            member.takes = detail.receives or rules[pattern].is_empty
            member.is_root = detail.number == member.position or detail.number == ROOT_IS_SELF
            is_sound &= own.start >= 0 and detail.pattern == pattern
            row, count = following[row], count + 1
        call = graph.steps[members[0].start].call
        if not is_sound:
            graph.counts[0].incomplete += count
        elif not Call.INIT <= call <= Call.FINALIZE:
            pattern = _OTHER if members[0].position < 0 else pattern
            pattern = _NEIGHBOURS if call == Call.NEIGHBOURS else pattern
            _settle(graph, members[:count], rules, pattern)


@kernel
def _settle(graph: Graph, members: Any, rules: Any, pattern: int) -> None:
    rule = rules[pattern]
    if len(members) < 2:
        return
    if rule.shape == _SCAN:
        by_position = np.zeros(len(members), np.int64)
        for at, member in enumerate(members):
            by_position[member.position] = at
        last = -1
        for position in range(len(members)):
            at = by_position[position]
            if last >= 0:
                depend(graph, members[at].end, members[last].start)
                _wait_for(graph, members[at], members[last], rule)
            if members[at].gives and (last < 0 or members[at].begin > members[last].begin):
                last = at
        return

    last_begin, first_finish = members[0].begin, members[0].finish
    moves_data, is_tight = False, rule.shape == _ALL and pattern != _FINALIZE and not rule.is_loose
    for member in members:
        last_begin, first_finish = max(last_begin, member.begin), min(first_finish, member.finish)
        moves_data |= member.gives > 0 or member.takes > 0
        is_tight &= member.gives > 0 and member.takes > 0
    overlaps = rule.shape == _ALL and last_begin < first_finish and moves_data
    last, all_give = -1, True
    for at, member in enumerate(members):
        if rule.shape == _FROM_ROOT:
            member.gives, member.takes = member.is_root, member.takes and not member.is_root
        elif rule.shape == _TO_ROOT:
            member.takes &= member.is_root
        member.gives, member.takes = member.gives | overlaps, member.takes | overlaps
        all_give &= member.gives > 0 or (rule.shape == _TO_ROOT and member.is_root > 0)
        if member.gives and (last < 0 or member.begin > members[last].begin):
            last = at
    if last >= 0:
        group = new_group(graph)
        graph.groups[group].is_tight = is_tight or (overlaps and pattern != _FINALIZE)
        graph.groups[group].is_standard = rule.is_standard and members[0].start == members[0].end
        graph.groups[group].root = members[last].start * (rule.shape == _FROM_ROOT)
        needs_all = overlaps or is_tight or (rule.shape == _TO_ROOT and all_give)
        meets_all = overlaps or (rule.is_empty and not rule.is_loose)
        _meet(graph, members, members[last], rule, group, needs_all, meets_all)


@inlined
def _meet(
    graph: Graph, members: Any, last: Any, rule: Any, group: int, needs_all: bool, meets_all: bool
) -> None:
    first_finish, has_waiters = _NEVER if rule.shape == _FROM_ROOT else last.finish, False
    for member in members:
        add_member(graph, member.start)
        if graph.groups[group].is_standard and member.start != last.start:
            # Even a member that does not wait has a say in how Scalasca passes costs on.
            known = graph.standard_waits[member.start]
            known.cause, known.kind = last.start, rule.kind
        is_gone = member.finish < last.begin
        if not member.takes or (is_gone and rule.is_loose):
            continue
        if not (is_gone and rule.kind == names.FINALIZE):
            check_clocks(graph, last.begin, member.finish)
            depend(graph, member.end, -group if needs_all else last.start)
        if meets_all or member.begin < last.begin:
            graph.synchronised[member.start], has_waiters = group, True
            first_finish = min(first_finish, member.finish)
            _wait_for(graph, member, last, rule)
    if has_waiters:
        graph.synchronised[last.start] = group
    for member in members:
        if graph.synchronised[member.start] == group and member.start == member.end:
            ticks = member.finish - max(first_finish, min(last.begin, member.finish))
            graph.completion[member.start] = ticks
            if rule.completion >= 0:
                graph.ticks[rule.completion, graph.steps[member.start].place] += ticks


@inlined
def _wait_for(graph: Graph, member: Any, last: Any, rule: Any) -> None:
    until = min(last.begin, member.finish)
    if member.start != member.end:
        ticks = until - graph.steps[member.end].enter
        wait(graph, member.end, last.start, ticks, rule.kind, _NONBLOCKING, False)
    elif rule.metric >= 0:
        ticks, is_standard = until - member.begin, rule.is_standard > 0
        wait(graph, member.end, last.start, ticks, rule.kind, rule.metric, is_standard)
