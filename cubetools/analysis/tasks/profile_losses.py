"""What the threads of a profiled run lost, and to what, as far as sums can tell."""

from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.tasks.construct_nodes import ConstructNodes
from cubetools.analysis.tasks.cost import idle_share
from cubetools.analysis.tasks.directives import is_lock, is_taskwait, lock_place
from cubetools.analysis.tasks.statistics import Construct, Holdup, Loss, TaskStatistics, ThreadTimes
from cubetools.arrays import Ints, Mask
from cubetools.profile.profile import Profile

_UNCONTENDED_LOCK_S = 1e-6
# Threads start and wake late, so idling must pass what long tasks explain by this much.
_CLEARLY_MORE = 1.5
_MOSTLY = 2 / 3
_PLENTY_PER_THREAD = 10
# A recursion's first call does about as much as one call of each level below it together.
_FIRST_CALL_OVER_OTHERS = 10.0


@dataclass(frozen=True, eq=False)
class LossFinder:
    profile: Profile
    nodes: ConstructNodes
    stats: TaskStatistics
    is_own: Mask

    def with_losses(self, times: ThreadTimes, waits: Ints) -> ThreadTimes:
        """`waits` are the nodes in which the threads waited."""
        members = [self.stats.constructs[at] for at in times.constructs]
        if any(each.flaw for each in members):
            return times
        whole_s = float((times.busy_s + times.waiting_s).sum()) / self.stats.ranks
        idle_s = idle_share(times) * whole_s
        lock, (serial, outside_s) = self._lock(times), self._serial(times, members, idle_s)
        rest = self._rest(times, members, waits, idle_s - serial.idle_s)
        work_s = whole_s - idle_s - lock.idle_s + outside_s
        # So much idling needs times in which no thread did anything.
        if idle_s > _CLEARLY_MORE * (self.stats.threads - 1) * work_s:
            rest = replace(rest, holdup=Holdup.ABSENCE)
        return replace(times, work_s=work_s, losses=[lock, serial, rest])

    def _lock(self, times: ThreadTimes) -> Loss:
        tree, own_s = self.profile.tree, self.profile.totals("time")
        locks = np.flatnonzero(tree.where(is_lock) & np.isin(self.nodes.owner, times.constructs))
        if not len(locks):
            return Loss(Holdup.LOCK)
        contended_s = own_s - _UNCONTENDED_LOCK_S * self.profile.totals("visits")
        inside_s = self.profile.totals("time", inclusive=True) - own_s
        waited_s, held_s = (
            np.bincount(tree.region[locks], np.maximum(each[locks], 0)) / self.stats.ranks
            for each in (contended_s, inside_s)
        )
        worst = int((waited_s + held_s).argmax())
        idle_s = float(waited_s.sum())
        stalled_s = idle_s / max(self.stats.threads - 1, 1)
        node = int((own_s * (tree.region == worst)).argmax())
        where = lock_place(tree.regions[worst], tree.region_of(tree.parent[node]))
        return Loss(Holdup.LOCK, idle_s, stalled_s, held_s[worst], where)

    def _serial(
        self, times: ThreadTimes, members: list[Construct], idle_s: float
    ) -> tuple[Loss, float]:
        """The work of the one thread that creates the tasks. Also gives all work outside tasks."""
        profile, ranks, others = self.profile, self.stats.ranks, self.stats.threads - 1
        code, is_alone = self.nodes.creating_code(times.constructs)
        labels = np.where(code & self.is_own, 0, -1)
        outside_s = profile.by_location(labels, 1, "time")[0, profile.locations.is_cpu]
        starting_s = sum(each.time_by_thread for each in members if self._only_starts(each))
        creating_s = outside_s + starting_s
        creators = np.argsort(creating_s)[-ranks:]
        serial_s = float(creating_s.sum()) / ranks
        if not is_alone:
            rest_s = np.delete(creating_s, creators)
            serial_s = float(creating_s[creators].mean() - rest_s.mean()) if len(rest_s) else 0.0

        holdup, explained_s = Holdup.SERIAL, others * serial_s
        tasks_s = float((times.busy_s - starting_s).sum()) / ranks
        if self._is_nested(members):
            chain_s, narrow_s = self._upper_levels(members)
            if serial_s < _FIRST_CALL_OVER_OTHERS * chain_s:
                holdup, explained_s = Holdup.UPPER_LEVELS, explained_s + narrow_s
        # Before or after all creating, the others would have had no task at all meanwhile.
        elif idle_s < explained_s - min(tasks_s, explained_s) / 2:
            holdup = Holdup.PRODUCER
        lost_s = min(idle_s, explained_s)
        worst = profile.tree.region_of(int((profile.totals("time") * (labels == 0)).argmax()))
        where = worst if worst.paradigm in ("compiler", "user") else None
        loss = Loss(holdup, lost_s, lost_s / max(others, 1), serial_s, where)
        return loss, float(outside_s.sum()) / ranks

    def _only_starts(self, construct: Construct) -> bool:
        return bool(construct.creates) and construct.tasks <= construct.rounds

    def _is_nested(self, members: list[Construct]) -> bool:
        return any(each.creates and not self._only_starts(each) for each in members)

    def _upper_levels(self, members: list[Construct]) -> tuple[float, float]:
        """One call's work on each level but the last, and the idling beside narrow levels."""
        tagged = [each.depths for each in members if each.depths]
        if not tagged:
            return 0.0, 0.0
        _, level = np.unique([v for each in tagged for v in each.values], return_inverse=True)
        tasks = np.bincount(level, np.concatenate([each.tasks for each in tagged]))[:-1]
        time_s = np.bincount(level, np.concatenate([each.time_s for each in tagged]))[:-1]
        at_once = tasks / max(1.0, *(each.rounds for each in members))
        idle_s = time_s * np.maximum(self.stats.threads / at_once - 1, 0)
        return float((time_s / at_once).sum()) / self.stats.ranks, float(
            idle_s.sum()
        ) / self.stats.ranks

    def _rest(
        self, times: ThreadTimes, members: list[Construct], waits: Ints, idle_s: float
    ) -> Loss:
        threads = self.stats.threads
        loss = Loss(Holdup.UNKNOWN, idle_s, idle_s / max(threads - 1, 1))
        rounds = max(1.0, *(each.rounds for each in members))
        if self._is_nested(members):
            is_plenty = times.tasks.sum() >= _PLENTY_PER_THREAD * threads * rounds
            is_withheld = is_plenty and self._is_in_taskwaits(members, waits, True)
            return replace(loss, holdup=Holdup.TASKWAIT) if is_withheld else loss
        working = [each for each in members if not self._only_starts(each)] or members
        longest = max(working, key=lambda each: each.max_s)
        is_outlier = longest.longest_unpreempted_s < longest.max_s
        # With any task to start, no thread idles for longer than the last task of a round takes.
        if idle_s > _CLEARLY_MORE * rounds / self.stats.ranks * (threads - 1) * longest.max_s:
            # A waiter gets its own children, but not those of a task that it started.
            is_outside = self.nodes.owner < 0
            if any(map(self._only_starts, members)) and self._is_in_taskwaits(
                members, waits, is_outside
            ):
                return replace(loss, holdup=Holdup.TASKWAIT)
            return loss if is_outlier else replace(loss, holdup=Holdup.DEPENDENCES)
        if np.isnan(longest.max_s):
            return loss
        holdup = Holdup.PREEMPTION if is_outlier else Holdup.LONG_TASKS
        return replace(loss, holdup=holdup, serial_s=longest.max_s)

    def _is_in_taskwaits(self, members: list[Construct], waits: Ints, among: Mask | bool) -> bool:
        """Whether most waiting is in libgomp's. OMPT, with no creation times, is not that."""
        waited_s = self.profile.totals("time")[waits]
        in_taskwaits_s = waited_s[(self.profile.tree.where(is_taskwait) & among)[waits]].sum()
        is_mostly = in_taskwaits_s > _MOSTLY * waited_s.sum()
        return bool(is_mostly) and any(each.creation_s > 0 for each in members)
