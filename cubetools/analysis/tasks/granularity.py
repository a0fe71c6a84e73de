"""Judges each construct by the size and the number of its tasks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cost import Cost, creation_cost, uninstrumented_work
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.recursions import Recursion
from cubetools.analysis.tasks.sizing import longest_unpreempted_s
from cubetools.analysis.tasks.statistics import (
    QUEUED_PER_THREAD,
    TOLERATED_IDLING,
    Construct,
    TaskStatistics,
    Verdict,
    linked_groups,
    most_rounds,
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
_MOST_CREATIONS = 0.9
# So few tasks are scheduled one by one, in so many orders.
_FEW_TASKS, _ORDERS = 64, 256
_TINY = 1e-9


@dataclass(eq=False)
class Judgement:
    """Of one construct's tasks, for a team of `threads`."""

    construct: Construct
    stats: TaskStatistics
    threads: int
    target: float
    cost: Cost
    recursion: Recursion | None
    pool: tuple[Construct, ...] = ()
    """The constructs whose tasks are ready at the same time, but for those that only start some."""
    overhead: float = math.nan
    verdict: Verdict | None = None
    reason: str = ""
    cause: Cause | None = None
    action: str = ""
    stake_s: float | None = None
    batch: int | None = None
    """How many of today's tasks to put into one."""
    split: int | None = None
    """Into how many parts to split the longest task."""

    def judge(self) -> None:
        construct = self.construct
        if construct.flaw:
            self.reason = f"The measurement has {construct.flaw.value}."
            return
        self.verdict = "ok"
        self.overhead = self.cost.seconds / construct.mean_s if construct.mean_s > 0 else math.inf
        self.reason = (
            f"Creating one takes {self.cost.in_words}, {units.percent(self.overhead)} of its own "
            f"{units.seconds(construct.mean_s)}"
        )
        if construct not in self.pool:
            started = units.counted(sum(construct.creates.values()), "other task")
            self.reason = f"It only starts {started}."
        elif clause := self._undeferred_calls():
            self._cut_by_clause(*clause)
        elif self.overhead > self.target:
            self._too_small()
        elif construct.is_mixed:
            self.verdict = None
            self.reason = "Different callers give it tasks of very different sizes."
            self.action = "Trace a small input, which keeps their tasks apart."
        elif (idling := self._idling()) > TOLERATED_IDLING:
            self.too_few(idling)
        else:
            tasks = units.counted(construct.tasks, "task")
            self.reason += f", and {tasks} are enough for {self.threads} threads."

    def only_starts_others(self) -> bool:
        construct = self.construct
        is_few = not self.recursion and 2 * construct.tasks <= sum(construct.creates.values())
        busy_s = self.stats.times_of(construct).busy_s.sum()
        return is_few and construct.total_s * self.threads <= busy_s

    def has_one_creator(self) -> bool:
        construct, stats = self.construct, self.stats
        if construct.creates or construct.taskloop:
            return False
        if creators := sum(each.tasks for each in stats.constructs if construct in each.creates):
            return creators <= max(construct.rounds, 1)
        # On one thread, or with threads summed, the counts cannot tell one creator from many.
        by_busiest = np.sort(construct.created_by_thread)[-stats.ranks :].sum()
        can_tell = stats.has_threads and stats.threads > 1
        return can_tell and by_busiest >= _MOST_CREATIONS * construct.tasks

    def _round(self) -> tuple[float, float, float]:
        """The rounds of the pool, and the tasks and the time of one."""
        rounds = most_rounds(self.pool)
        tasks = max(1.0, sum(each.tasks for each in self.pool) / rounds)
        return rounds, tasks, sum(each.total_s for each in self.pool) / rounds

    def _undeferred_calls(self) -> tuple[str, float] | None:
        """The sign of a cut-off by a clause, and what the pool's undeferred calls cost.

        A false `if` hides a task but not its taskwait. Under OPARI2, `final` hides neither.
        """
        tasks, waits = sum(e.tasks for e in self.pool), sum(e.taskwaits for e in self.pool)
        time_s = sum(each.time_s for each in self.pool)
        if waits > _FAR_MORE * tasks and waits * _UNDEFERRED_CALL_S > self.target * time_s:
            sign = f"They pass {units.counted(waits, 'taskwait')} for {tasks:,} deferred tasks."
            return sign, min(waits * _UNDEFERRED_CALL_S, time_s) / tasks
        is_mostly = sum(each.undeferred for each in self.pool) > _MOSTLY_UNDEFERRED * tasks
        if is_mostly and self.recursion and self.overhead > self.target:
            return f"Most of the {tasks:,} run at once, inside their creation.", self.cost.seconds
        return None

    def _cut_by_clause(self, sign: str, per_task_s: float) -> None:
        self.verdict, self.cause = "too small", "clause_cutoff"
        self.reason = f"{sign} Below the cut-off, every call still goes through the runtime."
        self.action = (
            "Put the clause's condition in an `if` statement before the directives, which calls a "
            "copy of the function without tasks and taskwaits."
        )
        self.stake_s = per_task_s * self.construct.tasks / (self.stats.ranks * self.stats.threads)

    def _idling(self) -> float:
        """The share of thread time that the number and sizes of these tasks leave unused."""
        construct, (rounds, tasks, time_s) = self.construct, self._round()
        longest = mean = construct.total_s / construct.tasks / time_s
        # In a profile, a task's longest time includes waiting for its children.
        if self.stats.is_trace or not construct.creates:
            longest = float(np.fmax(longest_unpreempted_s(construct) / time_s, mean))
        longest = min(longest, 1.0)
        if longest <= _NEARLY_EQUAL / tasks:
            expected = math.ceil(round(tasks, 1) / self.threads) / tasks
        else:
            share = construct.total_s / rounds / time_s
            rest = max(share - longest, 0)
            # Of several rounds, it is not known how many tasks the one with the longest had.
            others = (rest / max(construct.tasks - 1, 1) if rounds == 1 else mean, rest)
            # The pool's other constructs are taken to divide evenly.
            usual = makespan([(mean, share), (0, 1 - share)], self.threads)
            worst = makespan([(longest, longest), others, (0, 1 - longest - rest)], self.threads)
            # The longest task is known to have run in one round only.
            expected = usual + (worst - usual) / rounds
        idling = 1 - 1 / (expected * self.threads)
        if self.threads == self.stats.threads:
            return min(idling, self.stats.times_of(construct).idle_share)
        return idling

    def _too_small(self) -> None:
        construct, stats, cost_s = self.construct, self.stats, self.cost.seconds
        self.verdict = "too small"
        self.reason += f"; the target is {units.percent(self.target)}."
        all_s = np.nansum([each.time_s for each in stats.constructs])
        if cost_s * sum(each.tasks for each in self.pool) < _NEGLIGIBLE * all_s:
            self.action = "They cost too little in all to be worth a change."
            return
        self.cause = "tasks_too_small"
        self.stake_s = cost_s * construct.tasks / (stats.ranks * stats.threads)
        if cost_s * self.threads > construct.mean_s and self.has_one_creator():
            self.reason += " One thread creates them all, and is the bottleneck."
        self.action, self.batch = self._how_to_enlarge()

    def _how_to_enlarge(self) -> tuple[str, int | None]:
        if self.recursion:
            return "Cut the recursion off. A trace or depth tags tell where.", None
        construct, (_, tasks, _) = self.construct, self._round()
        least = math.ceil(min(self.overhead / self.target, construct.tasks))
        if tasks < least * self.threads:
            return "Each round has too little work to share: run it without tasks.", None
        most = max(int(tasks / self.threads / _TASKS_PER_THREAD), least)
        grain = max(_round_number(most), least)
        limit = (
            f"Let it grow with the loop: at over {QUEUED_PER_THREAD} tasks a thread, GCC's libgomp "
            "runs a taskloop on one thread."
        )
        if construct.taskloop:
            return f"Make the taskloop's grainsize about {grain:,} times larger. {limit}", grain
        work_s = uninstrumented_work(construct.time_s, construct.segments, self.stats.timer_s)
        needed = self.cost.seconds * construct.tasks / self.target / work_s if work_s else math.inf
        # Measuring inflates small tasks, so go well past the least where balance allows it.
        factor = max(least, _round_number(min(most, max(needed, math.sqrt(least * most)))))
        tiles = (
            f"about {factor:,} times the work. Square tiles need {units.number(factor**0.5)} times "
            f"the edge, or {units.number(factor ** (1 / 3))} times for matrix products."
        )
        # Several constructs side by side are no loop over like items, and mostly use `depend`.
        if len(self.pool) > 1:
            return f"Give each task {tiles}", factor
        return (
            f"Batch about {grain:,} of them into one task. In a counted loop without `depend`, "
            f"`taskloop grainsize({grain})` does that. {limit} If they are tiles, give each {tiles}"
        ), grain

    def too_few(self, idling: float) -> None:
        construct, (rounds, tasks, time_s) = self.construct, self._round()
        longest_s = float(np.fmax(construct.max_s, construct.mean_s))
        at_once = " at a time" if rounds > 1 else ""
        self.verdict, self.cause = "too few", "too_few_tasks"
        self.reason = (
            f"With {units.counted(tasks, 'task')}{at_once} of up to {units.seconds(longest_s)}, "
            f"{self.threads} threads idle for {units.percent(idling)} of their time."
        )
        self.stake_s = rounds * time_s / self.stats.ranks / self.threads * idling / (1 - idling)
        has_rounds = rounds >= 2 * self.stats.ranks
        if self.recursion:
            self.action = "Create tasks further down, or split the last ones."
        elif round(tasks) == 1 and has_rounds:
            self.cause = "ordering"
            self.action = (
                "Each is waited for before the next is created. Wait once, after all of them."
            )
        else:
            part_s = max(time_s / self.threads / _TASKS_PER_THREAD, self.cost.seconds / self.target)
            self.split = max(2, math.ceil(longest_s / part_s))
            self.action = (
                f"Make the taskloop's grainsize about {self.split:,} times smaller."
                if construct.taskloop
                else f"Split them into tasks of about {units.seconds(longest_s / self.split)}: "
                f"the longest into {self.split:,}."
            )
            if has_rounds:
                self.action += (
                    " Or, if the rounds need nothing of each other, wait only after the last."
                )


