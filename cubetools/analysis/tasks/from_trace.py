"""The task statistics of a trace."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain, compress
from operator import call
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cost import dispatch_cost, timer_cost
from cubetools.analysis.tasks.graph.creations import CreationCounts, count_creations
from cubetools.analysis.tasks.graph.fold import TaskFold, ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import NEVER, Status
from cubetools.analysis.tasks.graph.link import Linked, UnfollowableError, link
from cubetools.analysis.tasks.graph.model import IMPLICIT, TASK
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, TaskTimes, Treatment
from cubetools.analysis.tasks.graph.sizes import Sizes, sizes_of
from cubetools.analysis.tasks.graph.span import critical_path
from cubetools.analysis.tasks.reachability import components, origins_first, reachable_from_each
from cubetools.analysis.tasks.statistics import (
    Construct,
    CriticalPath,
    Flaw,
    TagStatistics,
    TaskStatistics,
    ThreadTimes,
    TraceStatistics,
)
from cubetools.arrays import Floats, Ints, Mask
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_MOST_CHECKED_TASKS = 1_000_000
_NOTABLE_FLUSHING = 0.05
# A recursion that keeps a part waits once more for nearly every other task that it creates.
_LEAST_REPEATED_WAITS = 0.1
_NESTED_TEAMS = (
    "Parallel regions with tasks are nested, so there is no work and span for the whole run. "
    "The advice treats each team as if it had the machine alone."
)


def trace_statistics(trace: Trace, workers: Workers) -> TaskStatistics:
    ranks = np.bincount([each.rank for each in trace.locations if each.type == "cpu"], minlength=1)
    threads = max(int(ranks.max()), 1)
    subject = _subject(trace, int(np.count_nonzero(ranks)), threads)
    blank = TaskStatistics(trace.path, subject, threads, warnings=trace.warnings, is_trace=True)
    fold = TaskFold.of(trace)
    if not fold.constructs:
        return blank
    parts = trace.parts(workers.count)
    followed = list(chain.from_iterable(workers.map(fold.follow, parts, "Following tasks")))
    try:
        linked = link(trace, followed)
    except UnfollowableError as error:
        flaw = Flaw.MIGRATED if error.status == Status.MIGRATED else Flaw.INCOMPLETE
    else:
        return _Collector(trace, fold, followed, linked, workers).statistics(blank)
    visits = reduce(np.add, workers.map(fold.count_visits, parts, "Counting tasks"))
    counted = zip(fold.constructs, fold.count_tasks(visits), strict=True)
    constructs = [Construct(region, tasks, flaw) for region, tasks in counted if tasks]
    unknown = np.full(1, np.nan)
    times = ThreadTimes(tuple(range(len(constructs))), unknown, unknown, np.ones(1))
    return replace(blank, constructs=constructs, thread_times=[times] * bool(constructs))


def _subject(trace: Trace, ranks: int, threads: int) -> str:
    named = (region.name for region in trace.regions if region.is_program)
    where = [units.counted(ranks, "rank")] * (ranks > 1) + [units.counted(threads, "thread")]
    return f"a trace of {next(named, trace.path.absolute().parent.name)} on {' × '.join(where)}"


class _Collector:
    def __init__(
        self,
        trace: Trace,
        fold: TaskFold,
        threads: Sequence[ThreadTasks],
        linked: Linked,
        workers: Workers,
    ) -> None:
        self._linked, self._tick_s, graph = linked, fold.tick_s, linked.graph
        self._is_cpu: Mask = np.array([each.type == "cpu" for each in trace.locations])
        self._ranks = np.array([each.rank for each in trace.locations])
        self._shortest = min(int(each.totals["shortest"]) for each in threads)
        self._flushed_s = np.zeros(len(trace.locations))
        for each in threads:
            self._flushed_s[each.location] = each.totals["flushed"] * self._tick_s

        by_construct = np.stack([each.by_construct for each in threads])
        ran = by_construct["ended"].sum(axis=0) > 0
        if not ran.all():
            numbers = np.append(np.cumsum(ran) - 1, IMPLICIT).astype(TASK["construct"])
            graph.tasks["construct"] = numbers[graph.tasks["construct"]]
        self._regions, self._ticks = list(compress(fold.constructs, ran)), by_construct[:, ran]
        passes: list[Callable[[], Any]] = [
            partial(critical_path, graph, len(self._regions)),
            partial(count_creations, graph, len(self._regions), linked.first_tasks),
            partial(sizes_of, graph.tasks, len(self._regions), linked.first_tasks),
        ]
        # The passes share the graph's memory, so they stay on this machine.
        done = list(Workers(workers.jobs).map(call, passes, "Measuring the task graph"))
        self._creations: CreationCounts = done[1]
        self._sizes: list[Sizes] = done[2]
        self._path = self._critical_path(*done[0])
        self._counts = self._creations.created.sum(axis=0)
        self._edges = {(a, b) for a, b in np.argwhere(self._creations.created[:-1]).tolist()}

    def statistics(self, blank: TaskStatistics) -> TaskStatistics:
        intervals = self._linked.graph.intervals
        traced = TraceStatistics(
            graph=self._linked.graph,
            span=self._path,
            size_tasks=np.array([each.tasks_by_size for each in self._sizes]),
            size_time_s=np.array([each.time_by_size for each in self._sizes]),
            interval_constructs=self._creations.interval_constructs,
            keeps_a_share=self._creations.repeated_waits > _LEAST_REPEATED_WAITS * self._counts,
            wall_s=float(np.bincount(intervals.rank, intervals.wall_s).max()),
        )
        stats = replace(
            blank,
            constructs=[self._construct(at) for at in range(len(self._regions))],
            thread_times=self._thread_times(traced),
            timer_s=timer_cost(self._shortest * self._tick_s),
            warnings=(*blank.warnings, *self._warnings(traced)),
        )
        return replace(stats, traced=replace(traced, replayed_s=_replay_as_traced(stats, traced)))

    def _critical_path(self, span_s: Floats, path_s: Floats, tasks: Ints) -> CriticalPath | None:
        intervals = self._linked.graph.intervals
        if intervals.are_nested or not span_s.any():
            return None
        ranks, position = np.unique(intervals.rank, return_inverse=True)
        library = np.add.reduceat(self._linked.implicits["library"], intervals.bounds[:-1])
        own_s, library_s, span_s = (
            np.bincount(position, each).astype(np.float64)
            for each in (self._creations.interval_own_s, library * self._tick_s, span_s)
        )
        return CriticalPath(ranks, own_s, library_s, span_s, path_s, tasks)

    def _construct(self, number: int) -> Construct:
        sizes, created, ticks = self._sizes[number], self._creations.created, self._ticks[:, number]
        time_s, waiting_s, segments = sizes.sums.T
        depths = TagStatistics(
            values=sizes.depths.tolist(),
            tasks=sizes.tasks.astype(np.float64),
            time_s=time_s,
            waiting_s=waiting_s,
            min_s=sizes.percentiles_by_depth[:, 0],
            max_s=sizes.percentiles_by_depth[:, -1],
            segments=segments,
            percentiles=sizes.percentiles_by_depth[:, 1:-1],
        )
        creation_s = self._ticks["creation"].sum(axis=0) * self._tick_s
        creating_s = (created[number] / self._counts * creation_s).sum()
        fastest = int(ticks["fastest_creation"].min())
        return Construct(
            region=self._regions[number],
            tasks=int(self._counts[number]),
            time_s=float(time_s.sum()),
            total_s=float(time_s.sum() + waiting_s.sum() + creating_s),
            waiting_s=float(waiting_s.sum()),
            min_s=float(sizes.percentiles[0]),
            max_s=float(sizes.percentiles[-1]),
            segments=float(segments.sum()),
            creation_s=float(creation_s[number]) or np.nan,
            fastest_creation_s=fastest * self._tick_s if fastest < NEVER else np.nan,
            creates={to: count for to, count in enumerate(created[number].tolist()) if count},
            sites=frozenset(np.flatnonzero(self._creations.together[:, number]).tolist()),
            rounds=self._rounds[number],
            time_by_thread=sizes.time_by_thread[self._is_cpu],
            created_by_thread=self._creations.created_by_thread[number, self._is_cpu],
            depths=depths,
            percentiles=tuple(sizes.percentiles[1:-1].tolist()),
            critical_s=float(self._path.path_s[number]) if self._path else np.nan,
            library_s=float(ticks["library"].sum()) * self._tick_s,
        )

    @cached_property
    def _rounds(self) -> dict[int, float]:
        descendants, creations = (
            reachable_from_each(len(self._regions), self._edges),
            self._creations,
        )
        rounds: dict[int, float] = {}
        for number in origins_first(descendants):
            rounds[number] = float(creations.implicit_rounds[number]) + sum(
                max(rounds[at], 1) * max(creations.batches[at, number] / self._counts[at], 1)
                for at, to in self._edges
                if to == number and at not in descendants[number]
            )
        return rounds

    def _thread_times(self, traced: TraceStatistics) -> list[ThreadTimes]:
        interval, construct = traced.interval_constructs.T
        opener = construct[np.searchsorted(interval, interval)]
        links = {(a, b) for a, b in np.unique(np.stack([opener, construct], 1), axis=0).tolist()}
        return [self._times_of(group, traced) for group in components(len(self._regions), links)]

    def _times_of(self, constructs: tuple[int, ...], traced: TraceStatistics) -> ThreadTimes:
        implicits, locations = self._linked.implicits, self._linked.locations
        bounds = traced.graph.intervals.bounds
        chosen = np.repeat(traced.intervals_with(constructs), np.diff(bounds))
        late = implicits["end"] - np.repeat(implicits["end"][bounds[:-1]], np.diff(bounds))
        waiting = np.maximum(implicits["waiting"] - np.maximum(late, 0), 0)
        busy, waited, tasks = (
            np.bincount(locations[chosen], values[chosen], len(self._is_cpu)).astype(np.float64)
            for values in (implicits["busy"], waiting, implicits["started"])
        )
        # A thread that flushes holds up its team, which the program would not do by itself.
        held_up_s = np.bincount(self._ranks, self._flushed_s)[self._ranks] - self._flushed_s
        waited_s = np.maximum(waited * self._tick_s - held_up_s, 0)
        cpu = self._is_cpu
        return ThreadTimes(constructs, busy[cpu] * self._tick_s, waited_s[cpu], tasks[cpu])

    def _warnings(self, traced: TraceStatistics) -> list[str]:
        found = [_NESTED_TEAMS] * traced.graph.intervals.are_nested
        if (flushed_s := float(self._flushed_s.max())) > _NOTABLE_FLUSHING * traced.wall_s:
            found.append(
                f"A thread spent {units.seconds(flushed_s)} writing its trace buffer out. That is "
                "in no task's own time, but other threads waited. A larger SCOREP_TOTAL_MEMORY or "
                "a smaller input avoids it."
            )
        return found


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
    times = TaskTimes(np.ones(len(graph.tasks), np.float32), np.zeros(len(graph.tasks)))
    treatments = np.full(len(stats.constructs), Treatment.KEPT)
    every_interval = np.ones(len(graph.intervals.rank), np.bool_)
    return Replayer(graph, times, treatments, every_interval).run(setting)
