"""Replays one recursion at each depth, at each least size, and on teams of each size."""

from collections.abc import Callable

import numpy as np

from cubetools.analysis.tasks.cutoff import shape
from cubetools.analysis.tasks.cutoff.advise import Choice, Replayed, Speedups
from cubetools.analysis.tasks.cutoff.predict import INSTANT_S, Prediction, distinct_cuts
from cubetools.analysis.tasks.cutoff.task_times import uninstrumented_times
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, Treatment
from cubetools.analysis.tasks.recursions import Recursion
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.arrays import Floats, Ints

# Who gets which task is a race, so a small graph is replayed many times with slightly other times.
_JITTER = 0.1
_MOST_REPEATS = 12
_TASKS_FOR_REPEATS = 4000
# A cut with more tasks is replayed only if it has twice those of the last, which gained.
_MANY_TASKS = 250_000
# Where no task takes more of the time than this, finer cuts only add their cost.
_FINE_ENOUGH = 0.02
# A larger graph's speedups follow from those of its upper levels.
_MOST_TASKS_A_TEAM = 150_000
_SAMPLE_TASKS = 30_000
_TEAMS = (1, 2, 4, 8, 16, 32, 64)


class Sweep:
    """`cost_s` is all that one more task costs, half to its creator and half at its start."""

    def __init__(
        self, stats: TaskStatistics, recursion: Recursion, cost_s: float, threads: int
    ) -> None:
        assert stats.traced and recursion.levels
        traced, levels, members = stats.traced, recursion.levels, list(recursion.constructs)
        self._traced, self._levels, self._cost_s, self._threads = traced, levels, cost_s, threads
        self._keeps_a_share = bool(traced.keeps_a_share[members].any())
        times, by_bulk = uninstrumented_times(stats)
        chosen = traced.intervals_with(recursion.constructs)
        self._replayer = Replayer(traced.graph, times, _treatments(stats, recursion), chosen)
        self._ranks = len(np.unique(traced.graph.intervals.rank[chosen]))
        self._as_traced = Setting(
            threads, cost_s / 2, cost_s / 2, waits_take_any_task=traced.graph.waits_take_any_task
        )
        self._serial_s = max(self._replayer.run(Setting(1, cutoff=0)), INSTANT_S)
        self._rounds = levels.rounds / self._ranks
        self._round_s = self._serial_s / self._rounds
        self._tasks = np.append(0, np.cumsum(levels.tasks))
        self._depths = levels.cutoffs()
        # A creator that keeps a part splits it again, so there the new task's own size decides.
        created = by_bulk[members, int(self._keeps_a_share)].sum(axis=0)
        self._bulks = np.append(len(created), np.flatnonzero(created)[::-1])
        outermost = self._tasks[-1] - created.sum()
        self._tasks_by_bulk = np.append(0.0, outermost + np.cumsum(created[self._bulks[1:]]))

    def by_depth(self) -> Prediction:
        time_s = self._times(self._at_depth, self._tasks)
        below_s = np.cumsum(self._levels.work_s[::-1])[::-1]
        merged_s = np.append(np.nan, below_s / self._levels.tasks)
        tree = shape.by_depth(self._levels)
        splits, tasks = tree.finer(self._cost_s)
        if not self._levels.ends_at_a_depth:
            splits, tasks = splits[:0], tasks[:0]
        return self._prediction(
            self._levels.cutoffs(len(splits)),
            time_s,
            np.append(self._tasks, tasks * self._levels.rounds),
            np.append(merged_s, merged_s[-1] / splits),
            splits**tree.evening,
        )

    def by_bulk(self) -> Prediction:
        time_s = self._times(self._at_bulk, self._tasks_by_bulk)
        splits, tasks = shape.by_depth(self._levels).finer(self._cost_s)
        shares = 2.0**self._bulks * self._levels.rounds / (self._tasks[-1] + self._levels.rounds)
        shares = np.minimum(np.append(shares, shares[-1] / splits), 1)
        all_tasks = np.append(self._tasks_by_bulk, tasks * self._levels.rounds)
        least_s = np.append(np.nan, shares[1:] * self._round_s)
        return self._prediction((1 / shares).astype(np.int64), time_s, all_tasks, least_s, splits)

    def replayed(self, by_bulk: Choice) -> Replayed:
        times_s = (self._serial_s, self._round_s, self._traced.wall_s, self._traced.replayed_s)
        return Replayed(by_bulk, self._keeps_a_share, *times_s)

    def speedups(self, by_depth: Choice, by_bulk: Choice) -> Speedups:
        teams = np.unique([*_TEAMS, self._threads])
        return Speedups(
            teams,
            self._speedups(teams, self._at_depth, self._tasks, by_depth.chosen),
            self._speedups(teams, self._at_depth, self._tasks, len(self._tasks) - 1),
            self._speedups(teams, self._at_bulk, self._tasks_by_bulk, by_bulk.chosen),
        )

    def _at_depth(self, entry: int) -> Setting:
        return self._as_traced._replace(cutoff=self._depths[entry])

    def _at_bulk(self, entry: int) -> Setting:
        bulk, by_creator = self._bulks[entry], not self._keeps_a_share
        return self._as_traced._replace(least_bulk=bulk, sizes_creators=by_creator)

    def _times(self, setting_at: Callable[[int], Setting], tasks: Floats) -> Floats:
        """For ever finer cuts with so many tasks. Those not replayed follow from the rest.

        The first row is as replayed. In the second the longest task starts late, as it may.
        """
        entries: list[int] = []
        late_share = self._levels.lateness(self._threads) * (1 - 1 / self._threads)
        replays_s = times_s = np.empty((0, 2))
        for entry in distinct_cuts(tasks).tolist():
            if tasks[entry] > _MANY_TASKS and len(entries) > 1:
                if (times_s[:, -1] > times_s.min(axis=1)).all():
                    break
                if tasks[entry] < min(2 * tasks[entries[-1]], tasks[-1]):
                    continue
            entries.append(entry)
            replays_s = np.vstack([replays_s, self._mean_replay(setting_at(entry), tasks[entry])])
            time_s, longest_s = replays_s.T
            overhead_s = self._cost_s * tasks[entries] / self._ranks / self._threads
            late_s = (time_s - overhead_s).min() + overhead_s + longest_s * late_share
            times_s = np.array([time_s, np.maximum(time_s, late_s)])
            is_past = self._serial_s / self._threads + overhead_s[-1] > times_s.min(axis=1).max()
            if (is_past or longest_s[-1] < _FINE_ENOUGH * time_s[-1]) and tasks[
                entry
            ] > _TASKS_FOR_REPEATS:
                break
        replayed = tasks[entries]
        further_s = self._further_s(tasks, times_s[0, -1], replayed[-1], self._threads)
        return np.array([np.interp(tasks, replayed, row) for row in times_s]) + further_s

    def _mean_replay(self, setting: Setting, tasks: float) -> tuple[float, float]:
        """The time, and that of the longest task of each round.

        Both kinds of runtime count, so that the advice outlasts a change of compiler.
        """
        repeats = int(np.clip(_TASKS_FOR_REPEATS / tasks, 1, _MOST_REPEATS)) if tasks else 1
        # Opposite jitters cancel along a chain, and leave only their effect on the balance.
        varied = [
            setting._replace(waits_take_any_task=any_task, jitter=jitter, seed=seed)
            for seed in range(1, repeats + 1)
            for any_task, jitter in ((True, _JITTER), (False, -_JITTER))
        ]
        time_s, longest_s = np.mean([self._replayer.run_with_longest(each) for each in varied], 0)
        return max(time_s, INSTANT_S), longest_s * self._rounds

    def _further_s(self, tasks: Floats, time_s: float, replayed: float, threads: int) -> Floats:
        """More tasks add their cost, spread over as many threads as a replay kept busy."""
        busy_s = self._serial_s + self._cost_s * replayed / self._ranks
        sharing = float(np.clip(busy_s / max(time_s, INSTANT_S), 1, threads))
        return np.maximum(tasks - replayed, 0) * self._cost_s / self._ranks / sharing

    def _prediction(
        self, cutoffs: Ints, time_s: Floats, tasks: Floats, merged_s: Floats, shrinkage: Floats
    ) -> Prediction:
        """Past the traced cut, the leaves shrink, and with them the time that they leave unused."""
        recorded = time_s.shape[1] - 1
        overhead_s = self._cost_s * tasks / self._ranks / self._threads
        working_s = time_s - overhead_s[: recorded + 1]
        even_s = last_s = working_s[:, -1:]
        if len(shrinkage) and tasks[recorded] <= _MANY_TASKS:
            inner = self._as_traced._replace(skips_leaves=True)
            inner_s = self._mean_replay(inner, tasks[recorded])[0] - overhead_s[recorded]
            leaves_s = self._serial_s - self._replayer.run(Setting(1, skips_leaves=True))
            even_s = np.minimum(inner_s + leaves_s / self._threads, last_s)
        working_s = np.hstack([working_s, even_s + (last_s - even_s) / shrinkage])
        return Prediction(cutoffs, working_s, overhead_s, tasks, merged_s, recorded, True)

    def _speedups(
        self, teams: Ints, setting_at: Callable[[int], Setting], tasks: Floats, entry: int
    ) -> Floats:
        if entry >= len(tasks):
            return np.full(len(teams), np.nan)
        most = _MOST_TASKS_A_TEAM if tasks[entry] <= _MOST_TASKS_A_TEAM else _SAMPLE_TASKS
        replayed = min(entry, max(int(np.searchsorted(tasks, most, "right")) - 1, 1))
        time_s = []
        for threads in teams.tolist():
            took_s = self._replayer.run(setting_at(replayed)._replace(threads=threads))
            time_s.append(took_s + self._further_s(tasks[entry], took_s, tasks[replayed], threads))
        return self._serial_s / np.maximum(time_s, INSTANT_S)


def _treatments(stats: TaskStatistics, recursion: Recursion) -> Ints:
    """Tasks that have nothing to do with the recursion would only blur its differences."""
    is_ancestor = [bool(below & set(recursion.constructs)) for below in stats.descendants]
    treatments = np.where(is_ancestor, Treatment.KEPT, Treatment.LEFT_OUT)
    treatments[list(recursion.constructs)] = Treatment.CUT
    return treatments
