"""What measuring costs a run, in time and in the bytes of a trace."""

import math
from dataclasses import dataclass

import numpy as np

from cubetools.analysis.filter.records import BYTES_PER_SAMPLE, bytes_per_visit, counter_totals
from cubetools.arrays import Floats, Ints, Mask
from cubetools.profile.calltree import NodeKind
from cubetools.profile.metric import BLOCK_VALUES, in_blocks
from cubetools.profile.overhead import MOST_OF_A_RUN, visit_cost_s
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
_SLAB_VALUES = 16 * BLOCK_VALUES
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
        _, self._process = np.unique(profile.locations.rank, return_inverse=True)
        times = profile.category_by_location()
        running = np.delete(times, [Category.STARTUP, Category.IDLE], axis=0)
        self.run_s = float(running.sum(axis=0).max())
        self.visit_s = visit_cost_s(profile)
        counters = counter_totals(profile)
        is_task = profile.tree.kind == NodeKind.TASK
        self._per_visit = np.array([self._is_event, bytes_per_visit(profile, counters), is_task])
        self._node_bytes = _NODE_BYTES + _NODE_BYTES_PER_COUNTER * len(counters)
        self._fixed_bytes = np.full(len(self._process), float(_FILE_BYTES))
        if profile.has("hits"):
            (hits,) = profile.by_location(np.zeros(len(profile.tree), np.int64), 1, "hits")
            self._fixed_bytes += BYTES_PER_SAMPLE * hits

    def load(self, nodes: Mask) -> Floats:
        """What some call paths give each location: visits, trace bytes and profile nodes."""
        profile, load = self._profile, np.zeros((3, len(self._process)))
        for some in in_blocks(np.flatnonzero(nodes), len(self._process)):
            visits = profile.read(profile.metric("visits"), some)
            load += np.dot(self._per_visit[:, some], visits)
            load[2] += np.count_nonzero(visits, axis=0)
        return load

    def most_visits(self, label: Ints, wanted: Mask) -> Floats:
        """For each wanted label, its nodes' visits on the process that has the most of them."""
        most, labels = np.zeros(len(wanted)), np.flatnonzero(wanted)
        step = max(1, _SLAB_VALUES // len(self._process))
        for start in range(0, len(labels), step):
            some, group = labels[start : start + step], np.full(len(wanted), -1)
            group[some] = np.arange(len(some))
            groups = np.where(self._is_event, group[label], -1)
            by_location = self._profile.by_location(groups, len(some), "visits")
            most[some] = [np.bincount(self._process, row).max() for row in by_location]
        return most

    def of(self, load: Floats) -> Cost:
        visits, size, nodes = load
        size = size + self._fixed_bytes
        time_s = float(visits.max()) * self.visit_s
        # Each location's last chunk may be almost empty.
        chunks = _MARGIN * (size + nodes * self._node_bytes) / CHUNK_BYTES
        chunks += np.maximum(self._profile.locations.threads, 1)
        most_chunks = math.ceil(np.bincount(self._process, chunks).max() + _SPARE_CHUNKS)
        return Cost(
            time_share=min(time_s / max(self.run_s, time_s), MOST_OF_A_RUN) if time_s else 0.0,
            trace_bytes=round(np.bincount(self._process, size).max()),
            visits=np.bincount(self._process, visits).max(),
            total_trace_bytes=round(size.sum()),
            memory_bytes=CHUNK_BYTES * most_chunks,
        )
