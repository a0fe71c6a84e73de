"""What replays of the trace tell: the gain of a fix, and the efficiencies."""

from dataclasses import dataclass

import numpy as np

from cubetools.analysis.waits.causes import Fix, Forecast
from cubetools.analysis.waits.traced import Traced
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Category
from cubetools.profile.wait_metrics import ROW
from cubetools.trace.waits import evening
from cubetools.trace.waits.analysis import Dependences
from cubetools.trace.waits.replay import ticks_in

_LONGEST_WAITS = 10_000
"""One late rank makes all others wait, so few of these may be distinct."""
_NO_WORK = (Category.STARTUP, Category.IDLE)


@dataclass(frozen=True)
class Replays:
    found: Dependences

    def forecast(self, fix: Fix, nodes: Ints, sharers: int, is_slow: Mask) -> Forecast:
        found, graph = self.found, self.found.graph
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

    def summary(self) -> Traced:
        found, graph = self.found, self.found.graph
        ticks = np.maximum(found.own_ticks[0] - _fork_and_join(found), 0)
        useful = np.bincount(graph.location, ticks * (found.category == Category.WORK))
        is_cpu = found.profile.locations.is_cpu
        useful_s = np.pad(useful, (0, len(is_cpu) - len(useful))) / found.trace.ticks_per_second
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


def _fork_and_join(found: Dependences) -> Floats:
    """By place. A worker's stretches hold only the fork."""
    ticks = found.graph.ticks
    is_main = found.is_main[found.graph.location]
    return np.asarray(np.where(is_main, ticks[ROW["omp_management"]], ticks[ROW["omp_fork"]]))
