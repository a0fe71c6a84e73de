"""Task statistics with their verdicts: the common ground of `tasks` and `cutoff`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cubetools.analysis.tasks.recursions import Recursion, find_recursions, recursion_of
from cubetools.analysis.tasks.span_finding import span_finding
from cubetools.analysis.tasks.starvation import idle_despite_tasks, slow_creator
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.analysis.tasks.verdicts import Classifier, Judgement
from cubetools.errors import InputError
from cubetools.results.description import Finding

DEFAULT_TARGET = 0.05
MOST_THREADS = 1_000_000
_SLOWEST_CREATION_S = 0.01


@dataclass(frozen=True)
class Goal:
    """What the user asks advice for."""

    threads: int | None = None
    target: float = DEFAULT_TARGET
    creation_cost: float | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MOST_THREADS:
            raise InputError(f"threads must be from 1 to {MOST_THREADS:,}, not {self.threads}.")
        if not 0 < self.target <= 1:
            raise InputError(
                f"The target is a fraction, such as 0.05 for 5 %, not {self.target:g}."
            )
        cost = self.creation_cost
        if cost is not None and not (math.isfinite(cost) and 0 < cost < _SLOWEST_CREATION_S):
            raise InputError(
                f"The creation cost is in seconds, such as 0.85e-6 for 0.85 µs; {cost:g} cannot be."
            )


@dataclass(frozen=True, eq=False)
class Assessment:
    stats: TaskStatistics
    threads: int
    recursions: Sequence[Recursion]
    judgements: Sequence[Judgement]

    def recursion_of(self, construct: int) -> Recursion | None:
        return recursion_of(self.recursions, construct)

    def verdict(self, construct: int) -> Finding:
        judgement = self.judgements[construct]
        word = "fine" if judgement.verdict == "ok" else judgement.verdict
        return Finding(
            f"The tasks at {self.stats.constructs[construct].place} are {word}.",
            judgement.reason,
            judgement.action,
            stake_s=judgement.stake_s,
            evidence="constructs",
            tone="fine" if judgement.verdict == "ok" else "problem",
        )

    def starvation(self) -> list[Finding]:
        found: list[Finding | None] = []
        for times in self.stats.thread_times:
            creators = [
                slow_creator(self.stats, at, self.judgements[at], self.threads)
                for at in times.constructs
            ]
            found += creators
            if not any(creators):
                found.append(idle_despite_tasks(self.stats, times, self.judgements))
        return [finding for finding in found if finding]

    def span(self) -> list[Finding]:
        finding = span_finding(self.stats, self.threads)
        return [finding] if finding else []


def assess(stats: TaskStatistics, goal: Goal) -> Assessment:
    # Nothing is too few for one thread, yet nobody writes tasks for one.
    threads = max(goal.threads or stats.threads, 2)
    recursions = find_recursions(stats)
    judge = Classifier(stats, recursions, threads, goal.target, goal.creation_cost)
    judgements = [judge.judge(at) for at in range(len(stats.constructs))]
    return Assessment(stats, threads, recursions, judgements)


def no_tasks(stats: TaskStatistics) -> Finding:
    return Finding(
        "This run has no OpenMP tasks.",
        f"{stats.path} records none.",
        "If the program does create some, build it with `scorep --thread=omp` and measure again.",
    )
