"""One recommendation for each recursion in one or more measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cubetools.analysis.tasks.cost import Cost, creation_cost, idle_share
from cubetools.analysis.tasks.cutoff.advise import Advice, Recommendation, choose
from cubetools.analysis.tasks.cutoff.predict import Prediction, predict_depths, predict_sizes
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
    stats: TaskStatistics
    recursion: Recursion

    @property
    def times(self) -> ThreadTimes:
        return self.stats.thread_times_of(self.recursion.constructs[0])

    @property
    def levels(self) -> Levels:
        levels = self.recursion.levels or self.recursion.sizes
        assert levels
        return levels

    @property
    def total_s(self) -> float:
        """All threads' time on the recursion, short of idling."""
        times = self.times
        return float((times.busy_s + times.waiting_s).sum() * (1 - idle_share(times)))


def advise(stats: TaskStatistics, recursion: Recursion, goal: Goal) -> Advice:
    """For a recursion without a flaw, on the goal's threads or else on those of the run."""
    run = _RecursionInRun(stats, recursion)
    return _advise(run, run, goal.threads or stats.threads, goal)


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
    unknown, time_s = np.full(len(table.depths), np.nan), table.time_s
    levels = Levels(table.depths, table.tasks, unknown, time_s, time_s, time_s, unknown)
    cost_s = _COST_OVER_CREATION * cost.seconds
    choice = choose(predict_depths(levels, cost_s, threads), levels, cost_s, threads, target)
    return Recommendation([], "", threads, Advice([], "", threads, levels, cost, choice))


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
        sound, key=lambda each: (len(each.levels.values), each.stats.is_trace, each.stats.threads)
    )
    alike = [each for each in sound if _has_same_input(each.levels, deepest.levels)]
    warnings += [
        f"{each.stats.path} has other task counts than {deepest.stats.path}, and was not used. "
        "Runs that are combined need the same input."
        for each in sound
        if each not in alike
    ]
    shallowest = min(alike, key=lambda each: len(each.levels.values))
    return replace(blank, advice=_advise(deepest, shallowest, threads, goal, with_speedups=True))


def _has_same_input(one: Levels, deepest: Levels) -> bool:
    return bool(np.allclose(one.tasks, deepest.tasks[: len(one.tasks)], rtol=0.05))


def _advise(
    deepest: _RecursionInRun,
    shallowest: _RecursionInRun,
    threads: int,
    goal: Goal,
    with_speedups: bool = False,
) -> Advice:
    stats, recursion, times = deepest.stats, deepest.recursion, deepest.times
    cost = creation_cost(stats, recursion.constructs, goal.creation_cost)
    cost_s = _COST_OVER_CREATION * cost.seconds
    if stats.threads == 1 < threads and cost.source != "given":
        cost_s *= _TEAM_OVER_LONE_CREATION
    between_runs_s = _cost_between(shallowest, deepest)
    if between_runs_s and cost.source != "given":
        cost_s = between_runs_s
    levels = _with_work_of(shallowest.levels, deepest.levels)
    choice_in = partial(choose, levels=levels, cost_s=cost_s, threads=threads, target=goal.target)

    by_depth = by_size = replayed = None
    if stats.traced:
        # It loads Numba, which a profile does without.
        from cubetools.analysis.tasks.cutoff.sweep import Sweep

        sweep = Sweep(stats, recursion, cost_s, threads)
        by_depth = choice_in(sweep.by_depth())
        replayed = sweep.replayed(choice_in(sweep.by_bulk()))
        if with_speedups:
            replayed = replace(replayed, speedups=sweep.speedups(by_depth, replayed.by_bulk))
    else:
        idle = idle_share(times) if threads == stats.threads > 1 else 1.0
        if recursion.levels:
            by_depth = choice_in(
                _as_observed(predict_depths(levels, cost_s, threads), idle, threads)
            )
        if recursion.sizes:
            sizes = recursion.sizes if recursion.levels else levels
            by_size = choice_in(_as_observed(predict_sizes(sizes, cost_s, threads), idle, threads))

    regions = [stats.constructs[at].region for at in recursion.constructs]
    place = stats.places(recursion.constructs)
    advice = Advice(regions, place, threads, levels, cost, by_depth, by_size, replayed)
    managing_s = times.waiting_s.sum() + cost.seconds * levels.tasks.sum()
    stake_s = float(managing_s) / max(stats.threads, int(np.count_nonzero(times.busy_s)))
    at_stake_s = None if advice.verdict == "ok" else stake_s
    return replace(advice, stake_s=at_stake_s, cost_between_runs_s=between_runs_s)


def _as_observed(prediction: Prediction, idle: float, threads: int) -> Prediction:
    """A run whose threads hardly idled was well balanced, whatever the odds were."""
    working_s, at = prediction.working_s.copy(), prediction.recorded
    observed_s = working_s[0, 0] / max(threads * (1 - idle), 1)
    working_s[:, at:] = np.minimum(working_s[:, at:], observed_s)
    return replace(prediction, working_s=working_s)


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
    last = len(shallow.values) - 1
    if last == len(deep.values) - 1 or not deep.work_s[last:].any():
        return deep
    scale = shallow.work_s[last] / deep.work_s[last:].sum()
    work_s = np.append(shallow.work_s[:last], deep.work_s[last:] * scale)
    return replace(deep, work_s=work_s, resolved_s=np.minimum(deep.resolved_s, work_s))
