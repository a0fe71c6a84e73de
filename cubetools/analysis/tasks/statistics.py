"""What a measurement says about its tasks, whether it was a profile or a trace.

Times are seconds, summed over all threads and ranks, and NaN where they are unknown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from cubetools.analysis.tasks.directives import place_of
from cubetools.analysis.tasks.graph.model import PERCENTILES, Indexes, TaskGraph
from cubetools.analysis.tasks.reachability import reachable_from_each
from cubetools.analysis.tasks.sizing import (
    LEAST_TASKS_TO_COMPARE,
    LONGEST_PREEMPTION_S,
    preempted_from_s,
)
from cubetools.arrays import Floats, Ints, Mask
from cubetools.narrowing import Narrowing
from cubetools.profile.calltree import Parameter
from cubetools.profile.region import Region
from cubetools.results.description import Place
from cubetools.results.records import listed

DEPTH = "depth"
SIZE = "size"
QUEUED_PER_THREAD = 64
"""With more tasks than this waiting, libgomp runs a new one at once, and so a whole taskloop."""
TOLERATED_IDLING = 0.1
"""The share of their time that threads may lose to one cause."""
_MOST_CREATIONS = 0.9
_MOST_SOURCES = 8


def source_of(region: Region) -> Place:
    return Place(region.name, region.file if region.line else None, region.line or None)


@dataclass(frozen=True, eq=False)
class CriticalPath:
    """Of the barrier intervals with tasks. Each rank that has tasks has its own graph."""

    ranks: Ints
    own_by_rank_s: Floats
    library_by_rank_s: Floats
    """The part of own time in MPI, file and runtime calls. It is no work, but holds a thread."""
    span_by_rank_s: Floats
    path_s: Floats
    path_tasks: Ints
    """Both are by construct, and last for the code outside tasks, over all ranks' paths."""
    source: Literal["graph", "locks", "starts"] = "graph"
    """What gives the span. The graph lacks held locks, and what tasks waited for to start."""

    @property
    def work_by_rank_s(self) -> Floats:
        return np.maximum(self.own_by_rank_s - self.library_by_rank_s, 0)

    @property
    def work_s(self) -> float:
        return float(self.work_by_rank_s.sum())

    @property
    def span_s(self) -> float:
        return float(self.span_by_rank_s.max())

    @property
    def parallelism(self) -> float:
        return float(self.own_by_rank_s.sum()) / self.span_s

    @property
    def parallelism_per_rank(self) -> float:
        """How many threads each rank can use before the longest span ends the gain."""
        return float(self.own_by_rank_s.max()) / self.span_s


@dataclass(frozen=True, eq=False)
class TraceStatistics:
    graph: TaskGraph
    span: CriticalPath | None
    """None where teams with tasks are nested, no time passed, or the run is not explained."""
    size_tasks: Ints
    size_time_s: Floats
    """Both are by construct and class of size."""
    interval_constructs: Indexes
    """Pairs of a barrier interval and a construct that ran in it."""
    keeps_a_share: Mask
    """By construct, whether its creators keep a part of their work and split that again."""
    wall_s: float
    """What the barrier intervals with tasks took, on the slowest rank."""
    replayed_s: float = np.nan
    """What a replay with the measured times and threads takes for them."""
    is_explained: bool = True
    """Whether that replay, or what the threads were seen to wait for, accounts for the run."""

    def intervals_with(self, constructs: tuple[int, ...]) -> Mask:
        interval, construct = self.interval_constructs.T
        chosen = np.zeros(len(self.graph.intervals.rank), np.bool_)
        chosen[interval[np.isin(construct, constructs)]] = True
        return chosen


class Flaw(Enum):
    """Why part of a measurement cannot be trusted."""

    TICKS = "times in ticks"
    NO_TIME = "tasks that took no time"
    UNTIED = "impossible times"
    MIGRATED = "tasks that cannot be followed"
    INCOMPLETE = "missing task events"
    NO_DEPTHS = "no depths"
    SOME_DEPTHS = "missing depths"
    WRONG_DEPTHS = "wrong depths"

    @property
    def invalidates_times(self) -> bool:
        return self in (Flaw.TICKS, Flaw.NO_TIME, Flaw.UNTIED, Flaw.MIGRATED, Flaw.INCOMPLETE)


