"""Judges each construct by the size and the number of its tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.balance import SAMPLES, makespan
from cubetools.analysis.tasks.cost import Cost, creation_cost, idle_share, uninstrumented_work
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.reachability import components, sharing
from cubetools.analysis.tasks.recursions import Recursion
from cubetools.analysis.tasks.statistics import (
    QUEUED_PER_THREAD,
    TOLERATED_IDLING,
    Construct,
    TaskStatistics,
)
from cubetools.results.description import Cause

# Enough tasks for each thread that the last one to finish delays a round by a few percent.
_TASKS_PER_THREAD = 20
_NEARLY_EQUAL = 1.2
# What a call pays to pass its task directives and its taskwait when nothing is deferred.
_UNDEFERRED_CALL_S = 2e-7
_NEGLIGIBLE = 0.01
_FAR_MORE = 4
_MOSTLY_UNDEFERRED = 0.85
_BRANCH = (
    "Put the clause's condition in an `if` statement before the directives, which calls a copy "
    "of the function without tasks and taskwaits."
)


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["too small", "too few", "ok"] | None
    reason: str
    cost: Cost
    overhead: float = math.nan
    cause: Cause | None = None
    action: str = ""
    stake_s: float | None = None
    batch: int | None = None
    """How many of today's tasks to put into one."""
    split: int | None = None
    """Into how many parts to split the longest task."""


