"""Takes the census of a trace's tasks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain

import numpy as np

from cubetools import units
from cubetools.analysis.tasks.census import Census, Construct, Flaw, Groups, Stage
from cubetools.analysis.tasks.cost import timer_cost
from cubetools.analysis.tasks.graph.fold import Follower, ThreadTasks
from cubetools.analysis.tasks.graph.follow import NEVER, Trouble
from cubetools.analysis.tasks.graph.link import Linked, UnfollowableError, link
from cubetools.analysis.tasks.graph.load import replay_as_traced
from cubetools.analysis.tasks.graph.side_by_side import side_by_side
from cubetools.analysis.tasks.graph.sizes import sizes_of
from cubetools.analysis.tasks.graph.span import critical_path
from cubetools.analysis.tasks.graph.tally import (
    Kinship,
    Rows,
    keep_constructs_that_ran,
    kinship_of,
    rows_of,
)
from cubetools.analysis.tasks.graphs import components, origins_first, reachable_from_each
from cubetools.analysis.tasks.traced import Span, Traced
from cubetools.arrays import Mask
from cubetools.runtime.workers import Workers
from cubetools.trace.events import Trace

_NOTABLE_FLUSHING = 0.05
# A recursion that keeps a part waits once more for nearly every other task that it creates.
_TELLING_REPEATED_WAITS = 0.1
_NESTED_TEAMS = (
    "Parallel regions with tasks are nested, so there is no work and span for the whole run. "
    "The advice treats each team as if it had the machine alone."
)


def trace_census(trace: Trace, workers: Workers) -> Census:
    ranks = np.bincount([each.rank for each in trace.locations if each.type == "cpu"], minlength=1)
    threads = max(int(ranks.max()), 1)
    subject = _subject(trace, int(np.count_nonzero(ranks)), threads)
    blank = Census(
        trace.path,
        subject,
        threads,
        [],
        [],
        timer_cost(np.inf),
        is_trace=True,
        warnings=trace.warnings,
    )
    follower = Follower.of(trace)
    if not follower.constructs:
        return blank
    parts = trace.parts(workers.count)
    followed = list(chain.from_iterable(workers.map(follower.follow, parts, "Following tasks")))
    try:
        if any(
            each.totals["trouble"] or each.totals["tasks"] > len(each.strands) for each in followed
        ):
            linked = link(trace, followed, workers)
            return _Taker(trace, follower, followed, linked, workers).census(blank)
        flaw = Flaw.INCOMPLETE
    except UnfollowableError as error:
        flaw = Flaw.MOVED if error.trouble == Trouble.MOVED else Flaw.INCOMPLETE
    visits = reduce(np.add, workers.map(follower.count_visits, parts, "Counting tasks"))
    counted = zip(follower.constructs, follower.count_tasks(visits), strict=True)
    constructs = [Construct.counted(region, tasks, flaw) for region, tasks in counted if tasks]
    unknown = np.full(1, np.nan)
    stage = Stage(tuple(range(len(constructs))), unknown, unknown, np.ones(1))
    return replace(blank, constructs=constructs, stages=[stage] * bool(constructs))


def _subject(trace: Trace, ranks: int, threads: int) -> str:
    named = (region.name for region in trace.regions if region.is_program)
    where = [units.counted(ranks, "rank")] * (ranks > 1) + [units.counted(threads, "thread")]
    return f"a trace of {next(named, trace.path.absolute().parent.name)} on {' × '.join(where)}"


class _Taker:
    def __init__(
        self,
        trace: Trace,
        follower: Follower,
        threads: Sequence[ThreadTasks],
        linked: Linked,
        workers: Workers,
    ) -> None:
        self._trace, self._threads, self._linked = trace, threads, linked
        self._tick_s, self._graph = follower.tick_s, linked.graph
        self._is_cpu: Mask = np.array([each.type == "cpu" for each in trace.locations])
        ran = keep_constructs_that_ran(self._graph.tasks, len(follower.constructs))
        self._regions = [follower.constructs[at] for at in ran]
        self._creations = np.stack([each.creations[ran] for each in threads])
        self._kin: Kinship
        self._rows: Rows
        self._kin, self._span, self._rows = side_by_side(
            workers,
            partial(kinship_of, self._graph, len(ran), linked.first_tasks),
            partial(critical_path, self._graph, len(ran)),
            partial(rows_of, self._graph.tasks, len(ran), linked.first_tasks),
        )
        self._sizes = sizes_of(self._rows)
        self._counts = self._kin.created.sum(axis=0)
        self._edges = {(a, b) for a, b in np.argwhere(self._kin.created[:-1]).tolist()}
        self._flushed_s = np.zeros(len(trace.locations))
        for each in threads:
            self._flushed_s[each.location] = each.totals["flushed"] * self._tick_s

    def census(self, blank: Census) -> Census:
        phases = self._graph.phases
        traced = Traced(
            graph=self._graph,
            span=self._whole_span(),
            size_tasks=self._sizes.tasks,
            size_time_s=self._sizes.time_s,
            phase_constructs=self._kin.phase_constructs,
            keeps_a_share=self._kin.repeated_waits > _TELLING_REPEATED_WAITS * self._counts,
            wall_s=float(np.bincount(phases.rank, phases.wall_s).max()),
        )
        shortest = min(int(each.totals["shortest"]) for each in self._threads)
        census = replace(
            blank,
            constructs=[self._construct(at, traced.span) for at in range(len(self._regions))],
            stages=self._stages(traced),
            timer_s=timer_cost(shortest * self._tick_s),
            traced=traced,
            warnings=(*blank.warnings, *self._warnings(traced)),
        )
        return replace(census, traced=replace(traced, replayed_s=replay_as_traced(census)))

    def _whole_span(self) -> Span | None:
        phases, (span_s, path_s, path_tasks) = self._graph.phases, self._span
        if phases.are_nested or not span_s.any():
            return None
        ranks, position = np.unique(phases.rank, return_inverse=True)
        work, span = (np.bincount(position, each) for each in (self._kin.phase_work_s, span_s))
        return Span(ranks, work.astype(np.float64), span.astype(np.float64), path_s, path_tasks)

    def _construct(self, number: int, span: Span | None) -> Construct:
        rows, kin, creations = self._rows, self._kin, self._creations[:, number]
        own = slice(rows.first[number], rows.first[number + 1])
        time_s, waiting_s, intervals = rows.sums[own].T
        spread, whole = self._sizes.by_row[own], self._sizes.by_construct[number]
        depths = Groups(
            values=rows.depth[own].tolist(),
            tasks=rows.tasks[own].astype(np.float64),
            time_s=time_s,
            waiting_s=waiting_s,
            min_s=spread[:, 0],
            max_s=spread[:, -1],
            intervals=intervals,
            percentiles=spread[:, 1:-1],
        )
        creation_s = self._creations["ticks"].sum(axis=0) * self._tick_s
        creating_s = (kin.created[number] / self._counts * creation_s).sum()
        fastest = int(creations["fastest"].min())
        return Construct(
            region=self._regions[number],
            tasks=int(self._counts[number]),
            time_s=float(time_s.sum()),
            total_s=float(time_s.sum() + waiting_s.sum() + creating_s),
            waiting_s=float(waiting_s.sum()),
            min_s=float(whole[0]),
            max_s=float(whole[-1]),
            intervals=float(intervals.sum()),
            creation_s=float(creation_s[number]) or np.nan,
            fastest_creation_s=fastest * self._tick_s if fastest < NEVER else np.nan,
            creates={
                to: int(kin.created[at, to]) for at, to in sorted(self._edges) if at == number
            },
            sites=frozenset(np.flatnonzero(kin.together[:, number]).tolist()),
            rounds=self._rounds[number],
            time_by_thread=rows.time_by_thread[number, self._is_cpu],
            created_by_thread=kin.created_by_thread[number, self._is_cpu],
            depths=depths,
            percentiles=tuple(whole[1:-1].tolist()),
            critical_s=float(span.path_s[number]) if span else np.nan,
        )

    @cached_property
    def _rounds(self) -> dict[int, float]:
        offspring, kin = reachable_from_each(len(self._regions), self._edges), self._kin
        rounds: dict[int, float] = {}
        for number in origins_first(offspring):
            rounds[number] = float(kin.strand_rounds[number]) + sum(
                max(rounds[at], 1) * max(kin.batches[at, number] / self._counts[at], 1)
                for at, to in self._edges
                if to == number and at not in offspring[number]
            )
        return rounds

    def _stages(self, traced: Traced) -> list[Stage]:
        phase, construct = traced.phase_constructs.T
        opener = construct[np.searchsorted(phase, phase)]
        links = {(a, b) for a, b in np.unique(np.stack([opener, construct], 1), axis=0).tolist()}
        return [self._stage(group, traced) for group in components(len(self._regions), links)]

    def _stage(self, constructs: tuple[int, ...], traced: Traced) -> Stage:
        strands, locations = self._linked.strands, self._linked.strand_locations
        bounds = self._graph.phases.bounds
        chosen = np.repeat(traced.phases_with(constructs), np.diff(bounds))
        overstay = strands["end"] - np.repeat(strands["end"][bounds[:-1]], np.diff(bounds))
        waiting = np.maximum(strands["waiting"] - np.maximum(overstay, 0), 0)
        busy, waited, tasks = (
            np.bincount(locations[chosen], values[chosen], len(self._is_cpu)).astype(np.float64)
            for values in (strands["busy"], waiting, strands["started"])
        )
        # A thread that flushes holds up its team, which the program would not do by itself.
        ranks = np.array([each.rank for each in self._trace.locations])
        held_up_s = np.bincount(ranks, self._flushed_s)[ranks] - self._flushed_s
        waited_s = np.maximum(waited * self._tick_s - held_up_s, 0)
        cpu = self._is_cpu
        return Stage(constructs, busy[cpu] * self._tick_s, waited_s[cpu], tasks[cpu])

    def _warnings(self, traced: Traced) -> list[str]:
        found = [_NESTED_TEAMS] * self._graph.phases.are_nested
        if (flushed_s := float(self._flushed_s.max())) > _NOTABLE_FLUSHING * traced.wall_s:
            found.append(
                f"A thread spent {units.seconds(flushed_s)} writing its trace buffer out. That is "
                "in no task's own time, but other threads waited. A larger SCOREP_TOTAL_MEMORY or "
                "a smaller input avoids it."
            )
        return found
