"""Judges each construct: too small, too few, or fine. `tasks` and `cutoff` both start here."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.balance import SAMPLES, makespan
from cubetools.analysis.tasks.cost import Cost, creation_cost, idle_share, uninstrumented_work
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.reachability import components, sharing
from cubetools.analysis.tasks.recursions import Recursion, find_recursions
from cubetools.analysis.tasks.statistics import Construct, TaskStatistics

# The share of thread time lost to uneven load at which tasks count as too few.
_TOLERATED_IDLING = 0.1
# Enough tasks for each thread that the last one to finish delays a round by a few percent.
_TASKS_PER_THREAD = 20
_NEARLY_EQUAL = 1.2


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["too small", "too few", "ok"] | None
    reason: str
    cost: Cost
    overhead: float = math.nan
    action: str = ""
    stake_s: float | None = None
    batch: int | None = None
    """How many of today's tasks to put into one."""
    split: int | None = None
    """Into how many parts to split the longest task."""


class Assessment:
    def __init__(self, stats: TaskStatistics, goal: Goal) -> None:
        self.stats, self.goal = stats, goal
        # Nothing is too few for one thread, yet nobody writes tasks for one.
        self.threads = max(goal.threads or stats.threads, 2)
        self.recursions = find_recursions(stats)
        self.judgements = [self._judge(at) for at in range(len(stats.constructs))]

    def recursion_of(self, construct: int) -> Recursion | None:
        return next((each for each in self.recursions if construct in each.constructs), None)

    def _judge(self, number: int) -> Judgement:
        construct = self.stats.constructs[number]
        cost = creation_cost(self.stats, [number], self.goal.creation_cost)
        if construct.flaw:
            return Judgement(None, f"The measurement has {construct.flaw.value}.", cost)
        overhead = cost.seconds / construct.mean_s if construct.mean_s > 0 else math.inf
        if self._only_starts_others(number):
            started = units.counted(sum(construct.creates.values()), "other task")
            return Judgement("ok", f"It only starts {started}.", cost, overhead)
        reason = (
            f"Creating one takes {cost.in_words}, {units.percent(overhead)} of its own "
            f"{units.seconds(construct.mean_s)}"
        )
        if overhead > self.goal.target:
            reason += f"; the target is {units.percent(self.goal.target)}."
            return self._too_small(number, reason, cost, overhead)
        if (idling := self._idling(number)) > _TOLERATED_IDLING:
            return self._too_few(number, idling, cost, overhead)
        if (at_once := self._at_once(number)) < (1 - _TOLERATED_IDLING) * self.threads:
            reason = (
                f"They follow one another, so that on average only {units.number(at_once)} can "
                f"run at a time, on {self.threads} threads."
            )
            return Judgement("too few", reason, cost, overhead)
        enough = (
            f"{units.counted(construct.tasks, 'task')} can be spread over {self.threads} threads"
        )
        return Judgement("ok", f"{reason}, and {enough}.", cost, overhead)

    def _only_starts_others(self, number: int) -> bool:
        construct = self.stats.constructs[number]
        if self.recursion_of(number) or not construct.creates:
            return False
        times = self.stats.thread_times_of(number)
        is_few = 2 * construct.tasks <= sum(construct.creates.values())
        return is_few and construct.total_s * self.threads <= times.busy_s.sum()

    @cached_property
    def _pools(self) -> dict[int, list[Construct]]:
        """For each construct, those whose tasks are ready at the same time as its own."""
        constructs, pools = self.stats.constructs, dict[int, list[Construct]]()
        times_of = {at: times for times in self.stats.thread_times for at in times.constructs}
        sites = (
            [(times_of[at], site) for site in each.sites] for at, each in enumerate(constructs)
        )
        for group in components(len(constructs), [*sharing(sites), *self.stats.edges]):
            working = (constructs[at] for at in group if not self._only_starts_others(at))
            pool = [each for each in working if not each.flaw]
            pools |= dict.fromkeys(group, pool)
        return pools

    def _at_once(self, number: int) -> float:
        """The parallelism of a construct's pool. NaN without a trace."""
        pool = self._pools[number]
        critical_s = sum(member.critical_s for member in pool)
        return sum(member.time_s for member in pool) / critical_s if critical_s else math.nan

    def _round(self, number: int) -> tuple[float, float, float]:
        """The rounds of a construct's pool, and the tasks and the time of one."""
        pool = self._pools[number]
        rounds = max(1.0, *(member.rounds for member in pool))
        tasks = max(1.0, sum(member.tasks for member in pool) / rounds)
        return rounds, tasks, sum(member.total_s for member in pool) / rounds

    def _idling(self, number: int) -> float:
        """The share of thread time that the number and sizes of these tasks leave unused."""
        construct = self.stats.constructs[number]
        rounds, tasks, time_s = self._round(number)
        mean = construct.total_s / construct.tasks / time_s
        longest = min(1.0, float(np.fmax(construct.max_s / time_s, mean)))
        if longest <= _NEARLY_EQUAL / tasks:
            expected = math.ceil(round(tasks, 1) / self.threads) / tasks
        else:
            share = construct.total_s / rounds / time_s
            sizes = np.full(SAMPLES, 1 / SAMPLES / self.threads)
            sizes[: round(SAMPLES * share)] = min(mean, 1.0)
            usual = makespan(sizes, self.threads)
            sizes[: math.ceil(SAMPLES * longest)] = longest
            # The longest task is known to have run in one round only.
            expected = usual + (makespan(sizes, self.threads) - usual) / rounds
        idling = 1 - 1 / (expected * self.threads)
        if self.threads == self.stats.threads:
            return min(idling, idle_share(self.stats.thread_times_of(number)))
        return idling

    def _too_small(self, number: int, reason: str, cost: Cost, overhead: float) -> Judgement:
        construct = self.stats.constructs[number]
        stake_s = cost.seconds * construct.tasks / len(construct.time_by_thread)
        if self.recursion_of(number):
            action = "Cut the recursion off; `cubetools cutoff` says where."
            return Judgement("too small", reason, cost, overhead, action, stake_s)

        rounds, _, _ = self._round(number)
        own, segments = np.array([construct.time_s]), np.array([construct.segments])
        work_s = float(uninstrumented_work(own, segments, self.stats.timer_s)[0]) / construct.tasks
        least = math.ceil(min(overhead / self.goal.target, construct.tasks))
        most = int(construct.tasks / rounds / self.threads / _TASKS_PER_THREAD)
        needed = cost.seconds / self.goal.target / work_s if work_s > 0 else math.inf
        if construct.tasks / rounds < least * self.threads:
            action = "Each round has too little work to share: run it without tasks."
            return Judgement("too small", reason, cost, overhead, action, stake_s)
        # Measuring inflates small tasks, so go well past the least where balance allows it.
        batch = max(least, _round_number(min(most, max(needed, math.sqrt(least * most)))))
        limits = f" It takes at least {least:,}, and up to {most:,} keep the load even."
        action = (
            f"Batch about {batch:,} of them into one task, as `taskloop grainsize({batch})` does."
            + (limits if most > least else "")
        )
        return Judgement("too small", reason, cost, overhead, action, stake_s, batch=batch)

    def _too_few(self, number: int, idling: float, cost: Cost, overhead: float) -> Judgement:
        construct = self.stats.constructs[number]
        rounds, tasks, time_s = self._round(number)
        longest_s = float(np.fmax(construct.max_s, construct.mean_s))
        at_once = " at a time" if rounds > 1 else ""
        reason = (
            f"With {units.counted(tasks, 'task')}{at_once} of up to {units.seconds(longest_s)}, "
            f"{self.threads} threads idle for {units.percent(idling)} of their time."
        )
        ranks = max(1.0, len(construct.time_by_thread) / self.stats.threads)
        stake_s = rounds * time_s / ranks / self.threads * idling / (1 - idling)
        if self.recursion_of(number):
            action = "Create tasks further down; `cubetools cutoff` says how far."
            return Judgement("too few", reason, cost, overhead, action, stake_s)
        piece_s = max(time_s / self.threads / _TASKS_PER_THREAD, cost.seconds / self.goal.target)
        split = max(2, math.ceil(longest_s / piece_s))
        action = (
            f"Split them into tasks of about {units.seconds(longest_s / split)}: "
            f"the longest into {split:,}."
        )
        return Judgement("too few", reason, cost, overhead, action, stake_s, split=split)


def _round_number(value: float) -> int:
    """Rounded down to one significant digit."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return int(value // unit * unit)
