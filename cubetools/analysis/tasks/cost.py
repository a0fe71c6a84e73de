"""What one task costs, and how much of a task's measured time is the program's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.statistics import Construct, TaskStatistics
from cubetools.arrays import Floats

# With fewer creations than this, the mean is mostly the first ones' cold caches and page faults.
_WARM_CREATIONS = 1000
_MEAN_OVER_FASTEST = 3.0
_USUAL_COST_S = 5e-7
# Where every recorded interval is longer than this, none of them shows the timer's own cost.
_SLOWEST_TIMER_S = 2e-7
_USUAL_TIMER_S = 6e-8
_CREATION_OVER_TIMER = 4.0
# An interval between two events averages up to twice the shortest one, before any work.
_MEAN_OVER_SHORTEST_INTERVAL = 2.0
# Work that drowns in the timer's cost is still there. It was 0.2 to 12 % of the reading.
_UNRESOLVED_SHARE = 0.06
LEAST_UNRESOLVED_SHARE = 0.002
_ESTIMATES = {
    "estimated": "from the time spent at scheduling points",
    "assumed": "from common runtimes, since the threads mostly idled at scheduling points",
}


@dataclass(frozen=True)
class Cost:
    """The mean time to create one task."""

    seconds: float
    source: Literal["measured", "given", "estimated", "assumed"]

    @property
    def in_words(self) -> str:
        return ("an estimated " if self.source in _ESTIMATES else "") + units.seconds(self.seconds)

    def over(self, mean_s: Floats) -> Floats:
        """The overhead of tasks of these sizes."""
        with np.errstate(divide="ignore"):
            return self.seconds / mean_s

    @property
    def caveat(self) -> str:
        if self.source not in _ESTIMATES:
            return ""
        return (
            "No creation time was recorded, as is usual with OMPT. The cost of "
            f"{units.seconds(self.seconds)} a task is an estimate {_ESTIMATES[self.source]}; "
            "--creation-cost replaces it."
        )


def creation_cost(stats: TaskStatistics, members: Sequence[Construct], given: float | None) -> Cost:
    if given is not None:
        return Cost(given, "given")
    timed = [each for each in members if each.creation_s > 0]
    if not timed:
        dispatch_s = stats.times_of(members[0]).dispatch_s
        return Cost(dispatch_s, "estimated") if dispatch_s > 0 else Cost(_USUAL_COST_S, "assumed")
    tasks = sum(each.tasks for each in timed)
    mean_s = sum(each.creation_s for each in timed) / tasks
    fastest_s = float(np.fmin.reduce([each.fastest_creation_s for each in timed]))
    if tasks < _WARM_CREATIONS and fastest_s > 0:
        mean_s = min(mean_s, _MEAN_OVER_FASTEST * fastest_s)
    return Cost(mean_s, "measured")


def timer_cost(shortest_interval_s: float, creation_s: float = 0.0) -> float:
    """What one of the measurement's events costs. `creation_s` is the mean of many creations."""
    at_best = shortest_interval_s if shortest_interval_s < _SLOWEST_TIMER_S else _USUAL_TIMER_S
    # On a busy machine every event is slower, which the means show and the minima do not.
    return max(at_best, min(creation_s / _CREATION_OVER_TIMER, _SLOWEST_TIMER_S))


def uninstrumented_work(
    time_s: Any, segments: Any, timer_s: float, share: float = _UNRESOLVED_SHARE
) -> Any:
    """An estimate of what an own time, or an array of them, would be without instrumentation."""
    inflation = _MEAN_OVER_SHORTEST_INTERVAL * timer_s * segments
    return np.maximum(time_s - inflation, share * time_s)
