"""What the threads of a profiled run lost, and to what, as far as sums can tell."""

import numpy as np

from cubetools.analysis.tasks.construct_nodes import ConstructNodes
from cubetools.analysis.tasks.directives import is_lock, is_taskwait, lock_place
from cubetools.analysis.tasks.sizing import longest_unpreempted_s
from cubetools.analysis.tasks.statistics import (
    Holdup,
    Loss,
    TaskStatistics,
    ThreadTimes,
    most_rounds,
)
from cubetools.arrays import Mask
from cubetools.profile.region import Region

_UNCONTENDED_LOCK_S = 1e-6
# Threads start and wake late, so idling must pass what long tasks explain by this much.
_CLEARLY_MORE = 1.5
_MOSTLY = 2 / 3
_PLENTY_PER_THREAD = 10
# A recursion's first call does about as much as one call of each level below it together.
_FIRST_CALL_OVER_OTHERS = 10.0


class LossFinder:
    """For one group of constructs. `waits` are the nodes in which their threads waited."""

    def __init__(
        self, nodes: ConstructNodes, stats: TaskStatistics, times: ThreadTimes, waits: Mask
    ) -> None:
        self.nodes, self.times, self.waits, self.members = nodes, times, waits, times.constructs
        self.threads, self.ranks = stats.threads, stats.ranks
        self.starters = [e for e in self.members if e.creates and e.tasks <= e.rounds]
        """Those whose one task a round only starts the others."""
        self.is_nested = any(e.creates and e not in self.starters for e in self.members)

    def find(self) -> None:
        """Fills in the group's work and losses."""
        whole_s = self.times.total_s / self.ranks
        stubs = np.isin(self.nodes.stub, [each.number for each in self.members])
        is_whole = stubs.any() and not self.nodes.profile.narrowing.root
        if is_whole and not self.nodes.tree.in_parallel[stubs].any():
            self.times.work_s = whole_s
            self.times.losses = [self._loss(Holdup.NO_TEAM, (self.threads - 1) * whole_s, whole_s)]
            return
        idle_s = self.times.idle_share * whole_s
        lock, (serial, outside_s) = self._lock(), self._serial(idle_s)
        rest = self._rest(idle_s - serial.idle_s)
        self.times.work_s = whole_s - idle_s - lock.idle_s + outside_s
        self.times.losses = [lock, serial, rest]
        # So much idling needs times in which no thread did anything.
        if idle_s > _CLEARLY_MORE * (self.threads - 1) * self.times.work_s:
            rest.holdup = Holdup.ABSENCE

    def _loss(
        self, holdup: Holdup, idle_s: float, serial_s: float = 0.0, where: Region | None = None
    ) -> Loss:
        return Loss(holdup, idle_s, idle_s / max(self.threads - 1, 1), serial_s, where)

    def _lock(self) -> Loss:
        nodes, tree = self.nodes, self.nodes.tree
        locks = tree.where(is_lock) & np.isin(nodes.owner, [each.number for each in self.members])
        if not locks.any():
            return Loss(Holdup.LOCK)
        contended_s = nodes.time_s - _UNCONTENDED_LOCK_S * nodes.visits
        waited_s, held_s = (
            np.bincount(tree.region[locks], np.maximum(each[locks], 0)) / self.ranks
            for each in (contended_s, nodes.inclusive_s - nodes.time_s)
        )
        worst = int((waited_s + held_s).argmax())
        node = np.where(tree.region == worst, nodes.time_s, 0).argmax()
        where = lock_place(tree.regions[worst], tree.region_of(tree.parent[node]))
        return self._loss(Holdup.LOCK, float(waited_s.sum()), held_s[worst], where)

    def _serial(self, idle_s: float) -> tuple[Loss, float]:
        """The work of the one thread that creates the tasks. Also gives all work outside tasks."""
        nodes, ranks = self.nodes, self.ranks
        code, is_alone = nodes.creating_code(self.members)
        code &= nodes.is_own
        (outside_s,) = nodes.by_thread(np.where(code, 0, -1), 1)
        starting_s = sum(each.time_by_thread for each in self.starters)
        rest_s, creators_s = np.split(np.sort(outside_s + starting_s), [-ranks])
        if is_alone:
            serial_s = float(creators_s.sum() + rest_s.sum()) / ranks
        else:
            serial_s = float(creators_s.mean() - rest_s.mean()) if len(rest_s) else 0.0

        holdup, explained_s = Holdup.SERIAL, (self.threads - 1) * serial_s
        tasks_s = float((self.times.busy_s - starting_s).sum()) / ranks
        if self.is_nested:
            chain_s, narrow_s = self._upper_levels()
            if serial_s < _FIRST_CALL_OVER_OTHERS * chain_s / ranks:
                holdup, explained_s = Holdup.UPPER_LEVELS, explained_s + narrow_s / ranks
        # Before or after all creating, the others would have had no task at all meanwhile.
        elif idle_s < explained_s - min(tasks_s, explained_s) / 2:
            holdup = Holdup.PRODUCER
        worst = nodes.tree.region_of(int(np.where(code, nodes.time_s, 0).argmax()))
        where = worst if worst.paradigm in ("compiler", "user") else None
        loss = self._loss(holdup, min(idle_s, explained_s), serial_s, where)
        return loss, float(outside_s.sum()) / ranks

    def _upper_levels(self) -> tuple[float, float]:
        """One call's work on each level but the last, and the idling beside narrow levels."""
        tagged = [each.depths for each in self.members if each.depths]
        if not tagged:
            return 0.0, 0.0
        _, level = np.unique([v for each in tagged for v in each.values], return_inverse=True)
        tasks = np.bincount(level, np.concatenate([each.tasks for each in tagged]))[:-1]
        time_s = np.bincount(level, np.concatenate([each.time_s for each in tagged]))[:-1]
        at_once = tasks / most_rounds(self.members)
        idle_s = time_s * np.maximum(self.threads / at_once - 1, 0)
        return float((time_s / at_once).sum()), float(idle_s.sum())

    def _rest(self, idle_s: float) -> Loss:
        rounds = most_rounds(self.members)
        if self.is_nested:
            is_plenty = self.times.tasks.sum() >= _PLENTY_PER_THREAD * self.threads * rounds
            is_withheld = is_plenty and self._mostly_taskwaits(self.waits)
            return self._loss(Holdup.TASKWAIT if is_withheld else Holdup.UNKNOWN, idle_s)
        working = [each for each in self.members if each not in self.starters] or self.members
        longest = max(working, key=lambda each: each.max_s)
        is_outlier = longest_unpreempted_s(longest) < longest.max_s
        if np.isnan(longest.max_s):
            return self._loss(Holdup.UNKNOWN, idle_s)
        # With any task to start, no thread idles for longer than the last task of a round takes.
        if idle_s <= _CLEARLY_MORE * rounds / self.ranks * (self.threads - 1) * longest.max_s:
            holdup = Holdup.PREEMPTION if is_outlier else Holdup.LONG_TASKS
            return self._loss(holdup, idle_s, longest.max_s)
        # A waiter gets its own children, but not those of a task that it started.
        if self.starters and self._mostly_taskwaits(self.waits & (self.nodes.owner < 0)):
            return self._loss(Holdup.TASKWAIT, idle_s)
        return self._loss(Holdup.UNKNOWN if is_outlier else Holdup.DEPENDENCES, idle_s)

    def _mostly_taskwaits(self, among: Mask) -> bool:
        """Whether libgomp's taskwaits among these have most waiting. OMPT is not libgomp."""
        time_s, taskwaits = self.nodes.time_s, among & self.nodes.tree.where(is_taskwait)
        is_mostly = time_s[taskwaits].sum() > _MOSTLY * time_s[self.waits].sum()
        return bool(is_mostly) and any(each.creation_s > 0 for each in self.members)
