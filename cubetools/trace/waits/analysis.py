"""The whole analysis of a trace. Its metrics become metrics of the trace's profile."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cubetools import units
from cubetools.arrays import Floats, Int32s, Ints, Mask
from cubetools.model.trace import Trace
from cubetools.profile import wait_metrics as names
from cubetools.profile.metric import Metric, sparse_rows
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.profile.wait_metrics import ROW
from cubetools.trace.roles import BETWEEN_POLLS
from cubetools.trace.waits import critical_path
from cubetools.trace.waits.calls import Call
from cubetools.trace.waits.clocks import correct_clocks
from cubetools.trace.waits.collectives import find_collective_waits
from cubetools.trace.waits.delays import delay_costs
from cubetools.trace.waits.graph import Graph, causal_order, empty_graph
from cubetools.trace.waits.messages import find_message_waits
from cubetools.trace.waits.pairing import Pairs, pair
from cubetools.trace.waits.replay import replay, saved_until, ticks_in
from cubetools.trace.waits.threads import find_thread_waits
from cubetools.trace.waits.timelines import Timelines, read_timelines
from cubetools.workers import Workers

_WAITS = [ROW[name] for name in names.ALL_WAITS]
_HARMLESS_VIOLATIONS = 0.01
"""As a share of all waiting, they are too short to change its causes."""


@dataclass(eq=False)
class Dependences:
    """A trace as a graph of steps, with its wait states."""

    trace: Trace
    profile: Profile
    graph: Graph
    node: Int32s
    """By place, or -1."""
    unsound: dict[str, int]
    clock_gap_s: float | None
    """How far the clocks were apart, if they were corrected."""
    communicates: bool
    """Whether any message or collective has its partners."""
    partners: Ints
    sizes: Ints
    turns: Int32s = field(default_factory=lambda: np.zeros(0, np.int32))
    """What `walk_back` gave, once the wait metrics are known."""

    @cached_property
    def order(self) -> Int32s:
        return causal_order(self.graph)

    @cached_property
    def is_main(self) -> Mask:
        """By location."""
        is_first = (self.profile.locations.thread == 0) & self.profile.locations.is_cpu
        return np.asarray(is_first & (np.diff(self.graph.first_step) > 0))

    @cached_property
    def ends(self) -> Ints:
        """Each main thread's MPI_Finalize, or else its last step."""
        graph, ends = self.graph, self.graph.first_step[1:] - 1
        steps = np.flatnonzero(graph.steps["call"] == Call.FINALIZE)
        np.minimum.at(ends, graph.location[graph.steps["place"][steps]], steps)
        return np.asarray(ends[self.is_main])

    @cached_property
    def idlers(self) -> Ints:
        """For each main thread, how many others of its process work in teams."""
        graph, ranks = self.graph, self.profile.locations.rank
        is_worker = np.zeros(len(ranks), bool)
        begins = np.flatnonzero(graph.steps["call"] == Call.WORKER_BEGIN)
        is_worker[graph.location[graph.steps["place"][begins[graph.first_edge[begins] > 0]]]] = True
        workers = np.bincount(ranks, is_worker & ~self.is_main).astype(np.int64)
        return np.where(self.is_main, workers[ranks], 0)

    @cached_property
    def category(self) -> Ints:
        """By place."""
        return np.asarray(np.append(self.profile.category, Category.IDLE)[self.node])

    def forget(self, *tables: str) -> None:
        """Frees those of the graph that replays do not need."""
        empty = {name: getattr(self.graph, name)[:0].copy() for name in tables}
        self.graph = self.graph._replace(**empty)

    def gain(self, saved: Any, is_gone: Mask) -> float:
        """The seconds by which the run would end earlier. See `replay`."""
        measured = self.graph.steps["enter"][self.ends]
        replayed = measured + replay(self.graph, self.order, saved, is_gone)[self.ends]
        return float(measured.max() - replayed.max()) / self.trace.ticks_per_second

    @cached_property
    def own_ticks(self) -> tuple[Floats, Floats]:
        return critical_path.own_ticks(self.graph)

    @cached_property
    def run_time_s(self) -> float:
        """Of the longest main thread, without start-up."""
        ticks = np.where(self.category == Category.STARTUP, 0, self.own_ticks[0])
        by_location = np.bincount(self.graph.location, ticks, len(self.is_main))
        return float(by_location[self.is_main].max(initial=0)) / self.trace.ticks_per_second

    @cached_property
    def transfer_efficiency(self) -> float | None:
        """The share of the run that would remain on an ideal network."""
        if not self.run_time_s or (self.profile.locations.ranks > 1 and not self.communicates):
            return None
        is_mpi = self.category == Category.MPI
        return min(1 - self.gain(ticks_in(self.graph, is_mpi), is_mpi) / self.run_time_s, 1)

    def ideal_network(self) -> Callable[[float], float]:
        """For a time in the run, how much earlier all ranks would have come that far."""
        graph, is_mpi = self.graph, self.category == Category.MPI
        shift = replay(graph, self.order, ticks_in(graph, is_mpi), is_mpi)
        mains = np.flatnonzero(self.is_main)

        def saved_by(seconds: float) -> float:
            tick = self.trace.tick(seconds)
            return saved_until(graph, shift, mains, tick) / self.trace.ticks_per_second

        return saved_by

    @property
    def warnings(self) -> tuple[str, ...]:
        unsound, said = self.unsound, []
        counts = {noun: unsound[f"unmatched_{noun}s"] for noun in ("send", "receive", "collective")}
        if lacking := [units.counted(count, noun) for noun, count in counts.items() if count]:
            said.append(f"Left out for lack of a counterpart: {', '.join(lacking)}.")
        if count := unsound["missing_leaves"]:
            said.append(f"The trace lacks the end of {units.counted(count, 'call')}.")
        if count := unsound["clock_violations"]:
            done = "That is too little to change the causes, so the times stand as recorded."
            if self.clock_gap_s is not None:
                done = f"They were {units.seconds(self.clock_gap_s)} apart, and are corrected."
            early = units.counted(count, "message arrives", "messages arrive")
            said.append(f"The clocks disagree: {early} before being sent. {done}")
        return tuple(said)


