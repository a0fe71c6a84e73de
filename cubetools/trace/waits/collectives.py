"""Waiting in collective calls, and in MPI_Init and MPI_Finalize."""

from functools import cache
from typing import Any

import numpy as np

from cubetools.arrays import Int32s, Ints, int_record
from cubetools.model.trace import COLLECTIVE_OPERATIONS, ROOT_IS_SELF, Kind, Trace
from cubetools.profile import wait_metrics as names
from cubetools.profile.wait_metrics import ROW
from cubetools.runtime.kernels import inlined, kernel
from cubetools.trace.paths import Records
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.graph import Graph, add_member, check_clocks, depend, new_group, wait
from cubetools.trace.waits.timelines import Timelines

_MEMBER = np.dtype(
    [
        *((name, "i4") for name in ("collective", "start", "end")),
        *((name, "i8") for name in ("begin", "finish")),
        *((name, "u1") for name in ("pattern", "gives", "takes")),
    ]
)
"""Two steps, which differ in a non-blocking collective, and the times of its records in them."""
_ALL, _FROM_ROOT, _TO_ROOT, _SCAN = range(4)
_INIT, _FINALIZE, _NEIGHBOURS, _OTHER = range(252, 256)
_NEVER = 2**62
_NONBLOCKING, _ROOTED = ROW["mpi_wait_nonblocking_collective"], ROW["mpi_wait_rooted"]


def _patterns(operations: str) -> list[int]:
    return [COLLECTIVE_OPERATIONS.index(name) for name in operations.split()]


_BARRIER = _patterns("barrier")
_N_TO_N = _patterns("allgather allgatherv alltoall allreduce reduce_scatter reduce_scatter_block")
NEEDS_EVERYONE = _BARRIER + _N_TO_N


def _rules() -> Records:
    """By pattern. In a loose one, a member may leave before others come, and not have waited."""
    rules = np.zeros(256, int_record("shape kind metric completion is_standard is_loose is_empty"))

    def rule(which: Any, shape: int, kind: int, metric: str, completion: str = "") -> None:
        is_further = metric in names.FURTHER_WAITS
        rows = ROW.get(metric, -1), ROW.get(completion, -1)
        rules[which] = shape, kind, *rows, not is_further and shape != _SCAN, is_further, 0

    rule(slice(None), _ALL, names.N_TO_N, "mpi_wait_communicator")
    rule(_BARRIER, _ALL, names.BARRIER, "mpi_barrier_wait", "mpi_barrier_completion")
    rule(_N_TO_N, _ALL, names.N_TO_N, "mpi_wait_nxn", "mpi_nxn_completion")
    rule(_patterns("alltoallv alltoallw"), _ALL, names.N_TO_N, "mpi_wait_alltoallv")
    rule(_patterns("bcast scatter scatterv"), _FROM_ROOT, names.ONE_TO_N, "mpi_latebroadcast")
    rule(_patterns("reduce gather gatherv"), _TO_ROOT, names.N_TO_ONE, "mpi_earlyreduce")
    rule(_patterns("scan exscan"), _SCAN, names.N_TO_ONE, "mpi_earlyscan")
    rule(_NEIGHBOURS, _ALL, names.N_TO_N, "mpi_wait_neighbourhood")
    rule(_INIT, _ALL, names.BARRIER, "", "mpi_init_completion")
    rule(_FINALIZE, _ALL, names.FINALIZE, "mpi_finalize_wait")
    rules["is_empty"] = rules["metric"] == ROW["mpi_wait_communicator"]
    rules["is_empty"][[*_BARRIER, _INIT, _FINALIZE]] = 1
    return rules


_RULES = _rules()


def members_of(lines: Timelines, trace: Trace, numbers: Int32s) -> Records:
    """One collective's members after another's, by location or, in a scan, by rank."""
    own, members = lines.collectives, np.empty(len(numbers), _MEMBER)
    call, position = lines.steps["call"][own["start"]], _positions(trace, lines.keys)[own["queue"]]
    pattern = lines.keys[:, 4].astype(np.uint8)[own["queue"]]
    # Extrae's sizes are optional.
    needs_no_data = (_RULES["is_empty"] | (trace.format == "paraver")).astype(bool)[pattern]
    gives, takes = needs_no_data | (own["bytes"] > 0), needs_no_data | own["bytes_received"]
    pattern[position < 0] = _OTHER
    pattern[call == Call.NEIGHBOURS] = _NEIGHBOURS
    shape = _RULES["shape"].astype(np.uint8)[pattern]
    is_root = (own["peer"] == position) | (own["peer"] == ROOT_IS_SELF)
    members["gives"] = np.where(shape == _FROM_ROOT, is_root, gives)
    members["takes"] = takes & np.select(
        [shape == _FROM_ROOT, shape == _TO_ROOT], [~is_root, is_root], True
    )
    members["collective"], members["pattern"] = numbers, pattern
    members[["start", "end", "begin", "finish"]] = own[["start", "end", "time", "end_time"]]
    order = np.lexsort((np.where(shape == _SCAN, position, 0), numbers))
    is_counted = (numbers >= 0) & (call != Call.INIT) & (call != Call.FINALIZE)
    return np.asarray(members.take(order[is_counted[order]]))


