"""The task statistics of a trace."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain
from operator import call
from typing import Any

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cost import dispatch_cost, timer_cost
from cubetools.analysis.tasks.directives import function_around, is_taskloop
from cubetools.analysis.tasks.graph.creations import CreationCounts, count_creations
from cubetools.analysis.tasks.graph.fold import TaskFold, ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import NEVER, Status
from cubetools.analysis.tasks.graph.link import Linked, UnfollowableError, link
from cubetools.analysis.tasks.graph.origins import number_variants
from cubetools.analysis.tasks.graph.preemption import at_usual_times, preempted_steps
from cubetools.analysis.tasks.graph.sizes import Sizes, sizes_of
from cubetools.analysis.tasks.graph.span import longest_chains
from cubetools.analysis.tasks.reachability import components, origins_first, reachable_from_each
from cubetools.analysis.tasks.replay_check import checked
from cubetools.analysis.tasks.snapshots import holdups_by_stretch
from cubetools.analysis.tasks.statistics import (
    QUEUED_PER_THREAD,
    Construct,
    CriticalPath,
    Flaw,
    TagStatistics,
    TaskStatistics,
    ThreadTimes,
    TraceStatistics,
)
from cubetools.analysis.tasks.trace_losses import LossFinder
from cubetools.arrays import Floats, Mask
from cubetools.model.trace import Trace
from cubetools.profile.region import Region
from cubetools.workers import Workers

_NOTABLE_FLUSHING = 0.05
# A recursion that keeps a part waits once more for nearly every other task that it creates.
_LEAST_REPEATED_WAITS = 0.1
_NESTED_TEAMS = (
    "Parallel regions with tasks are nested, so there is no work and span for the whole run. "
    "The advice treats each team as if it had the machine alone."
)


def trace_statistics(trace: Trace, workers: Workers) -> TaskStatistics:
    ranks = np.bincount([each.rank for each in trace.locations if each.type == "cpu"], minlength=1)
    threads, count = max(int(ranks.max()), 1), max(int(np.count_nonzero(ranks)), 1)
    subject = _subject(trace, count, threads)
    blank = TaskStatistics(
        trace.path, subject, threads, ranks=count, warnings=trace.warnings, is_trace=True
    )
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
        self._trace, self._fold, self._linked, graph = trace, fold, linked, linked.graph
        self._is_cpu: Mask = np.array([each.type == "cpu" for each in trace.locations])
        self._ranks = np.array([each.rank for each in trace.locations])
        self._shortest = min(int(each.totals["shortest"]) for each in threads)
        self._flushed_s = np.zeros(len(trace.locations))
        for each in threads:
            self._flushed_s[each.location] = each.totals["flushed"] * fold.tick_s

        by_directive = np.stack([each.by_construct for each in threads])
        ran = by_directive["ended"].sum(axis=0)
        self._variants = number_variants(linked, threads, trace.regions, ran)
        directives, count = (
            np.array([each.directive for each in self._variants]),
            len(self._variants),
        )
        self._ticks = by_directive[:, directives]
        passes: list[Callable[[], Any]] = [
            partial(sizes_of, graph.tasks, linked.waiting_s, count, linked.first_tasks),
            partial(count_creations, graph, count, linked.first_tasks),
        ]
        # The passes share the graph's memory, so they stay on this machine.
        done = list(Workers(workers.jobs).map(call, passes, "Measuring the task graph"))
        self._sizes: list[Sizes] = done[0]
        self._creations: CreationCounts = done[1]
        self._counts = self._creations.created.sum(axis=0)

        preempted = preempted_steps(graph, self._sizes)
        self._preempted = np.bincount(preempted[:, 0], minlength=count)
        preempted_s = np.full(len(fold.constructs) + 1, np.inf)
        np.minimum.at(
            preempted_s, directives[preempted[:, 0]], graph.steps["own_s"][preempted[:, 1]]
        )
        self._finder = LossFinder(fold, threads, linked, trace.regions, preempted_s)
        with at_usual_times(graph, self._sizes, preempted) as self._preempted_s:
            self._chains = longest_chains(graph, count)

        unstarted = np.zeros((self._ranks.max() + 1, len(fold.instants)), np.int64)
        for each in threads:
            unstarted[self._ranks[each.location]] += each.snapshots["unstarted"]
        queue = QUEUED_PER_THREAD * np.bincount(self._ranks[self._is_cpu]).max(initial=1)
        self._queue_had_room = bool(unstarted.max(initial=0) < queue)

        self._taskloops = [self._taskloop(at) for at in range(count)]
        self._edges = {
            (creator, created)
            for creator, created in np.argwhere(self._creations.created[:-1]).tolist()
            if not (creator == created and self._taskloops[created])
        }

    def statistics(self, blank: TaskStatistics) -> TaskStatistics:
        intervals = self._linked.graph.intervals
        traced = TraceStatistics(
            graph=self._linked.graph,
            span=None,
            size_tasks=np.array([each.tasks_by_size for each in self._sizes]),
            size_time_s=np.array([each.time_by_size for each in self._sizes]),
            interval_constructs=self._creations.interval_constructs,
            keeps_a_share=self._creations.repeated_waits > _LEAST_REPEATED_WAITS * self._counts,
            wall_s=float(np.bincount(intervals.rank, intervals.wall_s).max()),
        )
        stats = replace(
            blank,
            constructs=[self._construct(at) for at in range(len(self._variants))],
            timer_s=timer_cost(self._shortest * self._fold.tick_s),
            warnings=(*blank.warnings, *self._warnings(traced)),
        )
        stats = replace(stats, thread_times=self._thread_times(stats, traced))
        traced = replace(traced, span=self._critical_path())
        return replace(stats, traced=checked(stats, traced, self._chains.span_s))

    def _critical_path(self) -> CriticalPath | None:
        intervals, chains = self._linked.graph.intervals, self._chains
        if intervals.are_nested or not chains.span_s.any():
            return None
        ranks, position = np.unique(intervals.rank, return_inverse=True)
        library = np.add.reduceat(self._linked.implicits["library"], intervals.bounds[:-1])
        own_s, library_s, span_s = (
            np.bincount(position, each).astype(np.float64)
            for each in (self._creations.interval_own_s, library * self._fold.tick_s, chains.span_s)
        )
        own_s *= 1 - self._preempted_s / own_s.sum()
        return CriticalPath(ranks, own_s, library_s, span_s, chains.by_construct_s, chains.tasks)

    def _taskloop(self, number: int) -> Region | None:
        region = self._fold.constructs[self._variants[number].directive]
        groups = [self._trace.regions[at] for at in self._ticks["created_in"][:, number] if at >= 0]
        return next((each for each in groups if is_taskloop(region, each)), None)

    def _construct(self, number: int) -> Construct:
        sizes, created, ticks = self._sizes[number], self._creations.created, self._ticks[:, number]
        variant, tick_s = self._variants[number], self._fold.tick_s
        region, taskloop = self._fold.constructs[variant.directive], self._taskloops[number]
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
        creating_s = (created[number] / self._counts * self._creation_s).sum()
        fastest = int(ticks["fastest_creation"].min())
        return Construct(
            region=region,
            tasks=int(self._counts[number]),
            time_s=float(time_s.sum()),
            total_s=float(time_s.sum() + waiting_s.sum() + creating_s),
            waiting_s=float(waiting_s.sum()),
            min_s=float(sizes.percentiles[0]),
            max_s=float(sizes.percentiles[-1]),
            segments=float(segments.sum()),
            creation_s=float(self._creation_s[number]) or np.nan,
            fastest_creation_s=fastest * tick_s if fastest < NEVER else np.nan,
            creates={
                to: int(created[number, to])
                for to in np.flatnonzero(created[number]).tolist()
                if (number, to) in self._edges
            },
            sites=frozenset(np.flatnonzero(self._creations.together[:, number]).tolist()),
            rounds=self._rounds[number],
            time_by_thread=sizes.time_by_thread[self._is_cpu],
            created_by_thread=self._creations.created_by_thread[number, self._is_cpu],
            depths=depths,
            percentiles=tuple(sizes.percentiles[1:-1].tolist()),
            critical_s=float(self._chains.by_construct_s[number]),
            library_s=float(ticks["library"].sum()) * tick_s * variant.share,
            taskwaits=float(self._creations.waits[number]),
            undeferred=float(ticks["undeferred"].sum()) * variant.share * self._queue_had_room,
            taskloop=taskloop,
            function=function_around(taskloop or region, self._trace.regions),
            origin=variant.origin,
            preempted=int(self._preempted[number]),
        )

    @cached_property
    def _creation_s(self) -> Floats:
        shares = np.array([each.share for each in self._variants])
        return np.asarray(self._ticks["creation"].sum(axis=0) * self._fold.tick_s * shares)

    @cached_property
    def _rounds(self) -> dict[int, float]:
        descendants, creations = (
            reachable_from_each(len(self._variants), self._edges),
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

    def _thread_times(self, stats: TaskStatistics, traced: TraceStatistics) -> list[ThreadTimes]:
        interval, construct = traced.interval_constructs.T
        opener = construct[np.searchsorted(interval, interval)]
        links = {(a, b) for a, b in np.unique(np.stack([opener, construct], 1), axis=0).tolist()}
        groups = components(len(self._variants), links)
        return [self._with_losses(self._times_of(each, traced), stats, traced) for each in groups]

    def _with_losses(
        self, times: ThreadTimes, stats: TaskStatistics, traced: TraceStatistics
    ) -> ThreadTimes:
        intervals, members = traced.graph.intervals, list(times.constructs)
        if intervals.are_nested:
            return times
        chosen = traced.intervals_with(times.constructs)
        path_s = self._chains.by_interval_s[chosen].sum(axis=0, dtype=np.float64)
        is_recursive = any(at in stats.descendants[at] for at in members)
        holdups = holdups_by_stretch(path_s, is_recursive, any(traced.keeps_a_share[members]))
        task_s = sum(stats.constructs[at].time_s for at in members) / self._counts[members].sum()
        work_s = self._creations.interval_own_s[chosen].sum() + self._creation_s[members].sum()
        work_s += np.nan_to_num(dispatch_cost(times)) * times.tasks.sum()
        return replace(
            times,
            work_s=float(work_s) / len(np.unique(intervals.rank[chosen])),
            losses=self._finder.losses(chosen, holdups, path_s, task_s),
        )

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
        waited_s = np.maximum(waited * self._fold.tick_s - held_up_s, 0)
        cpu = self._is_cpu
        return ThreadTimes(constructs, busy[cpu] * self._fold.tick_s, waited_s[cpu], tasks[cpu])

    def _warnings(self, traced: TraceStatistics) -> list[str]:
        found = [_NESTED_TEAMS] * traced.graph.intervals.are_nested
        if (flushed_s := float(self._flushed_s.max())) > _NOTABLE_FLUSHING * traced.wall_s:
            found.append(
                f"A thread spent {units.seconds(flushed_s)} writing its trace buffer out. That is "
                "in no task's own time, but other threads waited. A larger SCOREP_TOTAL_MEMORY or "
                "a smaller input avoids it."
            )
        return found