@dataclass(frozen=True, eq=False)
class Granularity:
    stats: TaskStatistics
    goal: Goal
    threads: int
    recursions: Sequence[Recursion]

    def judge(self, number: int) -> Judgement:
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
        judged = Judgement("ok", reason, cost, overhead)
        if clause := self._cut_by_clause(number, judged):
            return clause
        if overhead > self.goal.target:
            return self._too_small(number, judged)
        if construct.is_mixed:
            reason = "Different callers give it tasks of very different sizes."
            action = "Trace a small input, which keeps their tasks apart."
            return replace(judged, verdict=None, reason=reason, action=action)
        if (idling := self._idling(number)) > TOLERATED_IDLING:
            return self.too_few(number, judged, idling)
        enough = f"{units.counted(construct.tasks, 'task')} are enough for {self.threads} threads"
        return replace(judged, reason=f"{reason}, and {enough}.")

    def _is_recursive(self, number: int) -> bool:
        return any(number in each.constructs for each in self.recursions)

    def _cut_by_clause(self, number: int, judged: Judgement) -> Judgement | None:
        """A false `if` hides a task but not its taskwait. Under OPARI2, `final` hides neither."""
        pool = self.pools[number]
        tasks, waits = sum(each.tasks for each in pool), sum(each.taskwaits for each in pool)
        undeferred, time_s = sum(each.undeferred for each in pool), sum(e.time_s for e in pool)
        share = (
            self.stats.constructs[number].tasks / tasks / (self.stats.ranks * self.stats.threads)
        )
        if waits > _FAR_MORE * tasks and waits * _UNDEFERRED_CALL_S > self.goal.target * time_s:
            reason = f"They pass {units.counted(waits, 'taskwait')} for {tasks:,} deferred tasks."
            stake_s = min(waits * _UNDEFERRED_CALL_S, time_s) * share
        elif (
            undeferred > _MOSTLY_UNDEFERRED * tasks
            and self._is_recursive(number)
            and judged.overhead > self.goal.target
        ):
            reason = f"Most of the {tasks:,} run at once, inside their creation."
            stake_s = judged.cost.seconds * tasks * share
        else:
            return None
        reason += " Below the cut-off, every call still goes through the runtime."
        return Judgement(
            "too small", reason, judged.cost, judged.overhead, "clause_cutoff", _BRANCH, stake_s
        )

    def _only_starts_others(self, number: int) -> bool:
        construct = self.stats.constructs[number]
        if self._is_recursive(number) or not construct.creates:
            return False
        times = self.stats.thread_times_of(number)
        is_few = 2 * construct.tasks <= sum(construct.creates.values())
        return is_few and construct.total_s * self.threads <= times.busy_s.sum()

    @cached_property
    def pools(self) -> dict[int, list[Construct]]:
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

    def round_of(self, number: int) -> tuple[float, float, float]:
        """The rounds of a construct's pool, and the tasks and the time of one."""
        pool = self.pools[number]
        rounds = max(1.0, *(member.rounds for member in pool))
        tasks = max(1.0, sum(member.tasks for member in pool) / rounds)
        return rounds, tasks, sum(member.total_s for member in pool) / rounds

    def _idling(self, number: int) -> float:
        """The share of thread time that the number and sizes of these tasks leave unused."""
        construct = self.stats.constructs[number]
        rounds, tasks, time_s = self.round_of(number)
        mean = construct.total_s / construct.tasks / time_s
        # In a profile, a task's longest time includes waiting for its children.
        is_known = self.stats.is_trace or not construct.creates
        longest = min(
            1.0, float(np.fmax(construct.longest_unpreempted_s * is_known / time_s, mean))
        )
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

    def _too_small(self, number: int, judged: Judgement) -> Judgement:
        construct, cost_s = self.stats.constructs[number], judged.cost.seconds
        judged = replace(
            judged,
            verdict="too small",
            reason=f"{judged.reason}; the target is {units.percent(self.goal.target)}.",
            cause="tasks_too_small",
            stake_s=cost_s * construct.tasks / (self.stats.ranks * self.stats.threads),
        )
        all_s = np.nansum([each.time_s for each in self.stats.constructs])
        if cost_s * sum(each.tasks for each in self.pools[number]) < _NEGLIGIBLE * all_s:
            action = "They cost too little in all to be worth a change."
            return replace(judged, cause=None, action=action, stake_s=None)
        if cost_s * self.threads > construct.mean_s and self.stats.has_one_creator(number):
            bottleneck = " One thread creates them all, and is the bottleneck."
            judged = replace(judged, reason=judged.reason + bottleneck)
        if self._is_recursive(number):
            return replace(
                judged,
                action="Cut the recursion off. A trace or depth tags tell where.",
            )
        _, tasks, _ = self.round_of(number)
        least = math.ceil(min(judged.overhead / self.goal.target, construct.tasks))
        if tasks < least * self.threads:
            action = "Each round has too little work to share: run it without tasks."
            return replace(judged, action=action)

        most = max(int(tasks / self.threads / _TASKS_PER_THREAD), least)
        grain = max(_round_number(most), least)
        limit = (
            f"Let it grow with the loop: at over {QUEUED_PER_THREAD} tasks a thread, GCC's libgomp "
            "runs a taskloop on one thread."
        )
        if construct.taskloop:
            action = f"Make the taskloop's grainsize about {grain:,} times larger. {limit}"
            return replace(judged, action=action, batch=grain)
        own, segments = np.array([construct.time_s]), np.array([construct.segments])
        work_s = float(uninstrumented_work(own, segments, self.stats.timer_s)[0]) / construct.tasks
        needed = cost_s / self.goal.target / work_s if work_s > 0 else math.inf
        # Measuring inflates small tasks, so go well past the least where balance allows it.
        factor = max(least, _round_number(min(most, max(needed, math.sqrt(least * most)))))
        tiles = (
            f"about {factor:,} times the work. Square tiles need {units.number(factor**0.5)} times "
            f"the edge, or {units.number(factor ** (1 / 3))} times for matrix products."
        )
        # Several constructs side by side are no loop over like items, and mostly use `depend`.
        if len(self.pools[number]) > 1:
            return replace(judged, action=f"Give each task {tiles}", batch=factor)
        action = (
            f"Batch about {grain:,} of them into one task. In a counted loop without `depend`, "
            f"`taskloop grainsize({grain})` does that. {limit} If they are tiles, give each {tiles}"
        )
        return replace(judged, action=action, batch=grain)

    def too_few(self, number: int, judged: Judgement, idling: float) -> Judgement:
        construct = self.stats.constructs[number]
        rounds, tasks, time_s = self.round_of(number)
        longest_s = float(np.fmax(construct.max_s, construct.mean_s))
        at_once = " at a time" if rounds > 1 else ""
        reason = (
            f"With {units.counted(tasks, 'task')}{at_once} of up to {units.seconds(longest_s)}, "
            f"{self.threads} threads idle for {units.percent(idling)} of their time."
        )
        ranks = self.stats.ranks
        stake_s = rounds * time_s / ranks / self.threads * idling / (1 - idling)
        judged = replace(
            judged, verdict="too few", reason=reason, cause="too_few_tasks", stake_s=stake_s
        )
        if self._is_recursive(number):
            return replace(judged, action="Create tasks further down, or split the last ones.")
        if round(tasks) == 1 and rounds >= 2 * ranks:
            action = "Each is waited for before the next is created. Wait once, after all of them."
            return replace(judged, cause="ordering", action=action)
        least_s = judged.cost.seconds / self.goal.target
        split = max(
            2, math.ceil(longest_s / max(time_s / self.threads / _TASKS_PER_THREAD, least_s))
        )
        action = (
            f"Make the taskloop's grainsize about {split:,} times smaller."
            if construct.taskloop
            else f"Split them into tasks of about {units.seconds(longest_s / split)}: "
            f"the longest into {split:,}."
        )
        if rounds >= 2 * ranks:
            action += " Or, if the rounds need nothing of each other, wait only after the last."
        return replace(judged, action=action, split=split)


def _round_number(value: float) -> int:
    """Rounded down to one significant digit."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return int(value // unit * unit)
