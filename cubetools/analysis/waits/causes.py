"""Ranks functions by the waiting that they cause, and tells what kind of fault each has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile import wait_metrics
from cubetools.profile.locations import overloaded
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category
from cubetools.results.description import Cause

Fix: TypeAlias = Literal["ranks", "outliers", "threads", "parallel", "unlocked", "gone"]
FIXES: dict[Fix, str] = {
    "ranks": "its work is evened out over the ranks in each iteration",
    "outliers": "it takes no longer there than on the other ranks",
    "threads": "its work is evened out over the threads of each team",
    "parallel": "the threads of each process share its work",
    "unlocked": "no thread has to wait for it",
    "gone": "it takes no time",
}
_LEAST_SHARE = 0.02
"""Of all workers' time. Equal work on a quiet machine leaves less waiting than this."""
_MOST_NOISE = 0.1
"""Of the run."""
_MOST_CAUSES = 8
_SHARE_OF_BLAME = 0.1
"""A location is named if it has so much of the cost of the worst one."""
_EXPLAINS = 0.25
"""Uneven work is the cause if it accounts for so much of the cost."""
_NO_CAUSES = (Category.STARTUP, Category.IDLE, Category.WAITING)
_BY_CATEGORY: dict[int, Cause] = {
    Category.LOCKS: "lock_contention",
    Category.MPI: "transfer",
    Category.IO: "io",
    Category.MEASUREMENT: "measurement_overhead",
}


class Cells(NamedTuple):
    node: Ints
    location: Ints
    seconds: Floats

    def by_node(self, nodes: int) -> Floats:
        return np.bincount(self.node, self.seconds, nodes).astype(float)


