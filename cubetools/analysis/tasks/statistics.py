"""What a measurement says about its tasks, whether it was a profile or a trace.

Times are seconds, summed over all threads and ranks, and NaN where they are unknown.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from cubetools.analysis.tasks.directives import place_of
from cubetools.analysis.tasks.task_graph import TaskGraph
from cubetools.arrays import Floats, Ints, Mask, grouped
from cubetools.narrowing import Narrowing
from cubetools.profile.calltree import Parameter
from cubetools.profile.region import Region
from cubetools.results.records import listed

DEPTH = "depth"
PERCENTILES = {"p10_s": 10, "median_s": 50, "p90_s": 90, "p99_s": 99}
SIZE_EDGES_S = np.append(0, np.outer(10.0 ** np.arange(-8, 3), (1, 3)))
"""Where each class of task size begins: 0, 10 ns, 30 ns, 100 ns and so on."""
QUEUED_PER_THREAD = 64
"""With more tasks than this waiting, libgomp runs a new one at once, and so a whole taskloop."""
TOLERATED_IDLING = 0.1
"""The share of their time that threads may lose to one cause."""
SLOWEST_DISPATCH_S = 5e-6
"""No OpenMP runtime takes longer to dispatch a task, so waiting beyond it is idling."""

Verdict: TypeAlias = Literal["too small", "too few", "ok"]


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


@dataclass(frozen=True, eq=False)
class TagStatistics:
    """A construct's tasks by the value of one tag. Each array has an entry for each value."""

    values: Sequence[Parameter]
    tasks: Floats
    time_s: Floats
    waiting_s: Floats
    segments: Floats
    min_s: Floats
    max_s: Floats
    created: Mapping[Construct, Floats] = field(default_factory=dict)
    percentiles: Mapping[str, Floats] = field(default_factory=dict)


@dataclass(eq=False)
class Construct:
    """The tasks of one directive. It is filled in while the measurement is read."""

    number: int
    """Its position among all, which are in source order."""
    region: Region
    tasks: int = 0
    flaw: Flaw | None = None
    time_s: float = np.nan
    """Own time: without creating tasks and waiting."""
    total_s: float = np.nan
    waiting_s: float = np.nan
    min_s: float = np.nan
    max_s: float = np.nan
    """Both are own times in a trace, and total times in a profile."""
    segments: float = np.nan
    """Into how many pieces the measurement's own events cut the own time."""
    creation_s: float = np.nan
    """What it took to create these tasks, wherever that happened."""
    fastest_creation_s: float = np.nan
    creates: dict[Construct, int] = field(default_factory=dict, repr=False)
    """How many tasks these created."""
    sites: Sequence[int] = ()
    """The places outside its own tasks that create it. Constructs that share one run together."""
    rounds: float = 1.0
    """How often, over all ranks, a fresh set of its tasks was started and waited for."""
    time_by_thread: Floats = field(default_factory=lambda: np.full(1, np.nan))
    created_by_thread: Floats = field(default_factory=lambda: np.full(1, np.nan))
    """A trace counts only those that are created outside tasks."""
    taskwaits: float = 0.0
    undeferred: float = 0.0
    """So many of its tasks ran at once, inside their creation, though the queue had room."""
    taskloop: Region | None = None
    """If the construct is a taskloop, the region that stands for it in the program."""
    function: str = ""
    depths: TagStatistics | None = None

    # Only a profile gives these.
    sizes: TagStatistics | None = None
    groups: TagStatistics | None = None
    """By the tag that the user asked for, unless that is the depth."""
    is_mixed: bool = False
    """Whether different callers give it tasks of very different sizes."""

    # Only a trace gives these.
    origin: str = ""
    """Which caller's tasks these are, where a directive serves several."""
    percentiles: dict[str, float] = field(default_factory=dict)
    library_s: float = np.nan
    """Own time in MPI, file and runtime calls."""
    preempted_s: float = np.inf
    """The shortest time for which one of its tasks seems to have been preempted."""
    keeps_a_share: bool = False
    """Whether its creators keep a part of their work and split that again."""
    tasks_by_size: Ints = field(init=False, repr=False)
    time_by_size_s: Floats = field(init=False, repr=False)
    tasks_by_bulk: Ints = field(init=False, repr=False)
    """A row for the children of its tasks of each bulk, and one for those tasks themselves."""
    intervals: Mask = field(init=False, repr=False)
    """The barrier intervals in which it ran."""

    @property
    def place(self) -> str:
        """`queens.c:33`."""
        place = place_of(self.taskloop or self.region)
        return f"{place} under {self.origin}" if self.origin else place

    @property
    def mean_s(self) -> float:
        return self.time_s / self.tasks

    @cached_property
    def descendants(self) -> set[Construct]:
        """Whose tasks it creates, directly or not."""
        found: set[Construct] = set()
        frontier = {self}
        while frontier := {child for each in frontier for child in each.creates} - found:
            found |= frontier
        return found

    @property
    def is_recursive(self) -> bool:
        return self in self.descendants


