"""What measuring costs a run, in time and in the bytes of a trace."""

from dataclasses import dataclass

import numpy as np

from cubetools.arrays import Floats, Ints
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

BYTES_PER_VISIT = 24
"""OTF2's enter and leave records, each with its timestamp."""
TRACE_BUFFER_BYTES = 16_000 * 1024
"""The default of `SCOREP_TOTAL_MEMORY`, for each process."""
MOST_BUFFER_BYTES = 2**32

_VISIT_COST_RANGE_S = (1e-7, 1e-6)
_ENOUGH_GAPS = 100


@dataclass(frozen=True)
class Cost:
    time_share: float
    """On the location with the most visits, over the run's time without start-up."""
    trace_bytes: int
    """On the process with the most visits."""


class Costs:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._is_event = profile.tree.where(lambda region: region.paradigm != "sampling")
        _, self.process = np.unique(profile.locations.rank, return_inverse=True)
        times = profile.category_by_location()
        running = np.delete(times, [Category.STARTUP, Category.IDLE], axis=0)
        self.run_s = float(running.sum(axis=0).max())
        self.visit_s = self._visit_cost()

    def visits(self, group: Ints, groups: int) -> Floats:
        """The visits of each group of nodes, as groups × locations."""
        return self._profile.by_location(np.where(self._is_event, group, -1), groups, "visits")

    def of(self, visits: Floats) -> Cost:
        """Of so many visits on each location."""
        time_s = float(visits.max()) * self.visit_s
        return Cost(
            time_s / max(self.run_s, time_s) if time_s else 0.0,
            round(np.bincount(self.process, visits).max() * BYTES_PER_VISIT),
        )

    def _visit_cost(self) -> float:
        """Twice the shortest mean gap between events, within what Score-P's visits cost.

        A call path's own time is one gap for each of its visits and each of its callees' visits.
        Every gap holds the cost of one event, and the shortest holds little else.
        """
        visits, time = self._profile.totals("visits"), self._profile.totals("time")
        gaps = visits + self._profile.tree.children_sum(visits)
        is_known = self._is_event & (gaps >= _ENOUGH_GAPS) & (time > 0)
        shortest = (time[is_known] / gaps[is_known]).min() if is_known.any() else 0.0
        return float(np.clip(2 * shortest, *_VISIT_COST_RANGE_S))