def cells_of(profile: Profile, names: Iterable[str]) -> Cells:
    """The values above 0 of one metric after another. One that the profile lacks has none."""
    found = [Cells(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for name in filter(profile.has, names):
        metric = profile.metric(name)
        is_plain = not metric.stored_inclusive and metric.formula is None
        for nodes, block in profile.rows(metric).scan() if is_plain else profile.blocks(name):
            rows, locations = np.nonzero(block > 0)
            found.append(Cells(nodes[rows], locations, block[rows, locations]))
    return Cells(*map(np.concatenate, zip(*found, strict=True)))


@dataclass(frozen=True)
class Forecast:
    fix: Fix
    gain_s: float | None
    excess_s: float
    """The time that the fix takes from the most loaded location of each iteration."""
    relieved: Mask | None = None
    """The locations that would wait less."""
    is_steady: bool = True
    """Whether the excess comes from many iterations."""


Replay: TypeAlias = Callable[[Fix, Ints, float, Mask], Forecast]
"""Takes the function's nodes, how many locations can share its work, and which are too slow."""


@dataclass(frozen=True)
class Culprit:
    """A function, in the call paths in which it makes others wait."""

    nodes: Ints
    """The costliest first."""
    cost_s: float
    by_location: Floats
    forecast: Forecast
    cause: Cause | None = None
    moves: bool = False
    """Whether its uneven work shows in single iterations, and not in the totals."""
    shared_gain_s: float | None = None
    """Where the fix removes some ranks' extra work, the gain of only sharing it out."""

    def blamed(self, groups: Ints) -> list[int]:
        """Of the ranks or threads that `groups` gives each location, the worst first."""
        costs = np.bincount(groups, self.by_location)
        worst = np.argsort(-costs, kind="stable")
        return list(worst[costs[worst] >= _SHARE_OF_BLAME * costs.max()].tolist())

    def data(self, profile: Profile) -> dict[str, Any]:
        tree, locations = profile.tree, profile.locations
        paths = [tree.names[tree.path(node)].tolist() for node in self.nodes.tolist()]
        region = tree.region_of(self.nodes[0])
        return {
            "path": paths[0],
            "ranks": self.blamed(locations.rank),
            "threads": self.blamed(locations.thread),
            "cost_s": self.cost_s,
            "gain_s": self.forecast.gain_s,
            "gain_if_shared_s": self.shared_gain_s,
            "fix": None if self.forecast.gain_s is None else FIXES[self.forecast.fix],
            "cause": self.cause,
            "other_paths": paths[1:],
            "file": region.file or None,
            "line": region.line,
        }


def causes_of(profile: Profile, replay: Replay | None = None) -> tuple[Culprit, ...]:
    """Without a trace to replay, only the profile's totals tell what is uneven."""
    tree, cells = profile.tree, _costs(profile)
    by_node = cells.by_node(len(tree))
    by_region = np.bincount(tree.region, by_node)
    least_s = _LEAST_SHARE * (profile.run_time_s or 0) * profile.locations.workers
    if by_node.sum() > 2 * least_s:
        # Much waiting can have many small causes.
        least_s = min(least_s, _SHARE_OF_BLAME * by_node.sum())

    def explain(region: int) -> Culprit:
        nodes = np.flatnonzero((tree.region == region) & (by_node > 0))
        own = tree.region[cells.node] == region
        costs = np.bincount(cells.location[own], cells.seconds[own], len(profile.locations))
        nodes = nodes[np.argsort(-by_node[nodes], kind="stable")]
        return _explained(profile, nodes, float(by_region[region]), costs.astype(float), replay)

    regions = np.argsort(-by_region, kind="stable")[:_MOST_CAUSES]
    found = map(explain, regions[by_region[regions] > least_s].tolist())
    return tuple(each for each in found if not _may_be_noise(each, profile.run_time_s or 0))


def _may_be_noise(culprit: Culprit, time_s: float) -> bool:
    """Jitter and interruptions look like a delay that moves, is rare, or lies in an MPI call."""
    forecast = culprit.forecast
    if culprit.cause == "transfer":
        return forecast.gain_s is not None and forecast.gain_s < _MOST_NOISE * time_s
    return (culprit.moves or not forecast.is_steady) and forecast.excess_s < _MOST_NOISE * time_s


def delays_of(profile: Profile) -> Cells:
    has_all = profile.has(wait_metrics.CAUSED)
    return cells_of(profile, [wait_metrics.CAUSED] if has_all else wait_metrics.DELAY_COSTS)


def _costs(profile: Profile) -> Cells:
    delays = delays_of(profile)
    # A queue at a lock is waiting itself, and shows again as a delay at the next barrier.
    queues = cells_of(profile, wait_metrics.LOCK_WAITS)
    delayed, queued = delays.by_node(len(profile.tree)), queues.by_node(len(profile.tree))
    is_cause = ~np.isin(profile.category, _NO_CAUSES)
    kept = (is_cause & (delayed > queued))[delays.node], (queued >= delayed)[queues.node]
    return Cells(*(np.r_[a[kept[0]], b[kept[1]]] for a, b in zip(delays, queues, strict=True)))


def _explained(
    profile: Profile, nodes: Ints, cost_s: float, costs: Floats, replay: Replay | None
) -> Culprit:
    tree, locations, category = profile.tree, profile.locations, profile.category[nodes[0]]
    # One fix cannot serve both a function's serial calls and those in parallel regions.
    is_shared = tree.nearest(tree.where(lambda each: each.is_parallel or each.is_task)) >= 0
    alike = nodes[is_shared[nodes] == is_shared[nodes[0]]]
    labels = np.full(len(tree), -1)
    labels[alike] = 0
    loads = profile.by_location(labels, 1)[0]
    is_in_team = bool(is_shared[nodes[0]] or loads[locations.thread > 0].any())
    sharers, is_slow = _sharers(profile, loads, cost_s, is_in_team), _outliers(loads)

    def excess_s(fix: Fix) -> float:
        """As `Forecast.excess_s`, but of the whole run's loads."""
        if fix == "ranks":
            return float(loads.max() - loads.sum() / max(sharers, 1))
        threads = np.maximum(np.bincount(locations.rank, locations.threads), 1)
        return float((loads - (np.bincount(locations.rank, loads) / threads)[locations.rank]).max())

    def forecast(fix: Fix) -> Forecast:
        return (
            replay(fix, alike, sharers, is_slow) if replay else Forecast(fix, None, excess_s(fix))
        )

    def win_s(each: Forecast) -> float:
        return each.excess_s if each.gain_s is None else each.gain_s

    if category in _BY_CATEGORY:
        best = forecast("unlocked" if category == Category.LOCKS else "gone")
        best = replace(best, relieved=costs > 0) if category == Category.LOCKS else best
        return Culprit(nodes, cost_s, costs, best, _BY_CATEGORY[category])
    options = [forecast("ranks")] if locations.ranks > 1 else []
    if locations.threads_per_rank > 1 or not options:
        options.append(forecast("threads" if is_in_team else "parallel"))
    # Evening out over all ranks includes their threads, and is the harder fix.
    best = max(options, key=lambda each: win_s(each) * (2 if each.fix == "threads" else 1))
    culprit = Culprit(nodes, cost_s, costs, best)
    if max(win_s(best), best.excess_s) * locations.workers < _EXPLAINS * cost_s:
        return replace(culprit, cause="serialisation" if replay and locations.ranks > 1 else None)
    moves = excess_s(best.fix) < best.excess_s / 2
    callers = map(tree.region_of, tree.path(nodes[0]))
    roles = {each.role for each in callers if each.paradigm == "openmp"}
    cause: Cause | None = None
    if best.fix == "ranks":
        cause = "rank_imbalance"
        if replay and is_slow.any() and not moves:
            culprit = replace(culprit, forecast=forecast("outliers"), shared_gain_s=best.gain_s)
    elif roles & {"task", "untied task", "task create"} or category != Category.WORK:
        cause = None
    elif best.fix == "parallel" or roles & {"single", "single sblock", "master"}:
        cause = "serial"
    elif "loop" in roles:
        cause = "loop_imbalance"
    return replace(culprit, cause=cause if best.is_steady else None, moves=moves)


def _outliers(loads: Floats) -> Mask:
    """A few locations with work that the others, which agree with each other, do not have."""
    is_slow = overloaded(loads)
    rest = loads[~is_slow & (loads > 0)]
    if len(rest) <= is_slow.sum():
        return np.zeros(len(loads), bool)
    return np.asarray(is_slow & (np.ptp(rest) < _EXPLAINS * (loads[is_slow].min() - rest.mean())))


def _sharers(profile: Profile, loads: Floats, cost_s: float, is_in_team: bool) -> float:
    """Over how many locations it can be evened out.

    The others can take on as much as they wait for one rank, or work less in all than several.
    """
    locations = profile.locations
    ranks = np.unique(locations.rank[loads > 0])
    can_share = locations.is_cpu & (is_in_team | (locations.thread == 0))
    runs_it = can_share & np.isin(locations.rank, ranks)
    if len(ranks) in (0, locations.ranks):
        return float(can_share.sum())
    excess_s = cost_s / locations.workers
    if len(ranks) > 1:
        work_s = profile.category_by_location()[Category.WORK]
        excess_s = max(work_s[runs_it].mean() - work_s[can_share].mean(), 0)
    return float(loads.sum() / max(loads[runs_it].mean() - excess_s, loads[can_share].mean()))