def judge_constructs(
    stats: TaskStatistics, goal: Goal, threads: int, recursions: Sequence[Recursion]
) -> Mapping[Construct, Judgement]:
    recursion_of = {each: recursion for recursion in recursions for each in recursion.constructs}
    found, links = {}, {}
    for each in stats.constructs:
        cost, times = creation_cost(stats, [each], goal.creation_cost), stats.times_of(each)
        found[each] = Judgement(each, stats, threads, goal.target, cost, recursion_of.get(each))
        links[each] = [*((times, site) for site in each.sites), *each.creates]
    for group in linked_groups(links):
        pool = tuple(e for e in group if not e.flaw and not found[e].only_starts_others())
        for each in group:
            found[each].pool = pool
            found[each].judge()
    return found


def makespan(work: Sequence[tuple[float, float]], threads: int) -> float:
    """The expected time for a work of 1, in random order. It has tasks' sizes with their shares."""
    sizes, shares = np.maximum(work, _TINY).T
    counts = np.maximum(np.round(shares / sizes), 1).astype(np.int64)
    if counts.sum() <= _FEW_TASKS:
        tasks = np.repeat(shares / counts, counts)
        loads = np.zeros((_ORDERS, min(threads, len(tasks))))
        for task in np.random.default_rng(0).permuted(np.tile(tasks, (_ORDERS, 1)), axis=1).T:
            loads[np.arange(_ORDERS), loads.argmin(axis=1)] += task
        return float(loads.max(axis=1).mean())
    # When one thread finds no more task, each other is at a random point of the work. The run
    # lasts until the longest of their remainders is done.
    times = np.geomspace(_TINY, sizes.max(), 4096)
    chance_done = np.minimum(times[:, None] / sizes, 1) @ shares
    longest = np.trapezoid(1 - chance_done ** (threads - 1), times)
    remainders = (threads - 1) * (sizes @ shares) / 2
    return float(np.clip((1 - remainders) / threads + longest, sizes.max(), 1))


def _round_number(value: float) -> int:
    """Rounded down to one significant digit."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return int(value // unit * unit)
