"""What measuring costs a run, in time and in the bytes of a trace."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubetools.analysis.filter.records import BYTES_PER_SAMPLE, bytes_per_visit, counter_totals
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import NodeKind
from cubetools.profile.overhead import visit_cost_s
from cubetools.profile.profile import Profile
from cubetools.profile.region import Category

TRACE_BUFFER_BYTES = 16_000 * 1024
"""The default of `SCOREP_TOTAL_MEMORY`, for each process."""
MOST_BUFFER_BYTES = 4095 << 20
CHUNK_BYTES = 1 << 20
"""A location takes trace memory in such pieces."""

_FILE_BYTES = 45
"""A location's header, and its records for the program's begin and end."""
_MARGIN = 1.1
"""For the error of the estimate. One flush distorts a whole trace."""
_SPARE_CHUNKS = 2
_NODE_BYTES, _NODE_BYTES_PER_COUNTER = 172, 48
"""The run's profile lies in the same memory. It has a node for each call path and each task."""


@dataclass(frozen=True)
class Cost:
    time_share: float
    """On the location with the most visits, over the run's time without start-up."""
    trace_bytes: int
    """On the process with the most, as are `visits`."""
    visits: float
    total_trace_bytes: int
    memory_bytes: int
    """The `SCOREP_TOTAL_MEMORY` with which no process flushes its trace."""


class Costs:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._is_event = profile.tree.where(lambda region: region.paradigm != "sampling")
        _, self.process = np.unique(profile.locations.rank, return_inverse=True)
        times = profile.category_by_location()
        running = np.delete(times, [Category.STARTUP, Category.IDLE], axis=0)
        self.run_s = float(running.sum(axis=0).max())
        self.visit_s = visit_cost_s(profile)
        counters = counter_totals(profile)
        self._bytes_per_visit = bytes_per_visit(profile, counters)
        self._node_bytes = _NODE_BYTES + _NODE_BYTES_PER_COUNTER * len(counters)

    def visits(self, group: Ints, groups: int) -> Floats:
        """The visits of each group of nodes, as groups × locations."""
        return self._profile.by_location(np.where(self._is_event, group, -1), groups, "visits")

    def loads(self, *groups: Mask) -> Floats:
        """For each group of nodes and each location: visits, trace bytes and profile nodes."""
        profile = self._profile
        each = np.array([self._is_event, self._bytes_per_visit, profile.tree.kind == NodeKind.TASK])
        loads = np.zeros((len(groups), len(each), len(self.process)))
        for nodes, block in profile.blocks("visits"):
            for load, group in zip(loads, groups, strict=True):
                if (is_own := group[nodes]).any():
                    own = block if is_own.all() else block[is_own]
                    load += np.dot(each[:, nodes[is_own]], own)
                    load[2] += np.count_nonzero(own, axis=0)
        return loads

    @cached_property
    def _fixed_bytes(self) -> Floats:
        profile = self._profile
        if not profile.has("hits"):
            return np.full(len(self.process), float(_FILE_BYTES))
        (hits,) = profile.by_location(np.zeros(len(profile.tree), np.int64), 1, "hits")
        return np.asarray(_FILE_BYTES + BYTES_PER_SAMPLE * hits)

    def of(self, load: Floats) -> Cost:
        visits, size, nodes = load
        size = size + self._fixed_bytes
        time_s = float(visits.max()) * self.visit_s
        # Each location's last chunk may be almost empty.
        chunks = (
            np.maximum(self._profile.locations.threads, 1)
            + _MARGIN * (size + nodes * self._node_bytes) / CHUNK_BYTES
        )
        return Cost(
            time_share=time_s / max(self.run_s, time_s) if time_s else 0.0,
            trace_bytes=round(np.bincount(self.process, size).max()),
            visits=np.bincount(self.process, visits).max(),
            total_trace_bytes=round(size.sum()),
            memory_bytes=CHUNK_BYTES
            * math.ceil(np.bincount(self.process, chunks).max() + _SPARE_CHUNKS),
        )
