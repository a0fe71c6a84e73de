"""Replays one recursion at each depth, at each least size, and on teams of each size."""

import numpy as np

from cubetools.analysis.tasks.advice import shape
from cubetools.analysis.tasks.advice.choice import INSTANT_S, Advice, Choice, Setup
from cubetools.analysis.tasks.advice.predict import distinct_cuts
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, Treatment
from cubetools.analysis.tasks.recursions import Recursion, sums_to_end
from cubetools.analysis.tasks.statistics import intervals_of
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
    def __init__(self, recursion: Recursion, setup: Setup) -> None:
        stats, members = recursion.stats, recursion.constructs
        assert stats.graph
        self._recursion, self._setup, self._threads = recursion, setup, setup.threads
        # Tasks that have nothing to do with the recursion would only blur its differences.
        is_unrelated = [each.descendants.isdisjoint(members) for each in stats.constructs]
        treatments = np.where(is_unrelated, Treatment.LEFT_OUT, Treatment.KEPT)
        treatments[[each.number for each in members]] = Treatment.CUT
        self._replayer = Replayer(stats.graph, treatments, intervals_of(members))
        ranks = len(np.unique(stats.graph.rank[intervals_of(members)]))
        self._rounds, self._cost_s = recursion.levels.rounds / ranks, setup.cost_s / ranks
        """Those of the mean rank, and what one more task of any rank costs it."""
        half_s = setup.cost_s / 2
        self._as_traced = Setting(setup.threads, half_s, half_s, stats.graph.waits_take_any_task)
        self._serial_s = max(self._replayer.run(Setting(1, cutoff=0))[0], INSTANT_S)

    def fill_in(self, advice: Advice, with_speedups: bool) -> None:
        stats, levels = self._recursion.stats, self._recursion.levels
        advice.work_s, advice.round_s = self._serial_s, self._serial_s / self._rounds
        advice.traced_s, advice.replayed_s = stats.traced_s, stats.replayed_s
        tree = shape.by_depth(levels)
        splits, finer_tasks = tree.finer(self._setup.cost_s)
        finer_tasks *= levels.rounds

        further = len(splits) if levels.ends_at_a_depth else 0
        depth_cuts = [self._as_traced._replace(cutoff=each) for each in levels.cutoffs().tolist()]
        tasks = np.concatenate([[0], np.cumsum(levels.tasks), finer_tasks[:further]])
        merged_s = np.append(np.nan, sums_to_end(levels.work_s) / levels.tasks)
        merged_s = np.append(merged_s, merged_s[-1] / splits[:further])
        shrinkage = splits[:further] ** tree.evening
        by_depth = self._choice(depth_cuts, levels.cutoffs(further), tasks, merged_s, shrinkage)

        # A creator that keeps a part splits it again, so there the new task's own size decides.
        keeps_a_share = any(each.keeps_a_share for each in advice.constructs)
        created = np.sum([e.tasks_by_bulk[int(keeps_a_share)] for e in advice.constructs], axis=0)
        bulks = np.append(len(created), np.flatnonzero(created)[::-1])
        uncut = self._as_traced._replace(sizes_creators=not keeps_a_share)
        bulk_cuts = [uncut._replace(least_bulk=each) for each in bulks.tolist()]
        outermost = levels.tasks.sum() - created.sum()
        tasks = np.concatenate([[0], outermost + np.cumsum(created[bulks[1:]]), finer_tasks])
        shares = 2.0**bulks * levels.rounds / (levels.tasks.sum() + levels.rounds)
        shares = np.minimum(np.append(shares, shares[-1] / splits), 1)
        least_s = np.append(np.nan, shares[1:] * advice.round_s)
        by_bulk = self._choice(bulk_cuts, (1 / shares).astype(np.int64), tasks, least_s, splits)

        advice.by_depth, advice.by_bulk = by_depth, by_bulk
        if with_speedups:
            advice.speedups = {
                "threads": np.unique([*_TEAMS, self._threads]),
                "without_cutoff": self._speedups(depth_cuts, by_depth.tasks, by_depth.recorded),
                "with_cutoff": self._speedups(depth_cuts, by_depth.tasks, by_depth.chosen),
                "with_size_cut": self._speedups(bulk_cuts, by_bulk.tasks, by_bulk.chosen),
            }

    def _choice(
        self, cuts: list[Setting], cutoffs: Ints, tasks: Floats, merged_s: Floats, shrinkage: Floats
    ) -> Choice:
        """Past the last of the `cuts`, the leaves shrink, and so does the time that they waste."""
        recorded, overhead_s = len(cuts) - 1, self._cost_s * tasks / self._threads
        working_s = self._times(cuts, tasks[: len(cuts)]) - overhead_s[: len(cuts)]
        even_s = last_s = working_s[:, -1:]
        if len(shrinkage) and tasks[recorded] <= _MANY_TASKS:
            inner = self._as_traced._replace(skips_leaves=True)
            inner_s = self._mean_replay(inner, tasks[recorded])[0] - overhead_s[recorded]
            leaves_s = self._serial_s - self._replayer.run(Setting(1, skips_leaves=True))[0]
            even_s = np.minimum(inner_s + leaves_s / self._threads, last_s)
        working_s = np.hstack([working_s, even_s + (last_s - even_s) / shrinkage])
        time_s = np.maximum(working_s + overhead_s, INSTANT_S)
        return Choice(self._setup, cutoffs, time_s, tasks, merged_s, recorded, is_replayed=True)

    def _times(self, cuts: list[Setting], tasks: Floats) -> Floats:
        """For ever finer cuts with so many tasks. Those not replayed follow from the rest.

        The first row is as replayed. In the second the longest task starts late, as it may.
        """
        entries: list[int] = []
        late_share = self._recursion.levels.lateness(self._threads) * (1 - 1 / self._threads)
        replays_s = times_s = np.empty((0, 2))
        for entry in distinct_cuts(tasks).tolist():
            if tasks[entry] > _MANY_TASKS and len(entries) > 1:
                if (times_s[:, -1] > times_s.min(axis=1)).all():
                    break
                if tasks[entry] < min(2 * tasks[entries[-1]], tasks[-1]):
                    continue
            entries.append(entry)
            replays_s = np.vstack([replays_s, self._mean_replay(cuts[entry], tasks[entry])])
            time_s, longest_s = replays_s.T
            overhead_s = self._cost_s * tasks[entries] / self._threads
            late_s = (time_s - overhead_s).min() + overhead_s + longest_s * late_share
            times_s = np.array([time_s, np.maximum(time_s, late_s)])
            is_past = self._serial_s / self._threads + overhead_s[-1] > times_s.min(axis=1).max()
            is_fine = longest_s[-1] < _FINE_ENOUGH * time_s[-1]
            if (is_past or is_fine) and tasks[entry] > _TASKS_FOR_REPEATS:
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
        time_s, longest_s = np.mean([self._replayer.run(each) for each in varied], 0)
        return max(time_s, INSTANT_S), longest_s * self._rounds

    def _further_s(self, tasks: Floats, time_s: float, replayed: float, threads: int) -> Floats:
        """More tasks add their cost, spread over as many threads as a replay kept busy."""
        busy_s = self._serial_s + self._cost_s * replayed
        sharing = float(np.clip(busy_s / max(time_s, INSTANT_S), 1, threads))
        return np.maximum(tasks - replayed, 0) * self._cost_s / sharing

    def _speedups(self, cuts: list[Setting], tasks: Floats, entry: int) -> Floats:
        """Over the recursion without tasks. They are NaN for a cut below the traced tasks."""
        teams = sorted({*_TEAMS, self._threads})
        if entry >= len(cuts):
            return np.full(len(teams), np.nan)
        most = _MOST_TASKS_A_TEAM if tasks[entry] <= _MOST_TASKS_A_TEAM else _SAMPLE_TASKS
        replayed = min(entry, max(int(np.searchsorted(tasks, most, "right")) - 1, 1))
        time_s = []
        for threads in teams:
            took_s, _ = self._replayer.run(cuts[replayed]._replace(threads=threads))
            time_s.append(took_s + self._further_s(tasks[entry], took_s, tasks[replayed], threads))
        return self._serial_s / np.maximum(time_s, INSTANT_S)
