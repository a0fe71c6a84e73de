"""Holds the task graph against the traced run, since it lacks locks and `depend` clauses."""

from dataclasses import replace

import numpy as np

from cubetools.analysis.tasks.cost import dispatch_cost
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, TaskTimes, Treatment
from cubetools.analysis.tasks.statistics import (
    TOLERATED_IDLING,
    CriticalPath,
    Holdup,
    TaskStatistics,
    TraceStatistics,
)
from cubetools.arrays import Floats

_MOST_CHECKED_TASKS = 1_000_000
_TOLERATED_SLOWDOWN = 1.25
# One late wake-up of a thread can take this long.
_TOLERATED_DELAY_S = 5e-3
_NOT_THE_PROGRAMS = (Holdup.TASKWAIT, Holdup.PREEMPTION, Holdup.ABSENCE)


def checked(stats: TaskStatistics, traced: TraceStatistics, span_s: Floats) -> TraceStatistics:
    """With the replay's time, and a span that fits the run. `span_s` is by barrier interval."""
    replayed_s = _replay_as_traced(stats, traced)
    unforeseen_s = traced.wall_s - _TOLERATED_SLOWDOWN * replayed_s - _TOLERATED_DELAY_S
    losses = [loss for times in stats.thread_times for loss in times.losses]
    unknown_s = sum(each.idle_s for each in losses if each.holdup == Holdup.UNKNOWN) / stats.threads
    seen_s = sum(each.idle_s for each in losses) / stats.threads - unknown_s
    if unforeseen_s > seen_s or unknown_s > max(
        (_TOLERATED_SLOWDOWN - 1) * replayed_s, _TOLERATED_DELAY_S
    ):
        return replace(traced, replayed_s=replayed_s, span=None, is_explained=False)
    span = traced.span and _lengthened(traced.span, stats, traced, span_s)
    return replace(traced, replayed_s=replayed_s, span=span)


def _lengthened(
    span: CriticalPath, stats: TaskStatistics, traced: TraceStatistics, by_interval_s: Floats
) -> CriticalPath:
    """Whenever a thread finds no task to start, the longest chain is among those that run."""
    held_s = waited_s = 0.0
    for times in stats.thread_times:
        chosen = traced.intervals_with(times.constructs)
        graph_s = by_interval_s[chosen].sum() / len(np.unique(traced.graph.intervals.rank[chosen]))
        losses = {each.holdup: each for each in times.losses}
        lock, order = losses.get(Holdup.LOCK), losses.get(Holdup.DEPENDENCES)
        longest_s = max(graph_s, lock.serial_s if lock else 0.0)
        held_s += longest_s - graph_s
        if order and order.idle_s > max(TOLERATED_IDLING * times.work_s, _TOLERATED_DELAY_S):
            stalled_s = sum(e.stalled_s for e in times.losses if e.holdup not in _NOT_THE_PROGRAMS)
            waited_s += max(stalled_s - longest_s, 0)
    if not held_s + waited_s:
        return span
    return replace(
        span,
        span_by_rank_s=np.minimum(span.span_by_rank_s + held_s + waited_s, span.own_by_rank_s),
        source="locks" if held_s > waited_s else "starts",
    )


def _replay_as_traced(stats: TaskStatistics, traced: TraceStatistics) -> float:
    """The time of a replay with the measured times, costs and threads. NaN for a huge graph."""
    graph, tasks = traced.graph, sum(each.tasks for each in stats.constructs)
    if tasks > _MOST_CHECKED_TASKS or graph.intervals.are_nested:
        return np.nan
    dispatching_s = [dispatch_cost(each) * each.tasks.sum() for each in stats.thread_times]
    setting = Setting(
        stats.threads,
        creation_s=np.nansum([each.creation_s for each in stats.constructs]) / tasks,
        dispatch_s=np.nansum(dispatching_s) / tasks,
        waits_take_any_task=graph.waits_take_any_task,
    )
    times = TaskTimes.as_measured(len(graph.tasks))
    treatments = np.full(len(stats.constructs), Treatment.KEPT)
    every_interval = np.ones(len(graph.intervals.rank), np.bool_)
    return Replayer(graph, times, treatments, every_interval).run(setting)