@dataclass(frozen=True, eq=False)
class TagStatistics:
    """A construct's tasks by the value of one tag. Each array has an entry for each value."""

    values: Sequence[Parameter]
    tasks: Floats
    time_s: Floats
    """Own time: without creating tasks and waiting."""
    waiting_s: Floats
    min_s: Floats
    max_s: Floats
    segments: Floats
    """Into how many pieces the measurement's own events cut that time."""
    created: Mapping[int, Floats] = field(default_factory=dict)
    """The tasks that these created, by construct."""
    percentiles: Floats | None = None
    """From a trace, a row of own times for each value. Min and max are then own times too."""


@dataclass(frozen=True, eq=False)
class Construct:
    region: Region
    tasks: int
    flaw: Flaw | None = None
    time_s: float = np.nan
    """Own time: without creating tasks and waiting."""
    total_s: float = np.nan
    waiting_s: float = np.nan
    min_s: float = np.nan
    max_s: float = np.nan
    segments: float = np.nan
    creation_s: float = np.nan
    """What it took to create these tasks, wherever that happened. NaN if it was not recorded."""
    fastest_creation_s: float = np.nan
    creates: Mapping[int, int] = field(default_factory=dict)
    """The tasks that these created, by construct."""
    sites: frozenset[int] = frozenset()
    """The places outside its own tasks that create it. Constructs that share one run together."""
    rounds: float = 1.0
    """How often, over all ranks, a fresh set of its tasks was started and waited for."""
    time_by_thread: Floats = field(default_factory=lambda: np.full(1, np.nan))
    created_by_thread: Floats = field(default_factory=lambda: np.full(1, np.nan))
    depths: TagStatistics | None = None
    sizes: TagStatistics | None = None
    """By the whole number that a profile's tasks were tagged with as their size."""
    groups: TagStatistics | None = None
    """By the tag that the user asked for, unless that is the depth."""
    percentiles: tuple[float, ...] = (np.nan,) * len(PERCENTILES)
    critical_s: float = np.nan
    """Its own time on the critical paths. Like the percentiles, it takes a trace."""
    library_s: float = np.nan
    """From a trace, its own time in MPI, file and runtime calls."""
    taskwaits: float = 0.0
    """How many its tasks passed."""
    undeferred: float = 0.0
    """So many of its tasks ran at once, inside their creation, though the queue had room."""
    taskloop: Region | None = None
    """If the construct is a taskloop, the region that stands for it in the program."""
    function: str = ""
    origin: str = ""
    """Which caller's tasks these are, where a directive serves several."""
    preempted: int = 0
    """How many of its tasks took so much longer than the others that they may have been."""
    is_mixed: bool = False
    """Whether a profile shows tasks of very different sizes from different callers."""

    @property
    def name(self) -> str:
        return self.region.name

    @property
    def place(self) -> str:
        """`queens.c:33`."""
        return place_of(self.taskloop or self.region) + f" under {self.origin}" * bool(self.origin)

    @property
    def mean_s(self) -> float:
        return self.time_s / self.tasks

    @property
    def longest_unpreempted_s(self) -> float:
        """A trace has counted the preempted tasks. A profile shows only the longest."""
        is_outlier = preempted_from_s(self.mean_s) < self.max_s < LONGEST_PREEMPTION_S
        is_profile = np.isnan(self.percentiles[0])
        if is_outlier and is_profile and self.tasks >= LEAST_TASKS_TO_COMPARE:
            return self.mean_s
        return self.percentiles[PERCENTILES.index(90)] if self.preempted else self.max_s


class Holdup(Enum):
    """What keeps threads from running tasks."""

    LOCK = auto()
    DEPENDENCES = auto()
    """Tasks were created, and a free thread does not start them."""
    TASKWAIT = auto()
    """The runtime gives a thread in a taskwait none of the tasks that are ready."""
    PRODUCER = auto()
    """No task is ready, and their creator works between creations."""
    BEFORE_CREATING = auto()
    AFTER_WAITING = auto()
    """No task is ready, and a call of a recursion works before its children, or after them."""
    UPPER_LEVELS = auto()
    """Either of the two, which a profile cannot tell apart."""
    SERIAL = auto()
    """No task is ready, and the creator works before it creates any, or after they are done."""
    LONG_TASKS = auto()
    """No task is ready, and only tasks that create no more are running."""
    PREEMPTION = auto()
    ABSENCE = auto()
    """A thread had not joined its team yet, was writing its trace buffer, or none ran at all."""
    UNKNOWN = auto()
    """The evidence fits several of the others."""


