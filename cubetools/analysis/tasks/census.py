"""What a measurement says about its tasks, whether it was a profile or a trace.

Times are seconds, summed over all threads and ranks, and NaN where they are unknown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np

from cubetools.analysis.tasks.traced import PERCENTILES, Traced
from cubetools.arrays import Floats
from cubetools.profile.calltree import Parameter
from cubetools.profile.region import Region
from cubetools.results.records import listed

DEPTH = "depth"


class Flaw(Enum):
    """Why part of a measurement cannot be trusted."""

    TICKS = "times in ticks"
    NO_TIME = "tasks that took no time"
    UNTIED = "impossible times"
    MOVED = "tasks that cannot be followed"
    INCOMPLETE = "missing task events"
    NO_DEPTHS = "no depths"
    SOME_DEPTHS = "missing depths"
    WRONG_DEPTHS = "wrong depths"

    @property
    def spoils_times(self) -> bool:
        return self in (Flaw.TICKS, Flaw.NO_TIME, Flaw.UNTIED, Flaw.MOVED, Flaw.INCOMPLETE)


@dataclass(frozen=True, eq=False)
class Groups:
    """A construct's tasks by the value of one tag. Each array has an entry for each value."""

    values: Sequence[Parameter]
    tasks: Floats
    time_s: Floats
    """Own time: without creating tasks and waiting."""
    waiting_s: Floats
    min_s: Floats
    max_s: Floats
    intervals: Floats
    """Into how many pieces the measurement's own events cut that time."""
    created: Mapping[int, Floats] = field(default_factory=dict)
    """The tasks that these created, by construct."""
    percentiles: Floats | None = None
    """From a trace, a row of own times for each value. Min and max are then own times too."""


@dataclass(frozen=True, eq=False)
class Construct:
    region: Region
    tasks: int
    time_s: float
    """Own time: without creating tasks and waiting."""
    total_s: float
    waiting_s: float
    min_s: float
    max_s: float
    intervals: float
    creation_s: float
    """What it took to create these tasks, wherever that happened. NaN if it was not recorded."""
    fastest_creation_s: float
    creates: Mapping[int, int]
    """The tasks that these created, by construct."""
    sites: frozenset[int]
    """The places outside its own tasks that create it. Constructs that share one run together."""
    rounds: float
    """How often, over all ranks, a fresh set of its tasks was started and waited for."""
    time_by_thread: Floats
    created_by_thread: Floats
    depths: Groups | None = None
    groups: Groups | None = None
    """By the tag that the user asked for, unless that is the depth."""
    flaw: Flaw | None = None
    percentiles: tuple[float, ...] = (np.nan,) * len(PERCENTILES)
    critical_s: float = np.nan
    """Its own time on the critical paths. Like the percentiles, it takes a trace."""

    @classmethod
    def counted(cls, region: Region, tasks: int, flaw: Flaw) -> "Construct":
        """One of which nothing is known but the number of tasks."""
        nan, by_thread = np.nan, np.full(1, np.nan)
        times = (nan, nan, nan, nan, nan, nan, nan, nan)
        return cls(region, tasks, *times, {}, frozenset(), 1.0, by_thread, by_thread, flaw=flaw)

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
class Stage:
    """Constructs that share their threads' waiting. Each array has an entry for each thread."""

    constructs: tuple[int, ...]
    busy_s: Floats
    waiting_s: Floats
    """At their scheduling points, inside tasks and outside. It holds dispatching and idling."""
    tasks: Floats


@dataclass(frozen=True, eq=False)
class Census:
    path: Path
    subject: str
    threads: int
    """Per process."""
    constructs: Sequence[Construct]
    stages: Sequence[Stage]
    timer_s: float
    """The shortest interval that the measurement can show: the cost of one of its events."""
    has_threads: bool = True
    """Whether the arrays by thread really tell threads apart."""
    warnings: tuple[str, ...] = ()
    is_trace: bool = False
    """If so, every task has a depth, which counts the tasks that it is nested in."""
    traced: Traced | None = None
    """None for a profile, and for a trace whose tasks cannot be followed."""

    def places(self, constructs: Sequence[int]) -> str:
        """Names up to three constructs, or two and how many more."""
        names = [self.constructs[at].place for at in constructs]
        return listed(names, most=3 if len(names) <= 3 else 2)

    def stage_of(self, construct: int) -> Stage:
        return next(stage for stage in self.stages if construct in stage.constructs)

    def imbalance(self, construct: int) -> float:
        """The busiest thread's share of a construct's time over the mean thread's."""
        times = self.constructs[construct].time_by_thread
        return float(times.max() / times.mean()) if self.has_threads and times.sum() > 0 else np.nan