def find_dependences(trace: Trace, workers: Workers) -> Dependences:
    lines = read_timelines(trace, workers)
    pairs, gap_s = pair(lines), None
    del lines.collectives  # The members take their place in memory.
    steps, ends, members = lines.steps, lines.ends, pairs.members
    if trace.whole:
        moments = steps["enter"], steps["leave"], ends["time"], members["begin"], members["finish"]
        for each in moments:
            each.clip(trace.start, trace.end, out=each)
    graph = _wait_states(lines, pairs)
    counts = graph.counts[0]
    if counts["violation_ticks"] > _HARMLESS_VIOLATIONS * graph.ticks[_WAITS].sum():
        before = steps["enter"].copy()
        gap = correct_clocks(graph, lines.profile.locations.rank)
        gap_s, moved = gap / trace.ticks_per_second, steps["enter"] - before
        ends["time"][pairs.sends] += moved[ends["start"][pairs.sends]]
        ends["time"][pairs.receives] += moved[ends["end"][pairs.receives]]
        members["begin"] += moved[members["start"]]
        members["finish"] += moved[members["end"]]
        del graph
        graph = _wait_states(lines, pairs)
    unsound = {f"unmatched_{noun}s": count for noun, count in pairs.unmatched.items()}
    unsound["missing_leaves"] = int(lines.open_calls.sum())
    unsound["clock_violations"] = int(counts["violations"])
    rest = lines.node, unsound, gap_s, pairs.communicates, pairs.partners, lines.sizes.sum(axis=0)
    return Dependences(trace, lines.profile, graph, *rest)


def _wait_states(lines: Timelines, pairs: Pairs) -> Graph:
    graph = empty_graph(lines, len(pairs.members))
    if len(lines.ends):
        find_message_waits(graph, lines.ends, pairs.sends, pairs.receives, pairs.probed)
    find_collective_waits(graph, pairs.members)
    find_thread_waits(graph, lines)
    return graph


def with_wait_metrics(found: Dependences, workers: Workers) -> Profile:
    """It can be called once. `found` can still be replayed."""
    graph, profile, ticks = found.graph, found.profile, found.graph.ticks
    # To Scalasca, the time between polls is the caller's. To us, it is part of the polling.
    is_gap = np.append(profile.tree.where(lambda region: region.name == BETWEEN_POLLS), False)
    is_poll = np.append(profile.tree.where(lambda region: region.is_polling), False) | is_gap
    node = np.where(is_gap[found.node], profile.tree.parent[found.node], found.node)
    path = node.astype(np.int32) + 1
    # Where leaves are missing, the same function stands under other callers on each location.
    function = np.append(0, profile.tree.region + 1)[path].astype(np.int32)
    compared = function if found.unsound["missing_leaves"] else path
    compared = np.where(is_poll[found.node], 0, compared)
    costs = partial(delay_costs, graph, found.order, found.idlers, path, compared)
    standard, caused = Workers(workers.jobs).map(costs, [True, False], "Following the waits")
    ticks[[ROW[name] for name in names.DELAY_COSTS]] = standard
    ticks[ROW[names.CAUSED]] = caused.sum(axis=0)
    critical = ticks[ROW["critical_path"]]
    if len(found.ends):
        last = found.ends[graph.steps["enter"][found.ends].argmax()]
        found.turns = critical_path.walk_back(graph, last, critical)
    busy = found.own_ticks[1]
    impact = critical_path.imbalance_impact(critical, busy, path, graph.location)
    ticks[ROW["critical_imbalance_impact"]] = impact
    found.forget("standard_waits", "synchronised", "completion")
    seconds = np.maximum(ticks, 0) / found.trace.ticks_per_second
    lost = seconds[[ROW[name] for name in names.WAITS]].sum(axis=0)
    on_path = seconds[ROW["critical_path"]]
    seconds[ROW["critical_path_imbalance"]] = critical_path.imbalance(profile, on_path, lost, path)

    metrics = {name: Metric(name, title, "sec") for name, title in names.TITLES.items()}
    shape, rows = (len(profile.tree), len(profile.locations)), {}
    for name, values in zip(metrics, seconds, strict=True):
        places = np.flatnonzero((values > 0) & (path > 0))
        nodes = (found.node if name == names.CAUSED else node)[places]
        cells = graph.location[places], nodes, values[places]
        rows[name] = sparse_rows(metrics[name], shape, [cells])
    return replace(
        profile,
        metrics={**profile.metrics, **metrics},
        rows=lambda metric: rows.get(metric.name) or profile.rows(metric),
        flaws=(*profile.flaws, *found.warnings),
    )
