"""Task programs with known times, and the events that Score-P would write for them.

A body is a list of steps: a number of microseconds of work, a `Task`, `WAIT`, a `Group`, a
`Call` or a `Flush`. A program is a list of barrier intervals, each with a body for each thread.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import networkx as nx
import numpy as np
import otf2
from otf2.enums import GroupType, Paradigm, RegionRole

from cubetools.model.trace import Batch, Communicator, Kind, Location, Trace
from cubetools.profile.region import Region

WAIT = "taskwait"
TICKS = 1000
"""In a microsecond."""
LINES = (10, 20, 30)
_ROLES = {
    **{f"task @p.c:{line}": ("task", RegionRole.TASK) for line in LINES},
    **{f"create task @p.c:{line}": ("task create", RegionRole.TASK_CREATE) for line in LINES},
    "taskwait @p.c:1": ("taskwait", RegionRole.TASK_WAIT),
    "taskgroup @p.c:2": ("barrier", RegionRole.BARRIER),
    "implicit barrier @p.c:3": ("implicit barrier", RegionRole.IMPLICIT_BARRIER),
}
_CALLS = {"MPI_Recv": "mpi", "MPI_Reduce": "mpi", "fwrite": "io", "solve": "compiler"}
_IDS = {name: number for number, name in enumerate([*_ROLES, *_CALLS])}
_TASKWAIT, _TASKGROUP, _BARRIER = range(len(_ROLES) - 3, len(_ROLES))


@dataclass(eq=False)
class Task:
    body: list
    line: int = 10
    runs: str = "here"
    """`here` in its creator's next wait, `at once`, or `elsewhere`."""


@dataclass(eq=False)
class Group:
    body: list


@dataclass(eq=False)
class Call:
    name: str
    body: list


@dataclass
class Flush:
    microseconds: int


def tree(levels, leaf, fan_out=2):
    """The body of an even recursion whose work is all in its leaves."""
    if not levels:
        return [leaf]
    return [*(Task(tree(levels - 1, leaf, fan_out)) for _ in range(fan_out)), WAIT]


def split(work, share, least):
    """The body of a recursion that splits its work into a share and the rest."""
    if work <= least:
        return [work]
    return [*(Task(split(work * part, share, least)) for part in (share, 1 - share)), WAIT]


@dataclass
class _Thread:
    """Clocks are each thread's own: a task may start before it was created."""

    number: int
    creation: float
    events: list = field(default_factory=list)
    queue: deque = field(default_factory=deque)
    generation: int = 0
    now: int = 0

    def emit(self, kind, ref=0, name=(0, 0)):
        self.events.append((self.now, kind, ref, *name))

    def drive(self, steps):
        """Generators stand in for calls, so that any depth works."""
        stack = [steps]
        while stack:
            inner = next(stack[-1], None)
            stack.append(inner) if inner else stack.pop()

    def run(self, task, name, resumed, other):
        region = _IDS[f"task @p.c:{task.line}"]
        self.emit(Kind.TASK_SWITCH, 0, name)
        self.emit(Kind.ENTER, region)
        yield self.body(task.body, name, other)
        self.emit(Kind.LEAVE, region)
        self.emit(Kind.TASK_COMPLETE, 0, name)
        self.emit(Kind.TASK_SWITCH, 0, resumed)

    def body(self, steps, name, other):
        children = []
        for step in steps:
            if isinstance(step, Task):
                self.generation += 1
                child, region = (self.number, self.generation), f"create task @p.c:{step.line}"
                self.emit(Kind.ENTER, _IDS[region])
                self.emit(Kind.TASK_CREATE, 0, child)
                self.now += round(self.creation * TICKS)
                if step.runs == "at once":
                    yield self.run(step, child, name, other)
                else:
                    (children if step.runs == "here" else other.queue).append((step, child))
                self.emit(Kind.LEAVE, _IDS[region])
            elif isinstance(step, Group):
                self.emit(Kind.ENTER, _TASKGROUP)
                yield self.body(step.body, name, other)
                self.emit(Kind.LEAVE, _TASKGROUP)
            elif isinstance(step, Call):
                self.emit(Kind.ENTER, _IDS[step.name])
                yield self.body(step.body, name, other)
                self.emit(Kind.LEAVE, _IDS[step.name])
            elif isinstance(step, Flush):
                self.emit(Kind.FLUSH, -1, (0, self.now + step.microseconds * TICKS))
                self.now += step.microseconds * TICKS
            elif step == WAIT:
                self.emit(Kind.ENTER, _TASKWAIT)
                while children:
                    yield self.run(*children.pop(), name, other)
                self.now += 7
                self.emit(Kind.LEAVE, _TASKWAIT)
            else:
                self.now += round(step * TICKS)
        self.queue.extend(children)


