"""The task statistics of a trace."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.cost import timer_cost
from cubetools.analysis.tasks.directives import construct_numbers, function_around, is_taskloop
from cubetools.analysis.tasks.graph.creations import count_creations
from cubetools.analysis.tasks.graph.fold import TaskFold, ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import NEVER, Status
from cubetools.analysis.tasks.graph.link import UnfollowableError, link
from cubetools.analysis.tasks.graph.losses import LossFinder
from cubetools.analysis.tasks.graph.origins import split_by_caller
from cubetools.analysis.tasks.graph.outliers import preemption_removed
from cubetools.analysis.tasks.graph.overhead import remove_overhead
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, Treatment
from cubetools.analysis.tasks.graph.sizes import measure_sizes
from cubetools.analysis.tasks.graph.span import LongestChains, longest_chains
from cubetools.analysis.tasks.statistics import (
    QUEUED_PER_THREAD,
    TOLERATED_IDLING,
    Construct,
    CriticalPath,
    Flaw,
    Holdup,
    TaskStatistics,
    ThreadTimes,
    intervals_of,
    linked_groups,
)
from cubetools.arrays import Floats
from cubetools.model.trace import Trace
from cubetools.workers import Workers

_NOTABLE_FLUSHING = 0.05
_MOST_CHECKED_TASKS = 1_000_000
_TOLERATED_SLOWDOWN = 0.25
# One late wake-up of a thread can take this long.
_TOLERATED_DELAY_S = 5e-3
_NOT_THE_PROGRAMS = (Holdup.TASKWAIT, Holdup.PREEMPTION, Holdup.ABSENCE)
_NESTED_TEAMS = (
    "Parallel regions with tasks are nested, so there is no work and span for the whole run. "
    "The advice treats each team as if it had the machine alone."
)


def trace_statistics(trace: Trace, workers: Workers) -> TaskStatistics:
    teams = np.bincount([each.rank for each in trace.locations if each.type == "cpu"], minlength=1)
    threads, ranks = max(int(teams.max()), 1), max(int(np.count_nonzero(teams)), 1)
    named = (region.name for region in trace.regions if region.is_program)
    layout = (f"{ranks:,} ranks × " if ranks > 1 else "") + units.counted(threads, "thread")
    subject = f"a trace of {next(named, trace.path.absolute().parent.name)} on {layout}"
    stats = TaskStatistics(trace.path, subject, threads, ranks, is_trace=True)
    stats.warnings += trace.warnings
    fold, parts = TaskFold(trace), trace.parts(workers.count)
    if not fold.directives:
        return stats
    followed = list(chain.from_iterable(workers.map(fold.follow, parts, "Following tasks")))
    try:
        _TracedRun(stats, trace, fold, followed).measure()
    except UnfollowableError as error:
        flaw = Flaw.MIGRATED if error.args[0] == Status.MIGRATED else Flaw.INCOMPLETE
        created, started = np.sum(list(workers.map(fold.count, parts, "Counting tasks")), axis=0)
        # An untied task may be entered more than once.
        tasks = np.where(created > 0, created, started)
        stats.constructs = [
            Construct(number, fold.directives[at], int(tasks[at]), flaw)
            for number, at in enumerate(np.flatnonzero(tasks))
        ]
        unknown = np.full(1, np.nan)
        stats.thread_times = [ThreadTimes(stats.constructs, unknown, unknown, np.ones(1))]
    return stats


class _TracedRun:
    def __init__(
        self, stats: TaskStatistics, trace: Trace, fold: TaskFold, threads: Sequence[ThreadTasks]
    ) -> None:
        self.stats, self.trace, self.fold, self.threads = stats, trace, fold, threads
        self.graph = stats.graph = link(trace, threads)
        self.is_cpu = np.array([each.type == "cpu" for each in trace.locations])
        self.ranks = np.array([each.rank for each in trace.locations])
        self.flushed_s = np.zeros(len(trace.locations))
        for each in threads:
            self.flushed_s[each.location] = each.totals["flushed"] * fold.tick_s

    def measure(self) -> None:
        stats, graph, tick_s = self.stats, self.graph, self.fold.tick_s
        constructs = stats.constructs = self._constructs()
        stats.timer_s = timer_cost(min(each.totals["shortest"] for each in self.threads) * tick_s)
        stats.traced_s = float(np.bincount(graph.rank, graph.end - graph.begin).max()) * tick_s
        measure_sizes(graph, constructs, self.threads, self.is_cpu)
        own_s = count_creations(graph, constructs, self.is_cpu)

        # Constructs of one barrier interval share their threads, so each links to its first one.
        first = np.zeros(len(graph.rank), np.int64)
        for each in constructs[::-1]:
            first[each.intervals] = each.number
        groups = linked_groups({each: np.unique(first[each.intervals]) for each in constructs})
        stats.thread_times = [self._thread_times(members) for members in groups]
        with preemption_removed(graph, constructs) as excess_s:
            chains = longest_chains(graph, len(constructs))
        if graph.has_nested_teams:
            stats.warnings.append(_NESTED_TEAMS)
        else:
            self._explain(own_s, chains, excess_s)
        if (flushed_s := float(self.flushed_s.max())) > _NOTABLE_FLUSHING * stats.traced_s:
            stats.warnings.append(
                f"A thread spent {units.seconds(flushed_s)} writing its trace buffer out. That is "
                "in no task's own time, but other threads waited. A larger SCOREP_TOTAL_MEMORY or "
                "a smaller input avoids it."
            )
        if any(each.is_recursive for each in constructs):
            remove_overhead(graph, stats)

    def _constructs(self) -> list[Construct]:
        """With what the threads have counted for their directives."""
        regions, tick_s = self.trace.regions, self.fold.tick_s
        unstarted = np.zeros((self.ranks.max() + 1, len(self.fold.instants)), np.int64)
        for thread in self.threads:
            unstarted[self.ranks[thread.location]] += thread.snapshots["unstarted"]
        queue_had_room = unstarted.max(initial=0) < QUEUED_PER_THREAD * self.stats.threads
        by_directive = np.stack([thread.by_construct for thread in self.threads], axis=1)
        constructs: list[Construct] = []
        ran = by_directive["ended"].sum(axis=1)
        for directive, share, origin in split_by_caller(self.graph, regions, ran):
            region, ticks = self.fold.directives[directive], by_directive[directive]
            each = Construct(len(constructs), region, origin=origin)
            each.creation_s = float(ticks["creation"].sum()) * tick_s * share or np.nan
            each.library_s = float(ticks["library"].sum()) * tick_s * share
            if (fastest := int(ticks["fastest_creation"].min())) < NEVER:
                each.fastest_creation_s = fastest * tick_s
            if queue_had_room:
                each.undeferred = float(ticks["undeferred"].sum()) * share
            groups = (regions[at] for at in ticks["created_in"] if at >= 0)
            each.taskloop = next((group for group in groups if is_taskloop(region, group)), None)
            each.function = function_around(each.taskloop or region, regions)
            constructs.append(each)
        return constructs

    def _thread_times(self, members: Sequence[Construct]) -> ThreadTimes:
        implicits, sizes, cpu = self.graph.implicits, np.diff(self.graph.bounds), self.is_cpu
        chosen = np.repeat(intervals_of(members), sizes)
        late = implicits["end"] - np.repeat(self.graph.end, sizes)
        waiting = np.maximum(implicits["waiting"] - np.maximum(late, 0), 0)
        busy, waited, tasks = (
            np.bincount(implicits["location"][chosen], each[chosen], len(cpu))[cpu].astype(float)
            for each in (implicits["busy"], waiting, implicits["started"])
        )
        # A thread that flushes holds up its team, which the program would not do by itself.
        held_up_s = np.bincount(self.ranks, self.flushed_s)[self.ranks] - self.flushed_s
        waited_s = np.maximum(waited * self.fold.tick_s - held_up_s[cpu], 0)
        return ThreadTimes(members, busy * self.fold.tick_s, waited_s, tasks)

    def _explain(self, own_s: Floats, chains: LongestChains, excess_s: float) -> None:
        """Finds what the threads lost, and the span. `own_s` is by barrier interval."""
        stats, graph, constructs = self.stats, self.graph, self.stats.constructs
        directives = construct_numbers(self.fold.directives, [each.region for each in constructs])
        preempted_s = np.full(len(self.fold.directives) + 1, np.inf)
        np.minimum.at(preempted_s, directives, [each.preempted_s for each in constructs])
        finder = LossFinder(graph, self.fold, self.threads, self.trace.regions, preempted_s)
        held_s = waited_s = 0.0
        for times in stats.thread_times:
            chosen = intervals_of(times.constructs)
            ranks, path_s = len(np.unique(graph.rank[chosen])), chains.by_interval_s[chosen].sum(0)
            creating_s = np.nansum([each.creation_s for each in times.constructs])
            dispatching_s = times.dispatch_s * times.tasks.sum()
            times.work_s = float(own_s[chosen].sum() + creating_s + dispatching_s) / ranks
            times.losses = finder.losses(times.constructs, chosen, path_s)
            by_locks_s, by_starts_s = _missing_from_span(times, path_s.sum() / ranks)
            held_s, waited_s = held_s + by_locks_s, waited_s + by_starts_s

        self._check_by_replay()
        if not stats.is_explained or not chains.by_interval_s.any():
            return
        library = np.add.reduceat(graph.implicits["library"], graph.bounds[:-1])
        numbers, first = np.unique(graph.rank, return_index=True)
        own_s, library_s, span_s = (
            np.add.reduceat(each, first)
            for each in (own_s, library * self.fold.tick_s, chains.by_interval_s.sum(axis=(1, 2)))
        )
        own_s *= 1 - excess_s / own_s.sum()
        stats.span = CriticalPath(numbers, own_s, library_s, span_s, *chains[1:])
        if held_s + waited_s:
            stats.span.span_by_rank_s = np.minimum(span_s + held_s + waited_s, own_s)
            stats.span.span_source = "locks" if held_s > waited_s else "starts"

    def _check_by_replay(self) -> None:
        """Holds the graph against the run, since it lacks locks and `depend` clauses."""
        stats, graph = self.stats, self.graph
        if (tasks := sum(each.tasks for each in stats.constructs)) > _MOST_CHECKED_TASKS:
            return
        creating_s = float(np.nansum([each.creation_s for each in stats.constructs]))
        dispatching_s = sum(e.dispatch_s * float(e.tasks.sum()) for e in stats.thread_times)
        setting = Setting(
            stats.threads, creating_s / tasks, dispatching_s / tasks, graph.waits_take_any_task
        )
        treatments = np.full(len(stats.constructs), Treatment.KEPT)
        stats.replayed_s, _ = Replayer(graph, treatments, graph.rank >= 0).run(setting)

        losses = [loss for times in stats.thread_times for loss in times.losses]
        unknown_s = sum(e.idle_s for e in losses if e.holdup == Holdup.UNKNOWN) / stats.threads
        known_s = sum(each.idle_s for each in losses) / stats.threads - unknown_s
        slack_s = _TOLERATED_SLOWDOWN * stats.replayed_s
        is_in_time = stats.traced_s <= stats.replayed_s + known_s + slack_s + _TOLERATED_DELAY_S
        stats.is_explained = is_in_time and unknown_s <= max(slack_s, _TOLERATED_DELAY_S)


def _missing_from_span(times: ThreadTimes, span_s: float) -> tuple[float, float]:
    """By how much a held lock lengthens the graph's span, and by how much late starts do."""
    losses = {each.holdup: each for each in times.losses}
    lock, order = losses.get(Holdup.LOCK), losses.get(Holdup.DEPENDENCES)
    longest_s, stalled_s = max(span_s, lock.serial_s if lock else 0.0), 0.0
    if order and order.idle_s > max(TOLERATED_IDLING * times.work_s, _TOLERATED_DELAY_S):
        # Whenever a thread finds no task to start, the longest chain is among those that run.
        stalled_s = sum(e.stalled_s for e in times.losses if e.holdup not in _NOT_THE_PROGRAMS)
    return longest_s - span_s, max(stalled_s - longest_s, 0)
