"""Recorded traces with events dropped, repeated, moved and relabelled still give a sane result.

Run it with NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own to check the kernels' indexes.
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import cubetools
from cubetools.errors import InputError
from cubetools.model.trace import Batch
from tests.support.paths import FIXTURES

TRACES = [
    "traces/scorep-halo",
    "traces/eztrace-hybrid",
    "traces/paraver-ring",
    "phases/scorep-hybrid",
    "task-traces/scorep-sync-loop-ompt",
]
MOST_EVENTS = 1500


@dataclass
class InMemory:
    path: object
    locations: range
    rows: list
    bytes_to_read: int = 1

    def parts(self, workers):
        return [self]

    def batches(self, finished=()):
        return iter(self.rows)


def mangled(trace, seed):
    rng, rows = np.random.default_rng(seed), []
    share, seen = rng.choice([0.002, 0.02, 0.3]), set()
    for batch in trace.batches():
        if batch.location in seen or rng.random() < 0.05:
            continue
        seen.add(batch.location)
        count = min(len(batch.time), MOST_EVENTS)
        copies = rng.choice(3, count, p=[share, 1 - 1.5 * share, share / 2])
        at = np.repeat(np.arange(count), copies)
        at = at[rng.choice([0, 0, count // 5]) : rng.choice([count, count, count // 2])]
        skew = rng.choice([0, 0, int(rng.normal() * (trace.end - trace.start) / 50)])
        times = (batch.time[at] + skew).clip(trace.start, trace.end)
        at = np.where(rng.random(len(at)) < share, rng.permutation(at), at)
        for some in np.array_split(np.arange(len(at)), rng.choice([1, 7])):
            if len(some):
                columns = (each[at[some]] for each in batch[2:6])
                details = batch.details.take(at[some], axis=1)
                rows.append(Batch(batch.location, times[some], *columns, len(some), details))
    return replace(trace, source=InMemory(trace.path, range(len(trace.locations)), rows))


def check(trace):
    try:
        result = cubetools.waits(trace, jobs=1)
    except InputError as error:
        assert "holds no calls" in str(error)
        return
    data = result.to_dict()
    most_s = 4 * trace.duration_s * len(trace.locations)
    assert all(0 <= data["totals"][name] <= most_s for name in ("mpi_latesender", "mpi_wait_nxn"))
    assert all(seconds is not None for seconds in data["totals"].values())
    assert all(0 <= each["gain_s"] <= most_s for each in data["causes"])
    assert result.render()


@pytest.mark.parametrize("name", TRACES)
def test_a_mangled_trace_gives_a_result(name):
    trace = cubetools.load_trace(FIXTURES / name)
    for seed in range(8):
        check(mangled(trace, seed))
