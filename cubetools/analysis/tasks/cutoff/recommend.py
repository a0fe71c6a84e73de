"""One recommendation for each recursion in one or more measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cubetools.analysis.tasks.cost import Cost, creation_cost, idle_share
from cubetools.analysis.tasks.cutoff.advise import (
    Advice,
    Recommendation,
    choose,
    with_observed_balance,
    with_tasks_to_spare,
)
from cubetools.analysis.tasks.cutoff.predict import predict
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.recursions import Levels, Recursion, find_recursions
from cubetools.analysis.tasks.statistics import TaskStatistics, ThreadTimes

if TYPE_CHECKING:
    from cubetools.formats.tables.depths import DepthTable

# Taking a task from a queue and ending it costs about as much again as creating it.
_COST_OVER_CREATION = 2.0
# A lone thread contends for no queue. On two, creating took 1.8 to 2.8 times as long.
_TEAM_OVER_LONE_CREATION = 2.5
# Two runs give the cost of a task only if the extra tasks outweigh the noise between runs.
_LEAST_SLOWDOWN = 1.5


@dataclass(frozen=True, eq=False)
class _RecursionInRun:
    """One recursion in one run."""

    stats: TaskStatistics
    recursion: Recursion

    @property
    def times(self) -> ThreadTimes:
        return self.stats.thread_times_of(self.recursion.constructs[0])

    @property
    def levels(self) -> Levels:
        assert self.recursion.levels
        return self.recursion.levels

    @property
    def total_s(self) -> float:
        """All threads' time on the recursion, short of idling."""
        times = self.times
        return float((times.busy_s + times.waiting_s).sum() * (1 - idle_share(times)))


def advise(stats: TaskStatistics, recursion: Recursion, goal: Goal) -> Advice:
    """For a recursion without a flaw, on the goal's threads or else on those of the run."""
    run = _RecursionInRun(stats, recursion)
    return _advise(run, [run], goal.threads or stats.threads, goal)


def from_runs(
    runs: Sequence[TaskStatistics], goal: Goal, warnings: list[str]
) -> list[Recommendation]:
    by_names: dict[tuple[str, ...], list[_RecursionInRun]] = {}
    for stats in runs:
        for recursion in find_recursions(stats):
            names = tuple(stats.constructs[at].place for at in recursion.constructs)
            by_names.setdefault(names, []).append(_RecursionInRun(stats, recursion))
    return [_recommend(found, goal, warnings) for found in by_names.values()]


def from_table(table: "DepthTable", threads: int, cost: Cost, target: float) -> Recommendation:
    unknown = np.full(len(table.depths), np.nan)
    levels = Levels(table.depths, table.tasks, table.time_s, table.time_s, unknown)
    prediction = predict(levels, _COST_OVER_CREATION * cost.seconds, threads)
    advice = Advice([], "", threads, levels, cost, prediction, choose(prediction, target))
    return Recommendation([], "", threads, advice)


def _recommend(found: list[_RecursionInRun], goal: Goal, warnings: list[str]) -> Recommendation:
    threads = goal.threads or max(each.stats.threads for each in found)
    stats, recursion = found[0].stats, found[0].recursion
    regions = [stats.constructs[at].region for at in recursion.constructs]
    blank = Recommendation(regions, stats.places(recursion.constructs), threads)
    sound = [each for each in found if not each.recursion.flaw]
    if not sound:
        return replace(blank, flaw=recursion.flaw, evidence=recursion.evidence)
    warnings += [
        f"{each.stats.path} has {each.recursion.flaw.value}, and was not used."
        for each in found
        if each.recursion.flaw
    ]
    deepest = max(
        sound, key=lambda each: (len(each.levels.depths), each.stats.is_trace, each.stats.threads)
    )
    alike = [each for each in sound if _has_same_input(each.levels, deepest.levels)]
    warnings += [
        f"{each.stats.path} has other task counts than {deepest.stats.path}, and was not used. "
        "Runs that are combined need the same input."
        for each in sound
        if each not in alike
    ]
    return replace(blank, advice=_advise(deepest, alike, threads, goal))


def _has_same_input(one: Levels, deepest: Levels) -> bool:
    return bool(np.allclose(one.tasks, deepest.tasks[: len(one.tasks)], rtol=0.05))


def _advise(
    deepest: _RecursionInRun, alike: list[_RecursionInRun], threads: int, goal: Goal
) -> Advice:
    stats, levels, times = deepest.stats, deepest.levels, deepest.times
    cost = creation_cost(stats, deepest.recursion.constructs, goal.creation_cost)
    task_cost_s = _COST_OVER_CREATION * cost.seconds
    if stats.threads == 1 < threads and cost.source != "given":
        task_cost_s *= _TEAM_OVER_LONE_CREATION

    shallowest = min(alike, key=lambda each: len(each.levels.depths))
    between_runs_s = _cost_between(shallowest, deepest)
    if between_runs_s and cost.source != "given":
        task_cost_s = between_runs_s
    if shallowest.levels.tasks.sum() < levels.tasks.sum():
        levels = _with_work_of(shallowest.levels, levels)

    if stats.traced:
        # It loads Numba, which a profile does without.
        from cubetools.analysis.tasks.cutoff.sweep import Sweep

        sweep = Sweep(stats, deepest.recursion, task_cost_s)
        prediction = sweep.predict(threads)
    else:
        sweep, prediction = None, predict(levels, task_cost_s, threads)
        if threads == stats.threads > 1:
            prediction = with_observed_balance(prediction, idle_share(times), threads)
    choice = choose(prediction, goal.target)
    replayed = None
    if sweep:
        choice = with_tasks_to_spare(choice, prediction, threads * levels.rounds, goal.target)
        replayed = sweep.details(prediction, choice.cutoff, threads)
    managing_s = times.waiting_s.sum() + cost.seconds * levels.tasks.sum()
    stake_s = float(managing_s) / max(stats.threads, int(np.count_nonzero(times.busy_s)))
    at_stake_s = None if choice.cutoff == choice.current else stake_s
    constructs = deepest.recursion.constructs
    regions, place = [stats.constructs[at].region for at in constructs], stats.places(constructs)
    return Advice(
        regions,
        place,
        threads,
        levels,
        cost,
        prediction,
        choice,
        at_stake_s,
        between_runs_s,
        replayed,
    )


def _cost_between(shallow: _RecursionInRun, deep: _RecursionInRun) -> float | None:
    extra_tasks = deep.levels.tasks.sum() - shallow.levels.tasks.sum()
    one, other = ((each.stats.threads, each.stats.is_trace) for each in (shallow, deep))
    if extra_tasks <= 0 or one != other:
        return None
    if deep.total_s < _LEAST_SLOWDOWN * shallow.total_s:
        return None
    return float((deep.total_s - shallow.total_s) / extra_tasks)


def _with_work_of(shallow: Levels, deep: Levels) -> Levels:
    """The shallow run's last tasks hold the work below them, free of the deep run's inflation."""
    last = len(shallow.depths) - 1
    below = deep.work_s[last:]
    scale = shallow.work_s[last] / below.sum() if below.sum() > 0 else 1.0
    return replace(deep, work_s=np.append(shallow.work_s[:last], below * scale))
