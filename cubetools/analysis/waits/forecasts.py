"""What replays of the trace tell: the gain of a fix, and the efficiencies."""

import numpy as np

from cubetools.analysis.waits.causes import Fix, Forecast
from cubetools.analysis.waits.traced import Traced
from cubetools.arrays import Ints, Mask
from cubetools.profile.region import Category
from cubetools.profile.wait_metrics import ROW
from cubetools.trace.waits import evening
from cubetools.trace.waits.analysis import Dependences
from cubetools.trace.waits.replay import ticks_in

_LONGEST_WAITS = 10_000
"""One late rank makes all others wait, so few of these may be distinct."""
_NO_WORK = (Category.STARTUP, Category.IDLE)


def forecast(found: Dependences, fix: Fix, nodes: Ints, sharers: float, is_slow: Mask) -> Forecast:
    graph = found.graph
    is_own, per_second = np.isin(found.node, nodes), found.trace.ticks_per_second
    saved, excess, is_steady = ticks_in(graph, is_own), 0.0, True
    if fix in ("ranks", "outliers"):
        ranks, is_slow = found.profile.locations.ranks, is_slow & (fix == "outliers")
        saved, excess, is_steady = evening.among_ranks(graph, saved, ranks, sharers, is_slow)
    elif fix == "threads":
        saved, excess, is_steady = evening.among_threads(graph, saved)
    elif fix == "parallel":
        saved *= np.repeat(found.idlers / (found.idlers + 1), np.diff(graph.first_step))
    gain_s = max(found.gain(saved, is_own & (fix in ("gone", "unlocked"))), 0)
    is_used = np.diff(graph.first_step) > 0
    own_s = np.zeros(len(is_used))
    own_s[is_used] = np.add.reduceat(saved, graph.first_step[:-1][is_used]) / per_second
    excess_s = excess / per_second or float(own_s.max())
    # The run is shorter for all. Whoever does not work less for it, waits less.
    relieved = is_used & (own_s < gain_s / 2) & found.profile.locations.is_cpu
    return Forecast(fix, gain_s, excess_s, relieved if gain_s else None, is_steady)


def summary(found: Dependences) -> Traced:
    graph = found.graph
    # Of forking and joining, a worker's stretches hold only the fork.
    management, fork = graph.ticks[[ROW["omp_management"], ROW["omp_fork"]]]
    ticks = found.own_ticks[0] - np.where(found.is_main[graph.location], management, fork)
    useful = np.where(found.category == Category.WORK, np.maximum(ticks, 0), 0)
    is_cpu = found.profile.locations.is_cpu
    useful_s = np.bincount(graph.location, useful, len(is_cpu)) / found.trace.ticks_per_second
    turns = graph.steps[found.turns]
    return Traced(
        run_time_s=found.run_time_s,
        useful_s=useful_s[is_cpu],
        transfer_efficiency=found.transfer_efficiency,
        partners=found.partners,
        sizes=found.sizes,
        unsound=found.unsound,
        clock_gap_s=found.clock_gap_s,
        critical_path=np.c_[graph.location[turns["place"]], turns["enter"]],
        longest_waits=_longest_waits(found),
    )


def _longest_waits(found: Dependences) -> Ints:
    """Single ones, outside start-up."""
    graph, ticks = found.graph, found.graph.all_waits["ticks"]
    waits = np.flatnonzero(ticks)
    waits = waits[~np.isin(found.category, _NO_WORK)[graph.steps["place"][waits]]]
    least = np.sort(ticks[waits])[-_LONGEST_WAITS:].min(initial=np.inf)
    waits = waits[ticks[waits] >= least]
    waits = waits[np.argsort(-ticks[waits], kind="stable")[:_LONGEST_WAITS]]
    place, enter = graph.steps["place"][waits], graph.steps["enter"][waits]
    until = enter + ticks[waits].astype(np.int64)
    return np.column_stack([graph.location[place], found.node[place], enter, until])