class Holdup(IntEnum):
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
    NO_TEAM = auto()
    """The tasks run outside any parallel region."""
    PREEMPTION = auto()
    ABSENCE = auto()
    """A thread had not joined its team yet, was writing its trace buffer, or none ran at all."""
    UNKNOWN = auto()
    """The evidence fits several of the others."""


@dataclass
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


@dataclass(eq=False)
class ThreadTimes:
    """Constructs that share their threads' waiting. Each array has an entry for each thread."""

    constructs: Sequence[Construct]
    busy_s: Floats
    waiting_s: Floats
    """At their scheduling points, inside tasks and outside. It holds dispatching and idling."""
    tasks: Floats
    work_s: float = np.nan
    """What the mean rank's threads did meanwhile, in tasks and outside, without lock waiting."""
    losses: Sequence[Loss] = ()

    @property
    def total_s(self) -> float:
        return float((self.busy_s + self.waiting_s).sum())

    @property
    def dispatch_s(self) -> float:
        """Waiting per task on the thread that idled least, or 0 if that too must be idling."""
        ran_enough = self.tasks >= 0.1 * self.tasks.max()
        least_s = float((self.waiting_s[ran_enough] / self.tasks[ran_enough]).min())
        return least_s if least_s <= SLOWEST_DISPATCH_S else 0.0

    @property
    def idle_share(self) -> float:
        """The share of the threads' time in which they had no task to run."""
        idle_s = np.maximum(self.waiting_s - 2 * self.dispatch_s * self.tasks, 0).sum()
        return float(idle_s / self.total_s) if self.total_s > 0 else 0.0


@dataclass(eq=False)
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
    span_source: Literal["graph", "locks", "starts"] = "graph"
    """The graph lacks held locks, and what tasks waited for to start."""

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


@dataclass(eq=False)
class TaskStatistics:
    path: Path
    subject: str
    threads: int
    """Per process."""
    ranks: int
    constructs: Sequence[Construct] = ()
    thread_times: Sequence[ThreadTimes] = ()
    timer_s: float = np.nan
    """The shortest interval that the measurement can show: the cost of one of its events."""
    has_threads: bool = True
    """Whether the arrays by thread really tell threads apart."""
    warnings: list[str] = field(default_factory=list)
    unrecorded: tuple[str, str] | None = None
    """Without constructs, what suggests that the run had tasks all the same, and what to do."""
    narrowing: Narrowing = field(default_factory=Narrowing)
    is_trace: bool = False
    """If so, a task's depth counts the tasks that it is nested in."""

    # Only a trace whose tasks can be followed gives these.
    graph: TaskGraph | None = None
    span: CriticalPath | None = None
    """None also where teams with tasks are nested, no time passed, or the run is not explained."""
    traced_s: float = np.nan
    """What the barrier intervals with tasks took, on the slowest rank."""
    replayed_s: float = np.nan
    """What a replay with the measured times and threads takes for them."""
    is_explained: bool = True
    """Whether that replay, or what the threads were seen to wait for, accounts for the run."""

    def times_of(self, construct: Construct) -> ThreadTimes:
        return next(times for times in self.thread_times if construct in times.constructs)


def places(constructs: Sequence[Construct]) -> str:
    """Names up to three constructs, or two and how many more, and their function."""
    most = 3 if len(constructs) <= 3 else 2
    if len({(each.function, each.origin) for each in constructs}) != 1:
        return listed([places([each]) for each in constructs], most)
    names = listed([place_of(each.taskloop or each.region) for each in constructs], most)
    if function := constructs[0].function:
        names += f" in {function}"
    return f"{names} under {constructs[0].origin}" if constructs[0].origin else names


def most_rounds(constructs: Iterable[Construct]) -> float:
    return max(1.0, *(each.rounds for each in constructs))


def intervals_of(constructs: Iterable[Construct]) -> Mask:
    return np.asarray(np.any([each.intervals for each in constructs], axis=0))


def creators_first(constructs: Iterable[Construct]) -> list[Construct]:
    """Each after all that lead to its creation, but for those in a recursion with it."""
    return sorted(constructs, key=lambda each: -len(each.descendants | {each}))


def linked_groups(links: Mapping[Construct, Iterable[Hashable]]) -> list[list[Construct]]:
    """Joins those that link to one another, or to the same thing. networkx is slow to load."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            key = leaders[key]
        return key

    for construct, keys in links.items():
        for key in keys:
            leaders[leader(construct)] = leader(key)
    return list(grouped(links, leader).values())