def events_of(program, creation=1.0):
    """For each thread, rows of time, kind, ref, index and value."""
    team = [_Thread(number, creation) for number in range(len(program[0]))]
    pairs = list(zip(team, team[1:] + team[:1], strict=True))
    for thread in team:
        thread.emit(Kind.TEAM_BEGIN)
    for interval in program:
        for (thread, other), body in zip(pairs, interval, strict=True):
            thread.drive(thread.body(body, (thread.number, 0), other))
            thread.emit(Kind.ENTER, _BARRIER)
        while any(thread.queue for thread in team):
            for thread, other in pairs:
                while thread.queue:
                    thread.drive(thread.run(*thread.queue.popleft(), (thread.number, 0), other))
        end = max(thread.now for thread in team)
        for thread in team:
            thread.now = end
            thread.emit(Kind.LEAVE, _BARRIER)
    for thread in team:
        thread.emit(Kind.TEAM_END)
    return [thread.events for thread in team]


@dataclass
class _InMemory:
    events: list
    rows: int

    def parts(self, workers):
        return [self]

    def batches(self):
        for location, events in enumerate(self.events):
            for low in range(0, len(events), self.rows):
                some = np.array(events[low : low + self.rows], np.int64)
                columns = Batch.empty(len(some))
                for column, values in zip(columns[1:6], some.T, strict=True):
                    column[:] = values
                yield columns.filled(location, len(some), len(some))


def as_trace(events, rows=4096):
    """One rank's trace without any file, in batches of so many rows."""
    return Trace(
        path=Path("planted/traces.otf2"),
        format="otf2",
        ticks_per_second=TICKS * 10**6,
        start=0,
        end=max(thread[-1][0] for thread in events),
        size=0,
        locations=tuple(Location("thread", 0, at) for at in range(len(events))),
        regions=(
            *(Region(f"!$omp {name}", "openmp", _ROLES[name][0]) for name in _ROLES),
            *(Region(name, paradigm, "function") for name, paradigm in _CALLS.items()),
        ),
        source=_InMemory(events, rows),
        communicators=(Communicator("team", range(len(events))),),
    )


def planted(*program, creation=1.0):
    return as_trace(events_of(program, creation))


def write_ranks(folder, ranks):
    """Writes each rank's `events_of` through the otf2 package."""
    with otf2.writer.open(str(folder), timer_resolution=TICKS * 10**6) as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        regions = [
            define.region(f"!$omp {name}", paradigm=Paradigm.OPENMP, region_role=role)
            for name, (_, role) in _ROLES.items()
        ]
        teams = []
        for rank, events in enumerate(ranks):
            process = define.location_group(f"rank {rank}", system_tree_parent=node)
            teams.append([define.location(f"t{at}", group=process) for at in range(len(events))])
        everyone = [thread for team in teams for thread in team]
        openmp = {"paradigm": Paradigm.OPENMP}
        define.group("all", group_type=GroupType.COMM_LOCATIONS, members=everyone, **openmp)
        for rank, (threads, events) in enumerate(zip(teams, ranks, strict=True)):
            group = define.group("", group_type=GroupType.COMM_GROUP, members=threads, **openmp)
            team = define.comm(f"team {rank}", group=group)
            for thread, rows in zip(threads, events, strict=True):
                _write(archive.event_writer_from_location(thread), rows, regions, team)
    return folder


def _write(writer, rows, regions, team):
    for time, kind, ref, index, value in rows:
        if kind in (Kind.ENTER, Kind.LEAVE):
            getattr(writer, kind.name.lower())(time, regions[ref])
        elif kind == Kind.FLUSH:
            writer.buffer_flush(time, value)
        else:
            name = (index, value) if kind >= Kind.TASK_CREATE else ()
            getattr(writer, f"thread_{kind.name.lower()}")(time, team, *name)


def work_and_span(program):
    """In microseconds, from a graph with an edge for each rule of OpenMP."""
    graph, numbers = nx.DiGraph(), count(1)

    def after(*nodes, work=0):
        node = next(numbers)
        graph.add_weighted_edges_from((each, node, work) for each in nodes)
        return node

    def add(steps, node, children, ends):
        for step in steps:
            if isinstance(step, Task):
                children.append(add(step.body, node, [], ends))
                ends.append(children[-1])
            elif isinstance(step, Group):
                inside = []
                node = after(add(step.body, node, children, inside), *inside)
            elif step == WAIT:
                node = after(node, *children)
            else:
                node = after(node, work=step)
        return node

    barrier = 0
    for interval in program:
        ends = []
        barrier = after(*[add(body, barrier, [], ends) for body in interval], *ends)
    return graph.size("weight"), nx.dag_longest_path_length(graph)