def _positions(trace: Trace, keys: Ints) -> Int32s:
    """For each queue, its rank in the communicator, or -1 in one that has two sides."""

    @cache
    def by_process(communicator: int) -> dict[int, int]:
        defined = trace.communicators[communicator]
        members = () if defined.remote else defined.members
        return {trace.locations[each].rank: at for at, each in enumerate(members)}

    positions = np.full(len(keys), -1, np.int32)
    for queue in np.flatnonzero((keys[:, 1] == Kind.COLLECTIVE) & (keys[:, 2] >= 0)):
        location, _, communicator = keys[queue, :3].tolist()
        positions[queue] = by_process(communicator).get(trace.locations[location].rank, -1)
    return positions


def find_collective_waits(graph: Graph, members: Records) -> None:
    for call, pattern in ((Call.INIT, _INIT), (Call.FINALIZE, _FINALIZE)):
        steps = np.flatnonzero(graph.steps["call"] == call)
        steps = steps[np.unique(graph.location[graph.steps["place"][steps]], return_index=True)[1]]
        own = np.ones(len(steps), _MEMBER)
        own["start"], own["end"], own["pattern"] = steps, steps, pattern
        own[["begin", "finish"]] = graph.steps[["enter", "leave"]][steps]
        _settle_all(graph, own, _RULES)
    _settle_all(graph, members, _RULES)


@kernel
def _settle_all(graph: Graph, members: Any, rules: Any) -> None:
    first = 0
    for stop in range(1, len(members) + 1):
        if stop == len(members) or members[stop].collective != members[first].collective:
            rule = rules[members[first].pattern]
            if rule.shape == _SCAN:
                _scan(graph, members[first:stop], rule)
            elif stop - first > 1:
                _settle(graph, members[first:stop], rule)
            first = stop


@inlined
def _scan(graph: Graph, members: Any, rule: Any) -> None:
    last = -1
    for at, member in enumerate(members):
        if last >= 0:
            depend(graph, member.end, members[last].start)
            _wait_for(graph, member, members[last], rule)
        if member.gives and (last < 0 or member.begin > members[last].begin):
            last = at


@inlined
def _settle(graph: Graph, members: Any, rule: Any) -> None:
    """If all were inside at one moment, then all count, whatever data they give or take."""
    latest, first_finish, giver, active, two_way = members[0], members[0].finish, -1, 0, 0
    for at, member in enumerate(members):
        latest = member if member.begin > latest.begin else latest
        first_finish = min(first_finish, member.finish)
        if member.gives and (giver < 0 or member.begin > members[giver].begin):
            giver = at
        active += member.gives | member.takes
        two_way += member.gives & member.takes
    overlaps = rule.shape == _ALL and latest.begin < first_finish and active > 0
    if giver < 0 and not overlaps:
        return
    last, number = latest if overlaps else members[giver], new_group(graph)
    group = graph.groups[number]
    is_tight = overlaps or (rule.shape == _ALL and two_way == len(members) and not rule.is_loose)
    group.is_tight = is_tight and rule.kind != names.FINALIZE
    group.is_standard = rule.is_standard and members[0].start == members[0].end
    group.root = last.start if rule.shape == _FROM_ROOT else 0
    needs_all = overlaps or group.is_tight or (rule.shape == _TO_ROOT and active == len(members))
    _meet(graph, members, last, rule, number, -number if needs_all else last.start, overlaps)
    if rule.shape != _ALL:
        _wait_for_receivers(graph, members, latest, rule)


@inlined
def _wait_for_receivers(graph: Graph, members: Any, latest: Any, rule: Any) -> None:
    """Much data leaves only when its receiver has come: the root, or the last of the members."""
    root = latest
    for member in members:
        root = member if rule.shape == _TO_ROOT and member.takes else root
    for member in members:
        other = latest if latest.begin <= member.finish else root
        if other.begin > member.finish:
            continue
        is_blocking = member.start == member.end
        ticks = other.begin - (member.begin if is_blocking else graph.steps[member.end].enter)
        metric = _ROOTED if is_blocking else _NONBLOCKING
        if wait(graph, member.end, other.start, ticks, names.LATE_RECEIVER, metric, False):
            depend(graph, member.end, other.start)


@inlined
def _meet(
    graph: Graph, members: Any, last: Any, rule: Any, group: int, source: int, overlaps: bool
) -> None:
    first_finish = _NEVER if rule.shape == _FROM_ROOT else last.finish
    for member in members:
        add_member(graph, member.start)
        if graph.groups[group].is_standard and member.start != last.start:
            # Even a member that does not wait has a say in how Scalasca passes costs on.
            known = graph.standard_waits[member.start]
            known.cause, known.kind = last.start, rule.kind
        is_gone = member.finish < last.begin
        if not (member.takes or overlaps) or (is_gone and rule.is_loose):
            continue
        if not (is_gone and rule.kind == names.FINALIZE):
            check_clocks(graph, last.begin, member.finish)
            depend(graph, member.end, source)
        if overlaps or (rule.is_empty and not rule.is_loose) or member.begin < last.begin:
            graph.synchronised[member.start] = graph.synchronised[last.start] = group
            first_finish = min(first_finish, member.finish)
            _wait_for(graph, member, last, rule)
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
