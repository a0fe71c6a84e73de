"""What a measurement says about its tasks, whether it was a profile or a trace.

Times are seconds, summed over all threads and ranks, and NaN where they are unknown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path

import numpy as np

from cubetools.analysis.tasks.graph.model import PERCENTILES, Indexes, TaskGraph
from cubetools.analysis.tasks.reachability import reachable_from_each
from cubetools.arrays import Floats, Ints, Mask
from cubetools.narrowing import Narrowing
from cubetools.profile.calltree import Parameter
from cubetools.profile.region import Region
from cubetools.results.records import listed

DEPTH = "depth"
SIZE = "size"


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
    """None where teams with tasks are nested, or where no time passed."""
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

    @property
    def name(self) -> str:
        return self.region.name

    @property
    def place(self) -> str:
        """`queens.c:33`."""
        return self.name.partition("@")[2] or self.name

    @property
    def mean_s(self) -> float:
        return self.time_s / self.tasks


@dataclass(frozen=True, eq=False)
class ThreadTimes:
    """Constructs that share their threads' waiting. Each array has an entry for each thread."""

    constructs: tuple[int, ...]
    busy_s: Floats
    waiting_s: Floats
    """At their scheduling points, inside tasks and outside. It holds dispatching and idling."""
    tasks: Floats


@dataclass(frozen=True, eq=False)
class TaskStatistics:
    path: Path
    subject: str
    threads: int
    """Per process."""
    constructs: Sequence[Construct] = ()
    thread_times: Sequence[ThreadTimes] = ()
    timer_s: float = np.nan
    """The shortest interval that the measurement can show: the cost of one of its events."""
    has_threads: bool = True
    """Whether the arrays by thread really tell threads apart."""
    warnings: tuple[str, ...] = ()
    is_trace: bool = False
    """If so, every task has a depth, which counts the tasks that it is nested in."""
    traced: TraceStatistics | None = None
    """None for a profile, and for a trace whose tasks cannot be followed."""
    narrowing: Narrowing = field(default_factory=Narrowing)

    @cached_property
    def edges(self) -> set[tuple[int, int]]:
        """From each construct to those whose tasks it creates."""
        return {(at, to) for at, each in enumerate(self.constructs) for to in each.creates}

    @cached_property
    def descendants(self) -> list[set[int]]:
        return reachable_from_each(len(self.constructs), self.edges)

    def places(self, constructs: Sequence[int]) -> str:
        """Names up to three constructs, or two and how many more."""
        names = [self.constructs[at].place for at in constructs]
        return listed(names, most=3 if len(names) <= 3 else 2)

    def thread_times_of(self, construct: int) -> ThreadTimes:
        return next(times for times in self.thread_times if construct in times.constructs)

    def imbalance(self, construct: int) -> float:
        """The busiest thread's share of a construct's time over the mean thread's."""
        times = self.constructs[construct].time_by_thread
        return float(times.max() / times.mean()) if self.has_threads and times.sum() > 0 else np.nan
