"""Why threads were idle, from snapshots of what all threads of a rank did at the same instant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.tasks.directives import lock_place
from cubetools.analysis.tasks.graph.fold import TaskFold, ThreadTasks
from cubetools.analysis.tasks.graph.fold_kernel import Role
from cubetools.analysis.tasks.graph.span import STRETCHES, Stretch
from cubetools.analysis.tasks.sizing import LONGEST_PREEMPTION_S, may_be_preempted
from cubetools.analysis.tasks.statistics import SLOWEST_DISPATCH_S, Construct, Holdup, Loss
from cubetools.analysis.tasks.task_graph import IMPLICIT, Records, TaskGraph
from cubetools.arrays import Floats, Ints, Mask, grouped
from cubetools.profile.region import Region

# With fewer, a share of the time is uncertain by more than five points.
_LEAST_SNAPSHOTS = 100
_SLOWEST_WAKING_S = 1e-4
# A recursion's first call does about as much as the calls below it on the critical path.
_FIRST_CALL_OVER_OTHERS = 10.0
_THROUGHOUT = 2 / 3
# Where busy threads do different things, the first of these is what the idle ones wait for.
_BY_PRECEDENCE = (
    Holdup.PREEMPTION,
    Holdup.PRODUCER,
    Holdup.BEFORE_CREATING,
    Holdup.AFTER_WAITING,
    Holdup.SERIAL,
    Holdup.LONG_TASKS,
)


@dataclass(frozen=True, eq=False)
class LossFinder:
    graph: TaskGraph
    fold: TaskFold
    threads: Sequence[ThreadTasks]
    regions: Sequence[Region]
    preempted_s: Floats
    """By directive, and last for implicit tasks, the shortest preemption that was found."""

    def losses(self, members: Sequence[Construct], chosen: Mask, path_s: Floats) -> list[Loss]:
        """In the constructs' barrier intervals. `path_s` is like `LongestChains.by_interval_s`."""
        holdups = _holdups_by_stretch(members, path_s)
        task_s = sum(each.time_s for each in members) / sum(each.tasks for each in members)
        found = [loss for at in self._by_team(chosen) for loss in self._losses(at, holdups, task_s)]
        # The whole span is laid to what makes up most of it.
        if path_s.any():
            most = Holdup(int(np.bincount(holdups.ravel(), path_s.ravel()).argmax()))
            found.append(Loss(most, serial_s=float(path_s.sum())))
        ranks, means = len(np.unique(self.graph.rank[chosen])), []
        for losses in grouped(found, lambda each: each.holdup).values():
            mean = max(losses, key=lambda each: each.idle_s)
            times_s = [(each.idle_s, each.stalled_s, each.serial_s) for each in losses]
            mean.idle_s, mean.stalled_s, mean.serial_s = np.sum(times_s, axis=0) / ranks
            means.append(mean)
        return means

    def _by_team(self, chosen: Mask) -> Iterator[Records]:
        """For each rank and size of team, a `SNAPSHOT` of each thread at each instant."""
        graph, ticks = self.graph, np.array(self.fold.instants, np.int64)
        of_location = {each.location: each.snapshots for each in self.threads}
        sizes = np.diff(graph.bounds)
        for rank, size in np.unique(np.stack([graph.rank, sizes])[:, chosen], axis=1).T:
            (numbers,) = np.nonzero(chosen & (graph.rank == rank) & (sizes == size))
            begun = np.searchsorted(np.sort(graph.begin[numbers]), ticks, "right")
            ended = np.searchsorted(np.sort(graph.end[numbers]), ticks, "right")
            (inside,) = np.nonzero(begun > ended)
            if len(inside) >= _LEAST_SNAPSHOTS:
                team = graph.implicits["location"][graph.bounds[numbers[0]] :][:size]
                yield np.stack([of_location[each].take(inside) for each in team])

    def _losses(self, at: Records, holdups: Ints, task_s: float) -> Iterator[Loss]:
        """`task_s` is the mean task."""
        is_present, doing, gap_s = at["is_in_team"], at["doing"], at["gap_s"]
        is_waiting = is_present & (doing > Role.LOCK)
        is_idle = is_waiting & (gap_s > SLOWEST_DISPATCH_S)
        idle = is_idle.sum(axis=0)
        if (holds := is_present & (at["lock"] >= 0)).any():
            yield self._lock(at, holds, is_present & (doing == Role.LOCK))

        # Where no thread does anything, no task can be what the others wait for.
        absent = (~is_present).sum(axis=0)
        is_stopped = (absent > 0) | (idle == len(at))
        yield self._loss(Holdup.ABSENCE, (absent + idle)[is_stopped])
        idle[is_stopped] = 0

        # A thread that is about to wake has its task already.
        waking_s = np.clip(task_s / 2, SLOWEST_DISPATCH_S, _SLOWEST_WAKING_S)
        is_waking = is_waiting & (at["left_s"] < waking_s)
        has_unstarted = at["unstarted"].sum(axis=0) > is_waking.sum(axis=0)
        stays_idle = is_idle & ~is_waking & has_unstarted
        has_others_tasks = at["has_created"].sum(axis=0) > at["has_created"]
        is_free = stays_idle & ((doing >= Role.BARRIER) | ~has_others_tasks)
        is_free |= is_idle & (doing == Role.DEPEND_WAIT)
        is_ordered = is_free.any(axis=0)
        # A free thread that lets many tasks go by may have been preempted, but not throughout.
        is_certain = (is_free & np.logical_not(may_be_preempted(gap_s, task_s))).any(axis=0)
        is_throughout = np.count_nonzero(idle[is_ordered]) > _THROUGHOUT * len(idle)
        otherwise = Holdup.DEPENDENCES if is_throughout else Holdup.UNKNOWN
        if np.isfinite(self.preempted_s).any():
            otherwise = Holdup.PREEMPTION
        yield self._loss(Holdup.DEPENDENCES, idle[is_certain])
        yield self._loss(otherwise, idle[is_ordered & ~is_certain])
        yield self._loss(Holdup.TASKWAIT, idle[stays_idle.any(axis=0) & ~is_ordered])

        is_open = ~(has_unstarted | is_ordered | is_stopped)
        is_implicit = at["construct"] == IMPLICIT
        holdup = holdups[is_implicit.astype(np.intp), STRETCHES[at["before"], at["then"]]]
        is_preempted = (gap_s >= self.preempted_s[at["construct"]]) & (gap_s < LONGEST_PREEMPTION_S)
        holdup[is_preempted] = Holdup.PREEMPTION
        is_working = is_present & (doing == Role.WORK)
        # Several threads outside tasks share a loop, which is no matter of tasks.
        is_working &= ~is_implicit | ((is_working & is_implicit).sum(axis=0) == 1)
        is_loop = np.array([*(each.role == "loop" for each in self.regions), False])
        is_last_in_loop = is_implicit & (is_idle & is_loop[at["region"]]).any(axis=0)
        is_working &= ~(is_last_in_loop & (holdup == Holdup.SERIAL))
        for each in _BY_PRECEDENCE:
            is_cause = is_working & (holdup == each) & is_open
            # Serial code is serial on one thread too, where nothing idles.
            is_cause &= (idle > 0) | (each == Holdup.SERIAL and len(at) == 1)
            caused = is_cause.any(axis=0)
            loss, where = self._loss(each, idle[caused]), self._commonest(at["region"][is_cause])
            loss.stalled_s = self._seconds(caused)
            loss.where = where if where and where.paradigm != "openmp" else None
            yield loss
            is_open &= ~caused

    def _lock(self, at: Records, holds: Mask, wants_one: Mask) -> Loss:
        locks, held = np.unique(at["lock"][holds], return_counts=True)
        longest = holds & (at["lock"] == locks[held.argmax()])
        is_contended = wants_one & (holds.sum(axis=0) > holds)
        lock, caller = (self._commonest(at[key][longest]) for key in ("lock_region", "lock_caller"))
        loss = self._loss(Holdup.LOCK, is_contended.sum(axis=0))
        loss.serial_s = self._seconds(longest.any(axis=0))
        loss.where = lock and lock_place(lock, caller)
        return loss

    def _loss(self, holdup: Holdup, idle: Ints) -> Loss:
        """`idle` has the number of idle threads at some instants."""
        return Loss(holdup, self._seconds(idle), self._seconds(idle > 0))

    def _seconds(self, snapshots: Ints | Mask) -> float:
        return int(snapshots.sum()) * (self.fold.instants.step * self.fold.tick_s)

    def _commonest(self, regions: Ints) -> Region | None:
        commonest = int(np.bincount(regions + 1, minlength=1).argmax()) - 1
        return self.regions[commonest] if commonest >= 0 else None


def _holdups_by_stretch(members: Sequence[Construct], path_s: Floats) -> Ints:
    """What idle threads wait for while one works: by explicit and implicit, and by `Stretch`."""
    explicit = [Holdup.LONG_TASKS, Holdup.PRODUCER, Holdup.SERIAL, Holdup.SERIAL]
    implicit = [Holdup.SERIAL, *explicit[1:]]
    if any(each.is_recursive for each in members):
        keeps_a_share = any(each.keeps_a_share for each in members)
        explicit[1:] = [Holdup.BEFORE_CREATING, Holdup.BEFORE_CREATING, Holdup.AFTER_WAITING]
        for at in Stretch:
            is_like_others = path_s[1, at] < _FIRST_CALL_OVER_OTHERS * path_s[0, at]
            if keeps_a_share if at <= Stretch.BETWEEN_CREATIONS else is_like_others:
                implicit[at] = explicit[at]
    return np.array([explicit, implicit])