@dataclass(frozen=True)
class Loss:
    """Times are those of the mean rank."""

    holdup: Holdup
    idle_s: float = 0.0
    """Summed over the measured threads."""
    stalled_s: float = 0.0
    """The wall time in which they were idle."""
    serial_s: float = 0.0
    """The wall time that it would take on any number of threads."""
    where: Region | None = None
    """The function or the critical section."""


@dataclass(frozen=True, eq=False)
class ThreadTimes:
    """Constructs that share their threads' waiting. Each array has an entry for each thread."""

    constructs: tuple[int, ...]
    busy_s: Floats
    waiting_s: Floats
    """At their scheduling points, inside tasks and outside. It holds dispatching and idling."""
    tasks: Floats
    work_s: float = np.nan
    """What the mean rank's threads did meanwhile, in tasks and outside, without lock waiting."""
    losses: Sequence[Loss] = ()


@dataclass(frozen=True, eq=False)
class TaskStatistics:
    path: Path
    subject: str
    threads: int
    """Per process."""
    constructs: Sequence[Construct] = ()
    thread_times: Sequence[ThreadTimes] = ()
    ranks: int = 1
    timer_s: float = np.nan
    """The shortest interval that the measurement can show: the cost of one of its events."""
    has_threads: bool = True
    """Whether the arrays by thread really tell threads apart."""
    warnings: tuple[str, ...] = ()
    is_trace: bool = False
    """If so, every task has a depth, which counts the tasks that it is nested in."""
    traced: TraceStatistics | None = None
    """None for a profile, and for a trace whose tasks cannot be followed."""
    unrecorded: tuple[str, str] | None = None
    """Without constructs, what suggests that the run had tasks all the same, and what to do."""
    narrowing: Narrowing = field(default_factory=Narrowing)

    @cached_property
    def edges(self) -> set[tuple[int, int]]:
        """From each construct to those whose tasks it creates."""
        return {(at, to) for at, each in enumerate(self.constructs) for to in each.creates}

    @cached_property
    def descendants(self) -> list[set[int]]:
        return reachable_from_each(len(self.constructs), self.edges)

    def places(self, constructs: Sequence[int]) -> str:
        """Names up to three constructs, or two and how many more, and their function."""
        members = [self.constructs[at] for at in constructs]
        if len({(each.function, each.origin) for each in members}) > 1:
            names, suffix = [self.places([at]) for at in constructs], ""
        else:
            names = [place_of(each.taskloop or each.region) for each in members]
            function, origin = members[0].function, members[0].origin
            suffix = f" in {function}" * bool(function) + f" under {origin}" * bool(origin)
        return listed(names, most=3 if len(names) <= 3 else 2) + suffix

    def sources(self, constructs: Sequence[int]) -> tuple[Place, ...]:
        regions = [self.constructs[at].taskloop or self.constructs[at].region for at in constructs]
        return tuple(map(source_of, regions[:_MOST_SOURCES]))

    def thread_times_of(self, construct: int) -> ThreadTimes:
        return next(times for times in self.thread_times if construct in times.constructs)

    def has_one_creator(self, number: int) -> bool:
        construct = self.constructs[number]
        if construct.creates or construct.taskloop:
            return False
        if creators := sum(each.tasks for each in self.constructs if number in each.creates):
            return creators <= max(construct.rounds, 1)
        # On one thread, or with threads summed, the counts cannot tell one creator from many.
        by_busiest = np.sort(construct.created_by_thread)[-self.ranks :].sum()
        can_tell = self.has_threads and self.threads > 1
        return can_tell and by_busiest >= _MOST_CREATIONS * construct.tasks

    def imbalance(self, construct: int) -> float:
        """The busiest thread's share of a construct's time over the mean thread's."""
        times = self.constructs[construct].time_by_thread
        return float(times.max() / times.mean()) if self.has_threads and times.sum() > 0 else np.nan
