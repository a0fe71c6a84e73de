"""One recommendation for each recursion in one or more measurements."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cubetools.analysis.tasks.advice.choice import Advice, Recommendation, Setup
from cubetools.analysis.tasks.advice.predict import predict_depths, predict_sizes
from cubetools.analysis.tasks.cost import creation_cost
from cubetools.analysis.tasks.goal import Goal
from cubetools.analysis.tasks.recursions import Levels, Recursion, find_recursions
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.arrays import grouped

# Taking a task from a queue and ending it costs about as much again as creating it.
COST_OVER_CREATION = 2.0
# A lone thread contends for no queue. On two, creating took 1.8 to 2.8 times as long.
_TEAM_OVER_LONE_CREATION = 2.5
# Two runs give the cost of a task only if the extra tasks outweigh the noise between runs.
_LEAST_SLOWDOWN = 1.5


def recommend(
    runs: Sequence[TaskStatistics], goal: Goal, warnings: list[str]
) -> list[Recommendation]:
    recursions = (each for stats in runs for each in find_recursions(stats))
    by_places = grouped(recursions, lambda each: tuple(one.place for one in each.constructs))
    return [_combine(found, goal, warnings) for found in by_places.values()]


def _combine(found: list[Recursion], goal: Goal, warnings: list[str]) -> Recommendation:
    """The same recursion in several runs."""
    threads, first = goal.threads or max(each.stats.threads for each in found), found[0]
    if not (sound := [each for each in found if not each.flaw]):
        return Recommendation(first.constructs, threads, first.flaw, first.evidence)
    warnings += [f"{e.stats.path} has {e.flaw.value}, and was not used." for e in found if e.flaw]
    deepest = max(sound, key=lambda e: (len(e.levels.values), e.stats.is_trace, e.stats.threads))
    alike = []
    for each in sound:
        tasks = each.levels.tasks
        if np.allclose(tasks, deepest.levels.tasks[: len(tasks)], rtol=0.05):
            alike.append(each)
        else:
            warnings.append(
                f"{each.stats.path} has other task counts than {deepest.stats.path}, and was not "
                "used. Runs that are combined need the same input."
            )
    shallowest = min(alike, key=lambda each: len(each.levels.values))
    return advise(deepest, shallowest, threads, goal, with_speedups=True)


def advise(
    deepest: Recursion, shallowest: Recursion, threads: int, goal: Goal, with_speedups: bool = False
) -> Advice:
    """From two runs of a recursion without a flaw, which may be the same one."""
    stats, times = deepest.stats, deepest.times
    cost = creation_cost(stats, deepest.constructs, goal.creation_cost)
    cost_s, between_runs_s = COST_OVER_CREATION * cost.seconds, _cost_between(shallowest, deepest)
    if cost.source != "given":
        is_lone = stats.threads == 1 < threads
        cost_s = between_runs_s or (cost_s * _TEAM_OVER_LONE_CREATION if is_lone else cost_s)
    levels = _with_work_of(shallowest.levels, deepest.levels)
    setup = Setup(levels, cost_s, threads, goal.target)
    advice = Advice(deepest.constructs, threads, levels=levels, cost=cost)
    advice.cost_between_runs_s = between_runs_s
    if stats.graph:
        # It loads Numba, which a profile does without.
        from cubetools.analysis.tasks.advice.sweep import Sweep

        Sweep(deepest, setup).fill_in(advice, with_speedups)
    else:
        idle = times.idle_share if threads == stats.threads > 1 else 1.0
        if deepest.depths:
            advice.by_depth = predict_depths(setup, idle)
        if deepest.sizes:
            advice.by_size = predict_sizes(setup, deepest.sizes if deepest.depths else levels, idle)
    if advice.verdict != "ok":
        managing_s = float(times.waiting_s.sum() + cost.seconds * levels.tasks.sum())
        advice.stake_s = managing_s / max(stats.threads, int(np.count_nonzero(times.busy_s)))
    return advice


def _cost_between(shallow: Recursion, deep: Recursion) -> float | None:
    extra_tasks = deep.levels.tasks.sum() - shallow.levels.tasks.sum()
    one, other = ((each.stats.threads, each.stats.is_trace) for each in (shallow, deep))
    less_s, more_s = (e.times.total_s * (1 - e.times.idle_share) for e in (shallow, deep))
    if extra_tasks <= 0 or one != other or more_s < _LEAST_SLOWDOWN * less_s:
        return None
    return float((more_s - less_s) / extra_tasks)


def _with_work_of(shallow: Levels, deep: Levels) -> Levels:
    """The shallow run's last tasks hold the work below them, free of the deep run's inflation."""
    last = len(shallow.values) - 1
    if last == len(deep.values) - 1 or not deep.work_s[last:].any():
        return deep
    scale = shallow.work_s[last] / deep.work_s[last:].sum()
    work_s = np.append(shallow.work_s[:last], deep.work_s[last:] * scale)
    return replace(deep, work_s=work_s, resolved_s=np.minimum(deep.resolved_s, work_s))
