"""Replays one recursion at each cut-off, at each least size, and on teams of each size."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cubetools.analysis.tasks.cutoff.advise import Replayed, SizeCuts, Speedups, near_best
from cubetools.analysis.tasks.cutoff.predict import Prediction, predict
from cubetools.analysis.tasks.cutoff.shape import was_stopped_early
from cubetools.analysis.tasks.cutoff.task_times import uninstrumented_times
from cubetools.analysis.tasks.graph.model import Records
from cubetools.analysis.tasks.graph.replay import Replayer, Setting, Treatment
from cubetools.analysis.tasks.recursions import Recursion
from cubetools.analysis.tasks.statistics import TaskStatistics
from cubetools.arrays import Floats, Ints
from cubetools.runtime.kernels import kernel

# Who gets which task is a race, so a small graph is replayed many times with slightly other times.
_JITTER = 0.1
_MOST_REPEATS = 12
_TASKS_FOR_REPEATS = 4000
# A sweep replays every cut until it has created this many tasks, and then only while it gains.
_FREE_TASKS = 250_000
_GAIN = 0.99
# A larger graph's speedups follow from those of its upper levels.
_MOST_TASKS_A_TEAM = 150_000
_SAMPLE_TASKS = 30_000
_MOST_CONTINUED_LEVELS = 1000
_TEAMS = (1, 2, 4, 8, 16, 32, 64)
# Under a coarse timer, a whole recursion can take no time.
_INSTANT_S = 1e-12
_SIZE_CLASSES = 48


class Sweep:
    """`task_cost_s` is all that one more task costs, half to its creator and half at its start."""

    def __init__(self, stats: TaskStatistics, recursion: Recursion, task_cost_s: float) -> None:
        assert stats.traced and recursion.levels
        self._traced, self._levels, self._cost_s = stats.traced, recursion.levels, task_cost_s
        self._keeps_a_share = bool(self._traced.keeps_a_share[list(recursion.constructs)].any())
        graph, times = self._traced.graph, uninstrumented_times(stats)
        treatments, chosen = (
            _treatments(stats, recursion),
            self._traced.intervals_with(recursion.constructs),
        )
        self._replayer = Replayer(graph, times, treatments, chosen)
        self._ranks = len(np.unique(graph.intervals.rank[chosen]))

        depths = self._levels.depths
        self._cutoffs = np.append(depths[0], depths + 1)
        self._tasks = np.append(0, np.cumsum(self._levels.tasks))
        self._serial_s = max(self._replayer.run(self._setting(1, 0)), _INSTANT_S)
        implicits = graph.intervals.implicits[np.repeat(chosen, np.diff(graph.intervals.bounds))]
        self._outside_s = float((graph.tasks["own_s"][implicits] * times.scale[implicits]).sum())
        self._whole_s = self._serial_s * self._ranks / self._levels.rounds
        # Sizes fall by halves from a round's whole work, so that they hold for other inputs too.
        self._least_s = self._whole_s / 2.0 ** np.arange(1, _SIZE_CLASSES + 1)
        by_depth, by_size = np.zeros(depths[-1] + 1), np.zeros(_SIZE_CLASSES + 1, np.int64)
        _count(
            graph.tasks, times.size_s, np.append(treatments, 0), self._whole_s, by_depth, by_size
        )
        self._merged_s = np.append(np.nan, by_depth[depths] / self._levels.tasks)
        self._tasks_by_size = np.cumsum(by_size)[:-1]

    def predict(self, threads: int) -> Prediction:
        settings = (self._setting(threads, entry) for entry in range(len(self._tasks)))
        time_s = self._times(settings, self._tasks, threads)
        prediction = Prediction(
            cutoffs=self._cutoffs,
            time_s=time_s,
            overhead_s=self._cost_s * self._tasks / self._ranks / threads,
            tasks=self._tasks,
            merged_s=self._merged_s,
            recorded=len(self._tasks) - 1,
        )
        can_continue = self._levels.work_s.any() and len(self._tasks) < _MOST_CONTINUED_LEVELS
        if can_continue and was_stopped_early(self._levels):
            return self._continued(prediction, threads)
        return prediction

    def details(self, prediction: Prediction, cutoff: int, threads: int) -> Replayed:
        size_cuts = self._size_cuts(float(prediction.time_s.min()), threads)
        teams = np.unique([*_TEAMS, threads])
        entry = int(np.searchsorted(self._cutoffs, cutoff))
        unknown = np.full(len(teams), np.nan)
        by_size = unknown
        if size_cuts and size_cuts.tasks[size_cuts.chosen] <= _MOST_TASKS_A_TEAM:
            by_size = self._speedups(
                teams, len(self._tasks) - 1, size_cuts.least_s[size_cuts.chosen]
            )
        speedups = Speedups(
            teams,
            self._speedups(teams, entry) if entry < len(self._tasks) else unknown,
            self._speedups(teams, len(self._tasks) - 1),
            by_size,
        )
        traced = self._traced
        return Replayed(
            size_cuts,
            speedups,
            self._keeps_a_share,
            self._serial_s,
            traced.wall_s,
            traced.replayed_s,
        )

    def _setting(self, threads: int, entry: int = -1, least_s: float = 0.0) -> Setting:
        half_s, any_task = self._cost_s / 2, self._traced.graph.waits_take_any_task
        return Setting(threads, half_s, half_s, self._cutoffs[entry], least_s, any_task)

    def _times(self, settings: Iterable[Setting], tasks: Floats, threads: int) -> Floats:
        """For ever finer cuts with so many tasks. Those not replayed follow from the rest."""
        time_s = np.full(len(tasks), np.nan)
        spent, last, best_s, gains = 0.0, 0, np.inf, True
        for entry, setting in enumerate(settings):
            spent += tasks[entry] + _TASKS_FOR_REPEATS
            is_due = gains and (tasks[entry] >= 2 * tasks[last] or entry == len(tasks) - 1)
            if spent <= _FREE_TASKS or is_due:
                time_s[entry], last = self._mean_time(setting, tasks[entry]), entry
                gains = time_s[entry] < _GAIN * best_s or not tasks[entry]
                best_s = min(best_s, time_s[entry])
            elif not gains:
                break
        known = ~np.isnan(time_s)
        between = np.interp(tasks, tasks[known], time_s[known])
        further_s = self._further_s(
            np.maximum(tasks - tasks[last], 0), time_s[last], tasks[last], threads
        )
        return np.where(known, time_s, between + further_s)

    def _mean_time(self, setting: Setting, tasks: float) -> float:
        """Over both kinds of runtime, so that the advice outlasts a change of compiler."""
        repeats = int(np.clip(_TASKS_FOR_REPEATS / tasks, 1, _MOST_REPEATS)) if tasks else 1
        # Opposite jitters cancel along a chain, and leave only their effect on the balance.
        varied = [
            setting._replace(waits_take_any_task=any_task, jitter=jitter, seed=seed)
            for seed in range(1, repeats + 1)
            for any_task, jitter in ((True, _JITTER), (False, -_JITTER))
        ]
        return max(float(np.mean([self._replayer.run(each) for each in varied])), _INSTANT_S)

    def _further_s(self, more: Floats, time_s: float, tasks: float, threads: int) -> Floats:
        """More tasks add their cost, spread over as many threads as a replay kept busy."""
        busy_s = self._serial_s + self._cost_s * tasks / self._ranks
        sharing = float(np.clip(busy_s / time_s, 1, threads)) if time_s > 0 else 1.0
        return more * self._cost_s / self._ranks / sharing

    def _speedups(self, teams: Ints, entry: int, least_s: float = 0.0) -> Floats:
        most = _MOST_TASKS_A_TEAM if self._tasks[entry] <= _MOST_TASKS_A_TEAM else _SAMPLE_TASKS
        affordable = max(int(np.searchsorted(self._tasks, most, "right")) - 1, 1)
        replayed = entry if least_s else min(entry, affordable)
        more = self._tasks[[entry]] - self._tasks[replayed]
        time_s = []
        for threads in teams.tolist():
            took_s = self._replayer.run(self._setting(threads, replayed, least_s))
            time_s.append(took_s + self._further_s(more, took_s, self._tasks[replayed], threads)[0])
        return np.array([self._serial_s / max(each, _INSTANT_S) for each in time_s])

    def _size_cuts(self, best_depth_s: float, threads: int) -> SizeCuts | None:
        # A task that is smaller than its own cost never pays.
        is_new = np.diff(self._tasks_by_size, prepend=0) > 0
        kept = np.flatnonzero(is_new & (self._least_s >= self._cost_s))
        if not len(kept):
            return None
        least_s, tasks = self._least_s[kept], self._tasks_by_size[kept]
        settings = (self._setting(threads, least_s=each) for each in least_s)
        time_s = self._times(settings, tasks.astype(np.float64), threads)
        chosen = near_best(time_s / time_s.min() - 1)
        return SizeCuts(least_s, tasks, time_s / best_depth_s, chosen, self._whole_s)

    def _continued(self, replayed: Prediction, threads: int) -> Prediction:
        """Below the traced tasks, the load evens out as fast as it does in a profile's model."""
        model, last = predict(self._levels, self._cost_s, threads), replayed.recorded
        modelled_s = (model.time_s - model.overhead_s)[last:]
        inside_s = float(self._levels.work_s.sum())
        outside = 0.0 if self._keeps_a_share else self._outside_s / (self._outside_s + inside_s)
        working_s = replayed.time_s[last] - replayed.overhead_s[last]
        even_s = min(
            working_s, self._serial_s * (outside + (1 - outside) * modelled_s[-1] / model.time_s[0])
        )
        uneven = (modelled_s[1:] - modelled_s[-1]) / max(modelled_s[0] - modelled_s[-1], 1e-15)
        overhead_s = self._cost_s * model.tasks[last + 1 :] / self._ranks / threads
        return replace(
            model,
            time_s=np.append(replayed.time_s, even_s + (working_s - even_s) * uneven + overhead_s),
            overhead_s=np.append(replayed.overhead_s, overhead_s),
            merged_s=np.append(replayed.merged_s, model.merged_s[last + 1 :]),
        )


def _treatments(stats: TaskStatistics, recursion: Recursion) -> Ints:
    """Tasks that have nothing to do with the recursion would only blur its differences."""
    is_ancestor = [bool(below & set(recursion.constructs)) for below in stats.descendants]
    treatments = np.where(is_ancestor, Treatment.KEPT, Treatment.LEFT_OUT)
    treatments[list(recursion.constructs)] = Treatment.CUT
    return treatments


@kernel
def _count(
    tasks: Records,
    size_s: Floats,
    treatments: Ints,
    whole_s: float,
    by_depth: Floats,
    by_size: Ints,
) -> None:
    """Sums the sizes by depth, and counts tasks by how often the whole halves to reach them."""
    for at in range(len(tasks)):
        if treatments[tasks[at].construct] == Treatment.CUT:
            by_depth[tasks[at].depth] += size_s[at]
            halvings = np.ceil(np.log2(whole_s / size_s[at])) if size_s[at] else len(by_size)
            by_size[int(min(max(halvings, 1), len(by_size))) - 1] += 1
