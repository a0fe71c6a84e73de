"""What one task costs, and how much of a task's measured time is the program's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.statistics import TaskStatistics, ThreadTimes
from cubetools.arrays import Floats

# With fewer creations than this, the mean is mostly the first ones' cold caches and page faults.
_WARM_CREATIONS = 1000
_MEAN_OVER_FASTEST = 3.0
# No OpenMP runtime takes this long to dispatch a task, so waiting beyond it is idling.
_SLOWEST_DISPATCH_S = 5e-6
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


@dataclass(frozen=True)
class Cost:
    """The mean time to create one task."""

    seconds: float
    source: Literal["measured", "given", "estimated", "assumed"]

    @property
    def is_estimate(self) -> bool:
        return self.source in ("estimated", "assumed")

    @property
    def in_words(self) -> str:
        return ("an estimated " if self.is_estimate else "") + units.seconds(self.seconds)

    @property
    def caveat(self) -> str:
        basis = {
            "estimated": "from the time spent at scheduling points",
            "assumed": "from common runtimes, since the threads mostly idled at scheduling points",
        }
        return (
            "No creation time was recorded, as is usual with OMPT. The cost of "
            f"{units.seconds(self.seconds)} a task is an estimate {basis[self.source]}; "
            "--creation-cost replaces it."
            if self.is_estimate
            else ""
        )


def creation_cost(
    stats: TaskStatistics, constructs: Sequence[int], given: float | None = None
) -> Cost:
    if given is not None:
        return Cost(given, "given")
    members = [stats.constructs[at] for at in constructs]
    timed = [member for member in members if member.creation_s > 0]
    if not timed:
        dispatch = dispatch_cost(stats.thread_times_of(constructs[0]))
        return Cost(dispatch, "estimated") if dispatch > 0 else Cost(_USUAL_COST_S, "assumed")
    tasks = sum(member.tasks for member in timed)
    mean = sum(member.creation_s for member in timed) / tasks
    fastest = np.fmin.reduce([member.fastest_creation_s for member in timed])
    if tasks < _WARM_CREATIONS and fastest > 0:
        mean = min(mean, _MEAN_OVER_FASTEST * float(fastest))
    return Cost(mean, "measured")


def dispatch_cost(times: ThreadTimes) -> float:
    """Waiting per task on the thread that idled least, or NaN if that too must be idling."""
    ran_enough = times.tasks >= 0.1 * times.tasks.max()
    least = float((times.waiting_s[ran_enough] / times.tasks[ran_enough]).min())
    return least if least <= _SLOWEST_DISPATCH_S else np.nan


def idle_share(times: ThreadTimes) -> float:
    """The share of its threads' time in which they had no task to run."""
    dispatching = 2 * np.nan_to_num(dispatch_cost(times)) * times.tasks
    whole = (times.busy_s + times.waiting_s).sum()
    return float(np.maximum(times.waiting_s - dispatching, 0).sum() / whole) if whole > 0 else 0.0


def timer_cost(shortest_interval_s: float, creation_s: float = 0.0) -> float:
    """What one of the measurement's events costs. `creation_s` is the mean of many creations."""
    at_best = shortest_interval_s if shortest_interval_s < _SLOWEST_TIMER_S else _USUAL_TIMER_S
    # On a busy machine every event is slower, which the means show and the minima do not.
    return max(at_best, min(creation_s / _CREATION_OVER_TIMER, _SLOWEST_TIMER_S))


def uninstrumented_work(
    time_s: Floats, segments: Floats, timer_s: float, share: float = _UNRESOLVED_SHARE
) -> Floats:
    """An estimate of what own times would be in the program without instrumentation."""
    inflation = _MEAN_OVER_SHORTEST_INTERVAL * timer_s * segments
    return np.maximum(time_s - inflation, share * time_s)
