"""What the threads of a traced run lost, beside each group of constructs, and to what."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubetools.analysis.tasks.graph.fold import TaskFold, ThreadTasks
from cubetools.analysis.tasks.graph.link import Linked
from cubetools.analysis.tasks.snapshots import Snapshots
from cubetools.analysis.tasks.statistics import Holdup, Loss
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.region import Region

# With fewer, a share of the time is uncertain by more than five points.
_LEAST_SNAPSHOTS = 100


@dataclass(frozen=True, eq=False)
class LossFinder:
    fold: TaskFold
    threads: Sequence[ThreadTasks]
    linked: Linked
    regions: Sequence[Region]
    preempted_s: Floats
    """By directive, and last for implicit tasks, the shortest preemption that was found."""

    def losses(self, chosen: Mask, holdups: Ints, path_s: Floats, task_s: float) -> list[Loss]:
        """In the chosen barrier intervals, with their critical path and their mean task."""
        intervals = self.linked.graph.intervals
        ranks = np.unique(intervals.rank[chosen]).tolist()
        found: dict[Holdup, list[Loss]] = defaultdict(list)
        for rank in ranks:
            for snapshots in self._snapshots(chosen & (intervals.rank == rank)):
                for loss in snapshots.losses(holdups, task_s, self.preempted_s):
                    found[loss.holdup].append(loss)
        # The whole span is laid to what makes up most of it.
        if path_s.any():
            most = Holdup(int(np.bincount(holdups.ravel(), path_s.ravel()).argmax()))
            found[most].append(Loss(most, serial_s=float(path_s.sum())))
        return [_mean(each, len(ranks)) for each in found.values()]

    def _snapshots(self, chosen: Mask) -> list[Snapshots]:
        """Of one rank's intervals, for each team that ran some of them."""
        linked, instants = self.linked, self.fold.instants
        bounds, ticks = linked.graph.intervals.bounds, np.array(instants, np.int64)
        of_location = {each.location: each.snapshots for each in self.threads}
        sizes, found = np.diff(bounds), []
        for size in np.unique(sizes[chosen]).tolist():
            (numbers,) = np.nonzero(chosen & (sizes == size))
            edges = np.zeros(len(ticks) + 1, np.int64)
            np.add.at(edges, np.searchsorted(ticks, linked.begin[numbers]), 1)
            np.add.at(edges, np.searchsorted(ticks, linked.end[numbers]), -1)
            (inside,) = np.nonzero(edges.cumsum()[:-1] > 0)
            if len(inside) >= _LEAST_SNAPSHOTS:
                team = linked.locations[bounds[numbers[0]] :][:size].tolist()
                taken = np.stack([of_location[each].take(inside) for each in team])
                found.append(Snapshots(taken, instants.step * self.fold.tick_s, self.regions))
        return found


def _mean(losses: Sequence[Loss], ranks: int) -> Loss:
    idle_s, stalled_s, serial_s = np.sum([(e.idle_s, e.stalled_s, e.serial_s) for e in losses], 0)
    worst = max(losses, key=lambda each: each.idle_s)
    return replace(
        worst, idle_s=idle_s / ranks, stalled_s=stalled_s / ranks, serial_s=serial_s / ranks
    )
